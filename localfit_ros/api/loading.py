"""Opens a saved model of any kind."""

from pathlib import Path
from typing import TYPE_CHECKING

from localfit_ros import modelfile

if TYPE_CHECKING:
    from localfit_ros.friction.model import FrictionModel
    from localfit_ros.gate.model import Gate
    from localfit_ros.grasp.memory import GraspMemory

_SQLITE_SIGNATURE = b"SQLite format 3\0"


def load(path: str | Path) -> "FrictionModel | Gate | GraspMemory":
    """Open a friction model, a gate or a grasp store, whichever the file holds.

    Args:
        path: A file that was written by `save`, `localfit fit` or grasp memory, in this
            release or in any earlier one.

    Returns:
        The model. A `GraspMemory` keeps its file open, so use it in a `with` statement.

    Raises:
        FileError: The file is missing, damaged, of another kind or from a newer release.
    """
    # Each kind is imported only when it is needed, because importing all three is slow.
    path = Path(path).expanduser()
    kind = model_kind(path)
    if kind == "grasps":
        from localfit_ros.grasp.memory import GraspMemory

        return GraspMemory(path)
    if kind == "gate":
        from localfit_ros.gate.format import load_gate

        return load_gate(path)
    from localfit_ros.friction.format import load_model

    return load_model(path)


def model_kind(path: Path) -> str:
    """Return the kind of model that a file holds, such as "grasps", "friction" or "gate"."""
    return "grasps" if modelfile.starts_with(path, _SQLITE_SIGNATURE) else modelfile.kind_of(path)
