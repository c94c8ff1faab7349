#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bazel/action_graph.h"
#include "tools/bazel.h"
#include "util/byte_source.h"
#include "util/json.h"

namespace jaxstack {

// The actions of a wheel that the hot path can replay. Paths are from the execution root.

// Where a step or a command stands in the wheel's file of steps.
using StepId = std::uint64_t;

struct CompileStep {
  StepId command = 0;
  std::string object;
  std::string dependency_file;
  std::vector<StepId> links;  // Those that take the object.
  std::string obstacle;       // What else is made from it, as a clause; "" if nothing is.
};

struct ArchiveStep {
  StepId command = 0;
  Strings members;
};

struct LinkStep {
  StepId command = 0;
  std::string output;
  Strings other_outputs;
  // The objects in the order of the command, with the members of Bazel's own archives.
  Strings objects;
  // For each, whether the linker takes it only if something needs it.
  std::vector<bool> are_lazy;
  std::map<std::string, ArchiveStep> archives;
  Strings other_inputs;
  bool has_foreign_archives = false;
  bool has_dependents = false;  // Whether another library is linked against it.
  Strings wheel_inputs;         // The output and its copies, where the wheel takes them.
};

// Reads one step or command at a time, so that the size of the build does not matter.
class Steps {
 public:
  explicit Steps(const fs::path& file) : file_(file) {}

  CompileStep compile(StepId id) const;
  LinkStep link(StepId id) const;
  ActionCommand command(StepId id) const;

 private:
  Json record(StepId id) const;

  MappedFile file_;
};

// Writes what `Steps` reads.
class StepWriter {
 public:
  explicit StepWriter(const fs::path& file) : file_(File::create(file, 0644)) {}

  StepId add(const CompileStep& step);
  StepId add(const LinkStep& step);
  StepId add(const ActionCommand& command);
  // One that was added.
  ActionCommand command(StepId id) const { return Steps(file_.path()).command(id); }

 private:
  StepId add_record(std::string_view record);

  File file_;
  std::uint64_t size_ = 0;
};

// An action's command as Bazel would start it: in the execution root, with only its own variables.
Command replayed(const ActionCommand& action, const fs::path& execution_root);

// The same with the variables that Bazel passes on to it: those named, and without a PATH of the
// action's own, the user's search paths.
ActionCommand with_inherited(ActionCommand action, Strings names, const BazelCommand& bazel);

// The first argument that matches one of these patterns.
std::optional<std::string> find_option(const Strings& arguments, const Strings& patterns);

// The arguments as the lines of a file that a compiler or `ar` takes as `@FILE`.
std::string response_file(const Strings& arguments);

}  // namespace jaxstack
