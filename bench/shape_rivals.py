"""Other ways to choose a grasp. Each gives a frame in the cloud's own, and an opening."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.features import Shape
from localfit_ros.grasp.shapes.index import features_of

_ROOM = 0.004  # m


def candidates(seen):
    """The free grasps that ours samples too."""
    return seen.grasps(*sample_grasps(seen.solid, seen.jaws, DOWN, np.pi / 2)).free()


def placed(seen, grasps, row):
    frame = grasps.frames[row] @ seen.cloud.frame.axes
    frame[3] += seen.cloud.frame.origin
    return frame, grasps.pre_opening[row]


def best_by(score, seen, grasps):
    return placed(seen, grasps, score(grasps.features).argmax()) if len(grasps.frames) else None


def hand_written(features):
    """Near the centre, on parallel faces that fill the pads, deep, with room, and from above."""
    shape = Shape(*features.T)
    faults = np.hypot(shape.lever, shape.side_lever) / 0.02 + shape.wedge + shape.twist
    faults += shape.taper.clip(0) + shape.tilt / 2 + np.exp(-shape.clearance / _ROOM)
    return 2 * shape.contact + np.minimum(shape.depth / 0.02, 1) - faults


def forest(outcomes):
    model = RandomForestClassifier(200, min_samples_leaf=3, random_state=0)
    model.fit(features_of(outcomes), outcomes.held)
    return lambda features: model.predict_proba(features)[:, 1]
