"""A ROS graph of our own, from which nothing can reach a real arm."""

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
from typing import Any

import yaml

from localfit_ros.errors import LocalfitError
from localfit_ros.msg import Status
from localfit_ros.nodes.caller import Caller

WAIT_TIMEOUT = 90.0  # Seconds. A node's first start compiles its hot loops.

_FAR_REACHING = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)
_PR_SET_PDEATHSIG = 1


class Graph(Caller):
    """This host only, an unused domain and a namespace of its own, with one node for the caller."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="localfit-")
        self.folder = Path(self._scratch.name)
        self._children: dict[subprocess.Popen[bytes], Path] = {}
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

    def start(self, name: str, *remappings: str, **parameters: Any) -> "subprocess.Popen[bytes]":
        """Start one of the three nodes. A remapping is `from:=to`."""
        return self.start_program(["-m", f"localfit_ros.nodes.{name}"], remappings, parameters)

    def start_program(
        self, program: Sequence[str], remappings: Sequence[str], parameters: Mapping[str, Any]
    ) -> "subprocess.Popen[bytes]":
        """Start any Python program that takes ROS arguments."""
        file = self.folder / f"parameters{len(self._children)}.yaml"
        rules = [f"__ns:={self.namespace}", "/diagnostics:=diagnostics", "/clock:=clock"]
        arguments = [word for rule in (*remappings, *rules) for word in ("-r", rule)]
        if parameters:
            plain = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
            file.write_text(yaml.dump({"/**": {"ros__parameters": plain}}))
            arguments += ["--params-file", str(file)]
        return self.start_command([sys.executable, *program, "--ros-args", *arguments])

    def start_command(
        self, command: Sequence[str], stdin: int | None = None
    ) -> "subprocess.Popen[bytes]":
        """Start any command."""
        prctl, path = ctypes.CDLL(None).prctl, self.folder / f"process{len(self._children)}.log"

        def prepare() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # However this process ends, its children do.
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits SIG_IGN.

        with path.open("wb") as log:
            child = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                preexec_fn=prepare,  # noqa: PLW1509
            )
        self._children[child] = path
        return child

    def stop(self, child: "subprocess.Popen[bytes]", how: int = signal.SIGTERM) -> int:
        """Signal a child, wait for it, and return its exit status."""
        child.send_signal(how)
        try:
            status = child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()
            status = child.wait()
        self.forget_clients()
        return status

    def output(self, child: "subprocess.Popen[bytes]") -> str:
        """All that a child has printed."""
        return self._children[child].read_text(errors="replace")

    def wait(self, done: Callable[[], object], what: str, timeout: float = 0.0) -> None:
        """Spin until `done`, or raise with what the children have said."""
        try:
            super().wait(done, what, timeout)
        except LocalfitError as error:
            said = "".join(self.output(child)[-1000:] for child in self._children)
            raise LocalfitError(f"{error}\n{said}") from None

    def call_or_raise(self, kind: Any, name: str, **fields: Any) -> Any:
        """The same for one of our services, which must not refuse the request."""
        reply = self.call(kind, name, **fields)
        if reply.status.code in (Status.BAD_REQUEST, Status.UNAVAILABLE):
            raise LocalfitError(f"{name} refused a request: {reply.status.message}")
        return reply


def _unused_domain() -> int:
    """A domain, other than the user's, in which nothing on this host holds the first DDS port."""
    for domain in random.sample(range(30, 100), 70):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(("127.0.0.1", 7410 + 250 * domain))
            except OSError:
                continue
        if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
            return domain
    raise LocalfitError("Every ROS domain from 30 to 99 is in use on this host.")
