#include "cli/command.h"

#include <charconv>

#include "install/environment.h"
#include "workspace/left_secrets.h"

namespace jaxstack {

Options all_options(std::initializer_list<Options> lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Invocation::Invocation(const Options& options, std::map<std::string, Strings> given,
                       Restart restart)
    : runner_(given.contains("--dry-run") ? Runner(Console(), std::make_shared<DryRun>())
                                          : Runner()),
      given_(std::move(given)),
      restart_(std::move(restart)) {
  for (const Option& option : options) {
    if (option.setting.empty() || !has(option.name)) continue;
    settings_[option.setting] = parse_setting(option.setting, one(option.name),
                                              Origin::flag(option.name), fs::current_path());
  }
  if (has("--hot") && has("--no-hot"))
    throw usage_error("--hot and --no-hot contradict each other", "give one of them");
  for (const auto& [flag, value] : {std::pair("--hot", "true"), std::pair("--no-hot", "false")}) {
    if (has(flag))
      settings_["hot.enabled"] = parse_setting("hot.enabled", value, Origin::flag(flag), {});
  }
  for (const char* other : {"--no-refresh", "--full", "--saved", "--python"}) {
    if (has("--hot") && has(other))
      throw usage_error(fmt::format("--hot has no effect with {}", other), "leave out one of them");
  }
  for (const char* other : {"--merge", "--resume"}) {
    if (has("--watch") && has(other))
      throw usage_error(fmt::format("--watch has no effect with {}", other),
                        "leave out one of them");
  }
  for (const auto& [key, setting] : pairs("--set")) settings_[key] = setting;
}

int Invocation::count(const std::string& name, int otherwise, int least) const {
  if (!has(name)) return otherwise;
  const std::string text = trim(one(name));
  int number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size() || number < least) {
    throw usage_error(fmt::format("{} cannot be `{}`", name, text),
                      fmt::format("give a whole number, {} or more", least));
  }
  return number;
}

double Invocation::seconds(const std::string& name, double otherwise) const {
  if (!has(name)) return otherwise;
  const std::string text = trim(one(name));
  double number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr == end && number >= 0)
    return number;
  throw usage_error(fmt::format("{} cannot be `{}`", name, text),
                    "give a number of seconds, such as 600");
}

SettingValues Invocation::pairs(const std::string& name, const std::string& key) const {
  SettingValues values;
  for (const std::string& pair : all(name)) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw usage_error(fmt::format("{} cannot be \"{}\"", name, pair),
                        key == "{}" ? "write it as KEY=VALUE" : "write it as NAME=DIR");
    }
    const std::string full = replace_all(key, "{}", trim(pair.substr(0, equals)));
    values[full] =
        parse_setting(full, trim(pair.substr(equals + 1)), Origin::flag(name), fs::current_path());
  }
  return values;
}

Workspace Invocation::workspace() const {
  Workspace found = Workspace::find(fs::current_path(), settings_);
  runner_.perform([&] { remove_left_secrets_if_idle(found); });
  return found;
}

fs::path Invocation::python() const {
  if (!has("--python") && Workspace::find_root(fs::current_path())) {
    const Workspace found = workspace();
    if (fs::path own = Environment(runner_, found).interpreter(); fs::exists(own)) return own;
  }
  return choose_python(runner_.variables(), one("--python"));
}

}  // namespace jaxstack
