"""Grasp success prediction, grasp recall and drift detection, from a store's recorded attempts.

Every hold probability (the probability that a grasp succeeds) comes from one pipeline:

1. Match: find the stored attempts on the same object.
2. Candidates: choose the grasps to score.
3. Prior: predict each grasp's success from other grasps and other objects.
4. Attempt history: update the prior with the outcomes of that same grasp.
5. Calibration: lower the result while grasps on this or all objects fail unusually often.

`scoring.py` implements the last two stages. `feature_index.py` implements the first three for
objects that are described by features, and `shapes/index.py` does so for point clouds.
"""
