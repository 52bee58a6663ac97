"""A fitted friction model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Flags, Floats, Structs
from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.couplings import no_couplings
from localfit_ros.friction.curves import COULOMB, OFFSET, Curves
from localfit_ros.friction.effort_limits import RISE_TIME

if TYPE_CHECKING:
    from localfit_ros.friction.rigid_body import RigidBody

WORTHWHILE = 0.95  # An error must be below this share of a baseline's to count as better.
METHODS = ("no correction", "Coulomb + viscous", "formula", "model")  # What every score compares.


@dataclass(frozen=True)
class TorqueSource:
    """What a log's effort measures, and what is subtracted from it to leave the torque to fit."""

    urdf: str | None = None  # Without one, model torque comes from the log's model_effort.
    effort_is_residual: bool = False
    torque_constants: list[float] = field(default_factory=lambda: [1.0])  # Fitting fills these in.
    unit: str = "N m"
    # The effort was the controller's own command, and not a measurement. Only then is the fitted
    # gravity error known to be torque that the controller lacks.
    effort_is_command: bool = False
    # The arm adds gravity itself, so the URDF's gravity torque is added to a log of commands.
    gravity_built_in: bool = False


class Estimate(NamedTuple):
    """An estimated value and its standard deviation."""

    value: float
    uncertainty: float


class Coefficients(NamedTuple):
    """One joint's textbook coefficients, in N m, N m s/rad, N m and kg m² respectively."""

    coulomb: Estimate
    viscous: Estimate
    offset: Estimate
    motor_inertia: Estimate

    def physical(self) -> "Coefficients":
        """Return a copy with zero for any negative friction or inertia from an older model."""
        coulomb, viscous, _, inertia = (Estimate(max(0.0, value), spread) for value, spread in self)
        return Coefficients(coulomb, viscous, self.offset, inertia)


