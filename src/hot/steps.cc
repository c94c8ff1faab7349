#include "hot/steps.h"

#include "util/secrets.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileStep, command, object, dependency_file, links, obstacle)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArchiveStep, command, members)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkStep, command, output, other_outputs, objects, are_lazy,
                                   archives, other_inputs, has_foreign_archives, has_dependents,
                                   wheel_inputs)

Json Steps::record(StepId id) const {
  const std::string_view rest = file_.bytes().substr(id);
  return Json::parse(rest.substr(0, rest.find('\n')));
}

CompileStep Steps::compile(StepId id) const { return record(id).get<CompileStep>(); }

LinkStep Steps::link(StepId id) const { return record(id).get<LinkStep>(); }

ActionCommand Steps::command(StepId id) const {
  std::string_view rest = file_.bytes().substr(id);
  const auto word = [&] {
    std::string text = unseal_secrets(std::string(take_until(rest, '\0')));
    if (has_seal(text)) throw Error("a command holds a secret that is no longer given");
    return text;
  };
  ActionCommand command;
  for (std::size_t left = std::stoul(word()); left > 0; --left) command.arguments.push_back(word());
  for (std::size_t left = std::stoul(word()); left > 0; --left) {
    std::string& value = command.env[word()];
    value = word();
  }
  return command;
}

StepId StepWriter::add_record(std::string_view record) {
  file_.write_at(size_, record);
  return std::exchange(size_, size_ + record.size());
}

StepId StepWriter::add(const CompileStep& step) { return add_record(to_line(step) + "\n"); }

StepId StepWriter::add(const LinkStep& step) { return add_record(to_line(step) + "\n"); }

// Commands are most of the file, and may hold any byte but zero. So they are not JSON, but words
// that end in a zero: a count and the arguments, then a count and the variables' names and values.
StepId StepWriter::add(const ActionCommand& command) {
  std::string record;
  const bool may_hold_secrets = knows_secrets();
  const auto add_word = [&](const std::string& word, const std::string& name = "") {
    const std::string_view text = std::string_view(word).substr(0, word.find('\0'));
    (may_hold_secrets ? record.append(seal_secrets(text, name)) : record.append(text)).push_back(0);
  };
  add_word(std::to_string(command.arguments.size()));
  for (const std::string& argument : command.arguments) add_word(argument);
  add_word(std::to_string(command.env.size()));
  for (const auto& [name, value] : command.env) {
    add_word(name);
    add_word(value, name);
  }
  return add_record(record);
}

Command replayed(const ActionCommand& action, const fs::path& execution_root) {
  // Huge pages, a heap that grows by 64 MB and longer lists of free blocks save a compiler some of
  // its time, and change nothing that it writes.
  Strings argv = {"env", "-i",
                  "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:"
                  "glibc.malloc.tcache_count=4000"};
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
