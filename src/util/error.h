#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace jaxstack {

enum class Exit : std::uint8_t { done = 0, failed = 1, usage = 2, interrupted = 130 };

// The one exception type: what failed and why, how to mend it, and the exit status.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = "", Exit status = Exit::failed)
      : std::runtime_error(message), hint_(std::move(hint)), status_(status) {}

  const std::string& hint() const { return hint_; }
  Exit status() const { return status_; }

 private:
  std::string hint_;
  Exit status_;
};

// A fault in what the user typed or configured.
inline Error usage_error(const std::string& message, std::string hint = "") {
  return Error(message, std::move(hint), Exit::usage);
}

}  // namespace jaxstack
