"""A ROS graph of our own, from which nothing can reach a real arm."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import rclpy
import yaml
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from localfit_ros.errors import LocalfitError
from localfit_ros.msg import Status

WAIT_TIMEOUT = 90.0  # Seconds. A node's first start compiles its hot loops.

_FAR_REACHING = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)
_PR_SET_PDEATHSIG = 1
_DISCOVERY = 0.2


class Graph(AbstractContextManager["Graph"]):
    """This host only, an unused domain and a namespace of its own, with one node for the caller."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="localfit-")
        self.folder = Path(self._scratch.name)
        self.namespace = f"/localfit_{os.getpid()}"
        self._children: dict[subprocess.Popen[bytes], Path] = {}
        self._clients: dict[str, Client] = {}
        for name in _FAR_REACHING:
            os.environ.pop(name, None)
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", GZ_IP="127.0.0.1")
        os.environ.update(ROS_DOMAIN_ID=str(_unused_domain()), ROS_LOG_DIR=str(self.folder))
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(
            "harness",
            namespace=self.namespace,
            context=self._context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.terminate()
        for child in self._children:
            self.stop(child)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self._scratch.cleanup()

    def start(self, name: str, *remappings: str, **parameters: Any) -> "subprocess.Popen[bytes]":
        """Start one of the three nodes. A remapping is `from:=to`."""
        return self.start_program(["-m", f"localfit_ros.nodes.{name}"], remappings, parameters)

    def start_program(
        self, program: Sequence[str], remappings: Sequence[str], parameters: Mapping[str, Any]
    ) -> "subprocess.Popen[bytes]":
        """Start any Python program that takes ROS arguments."""
        stem = self.folder / f"process{len(self._children)}"
        rules = [f"__ns:={self.namespace}", "/diagnostics:=diagnostics", "/clock:=clock"]
        arguments = [word for rule in (*remappings, *rules) for word in ("-r", rule)]
        if parameters:
            plain = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
            stem.with_suffix(".yaml").write_text(yaml.dump({"/**": {"ros__parameters": plain}}))
            arguments += ["--params-file", f"{stem}.yaml"]
        prctl = ctypes.CDLL(None).prctl
        with stem.with_suffix(".log").open("wb") as log:
            child = subprocess.Popen(
                [sys.executable, *program, "--ros-args", *arguments],
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                # However this process ends, its children end too.
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),  # noqa: PLW1509
            )
        self._children[child] = stem.with_suffix(".log")
        return child

    def stop(self, child: "subprocess.Popen[bytes]", how: int = signal.SIGTERM) -> int:
        """Signal a child, wait for it, and return its exit status."""
        child.send_signal(how)
        try:
            status = child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()
            status = child.wait()
        # A client that has matched a dead server would lose its next request.
        while self._clients:
            self.node.destroy_client(self._clients.popitem()[1])
        return status

    def output(self, child: "subprocess.Popen[bytes]") -> str:
        """All that a child has printed."""
        return self._children[child].read_text(errors="replace")

    def spin(self, done: Callable[[], object], timeout: float) -> bool:
        """Spin until `done`, or for `timeout` seconds. Returns whether it was done."""
        deadline = time.monotonic() + timeout
        while not done():
            if (left := deadline - time.monotonic()) < 0:
                return False
            self._executor.spin_once(min(left, 0.05))
        return True

    def wait(self, done: Callable[[], object], what: str, timeout: float = WAIT_TIMEOUT) -> None:
        """Spin until `done`, or raise with what the children have said."""
        if not self.spin(done, timeout):
            said = "".join(self.output(child)[-1000:] for child in self._children)
            raise LocalfitError(f"Waited {timeout:.0f} s in vain for {what}.\n{said}")

    def client(self, kind: type, name: str) -> Client:
        """A client of a service that is ready."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
            self.wait(self._clients[name].service_is_ready, f"the service {name}")
            # Fast DDS drops a reply if the server has not yet found the client in turn.
            self.spin(lambda: False, _DISCOVERY)
        return self._clients[name]

    def call(self, kind: Any, name: str, **fields: Any) -> Any:
        """Call a service, and return its reply."""
        is_new = name not in self._clients
        client, request = self.client(kind, name), kind.Request(**fields)
        future = client.call_async(request)
        if is_new and not self.spin(future.done, WAIT_TIMEOUT / 4):
            future = client.call_async(request)
        self.wait(future.done, f"a reply from {name}")
        return future.result()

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
