#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/pin_url.h"
#include "tools/bazelrc.h"
#include "tools/git.h"
#include "workspace/workspace.h"

namespace jaxstack {

// What a stack has Bazel fetch for one source: by a module's override, or by a rule in the
// recipe's `pin_files`.
struct Pin {
  std::string module;   // Empty for a rule in `pin_files`.
  fs::path file;        // Names the commit.
  std::string commit;   // Or a tag, where it names only that. Empty for a registry's version.
  std::string url;      // Of the git repository; empty if the pin does not tell.
  std::string archive;  // The URL that is fetched. A rule's may have a gap for the commit.

  fs::path patch_list = {};  // Lists the patches.
  std::vector<fs::path> patches = {};
  std::size_t patch_strip = 1;
  bool uses_gnu_patch = false;
  bool has_patch_commands = false;
  std::string unreadable_patches = {};  // Why `patches` is not known; empty if it is.
  PinFetch fetch = {};
  Strings patch_labels = {};  // One for each of `patches`.

  // The lines of a hunk's context that may differ.
  std::size_t fuzz() const { return uses_gnu_patch ? 2 : 0; }
};

// Reads the workspace's files as a commit has them, but the user's own rc files as they are now.
// `git` is at its root.
FileReader reader_of_commit(const Git& git, const fs::path& root, const std::string& commit);

// The pin that Bazel follows, given the rc files and the recipe's and the user's options.
std::optional<Pin> live_pin(const Workspace& workspace, const SourceRecipe& source,
                            const FileReader& read = read_file_if_present);

// The pin for the other dependency system, which the checkout has and Bazel does not read.
std::optional<Pin> dormant_pin(const Workspace& workspace, const SourceRecipe& source);

// The folders of --distdir, in which Bazel looks for an archive before it downloads that.
std::vector<fs::path> distribution_folders(const Workspace& workspace);

// The live pin's commit; "" if there is none.
std::string pinned_commit(const Workspace& workspace, const SourceRecipe& source,
                          const FileReader& read = read_file_if_present);

// The Bazel module that a checkout of the source overrides; "" if the source is no module.
std::string overridden_module(const Workspace& workspace, const SourceRecipe& source);

// A sentence that names both files and commits where the dormant pin differs from the live one;
// otherwise "".
std::string pin_disagreement(const Workspace& workspace, const SourceRecipe& source);
// What to do about one.
std::string pin_disagreement_hint(const SourceRecipe& source);

// Warns of each disagreement: every time with `again`, and otherwise once, which needs the
// workspace's lock.
void warn_of_dormant_pins(const Runner& runner, const Workspace& workspace, bool again);

}  // namespace jaxstack
