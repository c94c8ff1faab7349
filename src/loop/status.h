#pragma once

#include <optional>
#include <string>
#include <vector>

#include "install/inspection.h"
#include "loop/imports.h"

namespace jaxstack {

// One wheel, held against the environment, the sources and the settings.
struct WheelStatus {
  const WheelRecipe* wheel = nullptr;
  State state = State::current;
  Strings reasons;
  // The files that differ from what was built, by source.
  std::map<std::string, Strings> changed;
  std::optional<Receipt> receipt;
};

// The default wheels and any other that has a receipt, or else the published ones. Runs no Bazel
// and changes nothing, so a changed source counts as stale until `refresh` has asked Bazel.
// `states` gets those of the sources.
std::vector<WheelStatus> read_status(const Runner& runner, const Workspace& workspace,
                                     const ProgramStarts& starts = usual_starts(),
                                     SourceStates* states = nullptr);

// A checkout that Python should import in place.
struct EditableStatus {
  std::string module;
  fs::path checkout;
  std::string imported;  // The file that Python would load.
  State state = State::current;
  ProgramStart start = {};  // The way of starting Python that loads it.

  // What is imported in place of the checkout, as a clause.
  std::string describe() const;
};

// Empty if the workspace has no such checkout.
std::optional<EditableStatus> read_editable_status(const Runner& runner, const Workspace& workspace,
                                                   const ProgramStarts& starts = usual_starts());

}  // namespace jaxstack
