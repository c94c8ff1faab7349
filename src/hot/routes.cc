#include "hot/routes.h"

#include <set>

#include "util/hash.h"

namespace jaxstack {
namespace {

bool is_replayable(const std::string& mnemonic) {
  return mnemonic == "CppCompile" || mnemonic == "CppArchive" || mnemonic == "CppLink";
}

class RouteTracer {
 public:
  using Id = ActionGraph::Id;
  using Node = ActionGraph::Node;

  RouteTracer(const ActionGraph& graph, const Artifacts& built, StepWriter& steps)
      : graph_(graph),
        built_(built),
        root_(built.provenance.execution_root),
        steps_(steps),
        producers_(graph.paths.size()) {
    for (const Node& action : graph.actions) {
      for (const Id output : action.outputs) producers_.at(output) = &action;
    }
  }

  Routes trace() {
    needed_ = find_needed([](const std::string& input) { return !input.ends_with(".pyi"); });
    for_stubs_ = find_needed([](const std::string& input) { return input.ends_with(".pyi"); });
    for (const Node* action : needed_.actions) {
      if (action->mnemonic == "CppCompile") continue;
      for (const Id input : graph_.inputs_of(*action)) consumers_[input].push_back(action);
    }
    for (const Node* action : needed_.actions) {
      if (action->mnemonic == "CppLink") add_link(*action);
    }
    for (const Node* action : needed_.actions) {
      if (action->mnemonic == "CppCompile") add_compile(*action);
    }
    add_stub_makers();
    note_other_readers();
    return std::move(routes_);
  }

 private:
  // A link as it was written, or why its output cannot simply be replaced.
  struct TracedLink {
    StepId step = 0;
    std::string obstacle;
  };

  // What it takes to make some of the wheel's inputs.
  struct Needed {
    std::set<const Node*> actions;
    std::vector<bool> files;
  };

  const std::string& path(Id file) const { return graph_.paths.at(file); }
  std::string name(Id file) const { return fs::path(path(file)).filename(); }

  // A query also gives the actions that no build of this target runs.
  Needed find_needed(bool (*is_wanted)(const std::string& input)) const {
    std::vector<Id> waiting;
    for (Id file = 0; file < graph_.paths.size(); ++file) {
      if (built_.digests.contains(path(file)) && is_wanted(path(file))) waiting.push_back(file);
    }
    Needed needed = {{}, std::vector<bool>(graph_.paths.size())};
    std::vector<bool> seen;
    while (!waiting.empty()) {
      const Id file = waiting.back();
      waiting.pop_back();
      needed.files.at(file) = true;
      if (producers_[file] == nullptr || !needed.actions.insert(producers_[file]).second) continue;
      const std::vector<Id> inputs = graph_.inputs_of(*producers_[file], seen);
      waiting.insert(waiting.end(), inputs.begin(), inputs.end());
    }
    return needed;
  }

  bool have_same_content(Id left, Id right) {
    std::error_code absent;
    const fs::path first = root_ / path(left);
    const fs::path second = root_ / path(right);
    if (fs::equivalent(first, second, absent)) return true;
    if (absent || !fs::is_regular_file(first) || !fs::is_regular_file(second) ||
        fs::file_size(first) != fs::file_size(second))
      return false;
    for (const Id file : {left, right}) {
      if (!checksums_.contains(file)) checksums_[file] = crc64_of(File::open(root_ / path(file)));
    }
    return checksums_[left] == checksums_[right];
  }

  // The input of which an output is a copy; zero if there is no telling.
  Id original_of(Id output, const std::vector<Id>& inputs) {
    std::vector<Id> equal;
    std::copy_if(inputs.begin(), inputs.end(), std::back_inserter(equal),
                 [&](Id input) { return have_same_content(output, input); });
    if (equal.size() > 1)
      std::erase_if(equal, [&](Id input) { return name(input) != name(output); });
    return equal.size() == 1 ? equal[0] : 0;
  }

