#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "util/text.h"

namespace jaxstack {

// The manylinux policies of one architecture. A policy is known by its glibc: 28 is
// manylinux_2_28. Each allows all that the ones before it do.
class Policies {
 public:
  // In place of a glibc: no policy allows it, and only the `linux` tag is left.
  static constexpr int kNever = 1000;

  // Empty for an architecture other than x86_64 and aarch64.
  static std::optional<Policies> of(const std::string& architecture);
  // "" for a machine without policies.
  static std::string architecture_of(std::uint16_t machine);

  int oldest() const { return glibcs_.front(); }
  // The oldest policy that allows...
  int for_library(const std::string& name) const;
  int for_version(const std::string& version) const;
  int for_symbol(const std::string& library, const std::string& symbol) const;
  // Whether the policies say something about this symbol of some library.
  bool restricts(std::string_view symbol) const { return restricted_.contains(symbol); }

  // "manylinux_2_17_x86_64", or for kNever "linux_x86_64".
  std::string tag(int glibc) const;
  // The same with its older alias, which old installers need.
  Strings tags(int glibc) const;
  // The glibc that a tag promises to work with. Empty unless it is `linux` or `manylinux`.
  std::optional<int> glibc_of(const std::string& tag) const;

 private:
  std::string architecture_;
  std::vector<int> glibcs_;
  std::map<int, std::string> aliases_;
  std::map<std::string, int> libraries_;
  std::map<std::string, int> versions_;
  std::set<std::string> families_;
  std::map<std::string, int> symbols_;  // By "library:symbol".
  std::set<std::string, std::less<>> restricted_;
};

// "ROCm" or "CUDA" for a library that belongs to the machine and not into a wheel, else "".
std::string gpu_vendor_of(const std::string& library);

}  // namespace jaxstack
