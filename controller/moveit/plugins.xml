<!-- MoveIt's Ros2ControlManager knows a controller by its type. It drives ours as it does the stock one. -->
<library path="moveit_ros_control_interface_trajectory_plugin">
  <class name="localfit_ros/CorrectedTrajectoryController"
         type="moveit_ros_control_interface::JointTrajectoryControllerAllocator"
         base_class_type="moveit_ros_control_interface::ControllerHandleAllocator">
    <description>Sends trajectories to the controller's FollowJointTrajectory action.</description>
  </class>
</library>
