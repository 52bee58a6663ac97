# ros2_control for the streamed route. Change the joints to your arm's.
# Your controller, such as examples/effort_controller.py, sends the whole torque to
# /forward_effort_controller/commands. Never send the bare correction there: the arm would fall.

controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    forward_effort_controller:
      type: forward_command_controller/ForwardCommandController

forward_effort_controller:
  ros__parameters:
    joints: [shoulder, elbow]  # the order of the commands
    interface_name: effort
