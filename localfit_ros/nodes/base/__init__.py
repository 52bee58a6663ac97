"""Code that all three nodes share: parameters, diagnostics, services and clean shutdown."""

from importlib.util import find_spec

if find_spec("rclpy") and not find_spec("rclpy.event_handler"):
    raise SystemExit(
        "The nodes of localfit_ros need ROS 2 Jazzy or later, and this rclpy is older."
    )
