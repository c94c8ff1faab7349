# Defines jaxkit::jaxkit, with XLA's headers from the jaxlib of Python_EXECUTABLE, and the
# functions that build a kernel library and its module.
if(TARGET jaxkit::jaxkit)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import jaxlib.version as v, os; print(v.__version__ + ';' + os.path.dirname(v.__file__))"
  OUTPUT_VARIABLE jaxkit_jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE jaxkit_status)
if(jaxkit_status)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no jaxlib. Install jax, or set Python_EXECUTABLE.")
endif()
list(POP_FRONT jaxkit_jaxlib jaxkit_jaxlib_version)

add_library(jaxkit::jaxkit INTERFACE IMPORTED GLOBAL)
target_include_directories(jaxkit::jaxkit INTERFACE
  "${CMAKE_CURRENT_LIST_DIR}/../include" "${jaxkit_jaxlib}/include")
target_compile_features(jaxkit::jaxkit INTERFACE cxx_std_17)
target_compile_definitions(jaxkit::jaxkit INTERFACE JAXKIT_JAXLIB_VERSION="${jaxkit_jaxlib_version}")
target_compile_options(jaxkit::jaxkit INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>"
  "$<$<COMPILE_LANGUAGE:CXX>:-ftree-vectorize;-fno-math-errno>")

# The shared library `name` from these sources, and `name`_cpu_guard for it. A source is compiled
# for a GPU if its LANGUAGE is CUDA or HIP.
function(jaxkit_add_library name)
  set(kit "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../src")
  add_library(${name} SHARED ${ARGN} "${kit}/library.cc")
  target_link_libraries(${name} PUBLIC jaxkit::jaxkit)

  add_library(${name}_features OBJECT "${kit}/cpu_features_used.cc")
  target_compile_options(${name}_features PRIVATE "$<TARGET_PROPERTY:${name},COMPILE_OPTIONS>")
  add_library(${name}_cpu_guard SHARED "${kit}/cpu_guard.cc" "$<TARGET_OBJECTS:${name}_features>")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${name}_cpu_guard PRIVATE
      -march=x86-64 -mno-sse3 -mno-popcnt -mno-movbe -mno-lzcnt -mno-bmi -mno-bmi2 -mno-gfni)
  endif()
  set_target_properties(${name} ${name}_features ${name}_cpu_guard PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

# The nanobind module `name`. From Python 3.12 on it keeps to the stable ABI, unless Python is
# free-threaded or the environment has JAXKIT_STABLE_ABI=0.
function(jaxkit_add_module name)
  set(abi STABLE_ABI)
  if("$ENV{JAXKIT_STABLE_ABI}" STREQUAL 0 OR Python_SOABI MATCHES "^cpython-[0-9]+t")
    set(abi "")
  elseif(NOT TARGET Python::SABIModule)
    # Without this target nanobind would drop the request silently. CMake has it only from 3.26,
    # and on Linux it is the same as the other.
    add_library(Python::SABIModule INTERFACE IMPORTED)
    target_link_libraries(Python::SABIModule INTERFACE Python::Module)
  endif()
  nanobind_add_module(${name} ${abi} ${ARGN})
endfunction()

# A library from the .cc files of a folder, chosen by their names as `kernel_library` does, for the
# GPU of JAXKIT_BACKEND and JAXKIT_GPU_TARGETS. A macro, since it may enable a language.
macro(jaxkit_add_kernel_folder name folder)
  set(jaxkit_language "")
  if(JAXKIT_BACKEND STREQUAL cuda)
    string(REPLACE "sm_" "" CMAKE_CUDA_ARCHITECTURES "${JAXKIT_GPU_TARGETS}")
    string(REPLACE "," ";" CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
    set(jaxkit_language CUDA)
  elseif(JAXKIT_BACKEND STREQUAL rocm)
    string(REPLACE "," ";" CMAKE_HIP_ARCHITECTURES "${JAXKIT_GPU_TARGETS}")
    set(jaxkit_language HIP)
  endif()
  if(jaxkit_language)
    enable_language(${jaxkit_language})
  endif()
  _jaxkit_add_kernel_folder(${name} "${folder}" "${jaxkit_language}")
endmacro()

function(_jaxkit_add_kernel_folder name folder language)
  file(GLOB for_cpu CONFIGURE_DEPENDS "${folder}/*.cc")
  set(for_gpu ${for_cpu})
  list(FILTER for_cpu EXCLUDE REGEX "_(gpu|solver)[.]cc$")
  list(FILTER for_gpu EXCLUDE REGEX "_cpu[.]cc$")
  jaxkit_add_library(${name} ${for_cpu})
  if(language STREQUAL CUDA)
    find_package(CUDAToolkit REQUIRED)
    set(solver CUDA::cublas CUDA::cusolver)
    set(packages nvidia/cu${CUDAToolkit_VERSION_MAJOR} nvidia/cublas nvidia/cusolver)
  elseif(language STREQUAL HIP)
    find_package(hipblas QUIET)
    find_package(hipsolver QUIET)
    set(solver roc::hipblas roc::hipsolver)
    set(packages _rocm_sdk_core _rocm_sdk_libraries)
  else()
    return()
  endif()
  list(GET solver 1 needed)
  if(TARGET ${needed})
    target_link_libraries(${name} PRIVATE ${solver})
  else()
    list(FILTER for_gpu EXCLUDE REGEX "_solver[.]cc$")
  endif()
  # A file has one language, so the GPU's compiler gets another that includes it.
  foreach(source IN LISTS for_gpu)
    cmake_path(GET source STEM stem)
    set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/${name}_gpu/${stem}.cc")
    file(CONFIGURE OUTPUT "${wrapper}" CONTENT "#include \"@source@\"\n" @ONLY)
    set_source_files_properties("${wrapper}" PROPERTIES LANGUAGE ${language})
    target_sources(${name} PRIVATE "${wrapper}")
  endforeach()
  list(TRANSFORM packages REPLACE ".+" "$ORIGIN/../\\0/lib")
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "${packages}"
    INSTALL_RPATH_USE_LINK_PATH ON ${language}_VISIBILITY_PRESET hidden)
endfunction()
