#include "prebuilt/bazel_commands.h"

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "bazel/action_graph.h"
#include "bazel/aspect.h"
#include "bazel/bazel_call.h"
#include "bazel/build_spec.h"
#include "bazel/query.h"
#include "bazel/repositories.h"
#include "hot/folders.h"
#include "hot/steps.h"
#include "prebuilt/file_kinds.h"
#include "prebuilt/published.h"
#include "prebuilt/ready_protoc.h"
#include "tools/bazelrc.h"
#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {

// How one target compiles a source for a shared library.
struct TargetCompile {
  std::string target;
  ActionCommand command;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ActionCommand, arguments, env)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TargetCompile, target, command)

// What Bazel has said under one set of options and BUILD files.
struct KnownCommands {
  std::string key;
  std::map<std::string, std::vector<TargetCompile>> compiles;  // By the source's real path.
  std::map<std::string, bool> in_wheel;                        // By the wheel's target and source.
  Strings protoc_options;
  // The targets whose headers are on disk, for as long as nobody calls Bazel again.
  std::set<std::string> prepared;
  std::string last_call;
  std::string execution_root;
  Strings inherited_variables;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownCommands, key, compiles, in_wheel, protoc_options, prepared,
                                   last_call, execution_root, inherited_variables)

namespace {

// What `aquery` says about some sources.
struct CompileAnswer {
  std::map<fs::path, std::vector<TargetCompile>> compiles;  // By the source's real path.
  // The compiles that are still to be done for the programs that generate headers there.
  std::size_t tool_compiles = 0;
};

std::string set_of_labels(const Strings& labels) {
  return "set(\"" + join(labels, "\" \"") + "\")";
}

// Such as "bazel-out/k8-opt-exec-ST-d57f47055a04/bin/a.o".
bool is_for_a_tool(std::string_view output) {
  take_until(output, '/');
  return contains(take_until(output, '/'), "-exec");
}

std::string source_in(const ActionCommand& command) {
  const auto flag = std::find(command.arguments.begin(), command.arguments.end(), "-c");
  return std::distance(flag, command.arguments.end()) > 1 ? flag[1] : "";
}

// Where an action's path leads before any build has laid out the execution root.
fs::path place_on_disk(const BuildSpec& spec, const std::string& path) {
  const BazelCommand& bazel = spec.bazel;
  if (path.starts_with("external/")) return bazel.output_base / path;
  if (!path.starts_with("bazel-out/")) return bazel.workspace / path;
  const std::vector<fs::path> roots =
      glob_paths(escape_pattern(bazel.output_base) + "/execroot/*/bazel-out");
  return (roots.empty() ? bazel.output_base : roots[0].parent_path()) / path;
}

std::size_t count_tool_compiles(const BuildSpec& spec, const ActionGraph& graph) {
  std::vector<const ActionGraph::Node*> producers(graph.paths.size());
  std::vector<ActionGraph::Id> waiting;
  for (const ActionGraph::Node& action : graph.actions) {
    for (const ActionGraph::Id output : action.outputs) {
      producers.at(output) = &action;
      if (is_header_file(graph.paths[output]) && !is_for_a_tool(graph.paths[output]))
        waiting.push_back(output);
    }
  }
  std::set<const ActionGraph::Node*> needed;
  std::vector<bool> seen;
  std::size_t count = 0;
  while (!waiting.empty()) {
    const ActionGraph::Node* action = producers.at(waiting.back());
    waiting.pop_back();
    if (action == nullptr || !needed.insert(action).second) continue;
    if (action->mnemonic == "CppCompile" &&
        !fs::exists(place_on_disk(spec, graph.paths.at(action->primary_output))))
      ++count;
    const std::vector<ActionGraph::Id> inputs = graph.inputs_of(*action, seen);
    waiting.insert(waiting.end(), inputs.begin(), inputs.end());
  }
  return count;
}

CompileAnswer ask_for_compiles(const Runner& runner, const Workspace& workspace,
                               const BuildSpec& spec, const std::string& expression,
                               const std::vector<fs::path>& sources) {
  const fs::path file = workspace.state() / "compiles.json";
  write_actions(runner, spec.command("aquery", {}),
                {"--output=jsonproto", "--include_param_files", expression}, file);
  std::ifstream stream(file);
  fs::remove(file);
  // An action's command is its place in this list, from one.
  std::vector<std::pair<fs::path, ActionCommand>> kept;
  const ActionGraph graph = ActionGraph::read(
      stream, [&](const std::string& mnemonic, const ActionCommand& command) -> std::uint64_t {
        const std::string path = mnemonic == "CppCompile" ? source_in(command) : "";
        for (const fs::path& source : sources) {
          if (source.filename().native() == file_name_of(path) &&
              fs::weakly_canonical(place_on_disk(spec, path)) == source) {
            kept.emplace_back(source, command);
            return kept.size();
          }
        }
        return 0;
      });
  CompileAnswer answer = {{}, count_tool_compiles(spec, graph)};
  // A rule by itself also makes objects for programs, which no shared library takes.
  for (const bool is_pic : {true, false}) {
    for (const ActionGraph::Node& action : graph.actions) {
      if (action.command == 0) continue;
      const std::string& object = graph.paths.at(action.primary_output);
      if (is_for_a_tool(object) || object.ends_with(".pic.o") != is_pic) continue;
      const std::string& target = graph.labels.at(action.target);
      const auto& [source, command] = kept[action.command - 1];
      std::vector<TargetCompile>& found = answer.compiles[source];
      if (is_pic || std::none_of(found.begin(), found.end(),
                                 [&](const TargetCompile& each) { return each.target == target; }))
        found.push_back({target, command});
    }
  }
  return answer;
}

// The rules of their own packages that compile these sources, without tests. Loads only those
// packages. The caller holds the workspace's lock.
Strings query_owners(const Runner& runner, const Workspace& workspace, const BuildSpec& spec,
                     const std::vector<fs::path>& sources) {
  const Labels labels(spec.bazel.workspace, spec.choices.overrides, spec.bazel.workspace);
  Strings files;
  for (const fs::path& source : sources) {
    if (const std::optional<RepositoryPath> place = labels.locate(source))
      files.push_back(place->label());
  }
  if (files.empty()) return {};
  BazelCommand query = query_command(runner, workspace, spec);
  append(query.options, {"--keep_going", "--output=label", "--noshow_progress"});
  query.targets = {
      fmt::format("let users = same_pkg_direct_rdeps({}) in $users - attr(testonly, 1, $users) - "
                  "kind('filegroup|genrule', $users)",
                  set_of_labels(files))};
  restore_rc_files(runner, query);
  // Whatever keeps this from answering is reported by the question about the whole wheel.
  return split(query_bazel(runner, query).out, "\n");
}

// Asks about these targets and all that they depend on.
CompileAnswer query_compiles(const Runner& runner, const Workspace& workspace,
                             const BuildSpec& spec, const Strings& targets,
                             const std::vector<fs::path>& sources) {
  return ask_for_compiles(runner, workspace, spec, "deps(" + set_of_labels(targets) + ")", sources);
}

// The same for the whole wheel, of which only those compiles are asked for.
CompileAnswer query_wheels_compiles(const Runner& runner, const Workspace& workspace,
                                    const BuildSpec& spec, const std::vector<fs::path>& sources) {
  Strings names;
  for (const fs::path& source : sources) names.push_back(literal_regex(source.filename()));
  return ask_for_compiles(runner, workspace, spec,
                          fmt::format("inputs('(.*/)?({})', mnemonic('CppCompile', deps({})))",
                                      join(names, "|"), spec.target),
                          sources);
}

constexpr int kKnownCommandsVersion = 1;
constexpr const char* kPrerequisites = "--output_groups=compilation_prerequisites_INTERNAL_";

// The commit and the files that Bazel itself reads. A new commit of C++ alone leaves them alike.
Json state_of_build_files(const Runner& runner, const AnswerCache& cache,
                          const SourceState& state) {
  const auto is_read = [](const std::string& path) {
    return is_build_file(path) || is_starlark_file(path) ||
           is_named(path, {"*.patch", "*bazelrc*"});
  };
  Json parts = {state.name, cache.get("build-files-" + state.name, {state.path, state.commit}, [&] {
                  Sha256 hash;
                  const std::string tree =
                      Git(runner, state.path).query({"ls-tree", "-rz", state.commit}).out;
                  for (const std::string& entry : split(tree, std::string_view("\0", 1))) {
                    // A name counts too, since a glob may take it.
                    const std::string path = entry.substr(entry.find('\t') + 1);
                    hash.update(is_read(path) ? entry : path);
                  }
                  return hash.finish();
                })};
  for (const auto& [path, change] : state.changes) {
    if (is_read(path) || (change.committed.empty() && is_source_or_header(path)))
      parts.push_back({path, is_read(path) ? change.present : ""});
  }
  return parts;
}

}  // namespace

