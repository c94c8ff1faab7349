#pragma once

#include "cli/command.h"
#include "fork/fork.h"

namespace jaxstack {

inline std::vector<Option> with_fork_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--remote", "NAME", "The fork's remote; by default, origin"},
                  {"--repo", "OWNER/NAME", "The fork on GitHub, if the remote's URL does not say"},
                  json_option(),
                  dry_run_option()});
  return options;
}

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
