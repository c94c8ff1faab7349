#include "bazel/action_graph.h"

#include <climits>

#include "bazel/json_reader.h"

namespace jaxstack {
namespace {

using GraphIds = std::vector<ActionGraph::Id>;

// The fields are those of Bazel's analysis_v2.proto. One with its default value is left out.
class ActionGraphParser {
 public:
  ActionGraphParser(std::istream& answer, const ActionGraph::Keeper& keep)
      : json_(answer), keep_(keep) {}

  ActionGraph parse() {
    json_.object([&](std::string_view list) {
      if (list == "artifacts") return json_.array([&] { read_artifact(); });
      if (list == "actions") return json_.array([&] { read_action(); });
      if (list == "targets") return json_.array([&] { read_target(); });
      if (list == "depSetOfFiles") return json_.array([&] { read_set(); });
      if (list == "pathFragments") return json_.array([&] { read_part(); });
      json_.skip();
    });
    json_.end();
    for (ActionGraph::Id part : last_parts_) {
      std::string& path = graph_.paths.emplace_back();
      for (; part != 0; part = parts_.at(part).parent) {
        if (path.size() > PATH_MAX || parts_.at(part).label.empty())
          throw std::out_of_range("a path has no start");
        path.insert(0, parts_[part].label + (path.empty() ? "" : "/"));
      }
    }
    return std::move(graph_);
  }

 private:
  struct PathPart {
    std::string label;
    ActionGraph::Id parent = 0;
  };

  void read(std::string& text) { text = json_.string(); }
  void read(ActionGraph::Id& id) { id = json_.number(); }
  void read(GraphIds& ids) {
    json_.array([&] { ids.push_back(json_.number()); });
  }
  void read(Strings& texts) {
    json_.array([&] { texts.push_back(json_.string()); });
  }

  // Bazel numbers each kind of thing from one, without gaps, in an order of its own.
  template <typename T, typename OnMember>
  void read_numbered(std::vector<T>& items, const OnMember& on_member) {
    constexpr ActionGraph::Id kMostIds = 50'000'000;
    ActionGraph::Id id = 0;
    T item = {};
    json_.object([&](std::string_view key) { key == "id" ? read(id) : on_member(key, item); });
    if (id == 0 || id > kMostIds) throw std::out_of_range("an id is missing or absurdly large");
    if (id >= items.size()) items.resize(id + 1);
    items[id] = std::move(item);
  }

  void read_artifact() {
    read_numbered(last_parts_, [&](std::string_view key, ActionGraph::Id& part) {
      key == "pathFragmentId" ? read(part) : json_.skip();
    });
  }

  void read_target() {
    read_numbered(graph_.labels, [&](std::string_view key, std::string& label) {
      key == "label" ? read(label) : json_.skip();
    });
  }

  void read_set() {
    read_numbered(graph_.sets, [&](std::string_view key, ActionGraph::FileSet& set) {
      if (key == "directArtifactIds") return read(set.files);
      if (key == "transitiveDepSetIds") return read(set.sets);
      json_.skip();
    });
  }

  void read_part() {
    read_numbered(parts_, [&](std::string_view key, PathPart& part) {
      if (key == "label") return read(part.label);
      if (key == "parentId") return read(part.parent);
      json_.skip();
    });
  }

  // A list of objects that each have a name and a value under these keys.
  template <typename T>
  void read_pairs(std::string_view name_key, std::string_view value_key,
                  std::map<std::string, T>& pairs) {
    json_.array([&] {
      std::string name;
      T value;
      json_.object([&](std::string_view key) {
        if (key == name_key) return read(name);
        if (key == value_key) return read(value);
        json_.skip();
      });
      pairs[name] = std::move(value);
    });
  }

  void read_action() {
    ActionGraph::Node action;
    ActionCommand command;
    Strings arguments;
    std::map<std::string, Strings> parameters;
    json_.object([&](std::string_view key) {
      if (key == "mnemonic") return read(action.mnemonic);
      if (key == "targetId") return read(action.target);
      if (key == "inputDepSetIds") return read(action.input_sets);
      if (key == "outputIds") return read(action.outputs);
      if (key == "primaryOutputId") return read(action.primary_output);
      if (key == "arguments") return read(arguments);
      if (key == "environmentVariables") return read_pairs("key", "value", command.env);
      if (key == "paramFiles") return read_pairs("execPath", "arguments", parameters);
      json_.skip();
    });
    for (std::string& argument : arguments) {
      if (argument.starts_with('@') && parameters.contains(argument.substr(1))) {
        append(command.arguments, parameters[argument.substr(1)]);
      } else {
        command.arguments.push_back(std::move(argument));
      }
    }
    action.command = keep_(action.mnemonic, command);
    graph_.actions.push_back(std::move(action));
  }

  JsonReader json_;
  const ActionGraph::Keeper& keep_;
  ActionGraph graph_;
  GraphIds last_parts_;  // By a file's id.
  std::vector<PathPart> parts_;
};

}  // namespace

ActionGraph ActionGraph::read(std::istream& answer, const Keeper& keep) {
  try {
    return ActionGraphParser(answer, keep).parse();
  } catch (const std::logic_error& error) {
    throw Error(fmt::format("cannot read the answer of `bazel aquery`: {}", error.what()),
                "run the command again with -v, which shows the query");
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
