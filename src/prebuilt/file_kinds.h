#pragma once

#include <string>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

// What a file is, by its name.

inline std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

inline bool is_named(std::string_view path, const Strings& patterns) {
  return matches_any(patterns, std::string(file_name_of(path)));
}

inline bool is_device_source(std::string_view path) {
  return is_named(path, {"*.cu", "*.cu.cc", "*.cu.cpp", "*.hip", "*.hip.cc", "*.hip.cpp"});
}

inline bool is_compiled_source(std::string_view path) {
  return is_named(path, {"*.cc", "*.cpp", "*.cxx", "*.c++", "*.[cCsS]", "*.cu", "*.hip"});
}

inline bool is_header_file(std::string_view path) {
  return is_named(path, {"*.[hH]", "*.hh", "*.hpp", "*.hxx", "*.cuh", "*.inc", "*.inl", "*.ipp",
                         "*.tcc", "*.def"});
}

inline bool is_source_or_header(std::string_view path) {
  return is_header_file(path) || is_compiled_source(path);
}

inline bool is_test_name(std::string_view path) {
  return is_named(path, {"*_test.*", "*_tests.*", "*_unittest.*", "*_benchmark.*"});
}

inline bool is_build_file(std::string_view path) {
  return is_named(path, {"BUILD", "BUILD.bazel"});
}

// Starlark, other than a package's own file.
inline bool is_starlark_file(std::string_view path) {
  return is_named(path,
                  {"*.bzl", "*.BUILD", "*.bazel", "WORKSPACE", "WORKSPACE.bzlmod", "!BUILD.bazel"});
}

}  // namespace jaxstack
