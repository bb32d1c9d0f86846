# A firmware project that builds the door example against the installed library.
cmake_minimum_required(VERSION 3.16)
project(consumer C)
find_package(yawgate REQUIRED)

add_executable(door ../../../examples/door.c)
target_link_libraries(door PRIVATE yawgate::yawgate)
