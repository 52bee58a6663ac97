"""The friction_correction node: a correction for every joint state, and along trajectories."""

from array import array
from dataclasses import fields
from pathlib import Path
from typing import Any

from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from localfit_ros import msg
from localfit_ros.errors import InputError
from localfit_ros.friction.control import health
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.feedforward import DEFAULT_PERIOD, add_feedforward
from localfit_ros.friction.control.limits import Settings, State
from localfit_ros.friction.format import load_model
from localfit_ros.named import listed
from localfit_ros.nodes import messages, parameters
from localfit_ros.nodes.base.node import OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.base.watchdog import Watchdog
from localfit_ros.nodes.learning import Learning
from localfit_ros.nodes.topics import reference_beside
from localfit_ros.srv import AddFeedforward


class FrictionCorrectionNode(LocalfitNode):
    """Publishes torque to add. If it dies, the arm loses the correction and nothing else."""

    corrector: Corrector

    def __init__(self) -> None:
        super().__init__("friction_correction", parameters.FRICTION_CORRECTION)
        self._publisher = self.advertise(msg.FrictionCorrection, "~/correction")
        self._learning = Learning(self, lambda: self.corrector.adaptation.learner)

    def start(self) -> None:
        super().start()
        self.serve(AddFeedforward, "~/add_feedforward", self._add_feedforward, long=True)
        self.serve(SetBool, "~/enable", self._enable)
        self.serve(Trigger, "~/reload", self._reload, mends_fault=True)
        self._learning.serve()

    def load(self) -> None:
        corrector = self._read_model()
        corrector.enabled = self.values["start_enabled"]
        if topic := self.values["controller_state_topic"]:
            self.listen(_controller_state_type(), topic, self._on_controller_state)
        self._use(corrector)
        self._watchdog = Watchdog(self, "joint_states", self.values["timeout"], self._on_silence)
        self.listen(JointState, "~/reference", self._on_reference)
        replayed = reference_beside(self.resolve_topic_name("joint_states"))
        if "/replay/" in replayed and replayed != self.resolve_topic_name("~/reference"):
            self.listen(JointState, replayed, self._on_reference)  # One remapping hears a replay.
        self.listen(msg.Familiarity, "distance_gate/familiarity", self._on_gate)
        self.listen(msg.NamedVector, "~/temperature", self._on_temperature)
        self.listen(JointState, "joint_states", self._on_state)

    def apply(self, values: dict[str, Any]) -> None:
        self.corrector.configure(_settings(values))

    def health(self) -> Health:
        corrector = self.corrector
        details = dict[str, object](health.joint_details(corrector))
        if complaint := self._watchdog.complaint(corrector.stage.measured):
            return WARN, f"{complaint} The correction is zero.", details
        if trouble := health.trouble(corrector) or self._learning.trouble():
            return WARN, f"{trouble} {health.mode(corrector)}", details
        if State.GATED in corrector.states:
            topic = self.resolve_topic_name("distance_gate/familiarity")
            return WARN, f"The correction is faded: {topic} is unfamiliar or silent.", details
        return OK, health.mode(corrector), details

    def finish(self) -> None:
        if self.fault:
            return
        self.corrector.stop()
        self._publish(self.get_clock().now().to_msg())
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))
        self._learning.checkpoint()
        self._learning.wait()

    def _read_model(self) -> Corrector:
        if not self.values["model"]:
            raise InputError("Set the parameter model to a file from `localfit fit friction`.")
        model = load_model(Path(self.values["model"]).expanduser())
        corrector = Corrector(model, _settings(self.values))
        if corrector.adaptation.learner:
            self._learning.restore(corrector.adaptation.learner)
        return corrector

    def _use(self, corrector: Corrector) -> None:
        self.corrector, model = corrector, corrector.model
        # One message is filled again and again, which is far quicker than making new ones.
        self._message = msg.FrictionCorrection(
            name=list(model.joints),
            unit=model.source.unit,
        )
        self._valid_for = 0.0
        self.get_logger().info(f"Correcting {listed(model.joints)}, in {model.source.unit}.")

    def _on_state(self, state: Any) -> None:
        motion = state.name, state.position, state.velocity, state.effort
        if self.corrector.step(messages.stamp_of(state), *motion):
            self._publish(state.header.stamp)
            self._watchdog.feed(self.corrector.stage.measured)

    def _on_reference(self, wanted: Any) -> None:
        motion = wanted.name, wanted.position, wanted.velocity, wanted.effort
        self.corrector.follow(*motion, stamp=messages.stamp_of(wanted))

    def _on_controller_state(self, state: Any) -> None:
        motion = state.joint_names, state.reference.positions, state.reference.velocities
        self.corrector.follow(*motion, stamp=messages.stamp_of(state))

    def _on_gate(self, familiarity: Any) -> None:
        self.corrector.set_gate(familiarity.trust)

    def _on_temperature(self, sample: Any) -> None:
        self.corrector.set_temperature(sample.features.names, sample.features.values)

    def _on_silence(self) -> None:
        self.corrector.expire()
        self._publish(self.get_clock().now().to_msg())

    def _publish(self, stamp: Any) -> None:
        message, corrector = self._message, self.corrector
        message.header.stamp = stamp
        if (valid_for := corrector.stage.measured.valid_for) != self._valid_for:
            self._valid_for, message.valid_for = valid_for, messages.to_duration(valid_for)
        message.effort = array("d", corrector.output.tobytes())
        message.trust = array("d", corrector.trust.tobytes())
        message.state = array("B", corrector.states.tobytes())
        message.misfit = array("d", corrector.adaptation.monitor.misfit.tobytes())
        message.model_fits = corrector.adaptation.fits()
        self._publisher.publish(message)

    def _add_feedforward(self, request: Any, response: Any) -> None:
        corrector, planned = self.corrector, messages.from_trajectory(request.trajectory)
        period, rigid_body = request.period or DEFAULT_PERIOD, request.add_rigid_body
        dense = add_feedforward(corrector, planned, period=period, add_rigid_body=rigid_body)
        if not corrector.stage.measured.fresh.all():
            response.status.message = "The first point was not checked against a current pose."
        response.trajectory = messages.to_trajectory(dense)
        response.trajectory.header = request.trajectory.header
        response.unit = corrector.model.source.unit

    def _enable(self, request: Any, response: Any) -> None:
        self.corrector.enabled = request.data
        response.message = "Ramping up." if request.data else "Ramping down."

    async def _reload(self, _: Any, response: Any) -> None:
        if self.fault:
            self.load()
            self.fault = ""
        else:
            self._learning.checkpoint()
            corrector = await self.aside(self._read_model)
            corrector.configure(_settings(self.values))  # They may have been set meanwhile.
            corrector.take_over(self.corrector)
            self._use(corrector)
        response.message = f"Loaded {self.values['model']}."


def _settings(values: dict[str, Any]) -> Settings:
    return Settings(**{field.name: values[field.name] for field in fields(Settings)})


def _controller_state_type() -> Any:
    try:
        from control_msgs.msg import JointTrajectoryControllerState
    except ImportError as error:
        raise InputError(
            "controller_state_topic needs the package control_msgs: install it, or publish the "
            "reference on ~/reference."
        ) from error
    return JointTrajectoryControllerState


def main() -> None:
    run(FrictionCorrectionNode)


if __name__ == "__main__":
    main()
