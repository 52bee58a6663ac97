"""Predicts grasp success for a store whose objects are given as point clouds."""

from contextlib import suppress

import numpy as np
from scipy.special import expit

from localfit_ros.arrays import Flags, Floats, Ints, Structs, sample_rows
from localfit_ros.compiled import compiled
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.drift import conditions
from localfit_ros.grasp.query.history import NONE
from localfit_ros.grasp.query.index import GraspIndex, fit_logistic, object_weights
from localfit_ros.grasp.query.scoring import score_grasp
from localfit_ros.grasp.shapes import prior
from localfit_ros.grasp.shapes.features import DESCRIPTOR
from localfit_ros.grasp.shapes.known_part import PlacedAttempts, closeness, hidden_mass_prior
from localfit_ros.grasp.shapes.registration import Fits, Target
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.grasp.shapes.view import unpack_view
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.rotations import POSE_PART


class ShapeIndex(GraspIndex):
    """Predicts grasp success from stored attempts, for objects that are given as point clouds.

    Registration with stored point clouds finds the attempts on the same object. A logistic
    regression on the geometry between the fingers gives the prior probability, which those attempts
    then update.

    Attributes:
        weights: The regression's coefficients for `prior.terms`, fitted to this store.
    """

    def match(self, scene: Scene) -> PlacedAttempts | None:
        """Recognise the object in a new point cloud, and map its earlier grasps onto that cloud.

        Stored clouds of about the same size are registered (aligned) with the new one. The newest
        are tried first, because older attempts may no longer show which grasps succeed.

        If few of those match, or none has a successful attempt, two more sets are tried: the clouds
        nearest in size, and the nearest on which a grasp succeeded. Without the second set, many
        failures could crowd out every success.

        Returns:
            The attempts that were made on the matching clouds, or None if no cloud matches.
        """
        near, apart = self._similar_rows(scene.solid.descriptor)
        if not len(near):
            return None
        target, outcomes = Target.of(scene.cloud, scene.solid), self.outcomes
        fits: dict[bytes, Fits] = {}

        def register(rows: Ints, most: int) -> list[bytes]:
            views = list(dict.fromkeys(outcomes.views[rows[: tuned.RECENT_ATTEMPTS]]))[:most]
            fits.update((view, target.register(view)) for view in views if view not in fits)
            return [view for view in fits if len(fits[view].shares)]

        found = register(near[::-1], tuned.NEWEST_VIEWS)
        if len(found) <= tuned.NEAREST_VIEWS or not any(
            outcomes.held[self._rows[view]].any() for view in found
        ):
            nearest = near[np.argsort(apart)]
            register(nearest, tuned.NEAREST_VIEWS)
            found = register(nearest[outcomes.held[nearest]], tuned.NEAREST_VIEWS)
        return self._place({view: fits[view] for view in found}) if found else None

    def score(
        self, scene: Scene, frames: Floats, features: Floats, placed: PlacedAttempts | None
    ) -> tuple[Floats, Flags, Flags]:
        """Predict the success of c candidate grasps on the object in a scene.

        Args:
            scene: The object.
            frames: Each grasp's closing, sideways and approach directions and its fingertip
                midpoint, with shape (c, 4, 3).
            features: Each grasp's `Shape` features, with shape (c, len(FEATURES)).
            placed: The object's earlier attempts from `match`, or None for a new object.

        Returns:
            Each candidate's success probability, whether it has been attempted on this object, and
            whether it has succeeded on this object, each with shape (c,).
        """
        if placed is None:
            unknown = np.zeros(len(frames), dtype=bool)
            return self._score_on_new_object(features), unknown, unknown
        arrays, (part,) = self.history.arrays, self.history.parts(placed.rows[:1])
        changed, factor = conditions(arrays.objects, part, self.monitor.cell)
        held, current = self.outcomes.held[placed.rows], placed.rows >= changed
        attempted = features_of(self.outcomes.rows(placed.rows[placed.owners]))
        terms = prior.terms(np.vstack([attempted, features]))
        terms[:, prior.LEVER] = 0
        priors = hidden_mass_prior(
            scene.solid,
            np.vstack([placed.frames, frames]),
            terms @ self.weights,
            self.weights[prior.LEVER],
            placed.shares[:, current],
            held[current],
        )
        weights = closeness(frames, placed.frames) @ placed.shares
        scores = _score_all(priors, arrays.attempts, placed.rows, weights, changed, factor)
        return *scores, weights @ held >= tuned.MOSTLY

    def probabilities(self, asked: Outcomes) -> Floats:
        """Return the success probability that each attempt in `asked` would get if proposed now.

        Each attempt is scored on the point cloud that was recorded with it.
        """
        features = features_of(asked)
        found = self._score_on_new_object(features)
        for view in set(asked.views):
            rows = np.flatnonzero([view == other for other in asked.views])
            values = asked.values[rows]
            if len(self._similar_rows(values[0, : len(DESCRIPTOR)])[0]):
                with suppress(InputError):  # A stored view is thinned, and may be too sparse.
                    scene = Scene(self.schema, unpack_view(view), (0, 0, 1, 0))
                    widths = np.nan_to_num(values[:, self.schema.opening_column])
                    frames = scene.at_link_poses(values[:, POSE_PART], widths).frames
                    found[rows] = self.score(scene, frames, features[rows], self.match(scene))[0]
        return found

    def _fit(self) -> None:
        rows = sample_rows(len(self), tuned.MOST_ROWS)
        sample, weights = self.outcomes.rows(rows), object_weights(self.history.parts(rows))
        spread = np.where(
            np.array(prior.NAMES) == "constant", tuned.CONSTANT_SPREAD, tuned.WEIGHT_SPREAD
        )
        terms = prior.terms(features_of(sample))
        self.weights = fit_logistic(
            terms, sample.held.astype(float), weights, prior.WEIGHTS, spread
        )
        self._rows: dict[bytes, list[int]] = {}
        self._sizes = GrowingArray(np.empty((0, len(DESCRIPTOR))))

    def _learn(self, first_row: int) -> None:
        new, arrays = self.outcomes.rows(slice(first_row, None)), self.history.arrays
        for row, view in enumerate(new.views, first_row):
            self._rows.setdefault(view, []).append(row)
        self._sizes.extend(_in_noise_units(new.values[:, : len(DESCRIPTOR)]))
        priors = expit(prior.terms(features_of(new)) @ self.weights)
        arrays.grasps["prior"][arrays.attempts["grasp"][first_row:]] = priors
        self.monitor.update(first_row)

    def _similar_rows(self, descriptor: Floats) -> tuple[Ints, Floats]:
        """Find the stored attempts on objects of about the same size as a queried object.

        `descriptor` has that object's sizes in metres, in the order of DESCRIPTOR.

        Returns:
            The attempts' indices, and each one's difference in size, in units of measurement noise.
        """
        apart = np.linalg.norm(self._sizes.rows - _in_noise_units(descriptor), axis=1)
        return (near := np.flatnonzero(apart < tuned.FARTHEST_VIEW)), apart[near]

    def _place(self, fits: dict[bytes, Fits]) -> PlacedAttempts:
        """Transform the poses of recent grasp attempts from stored point clouds to a new cloud.

        `fits` maps each stored point cloud, as packed bytes, to its alignments with the new cloud.
        """
        outcomes, parts = self.outcomes, []
        for view, fit in fits.items():
            own = self._rows[view][-tuned.MOST_ATTEMPTS :]
            frames = fit.carry(self.schema.tip_frames(outcomes.values[own])).reshape(-1, 4, 3)
            parts.append((np.tile(own, len(fit.shares)), np.repeat(fit.shares, len(own)), frames))
        rows, shares, frames = map(np.concatenate, zip(*parts, strict=True))
        kept = rows >= np.sort(rows)[-tuned.MOST_PLACEMENTS :][0]
        negated, owners = np.unique(-rows[kept], return_inverse=True)
        label = outcomes.labels[self._rows[min(fits, key=lambda view: fits[view].cost)][-1]]
        matrix = np.eye(len(negated))[owners] * shares[kept, None]
        return PlacedAttempts(-negated, frames[kept], owners, matrix, label)

    def _score_on_new_object(self, features: Floats) -> Floats:
        """Return the success probabilities of n grasps on an object that has no stored attempts.

        `features` has each grasp's `Shape` features, with shape (n, len(FEATURES)).
        """
        priors, arrays = expit(prior.terms(features) @ self.weights), self.history.arrays
        priors *= 1 - tuned.LEAST_PROBABILITY  # A new object may have unseen flaws too.
        no_attempts = np.empty(0, dtype=int), np.empty((len(priors), 0))
        state = conditions(arrays.objects, NONE, self.monitor.cell)
        return _score_all(priors, arrays.attempts, *no_attempts, *state)[0]


