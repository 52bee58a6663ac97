"""The commands that work with ros2_control: `calibrate` and `chain`."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from localfit_ros.cli.options import Optionally
from localfit_ros.cli.output import progress, say, show_verdict, show_verdicts
from localfit_ros.cli.robot import need_ros
from localfit_ros.errors import LocalfitError
from localfit_ros.named import name_list

if TYPE_CHECKING:
    from localfit_ros.report.verdicts import Verdict

JOINT_STATES = "joint_states"

_PATIENCE, _PATIENCE_AT_LAUNCH = 10.0, 180.0  # Seconds to wait. A node's first start is slow.


def calibrate(
    controller: Annotated[
        str, Option(help="The active joint_trajectory_controller: NAME or /NAMESPACE/NAME.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A new folder for the results.")],
    joints: Annotated[str, Optionally(help="Move only these joints: A,B.")] = "",
    reach: Annotated[
        float, Option("--range", help="How far each joint moves each way, in rad.")
    ] = 0.3,
    speed: Annotated[float, Option(help="The highest speed, in rad/s.")] = 0.6,
    duration: Annotated[float, Option(help="The length of all the motion, in seconds.")] = 150.0,
    max_error: Annotated[
        float, Option(help="Stop if tracking error exceeds the sag under gravity by this, in rad.")
    ] = 0.1,
    joint_states_topic: Annotated[str, Option(help="The arm's JointState topic.")] = JOINT_STATES,
) -> None:
    """Move the live arm, fit and check a friction model and a gate, and write chain.yaml."""
    _need_ros2_control("control_msgs")
    from localfit_ros.calibrate.live import LiveArm
    from localfit_ros.calibrate.plan import Bounds
    from localfit_ros.calibrate.procedure import REPORT, calibrate_arm
    from localfit_ros.friction.chain import check_controller_name
    from localfit_ros.nodes.caller import Caller

    namespace, _, name = controller.rpartition("/")
    check_controller_name(name)
    bounds = Bounds(reach, speed, duration, max_error, name_list(joints))
    say(f"Reading the arm from {controller}, and planning ...")
    with Caller("localfit_calibrate", namespace, _PATIENCE) as caller:
        arm = LiveArm(caller, name, joint_states_topic)
        results = calibrate_arm(arm, bounds, output, _confirm, progress)
    show_verdicts(results.verdicts)
    if results.chain_file is None:
        raise LocalfitError(
            f"No joint passed the check, so there is no chain: see {output / REPORT}."
        )
    say(f"\nWrote the bags, both models and {output / REPORT}. To use them:")
    arguments = {
        "chain": results.chain_file,
        "namespace": namespace,
        "use_sim_time": arm.parameters.get("use_sim_time") and "true",
        "joint_states_topic": joint_states_topic != JOINT_STATES and joint_states_topic,
    }
    words = [f"{argument}:={value}" for argument, value in arguments.items() if value]
    print(shlex.join(["ros2", "launch", "localfit_ros", "localfit.launch.py", *words]))


def chain(
    file: Annotated[Path, Argument(help="A chain.yaml, from `calibrate` or `export`.")],
    namespace: Annotated[str, Optionally(help="The controller manager's namespace.")] = "",
) -> None:
    """Make a trajectory controller add the friction node's torque. The launch file runs this."""
    _need_ros2_control("control_msgs", "controller_manager_msgs")
    from localfit_ros.friction.chain import read_chain
    from localfit_ros.nodes.caller import Caller
    from localfit_ros.nodes.chaining import ChainLoader

    wanted = read_chain(file)
    say(f"Connecting {wanted.controller} to friction_correction ...")
    with Caller("localfit_chain", namespace, _PATIENCE_AT_LAUNCH) as caller:
        ChainLoader(caller, wanted, say).load()


def _need_ros2_control(*packages: str) -> None:
    """Raise LocalfitError unless ROS 2 and the named ros2_control packages are installed."""
    need_ros()
    if missing := [name for name in packages if find_spec(name) is None]:
        raise LocalfitError(f"This command needs ros2_control, and {missing[0]} is not installed.")


def _confirm(plan: "Verdict") -> bool:
    """Show the planned motion, and return whether the user agrees to it."""
    show_verdict(plan)
    sys.stdout.flush()
    print("Type yes to move the arm: ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("yes", "y")
