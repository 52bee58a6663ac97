"""Hold probabilities, recall and drift detection for the attempts in a grasp store.

Every hold probability comes from one pipeline:

1. Match: find the stored attempts of the same object.
2. Candidates: choose the grasps to score.
3. Prior: predict each grasp from other grasps and other objects.
4. Attempt history: update the prior with the attempts of that very grasp.
5. Calibration: lower the result while the cell or the part holds less often than expected.

`scoring.py` has the last two stages. `feature_index.py` joins the first three for objects that are
described by features, and `shapes/index.py` does so for point clouds.
"""
