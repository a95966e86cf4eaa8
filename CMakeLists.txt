cmake_minimum_required(VERSION 3.21)
project(egotsr_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Attempt.msg
  msg/Progress.msg
  msg/Skeleton.msg
  msg/Task.msg
  srv/CheckTask.srv
  action/MonitorTask.action
  DEPENDENCIES builtin_interfaces std_msgs)

# ROS's pip wheels export include paths of the machine that built them. Elsewhere nothing matches.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_target_property(includes ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(includes MATCHES "^/opt/python/cp")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endif()
endforeach()

install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME})
foreach(node planner judge player)
  install(PROGRAMS resource/node DESTINATION lib/${PROJECT_NAME} RENAME ${node}_node)
endforeach()

if(BUILD_TESTING AND NOT EGOTSR_PIP_BUILD)
  # Plugins that come with pip's libraries crash Humble's pytest, even as ament looks for it.
  set(ENV{PYTEST_DISABLE_PLUGIN_AUTOLOAD} 1)
  find_package(ament_cmake_pytest REQUIRED)
  # The other tests need the extra `dev`.
  ament_add_pytest_test(installed test/nodes/startup/test_installed.py TIMEOUT 900
    ENV "EGOTSR_TEST_PREFIX=${CMAKE_INSTALL_PREFIX}" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
      "PYTEST_ADDOPTS=--noconftest -c /dev/null")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# Under pip, setup.py installs the Python sources and the command.
if(NOT EGOTSR_PIP_BUILD)
  # These have to replace rosidl's empty __init__.py, which from Lyrical on is installed by ament_package().
  # rosidl has already called ament_python_install_package() for this name, which before then allows one call.
  # What an editable pip install generated among the sources stays behind.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}"
    REGEX "/(__pycache__|msg|srv|action|[^/]*\\.so)$" EXCLUDE)
  install(PROGRAMS resource/egotsr DESTINATION bin)
  install(PROGRAMS resource/egotsr DESTINATION lib/${PROJECT_NAME})
endif()