// The wheels that share their options, and so their commands.
class BazelCommands::Build {
 public:
  Build(const Runner& runner, const Workspace& workspace, BuildSpec spec, const std::string& key)
      : runner_(runner),
        workspace_(workspace),
        spec_(std::move(spec)),
        file_(HotFolders(workspace).wheel(spec_.wheel->name) / "published.json"),
        known_(
            load_state_as<KnownCommands>(file_, kKnownCommandsVersion).value_or(KnownCommands())) {
    if (known_.key != key || lacks_secret(known_)) (known_ = {}).key = key;
    // The link that such an option names goes with `git clean -x`.
    if (!known_.protoc_options.empty() && !is_undisturbed()) known_.protoc_options.clear();
  }

  const fs::path& output_base() const { return spec_.bazel.output_base; }

  Jobs jobs_for(const std::string& wheel_target, const std::vector<fs::path>& sources) {
    const auto unknown = [&] {
      std::vector<fs::path> files = sources;
      std::erase_if(files, [&](const fs::path& file) {
        return known_.compiles.contains(file) ||
               known_.in_wheel.contains(wheel_target + file.string());
      });
      return files;
    };
    if (!unknown().empty() && runner_.skips("ask Bazel how it compiles " + names_of(unknown())))
      return {};
    if (!unknown().empty()) ask_nearby(unknown());
    if (!unknown().empty()) ask_wheel(wheel_target, unknown());
    for (const fs::path& source : sources) {
      for (const TargetCompile& compile : compiles_of(source)) needed_.insert(compile.target);
    }
    runner_.perform([this] { prepare(); });
    Jobs jobs;
    for (const fs::path& source : sources) {
      for (const TargetCompile& compile : compiles_of(source))
        add_distinct(jobs[source], job_of(compile));
    }
    return jobs;
  }

