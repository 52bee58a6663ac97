<library path="corrected_trajectory_controller">
  <class name="localfit_ros/CorrectedTrajectoryController"
         type="localfit_ros::CorrectedTrajectoryController"
         base_class_type="controller_interface::ControllerInterface">
    <description>joint_trajectory_controller, plus friction_correction's torque.</description>
  </class>
</library>
