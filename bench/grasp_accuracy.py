"""Hold probabilities on held-out objects, beside scikit-learn's models."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.measure import DATA, need_data
from localfit_ros.grasp.exchange.tables import ColumnRoles, from_table, schema_of
from localfit_ros.grasp.fitting.assessment import scores
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.learn.splits import group_folds
from localfit_ros.logs import read_table
from localfit_ros.report.grasps import reliability


def read(paths, columns):
    tables = [read_table(path) for path in sorted(paths)]
    schema = schema_of(tables[0], columns, None)
    return Outcomes.joined([from_table(table, columns, schema)[0] for table in tables])


def ours(known, asked):
    return [one.probability for one in FeatureIndex(known).predict(asked)]


def peer(model):
    def predict(known, asked):
        given = ~np.isnan(asked).all(axis=0)  # Neither set has openings.
        return model.fit(known.values[:, given], known.held).predict_proba(asked[:, given])[:, 1]

    return predict


METHODS = {
    "ours": ours,
    "scikit-learn kNN": peer(
        make_pipeline(StandardScaler(), KNeighborsClassifier(5, weights="distance"))
    ),
    "random forest": peer(RandomForestClassifier(random_state=0)),
    "base rate": peer(DummyClassifier()),
}


def clusters(outcomes, count):
    """A number for each row, shared by objects whose mean readings are alike."""
    _, objects = np.unique(outcomes.labels, return_inverse=True)
    readings = StandardScaler().fit_transform(outcomes.values[:, : outcomes.schema.opening_column])
    means = [readings[objects == one].mean(axis=0) for one in range(objects.max() + 1)]
    return AgglomerativeClustering(count).fit_predict(means)[objects]


def compare(title, outcomes, folds):
    for name, method in METHODS.items():
        probabilities = np.empty(len(outcomes))
        for fold in folds:
            probabilities[fold] = method(outcomes.rows(~fold), outcomes.values[fold])
        figures = scores(outcomes.held, probabilities)
        error = abs(np.subtract(*reliability(probabilities, outcomes.held))).mean()
        print(
            f"{title}, {name}: AUROC {figures['auroc']:.3f}, Brier {figures['brier']:.4f}, "
            f"calibration error {error:.3f}"
        )


need_data()
touch = ColumnRoles("slipped", failure=True, grasp_features=["*_biotac_*"])
biotac, graspa = (
    read(DATA.glob("biotac/*.csv"), touch),
    read(DATA.glob("graspa/*.csv"), ColumnRoles("held")),
)
compare("BioTac", biotac, group_folds(biotac.labels))
for count in (3, 5, 8):
    compare(f"BioTac, {count} clusters", biotac, group_folds(clusters(biotac, count), count))
compare("GRASPA", graspa, group_folds(graspa.labels, 15))
