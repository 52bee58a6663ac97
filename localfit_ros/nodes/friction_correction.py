"""The friction_correction node, which publishes feedforward torque for every joint state."""

import secrets
from array import array
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from localfit_ros import msg
from localfit_ros.declared import parameter
from localfit_ros.errors import InputError
from localfit_ros.friction.control import health
from localfit_ros.friction.control.corrector import ControllerState, Corrector
from localfit_ros.friction.control.feedforward import DEFAULT_PERIOD, add_feedforward
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.records import Correction, State
from localfit_ros.friction.format import load_model
from localfit_ros.named import listed
from localfit_ros.nodes import messages
from localfit_ros.nodes.base.endpoints import InputTopic, OutputTopic, Service, reference_beside
from localfit_ros.nodes.base.node import OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.base.watchdog import Watchdog
from localfit_ros.nodes.claim import Claim
from localfit_ros.nodes.learning import LearningServices
from localfit_ros.robot.arm_joints import tip_link
from localfit_ros.robot.joints import SENSORS
from localfit_ros.srv import AddFeedforward

if TYPE_CHECKING:
    from control_msgs.msg import JointTrajectoryControllerState


@dataclass(frozen=True)
class FrictionCorrectionParameters(CorrectorSettings):
    """The friction_correction node's ROS parameters.

    A list parameter takes one value for all joints, or one for each joint in the model's order.
    """

    model: str = parameter(
        "", "The file from `localfit fit friction`. After changing it, call `~/reload`.", live=True
    )
    start_enabled: bool = parameter(True, "If false, the correction is zero until `~/enable`.")
    learned_folder: str = parameter(
        "", "The folder for what is learned online. Empty uses `$ROS_HOME/localfit/<namespace>`."
    )
    checkpoint_period: float = parameter(
        60.0, "Seconds between saves of what is learned. Zero saves only on `~/save`.", 0, 86400
    )
    controller_state_topic: str = parameter(
        "", "The JointTrajectoryControllerState topic that supplies the reference motion."
    )


