"""The commands that need no live arm: `demo`, `sim`, `replay` and `excite`."""

import shlex
import signal
import sys
from collections.abc import Callable
from enum import Enum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.options import Optionally
from localfit_ros.cli.output import say, show_verdict, show_verdicts
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.named import name_list

if TYPE_CHECKING:
    from localfit_ros.robot.trajectory import Trajectory


Simulation = Enum("Simulation", {"friction": "friction", "grasp": "grasp"})


def need_ros() -> None:
    """Raise LocalfitError unless ROS 2 and this package's messages can be imported.

    A handler is also installed that turns SIGTERM into SystemExit, so that clean-up code runs as it
    does after Ctrl-C.
    """
    if find_spec("rclpy") is None or find_spec("localfit_ros.msg") is None:
        raise LocalfitError("This command needs ROS 2: source your workspace, or run `make build`.")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@options.with_groups
def demo(
    log: Annotated[
        Optional[list[Path]], Option(help="A log of your arm. The last one is replayed.")
    ] = None,
    urdf: options.Urdf = None,
    effort_is_residual: options.EffortIsResidual = False,
    torque_constants: options.TorqueConstants = "1",
    grasps: Annotated[Optional[Path], Option(help="A CSV table of your grasp attempts.")] = None,
    object_features: options.ObjectFeatures = "",
    grasp_features: options.GraspFeatures = "",
    group: options.Group = None,
    output: options.Output = Path("localfit-demo.html"),
    *,
    reading: options.LogOptions,
    outcomes: options.OutcomeOptions,
) -> None:
    """Fit models, run the three nodes on them, print what happened, and write a report."""
    need_ros()
    from localfit_ros.api.fitting import with_urdf
    from localfit_ros.demo import data, run
    from localfit_ros.friction.model import TorqueSource
    from localfit_ros.grasp.exchange.tables import from_table, schema_of
    from localfit_ros.harness.arm import URDF
    from localfit_ros.logs import read_table
    from localfit_ros.report.page import check_page_replaceable

    check_page_replaceable(output)
    reader = reading.reader(log or [])
    if urdf or not effort_is_residual:
        reader, notes = with_urdf(reader, log or [], urdf)
        say(*notes)
    attempts, source = data.generated_grasps(), TorqueSource(reader.urdf, effort_is_residual)
    if grasps:
        table = read_table(grasps)
        columns = outcomes.roles(object_features, grasp_features, group)
        attempts, _ = from_table(table, columns, schema_of(table, columns, None))
    fitting = {"only": reader.chosen(), "torque_constants": options.constants(torque_constants)}
    if log:
        logs = data.own_logs(reader.read_all(log, whole_arm=bool(reader.urdf)))
    else:
        described = reader.urdf or URDF
        logs, source, fitting = data.generated_logs(described), TorqueSource(described), {}
    say("Fitting the models, starting the nodes and replaying joint states over ROS ...")
    show_verdicts(run.run_demo(logs, source, attempts, output, **fitting))


@options.with_groups
def replay(
    log: Annotated[Path, Argument(help="A bag or a CSV file.")],
    topic_out: Annotated[str, Option(help="The topic to publish on.")] = "/replay/joint_states",
    rate: Annotated[
        float, Option(min=0.001, help="The speed of the replay: 2 is twice as fast.")
    ] = 1.0,
    wait_for: Annotated[int, Option(min=0, help="How many subscribers to wait for first.")] = 0,
    clock: Annotated[bool, Option("--clock", help="Also publish the stamps on /clock.")] = False,
    *,
    reading: options.LogOptions,
) -> None:
    """Publish a log's joint states under /replay, with its motion as the desired trajectory."""
    need_ros()
    from localfit_ros.friction.offline import with_references
    from localfit_ros.nodes import replay as replaying

    reader = reading.reader([log])
    recorded = reader.read(log)  # A bad file is refused before anyone is kept waiting.
    say(*recorded.notes)
    messages = reader.messages(log)
    try:
        pairs = with_references(messages, recorded)
    except InputError as error:
        say(f"No reference is published. {error}")
        pairs = ((message, None) for message in messages)
    say(f"Replaying {log} on {topic_out}.")
    count = replaying.replay(pairs, topic_out, rate=rate, listeners=wait_for, clock=clock)
    say(f"Published {count} joint states.")


