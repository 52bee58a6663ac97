"""Starts grasp memory, one more node for each model given, and optionally a replay of a log."""

from pathlib import Path

from ament_index_python.packages import get_package_prefix, get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = "localfit_ros"

# During a replay the outputs move under replay/, so that no live controller gets torque from a log.
REPLAY_REMAPPINGS = {
    "friction_correction": [
        ("~/correction", "replay/friction_correction/correction"),
        ("~/reference", "replay/friction_correction/reference"),
        ("distance_gate/familiarity", "replay/distance_gate/familiarity"),
    ],
    "distance_gate": [("~/familiarity", "replay/distance_gate/familiarity")],
}


def generate_launch_description() -> LaunchDescription:
    parameters = get_package_share_path(PACKAGE) / "config" / "localfit.yaml"
    arguments = [
        ("params_file", str(parameters), "Parameters for all the nodes."),
        ("store", "", "Grasp store. Grasp memory chooses one under $ROS_HOME if none is named."),
        ("friction_model", "", "From `localfit fit friction`. Starts friction_correction."),
        ("gate_model", "", "From `localfit fit gate`. Starts distance_gate."),
        ("namespace", "", "Namespace of the nodes."),
        ("use_sim_time", "false", "Follow /clock, which a replay then publishes."),
        ("bag", "", "Bag or CSV file to replay. Joint states and outputs move under replay/."),
    ]
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=processes)])


def processes(context: LaunchContext) -> list[Action]:
    def path(argument: str) -> str:
        text = LaunchConfiguration(argument).perform(context)
        return text and str(Path(text).expanduser().absolute())

    params_file, bag = path("params_file"), path("bag")
    namespace = LaunchConfiguration("namespace").perform(context).strip("/")
    use_sim_time = evaluate_condition_expression(context, [LaunchConfiguration("use_sim_time")])
    models = {"friction_correction": path("friction_model"), "distance_gate": path("gate_model")}
    models = {name: model for name, model in models.items() if model}
    replay_topic = f"/{namespace}/replay/joint_states" if namespace else "/replay/joint_states"

    # launch_ros would only warn, and start the nodes with their default limits.
    if not Path(params_file).is_file():
        raise ValueError(f"params_file '{params_file}' is not a file.")
    if bag and not models:
        raise ValueError("No node would listen to the bag. Give friction_model or gate_model too.")

    def node(name: str, parameter: str, file: str) -> Node:
        overrides = {"use_sim_time": use_sim_time}
        if file:
            # Typed, or launch_ros reads the path as YAML.
            overrides[parameter] = ParameterValue(file, value_type=str)
        if bag and name == "friction_correction":
            overrides["checkpoint_period"] = 0.0  # What a log teaches must not reach the live arm.
        remappings = []
        if bag and name in models:
            remappings = [("joint_states", replay_topic), *REPLAY_REMAPPINGS[name]]
        return Node(
            package=PACKAGE,
            executable=name,
            name=name,
            namespace=namespace or None,
            parameters=[params_file, overrides],
            remappings=remappings,
            output="screen",
        )

    actions = [node("grasp_memory", "store", path("store"))]
    actions += [node(name, "model", model) for name, model in models.items()]
    if bag:
        actions.append(replay(bag, replay_topic, listeners=len(models), clock=use_sim_time))
    return actions


def replay(bag: str, topic: str, *, listeners: int, clock: bool) -> ExecuteProcess:
    # Not `python -m`: on a robot, launch runs on the system's Python and rosbags is in a venv.
    localfit = str(Path(get_package_prefix(PACKAGE)) / "bin" / "localfit")
    command = [localfit, "replay", bag, "--topic-out", topic, "--wait-for", str(listeners)]
    if clock:
        command.append("--clock")
    return ExecuteProcess(cmd=command, name="replay", output="screen")