  // Follows the link's output through its copies, and returns the obstacle.
  std::string follow_library(const Node& link, LinkStep& step) {
    for (std::vector<Id> waiting = link.outputs; !waiting.empty();) {
      const Id file = waiting.back();
      waiting.pop_back();
      if (built_.digests.contains(path(file))) {
        if (file != link.primary_output && producers_[file] == &link)
          return "the wheel takes " + name(file) + " from the same link";
        step.wheel_inputs.push_back(path(file));
      }
      for (const Node* consumer : consumers_[file]) {
        if (consumer->mnemonic == "CppLink") {
          step.has_dependents = true;
          continue;
        }
        const std::vector<Id> inputs = graph_.inputs_of(*consumer);
        for (const Id output : consumer->outputs) {
          if (!needed_.files[output]) continue;
          const Id original = original_of(output, inputs);
          if (original == 0) return fmt::format("{} is made from {}", name(output), name(file));
          if (original == file) waiting.push_back(output);
        }
      }
    }
    return "";
  }

  void list_objects(const Node& link, const Strings& arguments, LinkStep& step) {
    std::map<std::string, Id> inputs;
    for (const Id input : graph_.inputs_of(link)) inputs[path(input)] = input;
    bool is_in_library = false;
    bool is_whole = false;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const std::string& argument = arguments[i];
      if (argument.ends_with("-start-lib") || argument.ends_with("-end-lib"))
        is_in_library = argument.ends_with("-start-lib");
      if (argument.ends_with("-whole-archive")) is_whole = !argument.ends_with("no-whole-archive");
      const auto input = inputs.extract(argument);
      if (!input) continue;
      const Node* producer = producers_[input.mapped()];
      if (producer != nullptr && producer->mnemonic == "CppArchive") {
        ArchiveStep& archive = step.archives[argument];
        archive.command = producer->command;
        for (const std::string& member : steps_.command(producer->command).arguments) {
          if (member.ends_with(".o")) archive.members.push_back(member);
        }
        append(step.objects, archive.members);
        step.are_lazy.resize(step.objects.size(), !is_whole);
      } else if (argument.ends_with(".o")) {
        step.objects.push_back(argument);
        step.are_lazy.push_back(is_in_library);
      } else {
        // A hermetic toolchain's linker is among the inputs.
        const bool holds_no_code = i == 0 || arguments[i - 1].ends_with("-version-script");
        step.has_foreign_archives |= !holds_no_code && !could_be_library(argument);
        step.other_inputs.push_back(argument);
      }
    }
    for (const auto& input : inputs) {
      // Such as a version script. The rest may be the thousands of files of a toolchain.
      const auto names_it = [&](const std::string& argument) {
        return argument.starts_with('-') && argument.ends_with(input.first);
      };
      if (input.first.starts_with("bazel-out/") &&
          std::any_of(arguments.begin(), arguments.end(), names_it))
        step.other_inputs.push_back(input.first);
    }
  }

  void add_link(const Node& link) {
    const Strings arguments = steps_.command(link.command).arguments;
    TracedLink& traced = links_[&link];
    if (!contains(arguments, "-shared")) {
      traced.obstacle = "it goes into the program " + name(link.primary_output);
      return;
    }
    LinkStep step;
    step.command = link.command;
    step.output = path(link.primary_output);
    for (const Id output : link.outputs) {
      if (output != link.primary_output) step.other_outputs.push_back(path(output));
    }
    traced.obstacle = follow_library(link, step);
    list_objects(link, arguments, step);
    traced.step = steps_.add(step);
  }

  void follow_object(const Node& compile, CompileStep& step) {
    for (std::vector<Id> waiting = compile.outputs; !waiting.empty();) {
      const Id file = waiting.back();
      waiting.pop_back();
      if (built_.digests.contains(path(file))) step.obstacle = "the wheel takes " + name(file);
      for (const Node* consumer : consumers_[file]) {
        if (consumer->mnemonic == "CppArchive") {
          waiting.push_back(consumer->primary_output);
        } else if (consumer->mnemonic != "CppLink") {
          step.obstacle = fmt::format("a {} action reads {}", consumer->mnemonic, name(file));
        } else if (const TracedLink& link = links_.at(consumer); !link.obstacle.empty()) {
          step.obstacle = link.obstacle;
        } else {
          step.links.push_back(link.step);
        }
      }
    }
  }

