# ros2_control for the add_feedforward route. Change the joints and gains to your arm's.
# joint_trajectory_controller (4.22 or later) adds each point's effort to its PID output.

controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    joint_trajectory_controller:
      type: joint_trajectory_controller/JointTrajectoryController

joint_trajectory_controller:
  ros__parameters:
    joints: [shoulder, elbow]
    command_interfaces: [effort]  # without this, a trajectory that has effort is rejected whole
    state_interfaces: [position, velocity]
    gains:
      # ff_velocity_scale is a viscous term, which the correction has already.
      shoulder: {p: 200.0, d: 20.0, i: 0.0, ff_velocity_scale: 0.0}
      elbow: {p: 100.0, d: 10.0, i: 0.0, ff_velocity_scale: 0.0}
