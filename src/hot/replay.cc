#include "hot/replay.h"

namespace jaxstack {

Command replayed(const ActionCommand& action, const fs::path& execution_root) {
  // Huge pages save a compiler some of its time, and change nothing that it writes.
  Strings argv = {"env", "-i", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"};
  for (const auto& [name, value] : action.env) argv.push_back(fmt::format("{}={}", name, value));
  if (!action.env.contains("TMPDIR"))
    argv.push_back("TMPDIR=" + fs::temp_directory_path().string());
  append(argv, action.arguments);
  return {argv, execution_root};
}

ActionCommand with_inherited(ActionCommand action, Strings names, const BazelCommand& bazel) {
  if (!action.env.contains("PATH")) append(names, {"PATH", "LD_LIBRARY_PATH"});
  for (const std::string& name : names) {
    const std::string value = environment_value(bazel, name);
    if (!value.empty()) action.env.emplace(name, value);
  }
  return action;
}

std::optional<std::string> find_option(const Strings& arguments, const Strings& patterns) {
  for (const std::string& argument : arguments) {
    // Most of a link's thousands are files.
    if ((argument.starts_with('-') || argument.starts_with('@')) && matches_any(patterns, argument))
      return argument;
  }
  return std::nullopt;
}

std::string response_file(const Strings& arguments) {
  std::string text;
  for (const std::string& argument : arguments) {
    if (argument.empty()) text += "''";
    for (const char letter : argument) {
      if (contains(" \t\n\r\f\v'\"\\", std::string_view(&letter, 1))) text += '\\';
      text += letter;
    }
    text += '\n';
  }
  return text;
}

}  // namespace jaxstack
