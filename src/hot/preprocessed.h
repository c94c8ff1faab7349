#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "util/text.h"

namespace jaxstack {

// What a compiler has printed for `-E -dD`.
struct Preprocessed {
  // Equal for two that have the same statements and end with the same macros, in whatever order
  // their headers were read.
  std::uint64_t digest = 0;
  std::string own;      // The lines of the source itself.
  std::string headers;  // All others.
  bool is_clang = false;

  static Preprocessed read(std::string_view output, const std::string& source);
};

// From a source's `-E -dI`: the `#include` lines that bring in as much of it as they can, and only
// files that are among these. They stand by themselves, in no particular folder.
std::string includes_within(std::string_view output, const std::set<std::string>& files);

}  // namespace jaxstack
