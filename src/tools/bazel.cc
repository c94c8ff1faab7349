#include "tools/bazel.h"

#include <fstream>

#include "host/memory.h"
#include "tools/bazel_messages.h"
#include "tools/git.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// The statuses are those of Bazel's "Calling Bazel from scripts".
Error bazel_failure(int status, bool kernel_killed) {
  if (status == 8) return Error("Bazel was interrupted", "", Exit::interrupted);
  if (status == 2) {
    return usage_error("Bazel refused its command line",
                       "see its message above; `jaxstack config` shows where each option is set");
  }
  const std::string fewer_jobs =
      "lower `bazel.jobs`, or limit debug information with `debug.paths`; finished work is kept";
  if (status == 33) {
    return Error("Bazel's server ran out of memory in its Java heap",
                 "add --host_jvm_args=-Xmx8g, or more, to `bazel.startup_options`");
  }
  if (status == 37) {
    return Error(kernel_killed
                     ? "Bazel's server was killed by the kernel for lack of memory"
                     : "Bazel's server crashed or was killed; the usual cause is a memory limit",
                 fewer_jobs);
  }
  if (kernel_killed) {
    return Error("Bazel failed, and the kernel killed a process for lack of memory meanwhile",
                 fewer_jobs);
  }
  return Error(fmt::format("Bazel failed with status {}; nothing was installed", status),
               "mend what it reports above, then run the command again");
}

}  // namespace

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

void call_bazel(const Runner& runner, BazelCommand bazel, const fs::path& out) {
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
  const int status =
      run_relayed(runner, command, {bazel.workspace, bazel.output_base, fs::current_path()});
  if (status != 0) throw bazel_failure(status, memory_kills() > kills);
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
  throw bazel_failure(outcome.status, false);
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

std::string wanted_bazel_version(const fs::path& workspace) {
  const Strings words = split(read_text(workspace / ".bazelversion"), " \t\r\n");
  return words.empty() || version_numbers(words[0]).empty() ? "" : words[0];
}

}  // namespace jaxstack
