#include "bazel/build_py.h"

#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

bool is_plain(const std::string& word) { return shell_quote(word) == word; }

bool is_plain_path(const std::string& path) { return is_plain(path) && !contains(path, ":"); }

std::string through_plain_parent(const fs::path& path) {
  return plain_name_for(path.parent_path()).value_or(path.parent_path()) / path.filename();
}

Json scripts_of(const fs::path& workspace) {
  Json digests;
  for (const char* folder : {"build", "build/tools"}) {
    for (const fs::path& file : list_directory(workspace / folder)) {
      if (file.extension() == ".py") digests.push_back({file, sha256(read_file(file))});
    }
  }
  return digests;
}

// The log and the rc file of a dry run.
Json run_dry(const Runner& runner, const BuildPyCall& call) {
  Command command = call.command();
  command.argv.emplace_back("--dry_run");
  // Even its dry run rewrites the rc file.
  if (runner.skips(command)) return nullptr;
  fs::create_directories(call.output);
  const Outcome outcome = runner.query(command);
  // It copies wheels left from earlier builds there.
  fs::remove_all(call.output);
  const std::string log = outcome.out + outcome.err;
  if (!outcome.ok() && !contains(log, "[DRY RUN]") && !contains(log, "arguments: --dry_run")) {
    throw Error(fmt::format("build.py refused its arguments:\n  {}\n  {}", command.display(),
                            replace_all(trim(log), "\n", "\n  ")),
                "mend what it reports; `jaxstack config` shows where each value comes from");
  }
  return {{"log", log}, {"rc", read_file_if_present(call.workspace / kBuildPyRcFile).value_or("")}};
}

}  // namespace

Command BuildPyCall::command() const {
  // Without an explicit Bazel it may download one.
  Strings argv = {python,
                  "-B",
                  "build/build.py",
                  "build",
                  "--bazel_path=" + through_plain_parent(bazel),
                  "--output_path=" + through_plain_parent(output)};
  append(argv, arguments);
  for (const std::string& option : startup_options)
    argv.push_back("--bazel_startup_options=" + quote_for_build_py(option));
  for (const std::string& option : options)
    argv.push_back("--bazel_options=" + quote_for_build_py(option));
  return {argv, workspace, env};
}

BuildPyAnswer ask_build_py(const Runner& runner, const AnswerCache& cache,
                           const std::string& cache_name, const BuildPyCall& call, Json key) {
  key = {key, call.command().argv, call.workspace, call.env, scripts_of(call.workspace)};
  const Json answer = cache.get(cache_name, key, [&] { return run_dry(runner, call); });
  if (answer.is_null()) return {std::nullopt, true};
  std::optional<BazelCommand> command = parse_dry_run(answer.at("log").get<std::string>());
  if (!command) return {};
  command->program = call.bazel;
  command->workspace = call.workspace;
  command->env = call.env;
  command->rc_files[kBuildPyRcFile] = answer.at("rc");
  return {command};
}

void drop_unknown_arguments(const Runner& runner, const AnswerCache& cache,
                            const std::string& cache_name, BuildPyCall& call, const Strings& kept) {
  const Json key = {call.arguments, scripts_of(call.workspace)};
  call.arguments =
      cache
          .get(cache_name, key,
               [&] {
                 const Outcome help =
                     runner.query({{call.python, "-B", "build/build.py", "build", "--help"},
                                   call.workspace,
                                   call.env});
                 const Strings listed = split(help.out, " \r\n[],=");
                 Strings known;
                 for (const std::string& argument : call.arguments) {
                   const std::string flag = argument.substr(0, argument.find('='));
                   if (!help.ok() || !flag.starts_with("--") || contains(listed, flag) ||
                       contains(kept, argument)) {
                     known.push_back(argument);
                   } else {
                     Console::warn(fmt::format("this build.py has no {}, so `{}` is left out", flag,
                                               argument),
                                   "give what has taken its place in `build_py.arguments`, or "
                                   "upgrade jaxstack");
                   }
                 }
                 return known;
               })
          .get<Strings>();
}

std::optional<BazelCommand> parse_dry_run(std::string_view log) {
  constexpr std::string_view kMark = "[DRY RUN] ";
  const std::size_t mark = log.find(kMark);
  if (mark == std::string_view::npos || log.rfind(kMark) != mark) return std::nullopt;
  const std::string_view rest = log.substr(mark + kMark.size());
  const Strings words = shell_split(rest.substr(0, rest.find('\n'))).value_or(Strings());
  const auto verb = std::find_if(words.begin(), words.end(),
                                 [](const std::string& w) { return w == "build" || w == "run"; });
  if (verb == words.end() || verb == words.begin()) return std::nullopt;
  const auto dashes = std::find(verb, words.end(), "--");

  BazelCommand command;
  command.startup_options.assign(words.begin() + 1, verb);
  command.verb = *verb;
  for (const std::string& word : Strings(verb + 1, dashes)) {
    // Anything of the shell's own means that the line is more than one command.
    if (contains(Strings{"&&", "||", ";", "|", ">"}, word)) return std::nullopt;
    (word.starts_with("//") || word.starts_with('@') ? command.targets : command.options)
        .push_back(word);
  }
  if (dashes != words.end()) command.run_arguments.assign(dashes + 1, words.end());
  return command.targets.size() == 1 ? std::optional(command) : std::nullopt;
}

std::string quote_for_build_py(const std::string& word) {
  if (is_plain(word)) return word;
  std::string escaped = word;
  for (const char* special : {"\\", "\"", "$", "`"})
    escaped = replace_all(escaped, special, std::string("\\") + special);
  return '"' + escaped + '"';
}

std::optional<fs::path> plain_name_for(const fs::path& folder) {
  if (is_plain_path(folder)) return folder;
  const fs::path link = user_cache_folder() / "links" / sha256(folder.string()).substr(0, 16);
  if (!is_plain_path(link)) return std::nullopt;
  std::error_code failure;
  fs::create_directories(link.parent_path(), failure);
  fs::create_directory_symlink(folder, link, failure);
  return fs::read_symlink(link, failure) == folder ? std::optional(link) : std::nullopt;
}

}  // namespace jaxstack
