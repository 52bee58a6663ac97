<library path="friction_adder">
  <class name="localfit_ros/FrictionAdder" type="localfit_ros::FrictionAdder"
         base_class_type="controller_interface::ChainableControllerInterface">
    <description>Adds friction_correction's torque to that of an effort controller.</description>
  </class>
</library>
