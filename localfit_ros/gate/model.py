"""A fitted distance gate, which flags inputs that are far from its training data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.gate.space import GateSpace
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.named import joint_arrays

_NO_TRUST = 1.5  # `trust` reaches zero at this multiple of the limit.


class Familiarity(NamedTuple):
    """How far an input is from the training data.

    Attributes:
        distance: To the nearest training point, in the gate's unit (rad for joints).
        familiar: Whether the distance is within the gate's limit.
        trust: 1 up to the limit, falling to 0 at one and a half times the limit.
        blame: The name of the input that contributes most to the distance.
    """

    distance: float
    familiar: bool
    trust: float
    blame: str

    def __bool__(self) -> bool:
        """Return whether there are inputs and all are familiar, as in `if gate.check(plan):`."""
        return bool(np.size(self.familiar) and np.all(self.familiar))


@dataclass
class Gate:
    """A fitted distance gate, which calls an input familiar if it is near a training point.

    Attributes:
        space: The names and scales of the inputs, which convert them to points.
        known: A nearest-neighbour index of the training points.
        limit: The largest familiar distance, in `space.unit`.
        held_out: The distance from each held-out training point to the nearest other one. The limit
            was set from these distances.
        logs: The names of the files that the gate was fitted on.
        notes: Sentences that tell the user what was skipped or assumed in fitting.
        layout: The column names and units of the CSV training logs, if they were not standard.
    """

    space: GateSpace
    known: NeighbourIndex
    limit: float
    held_out: Floats
    logs: list[str]
    notes: list[str]
    layout: Mapping[str, Any] = field(default_factory=dict)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "limit" and not 0 < (value := float(value)) < np.inf:
            raise InputError(f"A gate's limit must be finite and above 0, but it is {value}.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<Gate on {', '.join(self.inputs)}, with a limit of {self.limit:.3g}>"

    @property
    def inputs(self) -> list[str]:
        """The names of the joints or columns that `check` takes, in their order."""
        return list(self.space.joints)

    def check(self, position: ArrayLike, velocity: ArrayLike | None = None) -> Familiarity:
        """Say whether one input, or each of n inputs, is like the training data.

        Only the given inputs are checked, and not the motion from one to the next.

        Args:
            position: (J,) or (n, J), in the order of `inputs`. Joints are in rad or m, a pose is
                x, y, z in m and qx, qy, qz, qw, and columns are in the units of their table.
            velocity: The same shape, in rad/s or m/s. Only a gate that was fitted with `speeds`
                needs it.

        Returns:
            The result. For n inputs each of its fields is an (n,) array. An input that holds NaN
            is unfamiliar, at an infinite distance.
        """
        given: dict[str, ArrayLike | None] = {"position": position}
        if len(self.space.names) > len(self.inputs):
            given["velocity"] = velocity
        channels, single = joint_arrays(self.inputs, **given)
        results = self.check_rows(np.hstack(channels))
        if single:
            return results[0]
        return Familiarity._make(
            np.array([getattr(result, field) for result in results], kind)
            for field, kind in Familiarity.__annotations__.items()
        )

    def save(self, path: str | Path) -> None:
        """Write the gate to one file, which `localfit_ros.load` and the distance_gate node read.

        Raises:
            FileError: The file cannot be written, or it exists and is not a gate.
        """
        from localfit_ros.gate.format import save_gate  # That module imports this one.

        save_gate(Path(path).expanduser(), self)

    def check_rows(self, values: Floats) -> list[Familiarity]:
        """Measure how far each row of `values` is from the training data.

        `values` has a column for each of the gate's inputs. A row with an invalid value, such as
        NaN, is reported as unfamiliar at an infinite distance.
        """
        faults = self.space.unusable(values)
        points = self.space.points(values[faults < 0])
        distances, rows = self.known.search(points, 1)
        found = zip(distances[:, 0].tolist(), points - self.known.points[rows[:, 0]], strict=True)
        results = []
        for fault in faults.tolist():
            if fault >= 0:
                results.append(Familiarity(np.inf, False, 0.0, self.space.names[fault]))
                continue
            distance, offset = next(found)
            trust = min(max((_NO_TRUST - distance / self.limit) / (_NO_TRUST - 1), 0.0), 1.0)
            blame = self.space.blame(offset)
            results.append(Familiarity(distance, distance <= self.limit, trust, blame))
        return results

    def distances(self, values: Floats) -> Floats:
        """Return the distance from each row of `values` to the nearest training point.

        `values` has shape (n, inputs), and must hold only valid numbers. The result has shape (n,),
        and is in `space.unit`.
        """
        return self.known.search(self.space.points(values), 1)[0][:, 0]

    def coverage(self) -> float:
        """Estimate how permissive the gate is, as the fraction of random inputs that it accepts.

        The random inputs are drawn from within the bounding box of the training data.
        """
        random = np.random.default_rng(0)
        known = self.known.points
        points = random.uniform(known.min(axis=0), known.max(axis=0), (2000, known.shape[1]))
        # Angles that wrap, and rotations, fill a curved surface and not a box.
        curved = self.space.curved()
        points[:, curved] = known[random.integers(len(known), size=len(points))][:, curved]
        return float(np.mean(self.known.search(points, 1)[0] <= self.limit))
