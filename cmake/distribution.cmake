# Distributions are named in alphabetical order.
if(DEFINED ENV{ROS_DISTRO} AND "$ENV{ROS_DISTRO}" STRLESS "jazzy")
  message(WARNING "The nodes of localfit_ros need ROS 2 Jazzy or later, and this is "
    "$ENV{ROS_DISTRO}. The messages, the Python library and the localfit command are still built, "
    "so you can fit, evaluate and export models here.")
endif()
