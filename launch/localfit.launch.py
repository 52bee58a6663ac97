"""Starts grasp memory, one more node for each model given, and then a replay or a chain.

Only the functions that make launch actions import launch, so `plan` can be tested without it.
"""

from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, NamedTuple

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_path

if TYPE_CHECKING:
    from launch import Action, LaunchContext, LaunchDescription

PACKAGE = "localfit_ros"
FILES = "params_file", "chain", "store", "hand", "friction_model", "gate_model"

# During a replay the topics move under replay/, so that no live controller gets torque from a log,
# and nothing live is mixed into it.
REPLAY_REMAPPINGS = {
    "friction_correction": [
        ("~/correction", "replay/friction_correction/correction"),
        ("~/reference", "replay/friction_correction/reference"),
        ("~/temperature", "replay/friction_correction/temperature"),
        ("distance_gate/familiarity", "replay/distance_gate/familiarity"),
    ],
    "distance_gate": [
        ("~/familiarity", "replay/distance_gate/familiarity"),
        ("~/pose", "replay/distance_gate/pose"),
        ("~/vector", "replay/distance_gate/vector"),
    ],
}
REPLAY_PARAMETERS = {
    "friction_correction": {
        "checkpoint_period": 0.0,  # What a log teaches must not reach the live arm.
        "controller_state_topic": "",  # A live controller's reference is not the log's.
    },
}


class NodePlan(NamedTuple):
    """How to start one node."""

    name: str
    parameter_files: list[str]
    ros_arguments: list[str]


def generate_launch_description() -> "LaunchDescription":
    from launch import LaunchDescription
    from launch.actions import DeclareLaunchArgument, OpaqueFunction

    parameters = get_package_share_path(PACKAGE) / "config" / "localfit.yaml"
    arguments = [
        ("params_file", str(parameters), "Parameters for all the nodes. Launch arguments win."),
        ("chain", "", "From `localfit calibrate` or `export`. Starts its nodes and controllers."),
        ("store", "", "Grasp store. Grasp memory chooses one under $ROS_HOME if none is named."),
        ("hand", "", "A gripper's YAML file, such as those in config/hands, for ~/propose."),
        ("friction_model", "", "From `localfit fit friction`. Starts friction_correction."),
        ("gate_model", "", "From `localfit fit gate`. Starts distance_gate."),
        ("namespace", "", "Namespace of the nodes."),
        ("joint_states_topic", "", "The arm's JointState topic, if it is not joint_states."),
        ("use_sim_time", "", "Follow /clock, which a replay then publishes. Default: the file's."),
        ("bag", "", "Bag or CSV file to replay. Inputs and outputs move under replay/."),
    ]
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=processes)])


def processes(context: "LaunchContext") -> list["Action"]:
    from launch.actions import ExecuteProcess
    from launch.conditions import evaluate_condition_expression
    from launch.logging import launch_config
    from launch.substitutions import LaunchConfiguration
    from launch_ros.actions import Node

    def text(argument: str) -> str:
        return LaunchConfiguration(argument).perform(context)

    def path(argument: str) -> str:
        return text(argument) and str(Path(text(argument)).expanduser().absolute())

    namespace, bag, use_sim_time = text("namespace").strip("/"), path("bag"), None
    if text("use_sim_time"):
        use_sim_time = evaluate_condition_expression(context, [LaunchConfiguration("use_sim_time")])
    topic = f"/{namespace}/replay/joint_states" if namespace else "/replay/joint_states"
    nodes = plan(
        Path(launch_config.log_dir),
        **{name: path(name) for name in FILES},
        use_sim_time=use_sim_time,
        joint_states_topic=text("joint_states_topic"),
        replay_topic=topic if bag else "",
    )
    actions: list[Action] = [
        Node(
            package=PACKAGE,
            executable=node.name,
            name=node.name,
            namespace=namespace or None,
            parameters=node.parameter_files,
            # The first rule that matches wins, and `remappings` would follow an including file's.
            ros_arguments=node.ros_arguments,
            output="screen",
        )
        for node in nodes
    ]
    if bag:
        listeners = sum(node.name in REPLAY_REMAPPINGS for node in nodes)
        command = replay_command(bag, topic, listeners=listeners, clock=bool(use_sim_time))
        if recorded := text("joint_states_topic"):
            command += "--topic", recorded
        actions.append(ExecuteProcess(cmd=command, name="replay", output="screen"))
    if path("chain"):
        command = localfit("chain", path("chain"), "--namespace", f"/{namespace}")
        actions.append(ExecuteProcess(cmd=command, name="chain", output="screen"))
    return actions


