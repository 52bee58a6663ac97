"""An isolated ROS graph, from which no message can reach a real arm."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from localfit_ros.errors import LocalfitError
from localfit_ros.msg import Status
from localfit_ros.nodes.caller import Caller

WAIT_TIMEOUT = 90.0  # Seconds. A node's first start compiles its hot loops.

# Environment variables that could connect the graph to other computers.
_FAR_REACHING = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)
_PR_SET_PDEATHSIG = 1

Process: TypeAlias = "subprocess.Popen[bytes]"


class Graph(Caller):
    """Runs ROS nodes as child processes, isolated from any real robot, and calls their services.

    The nodes are limited to this host, an unused ROS domain and a namespace of their own. Leaving
    the `with` block stops every child process, and deletes `folder`.

    Attributes:
        folder: A temporary folder, which is also each process's working directory.
    """

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="localfit-")
        self.folder = Path(self._scratch.name)
        self._children: dict[Process, Path] = {}
        for name in _FAR_REACHING:
            os.environ.pop(name, None)
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", GZ_IP="127.0.0.1")
        os.environ.update(ROS_DOMAIN_ID=str(_unused_domain()), ROS_LOG_DIR=str(self.folder))
        super().__init__("harness", f"localfit_{os.getpid()}", WAIT_TIMEOUT)

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.terminate()
        for child in self._children:
            self.stop(child)
        super().__exit__()
        self._scratch.cleanup()

    def start(self, name: str, *remappings: str, **parameters: Any) -> Process:
        """Start the node `name`, such as "grasp_memory", and return its child process.

        Each remapping has the form `from:=to`, and the keyword arguments are ROS parameters.
        """
        return self.start_program(["-m", f"localfit_ros.nodes.{name}"], remappings, parameters)

    def start_with_model(self, name: str, model: Any, **parameters: Any) -> Process:
        """Start the node `name` with a fitted friction or gate model, and return its process.

        `model` is saved to a temporary file, whose path becomes the node's `model` parameter.
        """
        model.save(file := self.folder / f"model{len(self._children)}.npz")
        return self.start(name, model=file, **parameters)

    def start_program(
        self, program: Sequence[str], remappings: Sequence[str], parameters: Mapping[str, Any]
    ) -> Process:
        """Start Python with the arguments `program`, as a ROS node in this graph's namespace."""
        file = self.folder / f"parameters{len(self._children)}.yaml"
        rules = [f"__ns:={self.namespace}", "/diagnostics:=diagnostics", "/clock:=clock"]
        arguments = [word for rule in (*remappings, *rules) for word in ("-r", rule)]
        if parameters:
            plain = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
            file.write_text(yaml.dump({"/**": {"ros__parameters": plain}}))
            arguments += ["--params-file", str(file)]
        return self.start_command([sys.executable, *program, "--ros-args", *arguments])

    def start_command(self, command: Sequence[str], stdin: int | None = None) -> Process:
        """Start a command in a child process, and log its stdout and stderr for `output`."""
        log = self.folder / f"process{len(self._children)}.log"
        self._children[child := self._spawn(command, log, stdin)] = log
        return child

    def stop(self, child: Process, how: int = signal.SIGTERM) -> int:
        """Send the signal `how` to a process, wait for it to end, and return its exit status."""
        child.send_signal(how)
        try:
            status = child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()
            status = child.wait()
        self.forget_clients()
        return status

    def output(self, child: Process) -> str:
        """Return everything that a process has printed so far."""
        return self._children[child].read_text(errors="replace")

    def wait(self, done: Callable[[], object], what: str, timeout: float = 0.0) -> None:
        """Spin until `done()` is true, and raise LocalfitError after `timeout` seconds.

        The error names `what` was awaited, and quotes each child process's latest output. A
        `timeout` of 0 means the default.
        """
        try:
            super().wait(done, what, timeout)
        except LocalfitError as error:
            said = "".join(self.output(child)[-1000:] for child in self._children)
            raise LocalfitError(f"{error}\n{said}") from None

    def call_or_raise(self, kind: Any, name: str, **fields: Any) -> Any:
        """Call the service `name` of type `kind` with the request `fields`, and return the reply.

        Raises:
            LocalfitError: The reply's status code is BAD_REQUEST or UNAVAILABLE.
        """
        reply = self.call(kind, name, **fields)
        if reply.status.code in (Status.BAD_REQUEST, Status.UNAVAILABLE):
            raise LocalfitError(f"{name} refused a request: {reply.status.message}")
        return reply

    def _spawn(self, command: Sequence[str], log: Path, stdin: int | None) -> Process:
        """Start a process that writes to `log`, and that cannot outlive this one."""
        prctl = ctypes.CDLL(None).prctl

        def prepare() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits SIG_IGN.

        with log.open("wb") as output:
            streams: dict[str, Any] = {"stdin": stdin, "stdout": output, "stderr": output}
            return subprocess.Popen(command, cwd=self.folder, preexec_fn=prepare, **streams)  # noqa: PLW1509


def _unused_domain() -> int:
    """Return a ROS domain that is not the user's, and whose first DDS port is free on this host."""
    for domain in random.sample(range(30, 100), 70):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(("127.0.0.1", 7410 + 250 * domain))
            except OSError:
                continue
        if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
            return domain
    raise LocalfitError("Every ROS domain from 30 to 99 is in use on this host.")
