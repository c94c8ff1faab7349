#include <CLI/CLI.hpp>
#include <exception>

#include "cli/command_line.h"
#include "cli/help.h"
#include "dist/supervisor.h"
#include "hot/background.h"
#include "process/subreaper.h"
#include "util/interrupt.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const std::string names =
      option.aliases.empty() ? option.name : option.name + "," + option.aliases;
  CLI::Option* added = option.value.empty() ? app.add_flag(names)->disable_flag_override()
                                            : app.add_option(names)->type_name(option.value);
  if (option.many && !option.is_operand()) {
    added->take_all();
  } else if (option.many) {
    added->expected(0, -1)->allow_extra_args()->take_all();
  } else if (!option.value.empty()) {
    added->take_last();
  }
  if (option.required) added->required();
  if (!option.choices.empty()) added->transform(CLI::IsMember(option.choices, CLI::ignore_case));
}

// Only the command that is named gets its options, since nothing reads those of the others.
const CLI::App* add_commands(CLI::App& app, const std::vector<Subcommand>& commands,
                             const CommandLine& line) {
  CLI::App* chosen = nullptr;
  for (const Subcommand& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.help);
    if (&command != line.command) continue;
    chosen = parser->require_subcommand(0, 1);
    for (const Subaction& action : command.actions) {
      CLI::App* nested = parser->add_subcommand(action.name, action.help);
      if (&action == line.action) chosen = nested;
    }
    for (const Option& option : line.options()) add_option(*chosen, option);
  }
  return chosen;
}

Invocation read_invocation(const CLI::App& parser, const CommandLine& line,
                           const Restart& restart) {
  std::map<std::string, Strings> given;
  for (const Option& option : line.options()) {
    const CLI::Option* parsed = parser.get_option(option.name);
    if (parsed->count() > 0) given[option.name] = parsed->results();
  }
  if (!line.child.empty()) append(given[line.child_operand()], line.child);
  return {line.options(), given, restart};
}

Exit dispatch(const Restart& restart) {
  const Strings& arguments = restart.arguments;
  if (arguments.empty()) {
    Console::relay(overview_help());
    return Exit::usage;
  }
  const std::vector<Subcommand> commands = subcommands();
  const CommandLine line = CommandLine::sort(commands, arguments);
  line.check();

  CLI::App app;
  app.set_version_flag("--version", "jaxstack " JAXSTACK_VERSION);
  app.require_subcommand(1)->fallthrough();
  std::string directory;
  app.add_option("-C", directory);
  CLI::Option* verbose = app.add_flag("-v,--verbose");
  const CLI::Option* quiet = app.add_flag("-q,--quiet")->excludes(verbose);
  const CLI::App* chosen = add_commands(app, commands, line);
  try {
    app.parse(Strings(line.own.rbegin(), line.own.rend()));
  } catch (const CLI::CallForVersion& version) {
    Console::result(version.what());
    return Exit::done;
  } catch (const CLI::Success&) {
    Console::result(line.command == nullptr ? overview_help()
                                            : command_help(*line.command, line.action));
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what(), fmt::format("{}see `{} --help`", line.suggestion(),
                                                trim("jaxstack " + line.name())));
  }
  if (chosen == nullptr) throw usage_error("no command was named", "see `jaxstack --help`");

  if (!directory.empty()) {
    if (!fs::is_directory(directory)) {
      throw usage_error(fmt::format("-C: {} is not a folder", directory), "check the path");
    }
    fs::current_path(directory);
  }
  Console::set_process_verbosity(*verbose ? Verbosity::verbose
                                 : *quiet ? Verbosity::quiet
                                          : Verbosity::normal);
  const Invocation call = read_invocation(*chosen, line, restart);
  return line.action != nullptr ? line.action->run(call) : line.command->run(call);
}

Exit run(const Strings& arguments) {
  try {
    if (!arguments.empty() && arguments[0] == kSuperviseFlag)
      return supervise({arguments.begin() + 1, arguments.end()});
    if (arguments.size() > 1 && arguments[0] == kSubreaperFlag)
      return run_as_subreaper({arguments.begin() + 1, arguments.end()});
    if (!arguments.empty() && arguments[0] == kHotWorkFlag)
      return run_hot_work({arguments.begin() + 1, arguments.end()});
    Console::reserve_standard_streams();
    watch_for_interrupts();
    learn_shell_variables(Inherited::of_process().all());
    learn_secrets(arguments, "the command line");
    const Exit status = dispatch(Restart::of(arguments));
    throw_if_interrupted();
    Console::check_results_written();
    return status;
  } catch (const Error& error) {
    // The watch says why it has stopped a run.
    if (error.status() != Exit::interrupted || arguments.at(0) != kWatchedFlag)
      Console::report(error);
    return error.status();
  } catch (const fs::filesystem_error& error) {
    Console::report(file_error("use", error.path1(), error.code().value()));
  } catch (const std::exception& error) {
    Console::report(
        Error(error.what(), "this is a fault in jaxstack; please report it with the output of -v"));
  }
  return Exit::failed;
}

}  // namespace

}  // namespace jaxstack

int main(int argc, char** argv) { return static_cast<int>(jaxstack::run({argv + 1, argv + argc})); }
