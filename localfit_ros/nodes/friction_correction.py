"""The friction_correction node: a correction for every joint state, and along trajectories."""

from array import array
from dataclasses import fields
from itertools import compress
from pathlib import Path
from typing import Any

from rclpy.duration import Duration
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from localfit_ros import msg
from localfit_ros.errors import InputError
from localfit_ros.friction.corrector import Corrector, Settings
from localfit_ros.friction.feedforward import DEFAULT_PERIOD, add_feedforward
from localfit_ros.friction.format import load_model
from localfit_ros.friction.limits import State
from localfit_ros.named import listed
from localfit_ros.nodes import messages, parameters
from localfit_ros.nodes.base import OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.learning import Learning
from localfit_ros.nodes.watchdog import Watchdog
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
        self.serve(AddFeedforward, "~/add_feedforward", self._add_feedforward)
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
        self.listen(msg.Familiarity, "distance_gate/familiarity", self._on_gate)
        self.listen(msg.NamedVector, "~/temperature", self._on_temperature)
        self.listen(JointState, "joint_states", self._on_state)

    def apply(self, values: dict[str, Any]) -> None:
        self.corrector.configure(_settings(values))

    def health(self) -> Health:
        corrector = self.corrector
        states = dict(
            zip(corrector.model.joints, map(State, corrector.states.tolist()), strict=True)
        )
        details: dict[str, object] = {joint: state.name for joint, state in states.items()}
        if self._watchdog.silent:
            return WARN, f"{self._watchdog.complaint()} The correction is zero.", details
        if faulty := corrector.faulty_joints():
            cause = f"Position or velocity is missing, stale or not a number for {listed(faulty)}."
            return WARN, f"{cause} The correction is zero where it depends on them.", details
        if misfits := list(compress(states, corrector.adaptation.monitor.alarmed)):
            return WARN, f"The model no longer fits {listed(misfits)}: a payload, or wear?", details
        if trouble := self._learning.trouble():
            return WARN, trouble, details
        if State.GATED in states.values():
            topic = self.resolve_topic_name("distance_gate/familiarity")
            return WARN, f"The correction is faded: {topic} is unfamiliar or silent.", details
        return OK, "Correcting." if corrector.enabled else "Disabled.", details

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
            valid_for=messages.to_duration(self.values["timeout"]),
        )
        self.get_logger().info(f"Correcting {listed(model.joints)}, in {model.source.unit}.")

    def _on_state(self, state: Any) -> None:
        stamp, corrector = state.header.stamp, self.corrector
        motion = state.name, state.position, state.velocity, state.effort
        if corrector.step(messages.seconds(stamp), *motion):
            self._publish(stamp)
            if corrector.clock.step > 0:  # A stamp that never advances is a dead driver's.
                self._watchdog.feed()

    def _on_reference(self, wanted: Any) -> None:
        self.corrector.follow(wanted.name, wanted.position, wanted.velocity, wanted.effort)

    def _on_controller_state(self, state: Any) -> None:
        wanted = state.reference
        self.corrector.follow(state.joint_names, wanted.positions, wanted.velocities)

    def _on_gate(self, familiarity: Any) -> None:
        self.corrector.set_gate(familiarity.trust)

    def _on_temperature(self, sample: Any) -> None:
        self.corrector.set_temperature(sample.features.names, sample.features.values)

    def _on_silence(self, elapsed: float) -> None:
        self.corrector.expire(elapsed)
        self._publish(self.get_clock().now().to_msg())

    def _publish(self, stamp: Any) -> None:
        message, corrector = self._message, self.corrector
        message.header.stamp = stamp
        message.effort = array("d", corrector.output.tobytes())
        message.trust = array("d", corrector.trust.tobytes())
        message.state = array("B", corrector.states.tobytes())
        monitor = corrector.adaptation.monitor
        message.misfit = array("d", monitor.misfit.tobytes())
        message.model_fits = not any(monitor.alarmed.tobytes())
        self._publisher.publish(message)

    async def _add_feedforward(self, request: Any, response: Any) -> None:
        corrector = self.corrector

        def add() -> Any:
            planned = messages.from_trajectory(request.trajectory)
            period, rigid_body = request.period or DEFAULT_PERIOD, request.add_rigid_body
            dense = add_feedforward(corrector, planned, period=period, add_rigid_body=rigid_body)
            return messages.to_trajectory(dense)

        response.trajectory = await self.aside(add)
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
