# cmake -S . -B build && cmake --build build && cmake --install build
# A consumer then calls find_package(yawgate) or add_subdirectory, and links yawgate::yawgate.
cmake_minimum_required(VERSION 3.16)
file(STRINGS yawgate_config.h version REGEX "YAWGATE_VERSION ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version}")
project(yawgate VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(YAWGATE_VERIFIER "Compile in the verifier network, which rejects more false heads" ON)
option(YAWGATE_SELFCHECK "Build the self-check, to run on the target board" ${is_top_level})

add_library(yawgate yawgate.c)
add_library(yawgate::yawgate ALIAS yawgate)
set_target_properties(yawgate PROPERTIES
    C_STANDARD 99
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    PUBLIC_HEADER "yawgate.h;yawgate_door.h;yawgate_config.h")
target_include_directories(yawgate PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(YAWGATE_VERIFIER)
    target_compile_definitions(yawgate PRIVATE YAWGATE_VERIFIER)
endif()
if(NOT MSVC)
    target_link_libraries(yawgate PUBLIC m)
endif()
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    # Without -O3 the networks run many times slower, so only a Debug build omits it.
    target_compile_options(yawgate PRIVATE
        $<$<NOT:$<CONFIG:Debug>>:-O3> -ffp-contract=fast -fno-finite-math-only)
endif()

if(YAWGATE_SELFCHECK)
    add_executable(yawgate_selfcheck selfcheck.c)
    target_link_libraries(yawgate_selfcheck PRIVATE yawgate)
    target_compile_definitions(yawgate_selfcheck PRIVATE $<$<BOOL:${YAWGATE_VERIFIER}>:YAWGATE_VERIFIER>)
    enable_testing()
    add_test(NAME yawgate_selfcheck COMMAND yawgate_selfcheck)
endif()

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/yawgate)
install(TARGETS yawgate EXPORT yawgate)
install(EXPORT yawgate NAMESPACE yawgate:: FILE yawgate-config.cmake DESTINATION ${package_directory})
write_basic_package_version_file(yawgate-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/yawgate-config-version.cmake DESTINATION ${package_directory})

# Paths are relative to the .pc file, so that they hold under --prefix, DESTDIR and in a sysroot.
file(RELATIVE_PATH pc_include_directory
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(yawgate.pc.in yawgate.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/yawgate.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/yawgate)
