#include "bazel/action_graph.h"

#include "util/interrupt.h"
#include "util/json.h"

namespace jaxstack {
namespace {

using GraphIds = std::vector<ActionGraph::Id>;

// Bazel numbers each kind of thing from one, without gaps, in an order of its own.
template <typename T>
T& slot_for(std::vector<T>& items, const Json& entry) {
  constexpr std::size_t kMostIds = 50'000'000;
  const std::size_t id = entry.at("id");
  if (id > kMostIds) throw std::out_of_range("an id is absurdly large");
  if (id >= items.size()) items.resize(id + 1);
  return items[id];
}

ActionCommand command_in(const Json& action) {
  ActionCommand command;
  std::map<std::string, Strings> parameters;
  for (const Json& file : action.value("paramFiles", Json::array()))
    parameters["@" + file.value("execPath", "")] = file.value("arguments", Strings());
  for (const std::string& argument : action.value("arguments", Strings()))
    append(command.arguments,
           parameters.contains(argument) ? parameters[argument] : Strings{argument});
  for (const Json& variable : action.value("environmentVariables", Json::array()))
    command.env[variable.at("key")] = variable.value("value", "");
  return command;
}

ActionGraph parse_action_graph(std::istream& answer, const ActionGraph::Keeper& keep) {
  ActionGraph graph;
  GraphIds last_parts;
  std::vector<std::pair<std::string, ActionGraph::Id>> parts;
  std::string list;
  const auto on_value = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key) list = value;
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    throw_if_interrupted();
    if (list == "artifacts") {
      slot_for(last_parts, value) = value.at("pathFragmentId");
    } else if (list == "targets") {
      slot_for(graph.labels, value) = value.at("label");
    } else if (list == "pathFragments") {
      slot_for(parts, value) = {value.at("label"), value.value("parentId", 0U)};
    } else if (list == "depSetOfFiles") {
      slot_for(graph.sets, value) = {value.value("directArtifactIds", GraphIds()),
                                     value.value("transitiveDepSetIds", GraphIds())};
    } else if (list == "actions") {
      const std::string mnemonic = value.value("mnemonic", "");
      graph.actions.push_back({mnemonic, value.value("inputDepSetIds", GraphIds()),
                               value.value("outputIds", GraphIds()),
                               value.value("primaryOutputId", 0U),
                               keep(mnemonic, command_in(value)), value.value("targetId", 0U)});
    }
    return false;
  };
  if (!Json::parse(answer, on_value).is_object()) throw std::out_of_range("it is no object");
  for (ActionGraph::Id part : last_parts) {
    std::string& path = graph.paths.emplace_back();
    for (; part != 0; part = parts.at(part).second) {
      if (path.size() > PATH_MAX) throw std::out_of_range("a path has no end");
      path.insert(0, parts.at(part).first + (path.empty() ? "" : "/"));
    }
  }
  return graph;
}

}  // namespace

ActionGraph ActionGraph::read(std::istream& answer, const Keeper& keep) {
  try {
    return parse_action_graph(answer, keep);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot read the answer of `bazel aquery`: {}", error.what()),
                "check that the disk is not full");
  }
}

GraphIds ActionGraph::inputs_of(const Node& action, std::vector<bool>& seen) const {
  seen.resize(sets.size());
  GraphIds files;
  for (GraphIds waiting = action.input_sets; !waiting.empty();) {
    const Id id = waiting.back();
    waiting.pop_back();
    if (seen.at(id)) continue;
    seen[id] = true;
    files.insert(files.end(), sets[id].files.begin(), sets[id].files.end());
    waiting.insert(waiting.end(), sets[id].sets.begin(), sets[id].sets.end());
  }
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

GraphIds ActionGraph::inputs_of(const Node& action) const {
  std::vector<bool> seen;
  return inputs_of(action, seen);
}

}  // namespace jaxstack
