<?xml version="1.0"?>
<package format="3">
  <name>localfit_test_arm</name>
  <version>0.0.0</version>
  <description>A simulated arm for the tests of localfit_ros.</description>
  <maintainer email="maintainers@localfit.example">localfit_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <depend>eigen</depend>
  <depend>hardware_interface</depend>
  <depend>pluginlib</depend>
  <depend>urdfdom</depend>
</package>
