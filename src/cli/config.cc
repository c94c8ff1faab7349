#include "cli/command.h"

namespace jaxstack {
namespace {

Exit set_values(const Invocation& call) {
  // Loading with the values in place refuses those that would break the workspace.
  const Workspace workspace = call.workspace();
  const auto lock = workspace.lock(call.runner());
  workspace.store(call.runner(), call.settings());
  return Exit::done;
}

// `place` is KEY:NUMBER.
std::string secret_at(const SettingValues& values, const std::string& place) {
  for (const auto& [key, setting] : values) {
    int number = 0;
    for (const Secret& secret : secrets_of(key, setting)) {
      if (fmt::format("{}:{}", key, ++number) == place) return secret.value;
    }
  }
  throw usage_error(fmt::format("--secret: the settings have no secret at `{}`", place),
                    "write KEY:1 for a setting's first; `jaxstack config` marks each as <secret>");
}

Exit run_config(const Invocation& call) {
  if (call.has("--set")) return set_values(call);
  const Workspace workspace = call.workspace();
  if (call.has("--secret")) {
    Console::secret_result(secret_at(workspace.settings.values, call.one("--secret")));
    return Exit::done;
  }
  Json result = Json::object();
  for (auto [key, setting] : workspace.settings.values) {
    if (auto* words = std::get_if<Strings>(&setting.value))
      std::transform(words->begin(), words->end(), words->begin(), hide_secrets);
    if (call.has("--json")) {
      result[key] = {
          {"value", std::visit([](const auto& value) { return Json(value); }, setting.value)},
          {"origin", setting.origin.text()}};
    } else {
      Console::result(fmt::format(
          "{:<48} {}", key + " = " + setting.as_toml(),
          Console::styled(Style::dim,
                          "# " + relative_inside(setting.origin.text(), workspace.root))));
    }
  }
  if (call.has("--json")) Console::result(to_text(result));
  return Exit::done;
}

}  // namespace

Subcommand config_command() {
  return {"config",
          "Show each setting with its origin, or change one",
          {{.name = "--set",
            .value = "KEY=VALUE",
            .help = "Store a setting in jaxstack.toml",
            .many = true},
           {"--secret", "KEY:N", "Give a shell the Nth secret of a setting"},
           json_option(),
           dry_run_option()},
          run_config};
}

}  // namespace jaxstack
