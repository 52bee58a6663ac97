"""Start the nodes that the arguments ask for, and then replay a log or connect the controller.

- `friction_model` starts friction_correction, and `gate_model` starts distance_gate.
- `chain` starts the nodes for which its file names a model.
- grasp_memory starts if `store` or `hand` is given, if `params_file` changes one of its
  parameters, or if no other node is asked for. `grasp_memory:=true` or `false` overrides this.

Only the functions that make launch actions import launch, so `plan` can be tested without it.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_path

if TYPE_CHECKING:
    from launch import Action, LaunchContext, LaunchDescription

PACKAGE = "localfit_ros"
FILES = "params_file", "chain", "store", "friction_model", "gate_model"

# During a replay the topics move under replay/. No live controller then receives torque that was
# computed from a log, and no live message is mixed into the replay.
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
        "checkpoint_period": 0.0,  # What is learned from a log must not reach the live arm.
        "controller_state_topic": "",  # A live controller's reference is not the log's.
    },
}


class NodePlan(NamedTuple):
    """The name, parameter files and remapping rules with which to start one node."""

    name: str
    parameter_files: list[str]
    ros_arguments: list[str]


def generate_launch_description() -> "LaunchDescription":
    """Declare the launch arguments."""
    from launch import LaunchDescription
    from launch.actions import DeclareLaunchArgument, OpaqueFunction

    optional = {
        "friction_model": "A model from `localfit fit friction`. Starts friction_correction.",
        "gate_model": "A model from `localfit fit gate`. Starts distance_gate.",
        "chain": "A chain.yaml from `localfit calibrate` or `localfit export`. Starts its nodes, "
        "and makes the trajectory controller add the correction.",
        "store": "The grasp store, by default under $ROS_HOME. Starts grasp_memory.",
        "hand": "franka_hand, robotiq_2f85 or a gripper's YAML file. Starts grasp_memory.",
        "grasp_memory": "Whether to start grasp_memory: true or false. By default it starts if "
        "store, hand or params_file configures it, or if no other node is asked for.",
        "namespace": "The namespace of the nodes.",
        "joint_states_topic": "The arm's JointState topic, if it is not joint_states.",
        "use_sim_time": "Whether the nodes follow /clock, which a replay then publishes. "
        "By default params_file decides.",
        "bag": "A bag or CSV file to replay. The nodes' topics move under replay/.",
    }
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in optional.items()
    ]
    params_file = DeclareLaunchArgument(
        "params_file",
        default_value=str(default_params_file()),
        description="The parameters of all the nodes. The other launch arguments override it.",
    )
    return LaunchDescription([*declarations, params_file, OpaqueFunction(function=processes)])


def processes(context: "LaunchContext") -> list["Action"]:
    """Return the actions that start each process, once the arguments' values are known."""
    from launch.actions import ExecuteProcess
    from launch.conditions import evaluate_condition_expression
    from launch.logging import launch_config
    from launch.substitutions import LaunchConfiguration
    from launch_ros.actions import Node

    def text(argument: str) -> str:
        return LaunchConfiguration(argument).perform(context)

    def path(argument: str) -> str:
        return text(argument) and str(Path(text(argument)).expanduser().absolute())

    def switch(argument: str) -> bool | None:
        value = [LaunchConfiguration(argument)]
        return evaluate_condition_expression(context, value) if text(argument) else None

    namespace, bag, use_sim_time = text("namespace").strip("/"), path("bag"), switch("use_sim_time")
    topic = f"/{namespace}/replay/joint_states" if namespace else "/replay/joint_states"
    nodes = plan(
        Path(launch_config.log_dir),
        **{name: path(name) for name in FILES},
        hand=text("hand") if text("hand").isidentifier() else path("hand"),
        grasp_memory=switch("grasp_memory"),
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
            # The first rule that matches wins. `remappings` would come after the rules of a launch
            # file that includes this one, and `ros_arguments` come before them.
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
    grasp_memory: bool | None = None,
    use_sim_time: bool | None = None,
    joint_states_topic: str = "",
    replay_topic: str = "",
) -> list[NodePlan]:
    """Return the nodes to start for these launch arguments.

    Values that must override `params_file` are written to new parameter files in `folder`.
    `replay_topic` is the topic on which a bag will be replayed, or empty for a live arm.
    """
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
    if grasp_memory is None:
        grasp_memory = bool(store or hand or not models or configures_grasp_memory(params_file))
    if grasp_memory:
        nodes.insert(0, node("grasp_memory", store=store, hand=hand))
    if not nodes:
        raise ValueError(
            "grasp_memory is false and no model is given, so there is no node to start. "
            "Give friction_model, gate_model or chain."
        )
    return nodes


def default_params_file() -> Path:
    """Return the path of the installed config/localfit.yaml, which holds every default."""
    return get_package_share_path(PACKAGE) / "config" / "localfit.yaml"


def configures_grasp_memory(params_file: str) -> bool:
    """Return whether a parameter file changes any of grasp_memory's parameters.

    A section that only repeats the defaults does not count, because every copy of
    config/localfit.yaml has one. A section for all nodes counts if it names a store or a hand.
    """
    defaults = dict(node_sections(yaml.safe_load(default_params_file().read_bytes())))
    for node, values in node_sections(yaml.safe_load(Path(params_file).read_bytes())):
        changed = {key for key in values if values[key] != defaults["grasp_memory"].get(key)}
        if node in ("*", "**"):
            changed &= {"store", "hand"}
        if changed and node in ("grasp_memory", "*", "**"):
            return True
    return False


def node_sections(tree: object, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each node name in a parsed parameter file, less its namespace, and its parameters."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters":
            yield name.rpartition("/")[2], branch or {}
        else:
            yield from node_sections(branch, str(key))


def chain_sections(path: Path) -> dict[str, dict[str, object]]:
    """Return the parameters in a chain.yaml, by node name."""
    sections = yaml.safe_load(path.read_bytes())
    if not (isinstance(sections, dict) and "/**/friction_adder" in sections):
        raise ValueError(f"chain '{path}' is not from `localfit calibrate` or `localfit export`.")
    found = dict(node_sections(sections))
    for parameters in found.values():
        if "model" in parameters and not Path(parameters["model"]).exists():
            # The folder has been moved, or copied from another computer.
            parameters["model"] = str(path.with_name(Path(parameters["model"]).name))
    return found


def overrides_file(folder: Path, node: str, overrides: dict[str, object]) -> str:
    """Write a parameter file whose values override all others for `node`, and return its path."""
    # Passing a file last is not enough. rcl merges sections of the same name, and rclpy applies
    # them in the order in which each name first appeared. launch_ros would name our section `/**`
    # or after the node, as the user's may be named. This spelling matches the same node, but no
    # user writes it, so it is applied last.
    section = f"/**/**/{node}"
    with NamedTemporaryFile("w", dir=folder, prefix=node, suffix=".yaml", delete=False) as stream:
        yaml.safe_dump({section: {"ros__parameters": overrides}}, stream)
    return stream.name


def replay_command(bag: str, topic: str, *, listeners: int, clock: bool) -> list[str]:
    """Return the command that replays `bag` on `topic`, once `listeners` nodes have subscribed."""
    command = localfit("replay", bag, "--topic-out", topic, "--wait-for", str(listeners))
    return [*command, "--clock"] if clock else command


def localfit(*words: str) -> list[str]:
    """Return the command line that runs the installed `localfit` with these arguments."""
    # Not `python -m`: on a robot, launch runs on the system's Python and rosbags is in a venv.
    return [str(Path(get_package_prefix(PACKAGE)) / "bin" / "localfit"), *words]
