#pragma once

#include <map>
#include <optional>
#include <string>

#include "hot/compiler.h"
#include "hot/steps.h"
#include "util/text.h"

namespace jaxstack {

// Bazel's link of one library, and the objects that are to stand in for some of its own.
struct LinkJob {
  BuildOutputs outputs;
  LinkStep step;
  ActionCommand action;
  // The commands of the archives that hold a replaced object.
  std::map<std::string, ActionCommand> archives = {};
  std::map<std::string, HotObject> replaced = {};  // By the path of Bazel's.
  fs::path folder = {};  // For what is kept of this library, on the environment's file system.

  // What its objects' compiles have beyond Bazel's flags.
  bool has_lines = false;
  bool is_optimized = true;
  bool merges_constants = false;  // Whether they have -fmerge-all-constants.

  fs::path library() const { return outputs.execution_root / step.output; }
  std::string name() const { return fs::path(step.output).filename(); }
};

// The options of a link, however they are spelt: by -Wl, by -Xlinker, with one dash or two, and
// with their values joined or apart.
class LinkOptions {
 public:
  // `arguments` starts with the compiler's driver.
  explicit LinkOptions(const Strings& arguments);

  // The first whose effect a graft is not known to have. It may bind names, or lay the library
  // out, in a way that the objects do not show.
  std::optional<std::string> unknown() const;
  // The first with which a replay would be another link, or would write among Bazel's outputs.
  std::optional<std::string> unreplayable() const;
  // Whether the linker gets one that matches, such as "gc-sections".
  bool has(const std::string& pattern) const;

 private:
  struct Option {
    std::string name;  // Without dashes, and with `=` before any value.
    std::string spelling;
  };

  std::optional<std::string> first(const Strings& driver, const Strings& linker) const;

  Strings driver_;
  std::vector<Option> linker_;
};

}  // namespace jaxstack
