// Bazel's server knows every file, folder and variable on which anything in its graph depends,
// since it checks them before each build. `bazel dump` lists them. That covers what `aquery` would
// miss, such as a .bzl file, a glob, or what a repository rule reads. Three other sources complete
// it: the rc files, which the client reads; the wheel's own inputs; and the compilers' dependency
// files, which alone name the system's headers. If the dump fails, those files stand in for it.
//
// Only what the states of the sources do not cover is kept. A dump takes seconds on XLA, so the
// last list is used again for as long as only existing C++ and Python files have been edited.

#include "bazel/learn_reads.h"

#include "bazel/aspect.h"
#include "bazel/last_build.h"
#include "bazel/outputs.h"
#include "bazel/repositories.h"
#include "sources/touched.h"
#include "sources/workspace_sources.h"
#include "tools/bazelisk.h"
#include "tools/bazelrc.h"

namespace jaxstack {
namespace {

using ReadKind = BuildReads::Kind;

// Its content can change what is compiled, but not what is read.
bool is_only_code(const std::string& path) {
  return !is_bazel_file(path) && (is_named_like_source(path) || path.ends_with(".py"));
}

// What Bazel or jaxstack has put there, and a build may write.
bool is_tools_own(const std::string& path, const BazelCommand& bazel) {
  const std::string name = fs::path(path).filename();
  return is_kept_by_bazel(path) || contains(path, std::string("/") + kAspectFolder) ||
         name == kBazelLockFile || bazel.rc_files.contains(name);
}

// Those that reach the build from the shell, unless an option gives them a value.
std::set<std::string> variables_read(const BazelCommand& bazel, const Strings& of_rules,
                                     const Strings& inherited) {
  std::set<std::string> names(of_rules.begin(), of_rules.end());
  for (const std::string& name : variables_of_repositories(bazel.output_base)) names.insert(name);
  // Rules list it only to find programs, and it differs between terminals.
  names.erase("PATH");
  const Strings options = effective_options(bazel);
  const bool is_recent =
      version_numbers(wanted_bazel_version(bazel.inherited, bazel.workspace)) >= std::vector{9};
  if (!boolean_option(options, "incompatible_strict_action_env", is_recent))
    names.insert({"PATH", "LD_LIBRARY_PATH"});
  for (const char* option : {"action_env", "repo_env"}) {
    for (const std::string& value : option_values(options, option))
      names.erase(value.substr(0, value.find('=')));
  }
  names.insert(inherited.begin(), inherited.end());
  names.insert({"BAZELRC", "USE_BAZEL_VERSION"});
  for (const char* name : {"PWD", "OLDPWD", "SHLVL", "_"}) names.erase(name);
  for (const auto& entry : bazel.env) names.erase(entry.first);
  return names;
}

// A link counts, and so does the file that it leads to.
void add_with_target(Strings& paths, const fs::path& file) {
  paths.push_back(fs::weakly_canonical(file.parent_path()) / file.filename());
  if (fs::is_symlink(paths.back())) paths.push_back(fs::weakly_canonical(file));
}

}  // namespace

WatchedByBazel WatchedByBazel::parse(std::string_view dump) {
  WatchedByBazel watched;
  while (!dump.empty()) {
    std::string_view line = take_until(dump, '\n');
    const std::string_view kind = take_until(line, ':');
    // The client's variables are all there, whether or not anything reads them.
    if (kind.ends_with("_ENVIRONMENT_VARIABLE") && !kind.starts_with(' ') &&
        !kind.starts_with("CLIENT") && !line.empty())
      watched.variables.emplace_back(line);
    // "[ROOT]/[PATH]"
    const std::size_t middle = line.find("]/[");
    if ((kind != "FILE_STATE" && kind != "DIRECTORY_LISTING_STATE") || !line.starts_with('[') ||
        !line.ends_with(']') || middle == std::string_view::npos)
      continue;
    const std::string_view rest = line.substr(middle + 3, line.size() - middle - 4);
    const fs::path root = line.substr(1, middle - 1);
    const fs::path path = rest.empty() ? root : root / rest;
    if (path.is_absolute())
      (kind == "FILE_STATE" ? watched.files : watched.folders).push_back(path);
  }
  return watched;
}

bool ReadsLearner::reads_the_same(const BuildSpec& spec, const SourceStates& states,
                                  const LastBuild& last, const BuildReads& before) const {
  const Provenance& built = last.artifacts.provenance;
  // Only a dump gives folders. Without one, an edit may have brought in other headers.
  if (before.names_of(ReadKind::folder).empty() || last.command != LastBuild::digest_of(spec) ||
      built.configuration != spec.choices.configuration || built.sources.size() != states.size())
    return false;
  const auto is_edit_of_code = [](const auto& entry) {
    return is_only_code(entry.first) && entry.second.first.starts_with("100") &&
           entry.second.second.starts_with("100");
  };
  const std::vector<Source> sources = sources_of(workspace_, *spec.wheel);
  for (std::size_t i = 0; i < states.size(); ++i) {
    const auto entries = changed_entries(runner_, sources[i], built.sources[i], states[i]);
    if (!entries || built.sources[i].left_out != states[i].left_out ||
        !std::all_of(entries->begin(), entries->end(), is_edit_of_code))
      return false;
  }
  const Variables shell = shell_variables(workspace_);
  const std::vector<BuildReads::Change> changes = before.changes(&shell);
  return std::all_of(changes.begin(), changes.end(), [](const BuildReads::Change& change) {
    return change.is_edit && change.kind != ReadKind::rc_file && is_only_code(change.name);
  });
}

BuildReads ReadsLearner::ask_bazel(const BuildSpec& spec, const BuildReads& earlier) {
  const BazelCommand& bazel = spec.bazel;
  const std::string outputs = fs::weakly_canonical(bazel.output_base) / "";
  if (!watched_) {
    BazelCommand dump = spec.command("dump", {});
    dump.options = {"--skyframe=deps",
                    "--skykey_filter=^FILE_STATE:,^DIRECTORY_LISTING_STATE:,_ENVIRONMENT_VARIABLE:,"
                    "-/virtual_builtins_bzl,-" +
                        literal_regex(outputs)};
    watched_ = WatchedByBazel::parse(query_bazel(runner_, dump).out);
  }
  const SourceCoverage coverage(runner_, sources_of(workspace_, *spec.wheel));
  const auto is_left_out = [&](const std::string& path) {
    return path.starts_with(outputs) || is_tools_own(path, bazel);
  };
  // The server may also have built tests, which is why the recipe's word counts here.
  Strings files = watched_->files;
  std::erase_if(files, [&](const std::string& path) { return coverage.is_declared_idle(path); });
  std::map<std::string, std::set<std::string>> endings;
  for (const fs::path file : files) endings[file.parent_path()].insert(file.extension());
  for (const auto& entry : events_.files(spec.target, kInputsGroup)) {
    if (!entry.first.starts_with("bazel-out/")) add_with_target(files, entry.second.path);
  }
  for (const char* name : {".bazelversion", ".bazeliskrc", "tools/bazel"})
    add_with_target(files, bazel.workspace / name);
  if (watched_->files.empty()) {
    for (const fs::path& file : files_read_by_compilers(events_.execution_root, 0, false))
      add_with_target(files, file);
  }
  std::erase_if(files, is_left_out);

  BuildReads reads;
  if (!watched_->files.empty()) reads.add_folder(fs::weakly_canonical(bazel.workspace), {});
  for (const std::string& path : coverage.uncovered(files)) {
    std::error_code unreadable;
    if (!fs::is_directory(fs::symlink_status(path, unreadable)))
      reads.add_file(ReadKind::file, path, earlier);
  }
  Strings rc_files;
  for (const fs::path& file : rc_files_read(bazel)) add_with_target(rc_files, file);
  for (const std::string& path : coverage.uncovered(rc_files)) {
    if (!is_left_out(path)) reads.add_file(ReadKind::rc_file, path, earlier);
  }
  for (const std::string& folder : watched_->folders) {
    if (!is_left_out(folder + "/") && !coverage.is_declared_idle(folder + "/"))
      reads.add_folder(folder, endings[folder]);
  }
  const Variables shell = shell_variables(workspace_);
  for (const std::string& name :
       variables_read(bazel, watched_->variables, events_.inherited_variables))
    reads.add_variable(name, shell);
  return reads;
}

// Those that earlier builds have read stay, since their objects do.
void ReadsLearner::add_headers(BuildReads& reads, const BuildReads& earlier,
                               std::int64_t since) const {
  Strings headers = earlier.names_of(ReadKind::system_header);
  for (const fs::path& file : files_read_by_compilers(events_.execution_root, since, true))
    add_with_target(headers, file);
  const std::string outputs = fs::weakly_canonical(output_base_above(events_.execution_root)) / "";
  for (const std::string& path : headers) {
    if (!path.starts_with(outputs) && !is_kept_by_bazel(path))
      reads.add_file(ReadKind::system_header, path, earlier);
  }
}

BuildReads ReadsLearner::learn(const BuildSpec& spec, const SourceStates& states,
                               const std::optional<LastBuild>& last) {
  const std::optional<BuildReads> before =
      last && last->artifacts.provenance.execution_root == events_.execution_root
          ? BuildReads::load(workspace_, spec.wheel->name, last->artifacts.provenance.reads)
          : std::nullopt;
  if (!last || !before) {
    BuildReads reads = ask_bazel(spec, {});
    add_headers(reads, {}, 0);
    return reads;
  }
  const bool is_same = reads_the_same(spec, states, *last, *before);
  BuildReads reads =
      is_same ? before->renewed(shell_variables(workspace_)) : ask_bazel(spec, *before);
  // Another call of Bazel may have made the objects.
  if (!is_same || events_.ran_actions || last->artifacts.provenance.sources != states)
    add_headers(reads, *before, last->artifacts.built_at);
  return reads;
}

}  // namespace jaxstack
