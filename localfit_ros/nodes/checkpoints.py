"""Keeps what the friction node learns on disk, without holding up its stream."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from localfit_ros.errors import FileError
from localfit_ros.friction import online
from localfit_ros.modelfile import Arrays


class Checkpoints:
    """One file for each fitted model, in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._saved: tuple[online.OnlineLearner, int] | None = None

    def restore(self, learner: online.OnlineLearner) -> None:
        """Let a new learner go on from its file, if it has one."""
        try:
            if (path := self.folder / learner.file_name).exists():
                learner.restore(path)
        except FileError as error:
            raise FileError(f"{error} Move that file away, and call ~/reload.") from error

    def save_soon(self, learner: online.OnlineLearner) -> Path:
        """Start a save in the background, if there is news, and return the file."""
        if self._saved != (learner, learner.lessons) or self.trouble():
            self._saved = learner, learner.lessons
            self._writing = self._writer.submit(self._write, learner.file_name, learner.snapshot())
        return self.folder / learner.file_name

    def wait(self) -> None:
        """Return once the last save is on disk, or raise if it failed."""
        if self._writing:
            self._writing.result()

    def trouble(self) -> str:
        """Why the last save failed, if it did."""
        return (
            str(self._writing.exception() or "") if self._writing and self._writing.done() else ""
        )

    def _write(self, name: str, snapshot: Arrays) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"Cannot make {self.folder}: {error.strerror}.") from error
        online.save(self.folder / name, snapshot)
