"""The vote on held-out objects, tuned inside each fold, beside scikit-learn's models."""

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.measure import DATA, need_data
from localfit_ros.grasp.assessment import scores
from localfit_ros.grasp.columns import Columns, schema_of
from localfit_ros.grasp.experience import Experience
from localfit_ros.grasp.fit import tune
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.tables import from_table
from localfit_ros.learn.splits import group_folds
from localfit_ros.logs import read_table


def read(paths, columns):
    tables = [read_table(path) for path in sorted(paths)]
    schema = schema_of(tables[0], columns, None)
    return Outcomes.joined([from_table(table, columns, schema)[0] for table in tables])


def vote(choose):
    return lambda known, asked: [
        one.probability for one in Experience(known, choose(known)).predict(asked)
    ]


def peer(model):
    def predict(known, asked):
        given = ~np.isnan(asked).all(axis=0)  # Neither set has openings.
        return model.fit(known.values[:, given], known.held).predict_proba(asked[:, given])[:, 1]

    return predict


METHODS = {
    "ours, tuned": vote(lambda known: tune(known).rules),
    "ours, untuned": vote(lambda known: None),
    "scikit-learn kNN": peer(
        make_pipeline(StandardScaler(), KNeighborsClassifier(5, weights="distance"))
    ),
    "random forest": peer(RandomForestClassifier(random_state=0)),
    "base rate": peer(DummyClassifier()),
}


def compare(title, outcomes, folds):
    for name, method in METHODS.items():
        probabilities = np.empty(len(outcomes))
        for fold in group_folds(outcomes.labels, folds):
            probabilities[fold] = method(outcomes.rows(~fold), outcomes.values[fold])
        figures = scores(outcomes.held, probabilities)
        print(f"{title}, {name}: AUROC {figures['auroc']:.3f}, Brier {figures['brier']:.4f}")


need_data()
touch = Columns("slipped", failure=True, grasp_features=["*_biotac_*"])
compare("BioTac", read(DATA.glob("biotac/*.csv"), touch), folds=5)
compare("GRASPA", read(DATA.glob("graspa/*.csv"), Columns("held")), folds=15)
