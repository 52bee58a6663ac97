"""`FrictionModel`, the result of a friction fit, and the records that it contains."""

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
    """How a log's effort is converted into the residual torque that a friction model fits.

    The effort is multiplied by each joint's torque constant. The rigid-body torque is then
    subtracted, unless `effort_is_residual` says that the effort already leaves it out.
    """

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
    """One joint's coefficients in the standard friction model, each with its standard deviation.

    Attributes:
        coulomb: Coulomb friction, in N m.
        viscous: Viscous friction, in N m s/rad.
        offset: A constant torque in both directions of motion, in N m.
        motor_inertia: The motor's inertia as seen at the joint, in kg m².
    """

    coulomb: Estimate
    viscous: Estimate
    offset: Estimate
    motor_inertia: Estimate

    def physical(self) -> "Coefficients":
        """Return a copy in which any negative friction or motor inertia is replaced by zero.

        Models that were fitted by older releases can have such negative values.
        """
        coulomb, viscous, _, inertia = (Estimate(max(0.0, value), spread) for value, spread in self)
        return Coefficients(coulomb, viscous, self.offset, inertia)


@dataclass(frozen=True)
class JointSummary:
    """Which kind of friction model the fit chose for one joint, and its errors on held-out data.

    Attributes:
        method: "formula" for the parametric formula alone, "local" for the formula plus local
            regression, or "none" for a joint that is left uncorrected.
        description: The choice in words, for the user.
        terms: The number of terms in the formula.
        stages: The fields of each local regression's `LocalFitSpec`.
        held_out_rms: The RMS torque error of the model and of each baseline, by name.
    """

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
    curves: Curves  # Each joint's own friction, without mass errors and shared motors.
    curves_without_load: Curves  # For a state whose model torque is not known.
    baseline: Curves  # Coulomb plus viscous, to compare with.
    max_torque: Floats
    highest_limit: Floats  # No setting raises the torque limit above this. Infinite if not known.
    max_rate: Floats  # The fastest allowed change of torque, per second.
    dead_band: Floats  # The measured speed below which a joint counts as at rest.
    expected_error: Floats  # The expected RMS error in a running node, or 0 if not fitted.
    speed_from_position: Flags  # Differentiate position, as the logged velocity was unusable.
    smoothing: Floats  # The time constant of the acceleration filter.
    friction_by_load: Floats  # Friction grows by this share of the torque of a payload.
    largest_effort: float  # The largest effort of any joint in the training logs.
    smallest_payload: float  # In kg: the least that a node can notice. Infinite if it cannot.
    coefficients: dict[str, Coefficients]  # For people and for `export`. No torque comes from them.
    summaries: tuple[JointSummary, ...]
    logs: tuple[str, ...]
    held_out: str  # What the scores were measured on.
    held_out_repeats: bool  # The held-out motion repeats the fitted one: scores are optimistic.
    notes: tuple[str, ...]
    sample_signals: Floats  # Some training rows, for plots.
    sample_residual: Floats
    # Seconds by which the logs' effort was behind their motion. It is None in a model from before
    # delays were removed, and then none is removed from a log that the model is run on either.
    effort_delay: float | None = None
    holds_at_rest: bool = False  # Keep torque at rest between the slow-motion torques each way.
    layout: Mapping[str, Any] = field(default_factory=dict)  # The training CSVs' column layout.

    def __repr__(self) -> str:
        return f"<FrictionModel of {', '.join(self.joints)}>"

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
        """Return the largest torque that each joint's static friction can resist with no load.

        The result has shape (J,), in N m.
        """
        own = abs(self.curves.formula[:, [COULOMB, OFFSET]]).sum(axis=1)
        return np.asarray(own + self.shared_friction())

    def shared_friction(self) -> Floats:
        """Return the Coulomb friction that each joint gets from motors shared with another joint.

        The result has shape (J,), in N m. It is zero for a joint that has its own motor.
        """
        friction = np.zeros(len(self.joints))
        np.add.at(friction, self.couplings["joints"], abs(self.couplings["coefficients"][:, :, 0]))
        return friction

    def corrected_coefficients(self) -> dict[str, Coefficients]:
        """Return the friction coefficients of each joint that this model corrects, by joint name.

        Any negative friction or motor inertia is replaced by zero.
        """
        pairs = zip(self.joints, self.summaries, strict=True)
        corrected = [name for name, summary in pairs if summary.method != "none"]
        return {
            name: one.physical() for name, one in self.coefficients.items() if name in corrected
        }

    def formula_alone(self) -> "FrictionModel":
        """Return a baseline copy that keeps the friction formula but no local regressions."""
        without_load = self.curves_without_load.formula_alone()
        return replace(self, curves=self.curves.formula_alone(), curves_without_load=without_load)

    def coulomb_viscous(self) -> "FrictionModel":
        """Return a baseline model with only Coulomb and viscous friction, fitted on the same data.

        The baseline corrects every joint, including those that this model leaves uncorrected.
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