  bool builds(const std::string& wheel_target, const fs::path& source) {
    const std::string key = wheel_target + source.string();
    if (!known_.in_wheel.contains(key)) ask_wheel(wheel_target, {source});
    return known_.in_wheel.at(key);
  }

 private:
  static std::string names_of(const std::vector<fs::path>& sources) {
    Strings names;
    for (const fs::path& source : sources) names.push_back(source.filename());
    return summarize(names);
  }

  std::vector<TargetCompile> compiles_of(const fs::path& source) const {
    return known_.compiles.contains(source) ? known_.compiles.at(source)
                                            : std::vector<TargetCompile>();
  }

  // Every client of Bazel writes this file, and any call may replace repositories and outputs.
  std::string last_call() const { return file_signature(output_base() / "lock"); }
  bool is_undisturbed() const {
    return !known_.last_call.empty() && known_.last_call == last_call() &&
           fs::exists(fs::path(known_.execution_root) / "bazel-out");
  }

  // The repositories tell the version only once a package has been loaded.
  BuildSpec with_protoc() {
    if (known_.protoc_options.empty() && !std::exchange(has_sought_protoc_, true) &&
        option_values(effective_options(spec_.bazel), "proto_compiler").empty()) {
      protoc_version_ = pinned_protoc_version(output_base());
      if (const auto option = protoc_version_.empty()
                                  ? std::nullopt
                                  : ready_protoc_option(runner_, spec_, protoc_version_))
        known_.protoc_options = {*option};
    }
    BuildSpec spec = spec_;
    append(spec.bazel.options, known_.protoc_options);
    return spec;
  }

  void note(const CompileAnswer& answer) {
    for (const auto& [source, compiles] : answer.compiles) known_.compiles[source] = compiles;
    save_state(file_, kKnownCommandsVersion, known_);
  }

  // Among the rules that name the sources, and what those and the earlier ones depend on.
  void ask_nearby(const std::vector<fs::path>& sources) {
    runner_.console().note("Asking Bazel how it compiles " + names_of(sources));
    Strings targets = query_owners(runner_, workspace_, spec_, sources);
    targets.insert(targets.end(), needed_.begin(), needed_.end());
    if (targets.empty()) return;
    const CompileAnswer answer =
        query_compiles(runner_, workspace_, with_protoc(), targets, sources);
    if (!answer.compiles.empty()) announce_tools(answer.tool_compiles, sources, targets);
    note(answer);
  }

  void ask_wheel(const std::string& wheel_target, const std::vector<fs::path>& sources) {
    runner_.console().note(
        fmt::format("Looking for {} in all of {}", names_of(sources), wheel_target));
    BuildSpec spec = with_protoc();
    spec.target = wheel_target;
    const CompileAnswer answer = query_wheels_compiles(runner_, workspace_, spec, sources);
    Strings targets;
    for (const auto& entry : answer.compiles) {
      for (const TargetCompile& compile : entry.second) targets.push_back(compile.target);
    }
    if (!targets.empty())
      announce_tools(query_compiles(runner_, workspace_, spec, targets, {}).tool_compiles, sources,
                     targets);
    for (const fs::path& source : sources)
      known_.in_wheel[wheel_target + source.string()] = answer.compiles.contains(source);
    note(answer);
  }

