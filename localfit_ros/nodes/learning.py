"""The friction node's services for online learning, and the periodic saving of what it learns."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from std_srvs.srv import SetBool, Trigger

from localfit_ros.errors import FileError, InputError
from localfit_ros.friction.control.online.adaptation import Adaptation
from localfit_ros.friction.control.online.format import save_checkpoint
from localfit_ros.friction.control.online.learner import OnlineLearner
from localfit_ros.nodes.base.endpoints import Service
from localfit_ros.nodes.base.node import LocalfitNode

if TYPE_CHECKING:
    from localfit_ros.nodes.friction_correction import FrictionCorrectionParameters


class LearningServices:
    """The friction node's services that freeze, reset and save what it has learned online.

    The learned state is also saved periodically, in a separate file for each friction model. A
    background thread writes the file, so that saving does not delay the torque output.

    Args:
        node: The friction node.
        current: Returns the node's online learning state, which a model reload replaces.
    """

    FREEZE = Service("~/freeze", SetBool)
    RESET = Service("~/reset", Trigger)
    SAVE = Service("~/save", Trigger)

    def __init__(
        self,
        node: LocalfitNode["FrictionCorrectionParameters"],
        current: Callable[[], Adaptation],
    ) -> None:
        self._node, self._current = node, current
        self._folder = Path(node.parameters.learned_folder or node.home()).expanduser()
        self._period = node.parameters.checkpoint_period if node.parameters.learn else 0
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._saved: tuple[OnlineLearner, int] | None = None

    def serve(self) -> None:
        """Create `~/freeze`, `~/reset` and `~/save`, and the timer for any periodic saving."""
        self._node.serve(self.FREEZE, self._freeze)
        self._node.serve(self.RESET, self._reset)
        self._node.serve(self.SAVE, self._save)
        if self._period:
            self._node.every(max(self._period, 1.0), self.checkpoint)

    def restore(self, learner: OnlineLearner) -> None:
        """Load into `learner` what an earlier run learned online for the same friction model.

        Nothing happens if no checkpoint file exists for that model.
        """
        try:
            if (path := self._folder / learner.file_name).exists():
                learner.restore(path)
        except FileError as error:
            raise FileError(f"{error} Move that file away, and call ~/reload.") from error

    def checkpoint(self) -> None:
        """Start writing the online learner's state to disk, in a background thread.

        Nothing is written if learning or periodic saving is off, or if the node has a fault.
        """
        if self._period and not self._node.fault:
            self._start_saving()

    def wait(self) -> None:
        """Block until the latest background save has finished, and raise its error if it failed."""
        if self._writing:
            self._writing.result()

    def warning(self) -> str:
        """Return why the latest save of the learned state failed, or else an empty string."""
        if self._writing and self._writing.done():
            return str(self._writing.exception() or "")
        return ""

    def _learner(self) -> OnlineLearner:
        if (learner := self._current().learner) is None:
            raise InputError("Learning is off: start the node with the parameter learn set.")
        return learner

    def _start_saving(self) -> Path:
        learner = self._learner()
        path = self._folder / learner.file_name
        if self._saved != (learner, learner.updates) or self.warning():
            self._saved = learner, learner.updates
            self._writing = self._writer.submit(save_checkpoint, path, learner.checkpoint())
        return path

    def _freeze(self, request: SetBool.Request, response: SetBool.Response) -> None:
        self._learner().frozen = request.data
        response.message = "Learning is frozen." if request.data else "Learning has resumed."

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> None:
        self._learner()
        self._current().reset()
        response.message = "Everything that was learned online is forgotten."

    async def _save(self, _: Trigger.Request, response: Trigger.Response) -> None:
        path = self._start_saving()
        await self._node.run_in_thread(self.wait)
        response.message = f"Saved in {path}."
