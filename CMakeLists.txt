cmake_minimum_required(VERSION 3.20)
project(localfit_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
include(cmake/distribution.cmake)
set(interface_dependencies builtin_interfaces geometry_msgs sensor_msgs std_msgs trajectory_msgs)
foreach(dependency IN LISTS interface_dependencies)
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})

include(cmake/controllers.cmake)

# `make build` turns this off, and runs these folders where they are.
option(INSTALL_SOURCES "Install the Python code, launch files and parameters" ON)
if(INSTALL_SOURCES)
  # The generated interfaces already own this package name, so ament_python_install_package collides.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}"
    PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
  # The library finds these by name, with no ROS to tell it where the share folder is.
  install(DIRECTORY config/hands DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
  install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME}
    PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
endif()

# Executables run on the Python that built them, which on a robot is a venv's.
set(INTERPRETER "${Python3_EXECUTABLE}" CACHE STRING "What follows #! in the executables")
function(install_executable name module destination)
  configure_file(cmake/executable.py.in executables/${name} @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/executables/${name}" DESTINATION ${destination})
endfunction()

foreach(node grasp_memory friction_correction distance_gate)
  install_executable(${node} ${PROJECT_NAME}.nodes.${node} lib/${PROJECT_NAME})
endforeach()
if(NOT SKBUILD) # In a wheel it is an entry point, which pip writes.
  install_executable(localfit ${PROJECT_NAME}.cli bin)
endif()

# So that a node's first start is as quick as its second. A wheel must suit any processor.
if(INSTALL_SOURCES AND NOT SKBUILD)
  install(CODE "
    execute_process(COMMAND \"${Python3_EXECUTABLE}\" -m ${PROJECT_NAME}.cli compile
      WORKING_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PYTHON_INSTALL_DIR}\"
      RESULT_VARIABLE failed OUTPUT_VARIABLE said ERROR_VARIABLE said)
    if(failed)
      message(WARNING \"The hot loops did not compile. Is the README's venv active?\\n\${said}\")
    endif()")
endif()

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 3600 WORKING_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
