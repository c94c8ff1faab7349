#include "bazel/test_options.h"

#include "util/secrets.h"

namespace jaxstack {
namespace {

constexpr int kTestOptionsVersion = 1;

fs::path test_options_path(const Workspace& workspace, const BuildSpec& spec) {
  return workspace.state() / "test-options" / (spec.wheel->group + ".json");
}

Strings test_options_of(const BazelCommand& command) {
  const Strings all = effective_options(command);
  Strings options;
  for (const char* name : {"test_env", "run_under"}) {
    for (const std::string& value : option_values(all, name))
      options.push_back(fmt::format("--{}={}", name, value));
  }
  return options;
}

}  // namespace

void remember_test_options(const Runner& runner, const Workspace& workspace, const BuildSpec& spec,
                           const BazelCommand& test) {
  runner.write_file(test_options_path(workspace, spec),
                    state_text(kTestOptionsVersion, {{"options", test_options_of(test)}}));
}

Strings missing_test_options(const Workspace& workspace, const BuildSpec& spec,
                             const std::string& verb) {
  const std::optional<Json> kept =
      load_state(test_options_path(workspace, spec), kTestOptionsVersion);
  if (!kept) return {};
  Strings missing = kept->value("options", Strings());
  std::erase_if(missing, has_seal);
  BazelCommand command = spec.bazel;
  command.verb = verb;
  for (const std::string& option : test_options_of(command)) {
    if (const auto same = std::find(missing.begin(), missing.end(), option); same != missing.end())
      missing.erase(same);
  }
  return missing;
}

}  // namespace jaxstack
