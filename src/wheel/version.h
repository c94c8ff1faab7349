#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace jaxstack {

// A Python package's version, in the order of PEP 440.
class Version {
 public:
  // Empty if the text is no version.
  static std::optional<Version> parse(const std::string& text);

  // Whether it meets every clause of ">=1.2,!=1.3.*". A clause that cannot be read is not met.
  bool satisfies(const std::string& specifiers) const;

  // What follows the release's numbers, in the normal form that a file's name has: "rc1+rocm7.2".
  std::string suffix() const;
  bool operator==(const Version& other) const {
    return order(other) == 0 && local_ == other.local_;
  }

 private:
  static constexpr std::int64_t kAbsent = -1;

  // Below, at or above 0, without the local part.
  int order(const Version& other) const;
  bool same_release(const Version& other) const;
  bool starts_with(const Version& prefix, std::size_t length) const;
  bool meets(const std::string& operation, const std::string& operand) const;

  std::string text_;
  std::int64_t epoch_ = 0;
  std::vector<std::int64_t> release_;
  std::int64_t stage_ = kAbsent;  // 0 for alpha, 1 for beta, 2 for a release candidate.
  std::int64_t stage_number_ = 0;
  std::int64_t post_ = kAbsent;
  std::int64_t dev_ = kAbsent;
  std::string local_;
};

// Whether some version meets all these specifiers.
bool can_be_satisfied(const std::string& specifiers);

// The version in what a user typed for a release, such as `jax==0.11.0` or the tag
// `rocm-jax-v0.11.0`; "" if it is none.
std::string release_named(const std::string& text);

}  // namespace jaxstack
