# Defines jaxkit::jaxkit, with XLA's headers from the jaxlib of Python_EXECUTABLE, and
# jaxkit_add_library.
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
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")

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