class FrictionCorrectionNode(LocalfitNode[FrictionCorrectionParameters]):
    """Publishes feedforward torque that a controller adds to its command to cancel friction.

    The controller's own command never passes through this node. If the node dies, the arm therefore
    loses only the added torque.
    """

    JOINT_STATES = InputTopic("joint_states", JointState)
    REFERENCE = InputTopic("~/reference", JointState)
    SENSOR_TOPICS = tuple(InputTopic(f"~/{sensor}", msg.NamedVector) for sensor in SENSORS)
    GATE = InputTopic("distance_gate/familiarity", msg.Familiarity)
    CORRECTION = OutputTopic("~/correction", msg.FrictionCorrection)
    ADD_FEEDFORWARD = Service("~/add_feedforward", AddFeedforward)
    ENABLE = Service("~/enable", SetBool)
    RELOAD = Service("~/reload", Trigger)

    corrector: Corrector

    def __init__(self) -> None:
        super().__init__("friction_correction", FrictionCorrectionParameters)
        self._publisher = self.advertise(self.CORRECTION)
        self._sender = secrets.randbits(64)
        self._claim = Claim(self, self._publisher.topic_name, self._give_way)
        self._learning = LearningServices(self, lambda: self.corrector.adaptation)

    def start(self) -> None:
        super().start()
        self.serve(self.ADD_FEEDFORWARD, self._add_feedforward, long=True)
        self.serve(self.ENABLE, self._enable)
        self.serve(self.RELOAD, self._reload, clears_fault=True)
        self._learning.serve()

    def load(self) -> None:
        corrector = self._read_model()
        corrector.enabled = self.parameters.start_enabled
        if topic := self.parameters.controller_state_topic:
            self.listen(InputTopic(topic, _controller_state_type()), self._on_controller_state)
        self._use(corrector)
        self._watchdog = Watchdog(
            self, self.JOINT_STATES.name, self.parameters.timeout, self._on_silence
        )
        self.listen(self.REFERENCE, self._on_reference)
        replayed = reference_beside(self.resolve_topic_name(self.JOINT_STATES.name))
        if "/replay/" in replayed and replayed != self.resolve_topic_name(self.REFERENCE.name):
            # So that remapping joint_states alone is enough to follow a replay.
            self.listen(InputTopic(replayed, JointState), self._on_reference)
        self.listen(self.GATE, self._on_gate)
        for sensor, readings in zip(SENSORS, self.SENSOR_TOPICS, strict=True):
            self.listen(readings, partial(self._on_sensor, sensor))
        self.listen(self.JOINT_STATES, self._on_state)

    def apply(self, parameters: FrictionCorrectionParameters) -> None:
        self.corrector.configure(parameters)

    def health(self) -> Health:
        corrector = self.corrector
        details = dict[str, object](health.joint_details(corrector))
        if timing_fault := self._watchdog.timing_fault(corrector.reader.measured):
            return Health(WARN, f"{timing_fault} The correction falls to zero.", details)
        if warning := health.warning(corrector) or self._learning.warning():
            return Health(WARN, f"{warning} {health.mode(corrector)}", details)
        if State.GATED in corrector.latest.states:
            topic = self.resolve_topic_name(self.GATE.name)
            return Health(
                WARN, f"The correction is reduced, as {topic} is silent or flags the pose.", details
            )
        return Health(OK, health.mode(corrector), details)

    def finish(self) -> None:
        if self.fault:
            return
        self._publish(self.corrector.stopped(), self.get_clock().now().to_msg())
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))
        self._learning.checkpoint()
        self._learning.wait()

    def _give_way(self) -> None:
        """Exit, because an older node already corrects these joints on the same topic."""
        topic = self._publisher.topic_name
        self.fault = f"Another node corrects these joints on {topic}, so this one exits."
        self.get_logger().error(self.fault)
        raise SystemExit(1)

    def _read_model(self) -> Corrector:
        if not self.parameters.model:
            raise InputError("Set the parameter model to a file from `localfit fit friction`.")
        model = load_model(Path(self.parameters.model).expanduser())
        corrector = Corrector(model, self.parameters)
        if corrector.adaptation.learner:
            self._learning.restore(corrector.adaptation.learner)
        return corrector

    def _use(self, corrector: Corrector) -> None:
        self.corrector, model = corrector, corrector.model
        # One message is filled again and again, which is far quicker than making new ones.
        self._message = msg.FrictionCorrection(name=list(model.joints), unit=model.source.unit)
        self._message.sender = self._sender
        self._message.payload_frame = tip_link(model.source.urdf, model.joints)
        self._valid_for, self._centre = 0.0, np.empty(0)  # The values last put in the message.
        self.declare_for(model.joints)
        self._claim.make(model.joints)
        self.get_logger().info(f"Correcting {listed(model.joints)}, in {model.source.unit}.")

    def _on_state(self, state: JointState) -> None:
        motion = state.name, state.position, state.velocity, state.effort
        if correction := self.corrector.step(messages.stamp_of(state.header), *motion):
            self._publish(correction, state.header.stamp)
            self._watchdog.feed(self.corrector.reader.measured)

    def _on_reference(self, wanted: JointState) -> None:
        motion = wanted.name, wanted.position, wanted.velocity, wanted.effort
        self.corrector.set_reference(*motion, stamp=messages.stamp_of(wanted.header))

    def _on_controller_state(self, state: "JointTrajectoryControllerState") -> None:
        wanted = state.reference
        motion = state.joint_names, wanted.positions, wanted.velocities, wanted.accelerations
        efforts = state.output.effort, state.feedback.effort
        stamp = messages.stamp_of(state.header)
        self.corrector.set_controller_state(ControllerState(stamp, *motion, *efforts))

    def _on_gate(self, familiarity: msg.Familiarity) -> None:
        self.corrector.set_gate(familiarity.trust)

    def _on_sensor(self, sensor: str, sample: msg.NamedVector) -> None:
        self.corrector.set_sensor(sensor, sample.features.names, sample.features.values)

    def _on_silence(self, elapsed: float) -> None:
        self._publish(self.corrector.expire(elapsed), self.get_clock().now().to_msg())

    def _publish(self, correction: Correction, stamp: Time) -> None:
        message, corrector = self._message, self.corrector
        message.header.stamp = stamp
        if (valid_for := corrector.reader.measured.valid_for) != self._valid_for:
            self._valid_for, message.valid_for = valid_for, messages.to_duration(valid_for)
        message.effort = array("d", correction.effort.tobytes())
        message.holding = array("d", correction.holding.tobytes())
        message.trust = array("d", correction.trust.tobytes())
        message.state = array("B", correction.states.tobytes())
        message.misfit = array("d", corrector.adaptation.monitor["error_ratio"].tobytes())
        message.model_fits = corrector.adaptation.fits()
        if (payload := corrector.adaptation.payload).centre is not self._centre:
            message.payload_mass, message.payload_uncertainty = payload.mass, payload.uncertainty
            centre, self._centre = message.payload_centre, payload.centre
            centre.x, centre.y, centre.z = payload.centre.tolist()
        self._publisher.publish(message)

    def _add_feedforward(
        self, request: AddFeedforward.Request, response: AddFeedforward.Response
    ) -> None:
        corrector, planned = self.corrector, messages.from_trajectory(request.trajectory)
        period, rigid_body = request.period or DEFAULT_PERIOD, request.add_rigid_body
        dense = add_feedforward(corrector, planned, period=period, add_rigid_body=rigid_body)
        if not corrector.reader.measured.fresh.all():
            response.status.message = "The first point was not checked against a current pose."
        response.trajectory = messages.to_trajectory(dense)
        response.trajectory.header = request.trajectory.header
        response.unit = corrector.model.source.unit

    def _enable(self, request: SetBool.Request, response: SetBool.Response) -> None:
        self.corrector.enabled = request.data
        response.message = "Ramping up." if request.data else "Ramping down."

    async def _reload(self, _: Trigger.Request, response: Trigger.Response) -> None:
        if self.fault:
            self.load()
            self.fault = ""
        else:
            self._learning.checkpoint()
            corrector = await self.run_in_thread(self._read_model)
            corrector.configure(self.parameters)  # Parameters may have changed during the load.
            corrector.take_over(self.corrector)
            self._use(corrector)
        response.message = f"Loaded {self.parameters.model}."


def _controller_state_type() -> type:
    try:
        from control_msgs.msg import JointTrajectoryControllerState
    except ImportError as error:
        raise InputError(
            "controller_state_topic needs the package control_msgs: install it, or publish the "
            "reference on ~/reference."
        ) from error
    return cast(type, JointTrajectoryControllerState)


def main() -> None:
    run(FrictionCorrectionNode)


if __name__ == "__main__":
    main()
