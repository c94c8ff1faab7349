#pragma once

#include "cli/command.h"
#include "fork/fork.h"

namespace jaxstack {

// Adds the options of every command that works on a fork.
inline Options with_fork_options(Options options) {
  options.insert(options.end(),
                 {{"--remote", "NAME", "The fork's remote; by default, origin"},
                  {"--repo", "OWNER/NAME", "The fork on GitHub, if the remote's URL does not say"},
                  dry_run_option()});
  return options;
}

// What those options say, with the defaults for the rest.
inline ForkOptions read_fork_options(const Invocation& call) {
  ForkOptions options;
  const std::map<std::string, std::string*> fields = {
      {"--remote", &options.remote},
      {"--trunk", &options.trunk},
      {"--mirror", &options.mirror},
      {"--upstream", &options.upstream},
      {"--upstream-branch", &options.upstream_branch},
      {"--repo", &options.repository}};
  for (const auto& [flag, field] : fields) {
    if (!call.one(flag).empty()) *field = call.one(flag);
  }
  options.uses_github = !call.has("--no-pr");
  return options;
}

}  // namespace jaxstack