  void announce_tools(std::size_t compiles, const std::vector<fs::path>& sources,
                      const Strings& targets) const {
    // LLVM's table generators and protoc together stay below it.
    constexpr std::size_t kMostUnasked = 1500;
    if (compiles == 0) return;
    const std::string work = fmt::format(
        "{} needs generated headers, and building their generators takes {} compile{}, once",
        names_of(sources), compiles, compiles == 1 ? "" : "s");
    if (compiles > kMostUnasked) {
      throw needs_own_build(work, fmt::format("make them with `jaxstack bazel build {} {}`",
                                              kPrerequisites, shell_join(targets)));
    }
    runner_.console().note(
        work + (protoc_version_.empty() || !known_.protoc_options.empty()
                    ? ""
                    : fmt::format(". With protoc {} on PATH it may take fewer", protoc_version_)));
  }

  // One build for all, since each lays the execution root out for its own targets alone.
  void prepare() {
    if (!is_undisturbed()) known_.prepared.clear();
    if (std::includes(known_.prepared.begin(), known_.prepared.end(), needed_.begin(),
                      needed_.end()))
      return;
    known_.prepared.insert(needed_.begin(), needed_.end());
    BazelCommand command =
        with_protoc().command("build", {known_.prepared.begin(), known_.prepared.end()});
    // A cache hit would otherwise leave a header where no compiler finds it.
    append(command.options, {kPrerequisites, "--remote_download_outputs=all"});
    const BuildEvents events = run_bazel(runner_, workspace_, command);
    hide_convenience_links(runner_, workspace_, spec_.bazel.workspace);
    known_.execution_root = events.execution_root;
    known_.inherited_variables = events.inherited_variables;
    known_.last_call = last_call();
    save_state(file_, kKnownCommandsVersion, known_);
  }

  CompileJob job_of(const TargetCompile& compile) const {
    ActionCommand action = with_inherited(compile.command, known_.inherited_variables, spec_.bazel);
    // A release's outputs are in a folder without our suffix, and `__FILE__` shows that.
    const std::string suffix = "-" + spec_.wheel->group + "/";
    const auto object = std::find(action.arguments.begin(), action.arguments.end(), "-o");
    if (spec_.choices.is_second_group && std::distance(object, action.arguments.end()) > 1 &&
        contains(object[1], suffix)) {
      const std::string folder = object[1].substr(0, object[1].find(suffix));
      action.arguments.push_back(fmt::format("-fmacro-prefix-map={0}{1}={0}/", folder, suffix));
    }
    return release_job(std::move(action), known_.execution_root);
  }

  const Runner& runner_;
  const Workspace& workspace_;
  BuildSpec spec_;
  fs::path file_;
  KnownCommands known_;
  std::set<std::string> needed_;  // The targets of all that this refresh has asked about.
  bool has_sought_protoc_ = false;
  std::string protoc_version_;
};

BazelCommands::BazelCommands(const Runner& runner, const Workspace& workspace, SourceStates present,
                             SpecMaker plan)
    : runner_(runner),
      workspace_(workspace),
      present_(std::move(present)),
      plan_(std::move(plan)) {}

BazelCommands::~BazelCommands() = default;

BazelCommands::Build& BazelCommands::build_of(const WheelRecipe& wheel) {
  if (wheels_.contains(&wheel)) return *wheels_.at(&wheel).first;
  BuildSpec spec = plan_(wheel);
  if (spec.plain && !spec.is_unasked) {
    throw needs_own_build("build.py does not say how it would call Bazel",
                          "set `prebuilt.compile_commands`");
  }
  Strings options = effective_options(spec.bazel);
  // It changes with each commit, and no compile.
  std::erase_if(options, [](const std::string& option) { return contains(option, "git_hash="); });
  Json key = {JAXSTACK_VERSION, spec.bazel.program, spec.bazel.output_base, spec.bazel.env,
              options};
  for (const SourceState& state : present_)
    key.push_back(state_of_build_files(runner_, workspace_.cache(runner_), state));
  const std::string digest = sha256(to_line(key));
  const std::string target = spec.target;
  std::unique_ptr<Build>& build = builds_[digest];
  if (!build) build = std::make_unique<Build>(runner_, workspace_, std::move(spec), digest);
  wheels_[&wheel] = {build.get(), target};
  return *build;
}

CompileCommands::Jobs BazelCommands::jobs_for(const WheelRecipe& wheel,
                                              const std::vector<fs::path>& sources) {
  Build& build = build_of(wheel);
  return build.jobs_for(wheels_.at(&wheel).second, sources);
}

bool BazelCommands::builds(const WheelRecipe& wheel, const fs::path& source) {
  Build& build = build_of(wheel);
  return build.builds(wheels_.at(&wheel).second, source);
}

bool BazelCommands::provides(const fs::path& file) const {
  // From Bazel 8.3 on, a repository may be a link into the cache of downloads.
  return contains(file.native(), "/cache/repos/v1/") ||
         std::any_of(builds_.begin(), builds_.end(), [&](const auto& entry) {
           return lies_in(file, fs::weakly_canonical(entry.second->output_base()));
         });
}

}  // namespace jaxstack
