#include "cli/command_line.h"

#include <algorithm>

#include "util/hints.h"

namespace jaxstack {
namespace {

const Option* option_spelt(const Options& options, const std::string& spelling) {
  for (const Option& option : options) {
    if (option.name == spelling || contains(split(option.aliases, ","), spelling)) return &option;
  }
  return nullptr;
}

template <typename Named>
const Named& find_by_name(const std::vector<Named>& all, const std::string& name,
                          const std::string& failure) {
  Strings names;
  for (const Named& each : all) {
    if (each.name == name) return each;
    names.push_back(each.name);
  }
  throw usage_error(failure,
                    did_you_mean(name, names) + (names.size() > 8 ? "`jaxstack --help` lists them"
                                                                  : "it has " + join(names, ", ")));
}

}  // namespace

CommandLine CommandLine::sort(const std::vector<Subcommand>& commands, const Strings& words) {
  CommandLine line;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool is_flag = word->size() > 1 && word->starts_with('-');
    if (line.action != nullptr && line.command->passes_other_flags) {
      if (*word == "--") {
        line.child.insert(line.child.end(), word, words.end());
        break;
      }
      if (line.is_passed_on(*word, word + 1 == words.end() ? "" : word[1])) {
        line.child.push_back(*word);
        continue;
      }
    }
    if (*word == "--" || (!is_flag && line.starts_child())) {
      line.child.assign(*word == "--" ? word + 1 : word, words.end());
      break;
    }
    if (!is_flag) {
      line.add_operand(commands, *word);
    } else if (line.add_flag(*word) && word + 1 != words.end() && word[1] != "--") {
      line.own.push_back(*++word);
    }
  }
  return line;
}

void CommandLine::add_operand(const std::vector<Subcommand>& commands, const std::string& word) {
  if (command == nullptr) {
    command = &find_by_name(commands, word, fmt::format("there is no command `{}`", word));
    own.push_back(word);
    name_ends_at_ = own.size();
  } else if (action == nullptr && !command->actions.empty()) {
    // An unset variable in a script leaves an empty word where the action is optional.
    if (word.empty() && command->run) return;
    action = &find_by_name(command->actions, lower(replace_all(word, "-", "_")),
                           fmt::format("`{}` has no subcommand `{}`", command->name, word));
    own.insert(own.begin() + static_cast<std::ptrdiff_t>(name_ends_at_), action->name);
  } else {
    own.push_back(word);
    ++operands_;
  }
}

// Returns whether the next word is its value.
bool CommandLine::add_flag(std::string word) {
  const auto takes_value = [&](const std::string& spelling) {
    flags_.push_back(spelling);
    const Option* option = find_flag(spelling);
    return spelling == "-C" || (option != nullptr && !option->value.empty());
  };
  if (!word.starts_with("--")) {
    own.push_back(word);
    // In `-vj4`, the first letter that takes a value ends the flags.
    for (std::size_t i = 1; i < word.size(); ++i) {
      if (takes_value({'-', word[i]})) return i + 1 == word.size();
    }
    return false;
  }
  const auto equals = std::find(word.begin(), word.end(), '=');
  if (command != nullptr && command->takes_underscores)
    std::replace(word.begin(), equals, '_', '-');
  const std::string spelling(word.begin(), equals);
  const bool has_value = takes_value(spelling);
  // The parser would take the next word as the value of `--xla-dir=`.
  append(own, has_value && word == spelling + "=" ? Strings{spelling, ""} : Strings{word});
  return has_value && word == spelling;
}

bool CommandLine::is_passed_on(const std::string& word, const std::string& next) const {
  if (!word.starts_with('-') || (!child.empty() && child.back() == "--test_arg")) return true;
  const std::string spelling = word.substr(0, word.find('='));
  // Bazel has a --profile too, whose value is a file.
  if (spelling == "--profile")
    return (word == spelling ? next : word).find_first_of("./") != std::string::npos;
  return option_spelt(options(), spelling) == nullptr &&
         !contains(Strings{"-v", "--verbose", "-q", "--quiet", "-h", "--help", "-C"}, word);
}

bool CommandLine::starts_child() const {
  if (command == nullptr) return false;
  std::size_t earlier = 0;
  for (const Option& option : options()) {
    if (option.name == "command") return earlier == operands_;
    if (option.is_operand()) ++earlier;
  }
  return false;
}

// Among those of every action, since a flag may come before the action's name.
const Option* CommandLine::find_flag(const std::string& spelling) const {
  if (command == nullptr) return nullptr;
  if (const Option* option = option_spelt(options(), spelling)) return option;
  for (const Subaction& each : command->actions) {
    if (const Option* option = option_spelt(each.options, spelling)) return option;
  }
  return nullptr;
}

std::string CommandLine::name() const {
  if (command == nullptr) return "";
  return action == nullptr ? command->name : command->name + " " + action->name;
}

const Options& CommandLine::options() const {
  return action == nullptr ? command->options : action->options;
}

std::string CommandLine::child_operand() const {
  for (const char* operand : {"command", "passed"}) {
    if (option_spelt(options(), operand) != nullptr) return operand;
  }
  return "";
}

std::string CommandLine::suggestion() const {
  Strings known = {"--verbose", "--quiet", "--version", "--help"};
  for (const Option& option : command == nullptr ? Options() : options()) {
    append(known, split(option.aliases, ","));
    if (!option.is_operand()) known.push_back(option.name);
  }
  append(known, {"-v", "-q", "-h", "-C"});
  for (const std::string& flag : flags_) {
    if (contains(known, flag)) continue;
    if (const std::string near = flag.starts_with("--") ? did_you_mean(flag, known) : "";
        !near.empty())
      return near +
             (name() == "test" ? "pytest's own flags follow `--`. Otherwise " : "Otherwise ");
    if (name() == "test")
      return fmt::format("pytest's flags follow `--`, as in `jaxstack test -- {} ...`; ", flag);
    if (command != nullptr && child_operand() == "command")
      return "the flags of your command follow its name; ";
    break;
  }
  return "";
}

void CommandLine::check() const {
  if (command == nullptr || contains(flags_, "--help") || contains(flags_, "-h")) return;
  const std::string see_help = fmt::format("see `jaxstack {} --help`", name());
  if (action == nullptr && !command->run) {
    Strings names;
    for (const Subaction& each : command->actions) names.push_back(each.name);
    throw usage_error(fmt::format("`{}` needs one of: {}", name(), join(names, ", ")), see_help);
  }
  for (const std::string& flag : flags_) {
    if (option_spelt(options(), flag) != nullptr) continue;
    Strings owners;
    if (option_spelt(command->options, flag) != nullptr)
      owners.push_back(fmt::format("`{}` alone", command->name));
    for (const Subaction& each : command->actions) {
      if (option_spelt(each.options, flag) != nullptr)
        owners.push_back(fmt::format("`{} {}`", command->name, each.name));
    }
    if (!owners.empty())
      throw usage_error(fmt::format("{} is for {}, not for `{}`", flag, summarize(owners), name()),
                        "leave it out, or " + see_help);
  }
  if (!child.empty() && child_operand().empty())
    throw usage_error(fmt::format("`{}` takes nothing after `--`", name()), see_help);
}

}  // namespace jaxstack
