#include "prebuilt/compile_query.h"

#include <fstream>
#include <set>

#include "bazel/bazel_call.h"
#include "bazel/query.h"
#include "bazel/repositories.h"
#include "prebuilt/file_kinds.h"

namespace jaxstack {
namespace {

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

}  // namespace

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

CompileAnswer query_compiles(const Runner& runner, const Workspace& workspace,
                             const BuildSpec& spec, const Strings& targets,
                             const std::vector<fs::path>& sources) {
  return ask_for_compiles(runner, workspace, spec, "deps(" + set_of_labels(targets) + ")", sources);
}

CompileAnswer query_wheels_compiles(const Runner& runner, const Workspace& workspace,
                                    const BuildSpec& spec, const std::vector<fs::path>& sources) {
  Strings names;
  for (const fs::path& source : sources) names.push_back(literal_regex(source.filename()));
  return ask_for_compiles(runner, workspace, spec,
                          fmt::format("inputs('(.*/)?({})', mnemonic('CppCompile', deps({})))",
                                      join(names, "|"), spec.target),
                          sources);
}

}  // namespace jaxstack
