#pragma once

#include <string>

#include "process/runner.h"

namespace jaxstack {

struct BazelEnd;

// One call of Bazel, in the order of its command line.
struct BazelCommand {
  fs::path program;
  fs::path workspace;
  Variables env;
  Strings startup_options;
  std::string verb = "build";
  Strings options;
  Strings targets;
  Strings run_arguments;  // After `--`.

  // Files in the workspace that Bazel must find with this content.
  std::map<std::string, std::string> rc_files;

  // Where its server keeps things, once that is known. Not a part of the command line.
  fs::path output_base;
  // Whether MODULE.bazel.lock is put back after Bazel has written to it.
  bool keeps_lock_file = false;

  Inherited inherited = Inherited::of_process();  // What `env` is set on top of.

  Command command() const;
  bool operator==(const BazelCommand&) const = default;
};

// The value that Bazel gets for a variable.
inline std::string environment_value(const BazelCommand& bazel, const std::string& name) {
  return bazel.env.contains(name) ? bazel.env.at(name) : bazel.inherited.get(name);
}

inline constexpr const char* kBazelLockFile = "MODULE.bazel.lock";

// Bazel has no mode that obeys a lock file and leaves it alone, and an override changes the file.
// For a command that keeps it, this puts the file back when it goes.
class KeptLockFile {
 public:
  KeptLockFile(const Runner& runner, const BazelCommand& bazel);
  KeptLockFile(const KeptLockFile&) = delete;
  KeptLockFile& operator=(const KeptLockFile&) = delete;
  ~KeptLockFile();

 private:
  fs::path file_;
  std::optional<std::string> content_;
  fs::path index_;
  std::string index_signature_;
};

// Writes the command's rc files, which every call of build.py rewrites, whatever it was for.
void restore_rc_files(const Runner& runner, const BazelCommand& bazel);

// Runs the command and shows Bazel's messages; its answer goes into `out`.
BazelEnd attempt_bazel(const Runner& runner, BazelCommand bazel, const fs::path& out = {});

// The same, where a failure is an Error.
void call_bazel(const Runner& runner, const BazelCommand& bazel, const fs::path& out = {});

// Runs a command that builds nothing, and captures what it prints.
Outcome query_bazel(const Runner& runner, const BazelCommand& bazel);

// Asks the server that the command would use.
fs::path bazel_output_base(const Runner& runner, BazelCommand command);

// "7.7.1". Asked in the workspace, where Bazelisk looks for .bazelversion.
std::string bazel_version(const Runner& runner, const fs::path& program, const fs::path& workspace);

}  // namespace jaxstack