def features_of(outcomes: Outcomes) -> Floats:
    """Return the grasp features of n recorded attempts, with shape (n, len(FEATURES)).

    These are the fields of `Shape`, which describe the object's geometry between the fingers.
    """
    return outcomes.values[:, len(DESCRIPTOR) : outcomes.schema.opening_column]


def _in_noise_units(descriptors: Floats) -> Floats:
    """Convert objects' sizes from metres to units of measurement noise.

    Two measurements of the same object then differ by about 1 in each size, whether the object is
    small or large.
    """
    return np.log1p(descriptors * tuned.SIZE_NOISE / tuned.LEAST_SIZE_NOISE) / tuned.SIZE_NOISE


@compiled
def _score_all(
    priors: Floats, attempts: Structs, rows: Ints, weights: Floats, changed: int, factor: float
) -> tuple[Floats, Flags]:
    """Update c candidate grasps' prior success probabilities with the attempts of similar grasps.

    Args:
        priors: Each candidate's prior probability, with shape (c,).
        attempts: All the `Attempt` records of a `History`.
        rows: The indices of the n earlier attempts on the same object, newest first.
        weights: Each candidate's similarity to each of those attempts, with shape (c, n).
        changed: The index of the attempt at which the object's success rate last dropped suddenly,
            or 0 if it never has. Older attempts count for little.
        factor: The ratio of actual to expected successes lately, on this object or in the whole
            workcell, from 0 to 1. It scales the probabilities down.

    Returns:
        Each candidate's success probability, and whether it or a very similar grasp has been
        attempted.
    """
    probabilities, attempted = np.empty(len(priors)), np.empty(len(priors), dtype=np.bool_)
    for one, own in enumerate(weights):
        near = np.flatnonzero(own >= tuned.LEAST_CLOSENESS)[: tuned.MOST_ATTEMPTS]
        score = score_grasp(priors[one], attempts, rows[near], own[near], changed, factor)
        probabilities[one], attempted[one] = score.probability, score.attempted
    return probabilities, attempted
