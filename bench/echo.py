"""The least that a node can do: send a joint state back, and answer a service with nothing."""

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from localfit_ros.srv import PredictHold

rclpy.init()
node = rclpy.create_node("echo")
publisher = node.create_publisher(JointState, "~/out", 10)
latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
node.create_subscription(JointState, "joint_states", publisher.publish, latest)
node.create_service(PredictHold, "~/predict_hold", lambda _, response: response)
rclpy.spin(node)
