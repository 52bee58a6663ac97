"""Run the Gazebo simulations. They start the package's nodes in an isolated ROS graph."""

from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration


def generate_launch_description() -> LaunchDescription:
    """Declare the launch arguments."""
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "simulation",
                default_value="both",
                choices=["friction", "grasp", "both"],
                description="The simulation to run. Each writes a report in the current folder.",
            ),
            DeclareLaunchArgument("window", default_value="false", description="Watch in Gazebo."),
            DeclareLaunchArgument("short", default_value="false", description="Run fewer trials."),
            DeclareLaunchArgument("seed", default_value="0", description="The random seed."),
            OpaqueFunction(function=simulate),
        ]
    )


def simulate(context: LaunchContext) -> list[Action]:
    """Return the action that runs `localfit sim` with the launch arguments as its options."""
    command = [str(Path(get_package_prefix("localfit_ros")) / "bin" / "localfit"), "sim"]
    if (simulation := LaunchConfiguration("simulation").perform(context)) != "both":
        command.append(simulation)
    command += ["--seed", LaunchConfiguration("seed").perform(context)]
    command += [
        f"--{flag}"
        for flag in ("window", "short")
        if evaluate_condition_expression(context, [LaunchConfiguration(flag)])
    ]
    return [ExecuteProcess(cmd=command, name="sim", output="screen")]