def excite(
    urdf: Annotated[Path, Argument(help="The arm's URDF or xacro file.")],
    output: options.Output,
    start: Annotated[str, Optionally(help="The arm's current joint positions: Q1,Q2.")] = "",
    joints: options.Joints = "",
    reach: Annotated[
        float, Option("--range", help="How far each joint moves each way, in rad.")
    ] = 0.3,
    speed: Annotated[float, Option(help="The highest speed, in rad/s.")] = 0.3,
    duration: Annotated[float, Option(help="The length of the motion, in seconds.")] = 120.0,
    seed: Annotated[int, Option(min=0, help="Another seed gives another motion.")] = 0,
) -> None:
    """Write an excitation motion for `fit friction`, as a FollowJointTrajectory goal."""
    from localfit_ros.calibrate.plan import safety_warnings
    from localfit_ros.modelfile import atomic_write, refuse_other_file
    from localfit_ros.named import listed
    from localfit_ros.robot.arm_joints import joints_to_excite, start_pose
    from localfit_ros.robot.goal import excitation_goal, goal_yaml
    from localfit_ros.urdf import moving_joints, read_urdf

    known = moving_joints(described := read_urdf(urdf))
    chosen = joints_to_excite(known, name_list(joints))
    numbers = options.numbers(start, "--start")
    pose = start_pose(known, list(chosen), numbers) if numbers else None
    refuse_other_file(output, b"trajectory:", "a goal")
    plan = _planner(described, list(chosen))
    goal = excitation_goal(
        chosen, pose, reach=reach, speed=speed, duration=duration, seed=seed, plan=plan
    )
    with atomic_write(output) as stream:
        stream.write(goal_yaml(goal).encode())

    first = zip(goal.joints, goal.position[0], strict=True)
    where = ", ".join(f"{name} {position:.3g}" for name, position in first)
    beginning = f"It begins after {goal.time[0]:.0f} s, in which the arm goes slowly to {where}."
    if pose is None:
        beginning = (
            f"With no --start, the arm first moves for {goal.time[0]:.0f} s to the middle of its "
            f"range ({where}). Give --start to stay near where it is."
        )
    others = [name for name, joint in known.items() if name not in chosen and not joint.mimics]
    if others and not name_list(joints):
        say(f"Left out {listed(others)}, taken for a gripper. --joints chooses other joints.")
    say(
        f"Wrote {duration:.0f} s of motion to {output}. {beginning}",
        *safety_warnings(chosen),
        "Record in one terminal, and send it from another, with your controller's name:",
    )
    print("ros2 bag record -o excitation /joint_states /robot_description")
    print(
        "ros2 action send_goal --stdin /joint_trajectory_controller/follow_joint_trajectory "
        f"control_msgs/action/FollowJointTrajectory < {shlex.quote(str(output))}"
    )


def _planner(urdf: str, joints: list[str]) -> "Callable[..., Trajectory]":
    """Return the function that generates a calibration trajectory for this arm.

    The function chooses its motion to identify the link masses well. If no rigid-body model can be
    built from the URDF text, a message is printed and the generic trajectory generator is returned.
    """
    from localfit_ros.friction.fitting.identification.design import informative_excitation
    from localfit_ros.friction.rigid_body import RigidBody
    from localfit_ros.robot.excitation import excitation

    try:
        return partial(informative_excitation, RigidBody(urdf, joints))
    except InputError as error:
        say(f"The motion is not chosen for this arm's masses. {error}")
        return excitation


def sim(
    simulation: Annotated[
        Optional[Simulation], Argument(help="friction or grasp. By default both run.")
    ] = None,
    output: Annotated[
        Optional[Path], Option("--output", "-o", help="The report: localfit-sim-SIMULATION.html.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the motions, objects and noise.")] = 0,
    short: Annotated[
        bool, Option("--short", help="A quick version, with rougher figures.")
    ] = False,
    window: Annotated[bool, Option("--window", help="Watch in Gazebo's window.")] = False,
) -> None:
    """Run the nodes in closed loop with Gazebo, print the results and write a report.

    The friction simulation records an arm, fits its friction and tracks another motion. In the
    grasp simulation, a gripper learns from an empty store how to pick objects up.
    """
    need_ros()
    from localfit_ros.report import page

    if find_spec("gz") is None or find_spec("gz.sim8") is None:
        raise LocalfitError(
            "This command needs Gazebo Harmonic's Python bindings: install python3-gz-sim8, "
            "or run `make sim`."
        )
    if output and not simulation:
        raise InputError("--output names one report, so choose a simulation: friction or grasp.")
    from localfit_ros.sim.friction.trials import report_trials
    from localfit_ros.sim.grasp.experiment import report_experiment

    runners = {"friction": report_trials, "grasp": report_experiment}
    for name in (one.name for one in Simulation if simulation in (one, None)):
        page.check_page_replaceable(report := output or Path(f"localfit-sim-{name}.html"))
        say(f"Running the {name} simulation, which takes a few minutes ...")
        sections = []
        for section in runners[name](seed=seed, short=short, window=window):
            print(f"\n{section.title}")
            show_verdict(section.verdict)
            sections.append(section)
        page.write(report, f"The {name} simulation in Gazebo, seed {seed}", sections)
        say(f"Wrote {report}.")
