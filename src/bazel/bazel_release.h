#pragma once

#include <optional>
#include <string>

#include "process/runner.h"
#include "util/json.h"

namespace jaxstack {

// The official release of the Bazel that a Bazel workspace asks for, and its copy in the user's
// cache.
class BazelRelease {
 public:
  // Empty if no single release is asked for, or there is none for this processor.
  static std::optional<BazelRelease> wanted_by(const Inherited& variables,
                                               const fs::path& bazel_workspace);

  const fs::path& program() const { return program_; }
  // Whether the copy is there and has the right checksum. `cache` spares hashing it again.
  bool is_present(const AnswerCache& cache) const;
  // Makes the copy whole and executable, downloading it if need be. A dry run only prints.
  void install(const Runner& runner) const;
  // A line for a shell that downloads what `install` would, for `install` to check.
  std::string download_line() const;

 private:
  BazelRelease() = default;

  fs::path checksum_file() const { return program_.string() + ".sha256"; }
  std::string expected_checksum() const;
  Command download(const std::string& url, const fs::path& file) const;
  std::string published_checksum(const Runner& runner, const fs::path& staged) const;

  std::string url_;
  fs::path program_;
  std::string listed_checksum_;  // The user's or the checkout's; empty if neither gives one.
  std::string checksum_origin_;
  Strings curl_options_;  // For the login and the user agent.
};

// The SHA-256 that jax's build/tools/utils.py gives for that file; "" if it gives none.
std::string listed_bazel_checksum(const std::string& script, const std::string& file_name);

}  // namespace jaxstack
