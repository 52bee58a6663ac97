# Given as CMAKE_PROJECT_INCLUDE when ROS comes from wheels. Their Python generator targets name
# include folders of the machine that built them, and CMake refuses a folder that does not exist.
function(forget_foreign_includes)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  set_property(TARGET ${targets} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endfunction()

cmake_language(DEFER CALL forget_foreign_includes)
