"""The base class of this package's ROS nodes, and the main loop that runs a node."""

import gc
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from localfit_ros.declared import (
    ANY_NAME,
    DeclaredParameter,
    find_parameter,
    parameters_of,
    with_values,
)
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.nodes.base.endpoints import InputTopic, OutputTopic
from localfit_ros.nodes.base.executor import Executor, serving_long_requests
from localfit_ros.nodes.base.serving import ServingNode
from localfit_ros.nodes.base.session import ros_session
from localfit_ros.nodes.base.spelling import misspelled_limit, near_miss

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

# A best-effort subscription matches every kind of publisher. The depth is 2, so that a gripper's
# message cannot displace the arm's. It is no more, so that an overloaded node drops old messages.
LATEST = QoSProfile(depth=2, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}
_Parameters = TypeVar("_Parameters", bound=Any)


class Health(NamedTuple):
    """A node's status for /diagnostics: OK, WARN or ERROR, a sentence, and named values."""

    level: bytes
    message: str
    details: dict[str, object]


class LocalfitNode(ServingNode, Generic[_Parameters]):
    """A node that validates its parameters, and publishes its status on /diagnostics every second.

    If a file or parameter is invalid, the node keeps running and reports the cause. A subclass
    implements `load` and `health`, and may override `apply` and `finish`.

    Args:
        name: The node's default name.
        declaration: A dataclass whose fields declare the ROS parameters. `self.parameters` is an
            instance of this dataclass that holds the current values.
    """

    def __init__(self, name: str, declaration: type[_Parameters]) -> None:
        # Accept the user's values whatever their type, so that we can explain a wrong one.
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._declared = parameters_of(declaration)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._last_health = ""
        values, self._bad_parameters = self._declare()
        self.parameters = with_values(declaration(), values)
        self.add_on_set_parameters_callback(self._on_set)
        self._diagnostics = self.advertise(OutputTopic("/diagnostics", DiagnosticArray))
        self.every(1.0, self._report)

    def start(self) -> None:
        """Load the node's model or database by calling `load`, unless a parameter is invalid.

        An invalid parameter or a LocalfitError does not stop the node. The error's message is
        logged and kept in `self.fault`, which diagnostics and service responses then report.
        """
        try:
            if self._bad_parameters:
                raise InputError(self._bad_parameters)
            self.load()
        except LocalfitError as error:
            self.fault = self._last_health = str(error)
            self.get_logger().error(self.fault)

    def load(self) -> None:
        """Open the node's model or database, and subscribe to its inputs. Subclasses do this."""

    def apply(self, parameters: _Parameters) -> None:
        """Put new parameter values into effect while the node runs.

        Subclasses override this hook, and raise LocalfitError to reject the change.
        """

    def health(self) -> Health:
        """Return the status to publish on /diagnostics."""
        raise NotImplementedError

    def finish(self) -> None:
        """Clean up at shutdown, while publishing still works."""

    def home(self) -> Path:
        """Return the default folder for this node's files: `$ROS_HOME/localfit/<namespace>`."""
        ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
        return ros_home / "localfit" / str(self.get_namespace()).lstrip("/")

    def declare_for(self, names: Sequence[str]) -> None:
        """Declare the per-joint ROS parameters for the joints in `names`, so that they can be set.

        For example, the template `joints.<name>.gain` gives `joints.elbow.gain` for the joint
        `elbow`. Parameters that are already declared are left unchanged.
        """
        for pattern, item in product(self._declared.values(), names):
            name = pattern.name.replace(ANY_NAME, item)
            if not self.has_parameter(name):
                self._declare_one(replace(pattern, name=name), None)

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Start a timer that calls `callback` every `period` seconds.

        The timer uses the steady clock, so it keeps firing while simulated time is paused.
        """
        self.create_timer(period, callback, clock=self._steady)

    def advertise(self, topic: OutputTopic, qos: QoSProfile | int = 10) -> Publisher:
        """Create the publisher for one of the node's topics."""
        return self.create_publisher(topic.kind, topic.name, qos)

    def listen(
        self, topic: InputTopic, callback: Callable[[Any], None], qos: QoSProfile = LATEST
    ) -> None:
        """Subscribe to a topic. By default only the latest messages are kept."""
        try:
            self.create_subscription(topic.kind, topic.name, callback, qos)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic.name!r} is not a valid topic name.") from error

    def _declare(self) -> tuple[dict[str, Any], str]:
        """Declare the node's ROS parameters, and validate the values that were given at start-up.

        Returns:
            The parameters' values by name, with the default in place of an invalid value, and an
            error message that lists every invalid value and misspelled name. The message is empty
            if there are none.
        """
        given, values = _parameter_values(self), {}
        faults = self._misspellings(given)
        for name in dict.fromkeys([*self._declared, *given]):
            if ANY_NAME in name or not (parameter := find_parameter(self._declared, name)):
                continue
            value = parameter.default
            try:
                value = parameter.checked(given.get(name, value))
            except InputError as error:
                faults.append(str(error))
            if name in given:
                self.undeclare_parameter(name)
            self._declare_one(parameter, value)
            if value is not None:
                values[name] = value
        return values, " ".join(faults)

    def _declare_one(self, parameter: DeclaredParameter, value: Any) -> None:
        descriptor = ParameterDescriptor(
            description=parameter.meaning,
            additional_constraints=parameter.constraint,
            read_only=not parameter.live,
            dynamic_typing=True,
        )
        typed = None if value == [] else value  # An empty list has no ROS type.
        self.declare_parameter(parameter.name, typed, descriptor, ignore_override=True)

    def _misspellings(self, given: dict[str, Any]) -> list[str]:
        """Return an error message for each name in `given` that is a typo for one of this node's.

        `given` holds the parameter values that the node received at start-up. Other unknown names
        may be meant for another node, so they only cause a warning in the log.
        """
        others = given.keys() - _ROS_PARAMETERS
        unknown = sorted(name for name in others if not find_parameter(self._declared, name))
        meant = {name: near_miss(name, self._declared) for name in unknown}
        shared = self._shared_parameters() if any(meant.values()) else {}
        faults = []
        for name, close in meant.items():
            fault = f"There is no parameter {name}: did you mean {close}?"
            if close and shared.get(name) != given[name]:
                faults.append(fault)
            elif close and misspelled_limit(name, self._declared[close]):
                faults.append(f"{fault} If it is another node's, put it under that node's name.")
            else:
                hint = f" If you meant {close}, correct it." if close else ""
                self.get_logger().warning(f"The parameter {name} is not one of this node's.{hint}")
        return faults

    def _shared_parameters(self) -> dict[str, Any]:
        """Return the start-up parameters that apply to every node in this namespace, by name.

        An example is a value under the wildcard `/**` in a parameter file.
        """
        # rclpy does not say which section a value came from, so we create a node with another
        # name, which receives only the wildcard values.
        rules = ["-r", f"__node:=_probe_{os.getpid()}", "-r", f"__ns:={self.get_namespace()}"]
        probe = Node(
            "probe",
            context=self.context,
            cli_args=["--ros-args", *rules],
            enable_rosout=False,
            start_parameter_services=False,
            automatically_declare_parameters_from_overrides=True,
        )
        try:
            return _parameter_values(probe)
        finally:
            probe.destroy_node()

    def _on_set(self, changes: Sequence[Parameter]) -> SetParametersResult:
        """Check parameters that are set at run time, and apply either all of them or none."""
        try:
            values = {}
            for change in changes:
                name, declared = change.name, find_parameter(self._declared, change.name)
                if declared and change.value is not None:
                    values[name] = declared.checked(change.value)
                elif declared and self.has_parameter(name):
                    # rclpy would undeclare it, and it could never be set again.
                    raise InputError(f"The parameter {name} cannot be unset: give it a value.")
            parameters = with_values(self.parameters, values)
            if values and not self.fault:
                self.apply(parameters)
        except LocalfitError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.parameters = parameters
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        """Publish the node's status on /diagnostics, and log any new problem or a recovery."""
        level, message, details = Health(ERROR, self.fault, {}) if self.fault else self.health()
        if level != OK and message != self._last_health:
            self.get_logger().warning(message)
        elif level == OK and self._last_health:
            self.get_logger().info(f"Back to normal. {message}")
        self._last_health = message if level != OK else ""
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id="none",
            values=[KeyValue(key=key, value=str(value)) for key, value in details.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def _parameter_values(node: Node) -> dict[str, Any]:
    return {name: one.value for name, one in node.get_parameters_by_prefix("").items()}


def run(make_node: Callable[[], LocalfitNode[Any]]) -> None:
    """Create and start a node, spin it until SIGINT or SIGTERM, and then call its `finish`."""
    with ros_session() as signals:
        node, cleanup = make_node(), ExitStack()
        try:
            node.start()
            gc.freeze()  # Otherwise a full garbage collection would delay joint states.
            if node.long_services.entities:
                cleanup.enter_context(serving_long_requests(node))
            executor = Executor(node, node.wake)
            while not signals:
                executor.spin_once()
        finally:
            try:
                node.finish()
            except LocalfitError as error:
                node.get_logger().error(str(error))
            cleanup.close()  # After `finish`, so that zero torque never waits for a long request.
            node.destroy_node()
