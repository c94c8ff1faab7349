#pragma once

#include <optional>
#include <string>

#include "hot/steps.h"

namespace jaxstack {

// Bazel's command for one source, without the source and the files that it writes.
struct CompileJob {
  fs::path execution_root;
  std::string source;  // From the execution root.
  ActionCommand action;

  // Throws NeedsBazel if the command makes more than a host's object.
  static CompileJob from(const CompileStep& step, ActionCommand action, fs::path execution_root);
  // The same with each function and variable in a section of its own, if it has not that already,
  // and with what the settings ask for beyond Bazel's flags.
  CompileJob for_graft(bool optimize, bool debug) const;
  // The same for a copy of the source, or of a part of it, in that folder.
  CompileJob from_elsewhere(const fs::path& folder) const;

  // With these arguments at the end.
  Command command(const Strings& more) const;
  // The same for jobs that compile alike.
  std::string key() const;
  // The same for jobs that differ only in their source and in where they look for headers.
  std::string kind() const;
  // The option that keeps the object from being grafted, if any.
  std::optional<std::string> graft_obstacle() const;
  bool is_c() const { return source.ends_with(".c"); }
  bool is_assembly() const { return source.ends_with(".S") || source.ends_with(".s"); }

  // One text for the state of these files, named from the execution root.
  std::string signature_of(const Strings& files) const;
  // Whether any of them was written after that time, or is gone.
  bool was_written_since(const Strings& files, std::int64_t time) const;
};

void to_json(Json& json, const CompileJob& job);
void from_json(const Json& json, CompileJob& job);

// The files in a dependency file, each once and in order, but for those below `own_folder`.
Strings read_dependencies(const fs::path& file, const fs::path& own_folder);

}  // namespace jaxstack
