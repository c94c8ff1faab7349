cmake_minimum_required(VERSION 3.22)
project(jaxstack VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "The edit loop for JAX, XLA and their GPU plugins")

option(JAXSTACK_TESTS "Build the unit tests" OFF)
set(JAXSTACK_GOOGLETEST "" CACHE PATH "GoogleTest's sources, in place of the installed libraries")
option(JAXSTACK_QUICK "Compile quickly, into a slow program" OFF)

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14))
  message(FATAL_ERROR "jaxstack needs GCC 11 or Clang 14, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Install gcc-toolset-13 on RHEL 8, or gxx from conda-forge, and name it in CXX.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wconversion -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/dependencies.cmake)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     kit/* recipes/* runtime/* templates/*)
list(FILTER embedded EXCLUDE REGEX "__pycache__|/\\.|~$|^runtime/native/")
add_custom_command(
  OUTPUT embedded_files.cc
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded}"
          -DOUTPUT=embedded_files.cc -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${embedded} cmake/embed.cmake
  VERBATIM)

# Python loads this one, so it takes none of the program's flags and none of its libraries.
if(CMAKE_CXX_COMPILER_TARGET)
  set(target_option "--target=${CMAKE_CXX_COMPILER_TARGET}")
endif()
add_custom_command(
  OUTPUT stack_writer_bytes.cc
  COMMAND "${CMAKE_CXX_COMPILER}" ${target_option} -O1 -shared -fPIC -nostdlib -s
          -fno-exceptions -fno-stack-protector -fasynchronous-unwind-tables -U_FORTIFY_SOURCE
          "${PROJECT_SOURCE_DIR}/runtime/native/stack_writer.cc" -o stack_writer.so
  COMMAND "${CMAKE_COMMAND}" -DINPUT=stack_writer.so -DOUTPUT=stack_writer_bytes.cc
          -P "${PROJECT_SOURCE_DIR}/cmake/embed_bytes.cmake"
  DEPENDS runtime/native/stack_writer.cc cmake/embed_bytes.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(jaxstack_core STATIC ${sources} embedded_files.cc stack_writer_bytes.cc)
set_source_files_properties(embedded_files.cc stack_writer_bytes.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(jaxstack_core PUBLIC src)
target_compile_definitions(jaxstack_core PUBLIC JAXSTACK_VERSION="${PROJECT_VERSION}")
target_link_libraries(jaxstack_core PUBLIC jaxstack_dependencies)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cc)
add_executable(jaxstack ${cli_sources})
target_link_libraries(jaxstack PRIVATE jaxstack_core)
if(is_static)
  target_link_options(jaxstack PRIVATE -static)
elseif(SKBUILD)
  # A module or a conda environment may not be loaded when the program runs.
  set_target_properties(jaxstack PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(JAXSTACK_TESTS)
  if(JAXSTACK_GOOGLETEST)
    add_subdirectory("${JAXSTACK_GOOGLETEST}" googletest EXCLUDE_FROM_ALL)
  else()
    find_package(GTest QUIET)
  endif()
  if(NOT TARGET GTest::gmock_main)
    message(FATAL_ERROR "The unit tests need GoogleMock: libgmock-dev on Debian and Ubuntu, "
                        "gmock-devel on Fedora and RHEL, or gmock on conda-forge.")
  endif()
  enable_testing()
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/unit/*.cc)
  add_executable(unit_tests ${test_sources})
  target_include_directories(unit_tests PRIVATE tests/unit)
  target_compile_definitions(unit_tests PRIVATE JAXSTACK_TOOL_PREFIX="${JAXSTACK_TOOL_PREFIX}")
  target_compile_options(unit_tests PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_link_libraries(unit_tests PRIVATE jaxstack_core GTest::gmock_main ${CMAKE_DL_LIBS})
  add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)
  # Only for the linter: tests/e2e/test_fuzz.py builds it with Clang.
  add_library(fuzzer OBJECT EXCLUDE_FROM_ALL tests/fuzz/readers.cc)
  target_link_libraries(fuzzer PRIVATE jaxstack_core)
endif()

if(JAXSTACK_QUICK)
  include(cmake/quick.cmake)
endif()
include(cmake/package.cmake)
