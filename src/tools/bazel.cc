#include "tools/bazel.h"

#include <fstream>

#include "host/memory.h"
#include "tools/bazel_messages.h"
#include "tools/failure_advice.h"
#include "tools/git.h"
#include "util/hash.h"

namespace jaxstack {

KeptLockFile::KeptLockFile(const Runner& runner, const BazelCommand& bazel)
    : file_(bazel.workspace / kBazelLockFile) {
  if (!bazel.keeps_lock_file) return;
  index_ = Git(runner, bazel.workspace).index_file();
  index_signature_ = file_signature(index_);
  content_ = read_file_if_present(file_);
}

KeptLockFile::~KeptLockFile() {
  try {
    if (!content_ || read_file_if_present(file_).value_or(*content_) == *content_) return;
    // After a pull or a switch, the file is git's. Its index then names another blob.
    if (file_signature(index_) != index_signature_ &&
        trim(Git(Runner(), file_.parent_path())
                 .query({"rev-parse", ":./" + file_.filename().string()})
                 .out) != git_blob_id(*content_))
      return;
    // In place, as Bazel does: a new entry in the folder would look like a changed source.
    std::ofstream(file_) << *content_;
  } catch (const std::exception&) {
    return;  // It stays as a plain call of Bazel leaves it.
  }
}

void restore_rc_files(const Runner& runner, const BazelCommand& bazel) {
  for (const auto& [name, content] : bazel.rc_files) {
    const fs::path file = bazel.workspace / name;
    if (read_file_if_present(file) == content || runner.skips("restore " + file.string())) continue;
    // In place, as build.py does: a new entry in the folder would look like a changed source.
    if (!(std::ofstream(file) << content << std::flush)) throw file_error("write", file);
  }
}

BazelEnd attempt_bazel(const Runner& runner, BazelCommand bazel, const fs::path& out) {
  const Console& console = runner.console();
  if (!console.verbose()) append(bazel.options, {"--ui_event_filters=-info", "--show_result=0"});
  // Its messages come through a pipe, so it cannot see the terminal. The user's options follow.
  if (console.interactive() && runner.variables().get("TERM") != "dumb") {
    bazel.options.insert(bazel.options.begin(),
                         {"--curses=yes", Console::colored(2) ? "--color=yes" : "--color=no"});
  }
  restore_rc_files(runner, bazel);
  const KeptLockFile lock_file(runner, bazel);
  Command command = bazel.command();
  command.out = out;
  const std::uint64_t kills = memory_kills();
  BazelEnd end;
  end.status = run_relayed(runner, command,
                           {bazel.workspace, bazel.output_base, fs::current_path()}, end.messages);
  end.kernel_killed = memory_kills() > kills;
  return end;
}

void call_bazel(const Runner& runner, const BazelCommand& bazel, const fs::path& out) {
  if (const BazelEnd end = attempt_bazel(runner, bazel, out); end.status != 0)
    throw explain_failure(BuildFailure::read(end, ""), {bazel.workspace, bazel.output_base});
}

Command BazelCommand::command() const {
  Strings argv = {program};
  append(argv, startup_options);
  argv.push_back(verb);
  append(argv, options);
  append(argv, targets);
  if (!run_arguments.empty()) argv.emplace_back("--");
  append(argv, run_arguments);
  return {argv, workspace, env};
}

Outcome query_bazel(const Runner& runner, const BazelCommand& bazel) {
  // Any command may write it, from what the server remembers of the last build.
  const KeptLockFile lock_file(runner, bazel);
  return runner.query(bazel.command());
}

fs::path bazel_output_base(const Runner& runner, BazelCommand command) {
  restore_rc_files(runner, command);
  command.verb = "info";
  command.options.clear();
  command.targets = {"output_base"};
  command.run_arguments.clear();
  const Outcome outcome = query_bazel(runner, command);
  if (outcome.ok()) return trim(outcome.out);
  Console::relay(trim(outcome.err));
  throw explain_failure(BuildFailure::read({outcome.status, false, outcome.err}, ""),
                        {command.workspace, {}});
}

std::string bazel_version(const Runner& runner, const fs::path& program,
                          const fs::path& workspace) {
  const std::string hint = "install Bazel or Bazelisk, or set `bazel.path`";
  const std::string output = runner.query_or_throw({{program, "--version"}, workspace},
                                                   program.string() + " does not run", hint);
  for (const std::string& line : split(output, "\n")) {
    const std::vector<int> numbers =
        line.starts_with("bazel ") ? version_numbers(line.substr(6)) : std::vector<int>();
    if (!numbers.empty()) return dotted(numbers);
  }
  throw usage_error(fmt::format("{} does not report a Bazel version: `--version` gives \"{}\"",
                                program.string(), trim(output)),
                    hint);
}

}  // namespace jaxstack
