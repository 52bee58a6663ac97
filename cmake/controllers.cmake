# The ros2_control plugins. Each is built only where its base class is recent enough, and all the
# rest of the package works without them.

# Sets `usable` if `package` is installed at `oldest` or later, and otherwise says what is lost.
macro(find_base package oldest plugin)
  find_package(${package} QUIET)
  set(usable FALSE)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} is not installed, so ${plugin} is not built.")
  elseif(${package}_VERSION VERSION_LESS ${oldest})
    message(WARNING "${plugin} is not built. It needs ${package} ${oldest} or later, which ROS 2 "
      "Jazzy has, and this is ${${package}_VERSION}. The rest of localfit_ros is built.")
  else()
    set(usable TRUE)
  endif()
endmacro()

# A macro, because pluginlib keeps its list of plugins in variables.
macro(add_controller name base)
  find_package(pluginlib REQUIRED)
  add_library(${name} SHARED controller/${name}.cpp)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic)
  target_include_directories(${name} PRIVATE controller/include)
  rosidl_get_typesupport_target(messages ${PROJECT_NAME} rosidl_typesupport_cpp)
  target_link_libraries(${name} PRIVATE ${messages} ${base}::${base} pluginlib::pluginlib)
  pluginlib_export_plugin_description_file(controller_interface controller/${name}.xml)
  install(TARGETS ${name} LIBRARY DESTINATION lib)
endmacro()

find_base(controller_interface 4.22 localfit_ros/FrictionAdder)
if(usable)
  add_controller(friction_adder controller_interface)
endif()

find_base(joint_trajectory_controller 4.33 localfit_ros/CorrectedTrajectoryController)
if(usable)
  add_controller(corrected_trajectory_controller joint_trajectory_controller)

  # The registration names a class in MoveIt's library. pluginlib looks for a library in the package
  # of the nearest package.xml, so one with that name goes beside it. Only MoveIt reads either file.
  pluginlib_export_plugin_description_file(moveit_ros_control_interface controller/moveit/plugins.xml)
  file(WRITE ${PROJECT_BINARY_DIR}/moveit_owner.txt
    "<package><name>moveit_ros_control_interface</name></package>\n")
  install(FILES ${PROJECT_BINARY_DIR}/moveit_owner.txt
    DESTINATION share/${PROJECT_NAME}/controller/moveit RENAME package.xml)
endif()
