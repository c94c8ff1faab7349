#pragma once

#include <optional>
#include <string>

#include "tools/bazel.h"
#include "util/json.h"

namespace jaxstack {

// A call of a JAX checkout's `build/build.py build` for one wheel.
struct BuildPyCall {
  fs::path python;
  fs::path bazel;
  fs::path workspace;
  fs::path output;
  Variables env;
  Strings arguments;
  Strings startup_options;
  Strings options;

  Command command() const;
};

// The file that every call rewrites, and that the checkout's .bazelrc imports.
inline constexpr const char* kBuildPyRcFile = ".jax_configure.bazelrc";

struct BuildPyAnswer {
  // With the rc file that goes with it. Empty if build.py's output cannot be understood.
  std::optional<BazelCommand> command;
  bool is_unasked = false;  // Even its dry run writes, so ours has only the answers that were kept.
};

// The Bazel command that the call would run. `key` holds whatever else decides the answer.
BuildPyAnswer ask_build_py(const Runner& runner, const AnswerCache& cache,
                           const std::string& cache_name, const BuildPyCall& call, Json key);

// Takes out, with a warning, the arguments that build.py's help does not list, but for `kept`.
void drop_unknown_arguments(const Runner& runner, const AnswerCache& cache,
                            const std::string& cache_name, BuildPyCall& call, const Strings& kept);

// The one command in build.py's log.
std::optional<BazelCommand> parse_dry_run(std::string_view log);

// Quoted so that both a shell and Bazel's reader of rc files give back the word: build.py hands
// its options to both.
std::string quote_for_build_py(const std::string& word);

// build.py leaves some paths unquoted, and refuses others with a space. This gives a folder a
// name without such characters, through a link in the user's cache; empty if it cannot.
std::optional<fs::path> plain_name_for(const fs::path& folder);

}  // namespace jaxstack
