# The build for `pip install .`. jaxstack uses the BUILD.bazel files, so a new dependency goes into both.
cmake_minimum_required(VERSION 3.22)
project(myproject LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
include(third_party/jaxkit/cmake/jaxkitConfig.cmake)

jaxkit_add_kernel_folder(myproject_kernels "${PROJECT_SOURCE_DIR}/kernels")
target_include_directories(myproject_kernels PRIVATE .)
target_include_directories(myproject_kernels PRIVATE third_party/mathlib)
target_sources(myproject_kernels PRIVATE third_party/mathlib/mathlib/multiply.cc)
install(TARGETS myproject_kernels myproject_kernels_cpu_guard LIBRARY DESTINATION myproject_kernels)

jaxkit_add_module(_native python/module.cc)
target_link_libraries(_native PRIVATE myproject_kernels)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/../myproject_kernels")
install(TARGETS _native LIBRARY DESTINATION myproject)
