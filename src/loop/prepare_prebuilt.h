#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "install/change_set.h"
#include "loop/prepare.h"
#include "prebuilt/commands.h"
#include "prebuilt/published.h"

namespace jaxstack {

// A prebuilt workspace that is ready for a graft.
struct PrebuiltStart {
  PublishedBase base;
  // Why a wheel has just been installed whole, by its name.
  std::map<std::string, Reason> installed = {};
};

// Unpacks the published wheels, finds their commits, clones what is missing, and installs what is
// missing of the wheels and the requirements. With `again`, also moves jaxstack's untouched clones
// and says how to move the others. Nothing if a dry run cannot tell the base. The caller holds the
// workspace's lock.
std::optional<PrebuiltStart> set_up_prebuilt(const Runner& runner, const Workspace& workspace,
                                             Preparation& preparation, bool again);

// Warns of each checkout that is far from the base, with the command that takes it there. Returns
// whether there is one.
bool warn_of_distant_checkouts(const Runner& runner, const Workspace& workspace,
                               const PublishedBase& base);

// Plans a wheel's build when Bazel must be asked for a command.
SpecMaker spec_maker(const Runner& runner, const Workspace& workspace, Preparation& preparation);

// What a wheel on this base holds, given the states of all sources.
Provenance published_provenance(const Workspace& workspace, const Python& python,
                                const PublishedBase& base, const WheelRecipe& wheel,
                                const SourceStates& states);

// Throws in a prebuilt workspace. `what` is a command or a choice that needs a build from source.
void refuse_if_prebuilt(const Workspace& workspace, const std::string& what,
                        const std::string& otherwise = "");

}  // namespace jaxstack