def plan(
    folder: Path,
    *,
    params_file: str,
    chain: str = "",
    store: str = "",
    hand: str = "",
    friction_model: str = "",
    gate_model: str = "",
    use_sim_time: bool | None = None,
    joint_states_topic: str = "",
    replay_topic: str = "",
) -> list[NodePlan]:
    """The nodes to start. What must win over `params_file` is written to files in `folder`."""
    models = {"friction_correction": friction_model, "distance_gate": gate_model}
    chained = chain_sections(Path(chain)) if chain else {}
    models = {name: model or chained.get(name, {}).get("model") for name, model in models.items()}
    models = {name: model for name, model in models.items() if model}
    if chain and replay_topic:
        raise ValueError("A replay must not reach a live controller. Give chain or bag, not both.")
    # launch_ros would only warn, and start the nodes with their default limits.
    if not Path(params_file).is_file():
        raise ValueError(f"params_file '{params_file}' is not a file.")
    if replay_topic and not models:
        raise ValueError("No node would listen to the bag. Give friction_model or gate_model too.")

    def node(name: str, **given: object) -> NodePlan:
        overrides = chained.get(name, {}) | {key: file for key, file in given.items() if file}
        if use_sim_time is not None:
            overrides["use_sim_time"] = use_sim_time
        remappings = []
        if replay_topic and name in models:
            overrides |= REPLAY_PARAMETERS.get(name, {})
            remappings = [("joint_states", replay_topic), *REPLAY_REMAPPINGS[name]]
        elif joint_states_topic and name in models:
            remappings = [("joint_states", joint_states_topic)]
        files = [overrides_file(folder, name, overrides)] if overrides else []
        rules = [word for old, new in remappings for word in ("-r", f"{old}:={new}")]
        return NodePlan(name, [params_file, *files], rules)

    nodes = [node(name, model=model) for name, model in models.items()]
    return [node("grasp_memory", store=store, hand=hand), *nodes]


def chain_sections(path: Path) -> dict[str, dict[str, object]]:
    """Each node's parameters in a chain's file."""
    sections = yaml.safe_load(path.read_bytes())
    if not (isinstance(sections, dict) and "/**/friction_adder" in sections):
        raise ValueError(f"chain '{path}' is not from `localfit calibrate` or `localfit export`.")
    found = {name.removeprefix("/**/"): one["ros__parameters"] for name, one in sections.items()}
    for parameters in found.values():
        if "model" in parameters and not Path(parameters["model"]).exists():
            # The folder has been moved, or copied from another computer.
            parameters["model"] = str(path.with_name(Path(parameters["model"]).name))
    return found


def overrides_file(folder: Path, node: str, overrides: dict[str, object]) -> str:
    # The last file does not win. rcl merges sections of the same name, and rclpy applies them in
    # the order in which each name first came. launch_ros would name ours `/**` or after the node,
    # as the user's may be. This spelling matches the same node, but is new, so it comes last.
    section = f"/**/**/{node}"
    with NamedTemporaryFile("w", dir=folder, prefix=node, suffix=".yaml", delete=False) as stream:
        yaml.safe_dump({section: {"ros__parameters": overrides}}, stream)
    return stream.name


def replay_command(bag: str, topic: str, *, listeners: int, clock: bool) -> list[str]:
    command = localfit("replay", bag, "--topic-out", topic, "--wait-for", str(listeners))
    return [*command, "--clock"] if clock else command


def localfit(*words: str) -> list[str]:
    # Not `python -m`: on a robot, launch runs on the system's Python and rosbags is in a venv.
    return [str(Path(get_package_prefix(PACKAGE)) / "bin" / "localfit"), *words]