@dataclass(frozen=True)
class JointSummary:
    """The method that was chosen for one joint, and its RMS errors on held-out data."""

    method: str  # "local", "formula" or "none".
    description: str
    terms: int = 0
    stages: list[list[float]] = field(default_factory=list)
    held_out_rms: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FrictionModel:
    """A fitted model of the torque that an arm needs beyond what its URDF predicts.

    Make one with `localfit_ros.fit_friction`, or open one with `localfit_ros.load`. Arrays have
    shape (J,), with a value for each of `joints`, and torques are in `source.unit`.
    """

    joints: tuple[str, ...]
    source: TorqueSource
    bodies: BodyChange
    couplings: Structs
    curves: Curves  # Each joint's own friction: what the bodies and couplings leave.
    curves_without_load: Curves  # For a state whose model torque is not known.
    baseline: Curves  # Coulomb plus viscous, to compare with.
    max_torque: Floats
    highest_limit: Floats  # No setting raises the torque limit above this. Infinite if not known.
    max_rate: Floats  # Per second.
    dead_band: Floats  # The measured speed below which a joint counts as at rest.
    expected_error: Floats  # The expected RMS error in a running node, or 0 if not fitted.
    speed_from_position: Flags  # The logged velocity could not be used, so neither is the live.
    smoothing: Floats  # The time constant of the acceleration filter.
    friction_by_load: Floats  # Friction grows by this share of the torque of a payload.
    largest_effort: float  # Of any joint in the logs.
    smallest_payload: float  # In kg: the least that a node can notice. Infinite if it cannot.
    coefficients: dict[str, Coefficients]  # For people and for `export`. No torque comes from them.
    summaries: tuple[JointSummary, ...]
    logs: tuple[str, ...]
    held_out: str  # What the scores were measured on.
    held_out_repeats: bool  # That motion retraces the fitted one, which flatters the scores.
    notes: tuple[str, ...]
    sample_signals: Floats  # Some training rows, for plots.
    sample_residual: Floats
    # Seconds by which the logs' effort was behind their motion. It is None in a model from before
    # delays were removed, and then none is removed from a log that the model is run on either.
    effort_delay: float | None = None
    holds_at_rest: bool = False  # The torque at rest is kept between the two in slow motion.
    layout: Mapping[str, Any] = field(default_factory=dict)  # Of its CSV logs, as in JointLog.

    def predict(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        acceleration: ArrayLike | None = None,
        *,
        model_effort: ArrayLike | None = None,
        temperature: ArrayLike | None = None,
    ) -> Floats:
        """Return the feedforward torque to add to the URDF's rigid-body torque.

        The result is friction plus the error in the URDF's masses, within `max_torque`. Each row
        is independent of the others, so no rate limit is applied. Pass the desired motion and not
        the measured one, because friction compensation from measured velocity can be unstable.

        Args:
            position: (J,) or (n, J), in rad or m, in the order of `joints`.
            velocity: The same shape, in rad/s or m/s.
            acceleration: The same shape, in rad/s² or m/s². The default is zero.
            model_effort: The same shape: the controller's own rigid-body torque. Only a model
                with no URDF uses it, and it is optional there too.
            temperature: The same shape, in the unit of the logs. It is optional.

        Returns:
            A new array of the same shape, in N m, or in `source.unit` if another was chosen.

        Raises:
            InputError: An array has the wrong shape, or holds a value that is not finite.
        """
        from localfit_ros.friction.control.step import predict  # That module imports this one.

        optional = {"model_effort": model_effort, "temperature": temperature}
        return predict(self, position, velocity, acceleration=acceleration, **optional)

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which `localfit_ros.load` and the friction node read.

        Raises:
            FileError: The file cannot be written, or it exists and is not a friction model.
        """
        from localfit_ros.friction.format import save_model  # That module imports this one.

        save_model(Path(path).expanduser(), self)

    def rigid_body(self) -> "RigidBody | None":
        """Return the inverse dynamics of the model's URDF, or None if it has no URDF."""
        if self.source.urdf is None:
            return None
        from localfit_ros.friction.rigid_body import RigidBody  # Slow to import.

        return RigidBody(self.source.urdf, self.joints)

    def stiction(self) -> Floats:
        """Return the (J,) torque that static friction can hold when the joints carry no load."""
        own = abs(self.curves.formula[:, [COULOMB, OFFSET]]).sum(axis=1)
        return np.asarray(own + self.shared_friction())

    def shared_friction(self) -> Floats:
        """Return the (J,) Coulomb friction, in N m, of the motors that joints share."""
        friction = np.zeros(len(self.joints))
        np.add.at(friction, self.couplings["joints"], abs(self.couplings["coefficients"][:, :, 0]))
        return friction

    def corrected_coefficients(self) -> dict[str, Coefficients]:
        """Return the coefficients of each corrected joint by name. No friction is negative."""
        pairs = zip(self.joints, self.summaries, strict=True)
        corrected = [name for name, summary in pairs if summary.method != "none"]
        return {
            name: one.physical() for name, one in self.coefficients.items() if name in corrected
        }

    def formula_alone(self) -> "FrictionModel":
        """Return the same model without its local fits, as a baseline to compare with."""
        without_load = self.curves_without_load.formula_alone()
        return replace(self, curves=self.curves.formula_alone(), curves_without_load=without_load)

    def coulomb_viscous(self) -> "FrictionModel":
        """Return the Coulomb plus viscous baseline, which was fitted on the same data.

        It corrects every joint, including those that this model leaves uncorrected.
        """
        limit = np.where(self.max_torque > 0, self.max_torque, self.largest_effort)
        return replace(
            self,
            bodies=self.bodies.unchanged(),
            couplings=no_couplings(),
            curves=self.baseline,
            curves_without_load=self.baseline,
            max_torque=limit,
            max_rate=np.where(self.max_torque > 0, self.max_rate, limit / RISE_TIME),
            holds_at_rest=False,
        )
