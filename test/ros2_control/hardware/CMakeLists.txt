# An arm for the tests alone. They build it in a temporary folder.
cmake_minimum_required(VERSION 3.20)
project(localfit_test_arm CXX)

find_package(ament_cmake REQUIRED)
find_package(hardware_interface REQUIRED)
find_package(pluginlib REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(urdfdom REQUIRED)

add_library(sticky_arm SHARED sticky_arm.cpp)
target_compile_features(sticky_arm PRIVATE cxx_std_17)
target_compile_options(sticky_arm PRIVATE -O1 -Wall -Wextra -Wpedantic)
target_link_libraries(sticky_arm
  PRIVATE Eigen3::Eigen hardware_interface::hardware_interface pluginlib::pluginlib urdfdom::urdfdom_model)
pluginlib_export_plugin_description_file(hardware_interface plugin.xml)
install(TARGETS sticky_arm LIBRARY DESTINATION lib)
ament_package()
