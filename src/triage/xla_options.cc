#include "triage/xla_options.h"

#include "util/hash.h"

namespace jaxstack {
namespace {

bool can_change_results(const std::string& name, const std::string& platform) {
  return !matches_any({platform == "cpu" ? "xla_gpu_*" : "xla_cpu_*", "xla_tpu_*", "*dump*",
                       "*logging*", "*timeout*", "*_honor_*"},
                      name);
}

}  // namespace

XlaOptions XlaOptions::of(TrialRunner& trials, const Subject& subject) {
  const fs::path file = trials.place("options-" + sha256(subject.build.name()).substr(0, 8));
  if (!fs::exists(file)) {
    const Strings argv = {trials.ready(subject).python, trials.script("xla_options.py")};
    write_file(file, trials.runner().query(trials.command(subject, argv)).out);
  }
  const Strings lines = read_lines(file);
  const Json answer = Json::parse(lines.empty() ? "" : lines.back(), nullptr, false);
  if (!answer.is_object()) return {};
  XlaOptions options = {{}, answer.at("dumps_emitters"), answer.at("numbers_passes")};
  for (const auto& [name, flag] : answer.at("flags").items())
    options.flags[name] = {flag.at("kind"), flag.at("default")};
  return options;
}

Strings XlaOptions::restoring(const XlaOptions& earlier, const std::string& platform) const {
  Strings found;
  for (const auto& [name, flag] : flags) {
    const auto before = earlier.flags.find(name);
    if (before != earlier.flags.end() && before->second.value != flag.value &&
        can_change_results(name, platform))
      found.push_back(fmt::format("--{}={}", name, before->second.value));
  }
  return found;
}

Strings XlaOptions::turning_off(const std::string& platform) const {
  Strings found;
  for (const auto& [name, flag] : flags) {
    if (!can_change_results(name, platform)) continue;
    if (flag.value == "true") found.push_back("--" + name + "=false");
    if (flag.kind == "list" && !flag.value.empty()) found.push_back("--" + name + "=");
    if (flag.kind == "number" && name.ends_with("_level") && flag.value != "0")
      found.push_back("--" + name + "=0");
  }
  return found;
}

}  // namespace jaxstack