  void add_compile(const Node& compile) {
    CompileStep step = {compile.command, path(compile.primary_output), "", {}, ""};
    for (const Id output : compile.outputs) {
      if (path(output).ends_with(".d")) step.dependency_file = path(output);
    }
    if (needed_.actions.contains(&compile)) {
      follow_object(compile, step);
    } else {
      step.obstacle = "type stubs are made from it";
    }
    const bool has_file = !step.dependency_file.empty() && fs::exists(root_ / step.dependency_file);
    const StepId id = steps_.add(step);
    routes_.compiles.push_back(
        {id, step.object, step.dependency_file, !has_file, for_stubs_.actions.contains(&compile)});
    if (has_file) return;
    for (const Id input : graph_.inputs_of(compile)) routes_.readers[path(input)].add(id);
  }

  std::string source_of(const Node& compile) const {
    const Strings arguments = steps_.command(compile.command).arguments;
    const auto flag = std::find(arguments.begin(), arguments.end(), "-c");
    return std::distance(flag, arguments.end()) > 1 ? flag[1] : path(compile.primary_output);
  }

  // The actions that only the type stubs need. jaxlib's come from importing a second library, for
  // which Bazel compiles a part of the wheel's sources again.
  void add_stub_makers() {
    const std::set<std::string> sources = sources_of_libraries();
    for (const Node* action : for_stubs_.actions) {
      if (needed_.actions.contains(action)) continue;
      if (action->mnemonic != "CppCompile") {
        for (const Id input : graph_.inputs_of(*action)) note_other_reader(input, *action);
        continue;
      }
      add_compile(*action);
      routes_.compiles.back().is_second_compile = sources.contains(source_of(*action));
    }
  }

  std::set<std::string> sources_of_libraries() const {
    std::set<std::string> sources;
    for (const Node* action : needed_.actions) {
      if (action->mnemonic == "CppCompile") sources.insert(source_of(*action));
    }
    return sources;
  }

  void note_other_reader(Id file, const Node& action) {
    if (producers_[file] != nullptr && is_replayable(producers_[file]->mnemonic)) return;
    // Whoever reads such a link is found by where it leads.
    if (action.mnemonic != "Symlink" || !fs::is_symlink(root_ / path(action.primary_output)))
      routes_.readers[path(file)].other = fmt::format("a {} action", action.mnemonic);
  }

  void note_other_readers() {
    for (const auto& [file, actions] : consumers_) {
      for (const Node* action : actions) note_other_reader(file, *action);
    }
    for (const auto& input : built_.digests)
      routes_.readers[input.first.substr(0, input.first.rfind('#'))].other = "the wheel's packing";
  }

  const ActionGraph& graph_;
  const Artifacts& built_;
  fs::path root_;
  StepWriter& steps_;
  std::vector<const Node*> producers_;
  Needed needed_;  // For all but the type stubs.
  Needed for_stubs_;
  std::map<Id, std::vector<const Node*>> consumers_;  // Without the compiles.
  std::map<Id, std::string> checksums_;
  std::map<const Node*, TracedLink> links_;
  Routes routes_;
};

}  // namespace

void Readers::add(StepId compile) {
  if (std::find(compiles.begin(), compiles.end(), compile) != compiles.end()) return;
  if (++count <= kMostListed) compiles.push_back(compile);
}

Routes trace_routes(std::istream& answer, const Artifacts& built, StepWriter& steps) {
  const ActionGraph graph =
      ActionGraph::read(answer, [&](const std::string& mnemonic, const ActionCommand& command) {
        return is_replayable(mnemonic) ? steps.add(command) : 0;
      });
  return RouteTracer(graph, built, steps).trace();
}

}  // namespace jaxstack
