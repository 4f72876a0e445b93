cmake_minimum_required(VERSION 3.19)
project(hmr_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(CTest)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Evidence.msg msg/Body.msg msg/BodyArray.msg
  msg/Look.msg msg/PersonBox.msg msg/Looks.msg msg/WantedPerson.msg msg/Wanted.msg
  msg/Separation.msg msg/SeparationArray.msg msg/Zone.msg msg/ZoneArray.msg srv/Follow.srv
  DEPENDENCIES geometry_msgs std_msgs)

install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS examples/nearest_person.py DESTINATION lib/${PROJECT_NAME})

# The scripts keep the interpreter of the virtual environment that holds our dependencies.
if(DEFINED ENV{VIRTUAL_ENV})
  set(HMR_PYTHON "$ENV{VIRTUAL_ENV}/bin/python" CACHE FILEPATH "The scripts' interpreter")
elseif(NOT HMR_PYTHON)
  set(HMR_PYTHON "${Python3_EXECUTABLE}")
endif()

function(install_script name module)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/scripts/${name}")
  file(WRITE "${script}" "#!/bin/sh\nexec \"${HMR_PYTHON}\" -m ${module} \"$@\"\n")
  # With --symlink-install, the installed script is a link to this one.
  file(CHMOD "${script}" PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${script}" DESTINATION lib/${PROJECT_NAME})
  install(PROGRAMS "${script}" DESTINATION bin)
endfunction()

install_script(hmr-ros hmr_ros)
foreach(node fusion temporal encoder player)
  install_script(${node} hmr_ros.nodes.${node})
endforeach()

if(BUILD_TESTING AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/test")
  add_test(NAME installed
    COMMAND sh -c ". '${CMAKE_INSTALL_PREFIX}/share/${PROJECT_NAME}/package.sh' && exec \"$0\" \"$1\""
      "${HMR_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/test/installed.py")
  set_tests_properties(installed PROPERTIES ENVIRONMENT "COLCON_CURRENT_PREFIX=${CMAKE_INSTALL_PREFIX}" TIMEOUT 600)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# Over the generated package of the same name, with which ament_python_install_package would collide.
# This comes last: newer ament installs that package, with its empty __init__.py, from within ament_package().
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE)
