#pragma once

#include <string>

#include "patch/apply.h"
#include "tools/git.h"

namespace jaxstack {

// Changes to a user's checkout, in which a path may turn from a file or a link into a folder, or
// back. Paths are as git gives them, and none of these follows a symbolic link.

// Whether there is a file or a link at that path, with only real folders above it.
bool has_checkout_file(const fs::path& checkout, const std::string& path);

// The files that keep `written` from being made once `removed` are gone: one where a folder must
// be, or one inside a folder that must give way to a file.
Strings files_in_the_way(const fs::path& checkout, const Strings& written, const Strings& removed);

// Removes the file if it is there, and then the folders of its path that are empty.
void remove_checkout_file(const fs::path& checkout, const std::string& path);

// Renames `staged` to that path. Empty folders give way to it.
void place_checkout_file(const fs::path& checkout, const std::string& path, const fs::path& staged);

// Those of the paths that are files of the checkout. Throws if one lies behind a symbolic link.
FileTree read_patched_files(const fs::path& checkout, const Strings& paths);

// The same for a commit or a tree.
FileTree read_committed_files(const Git& git, const std::string& tree, const Strings& paths);

// Makes the tree that is `tree` with the change from `before` to `after`.
std::string tree_with_change(const Git& git, const std::string& tree, const FileTree& before,
                             const FileTree& after);

// Turns the checkout's files from `present` into `wanted`, each in one step and removals last, so
// that a kill loses nothing. On a failure, puts back those already written. Where no order is safe,
// because a file and a folder trade places or `reuses_names` after a rename, it keeps a journal.
void write_patched_files(const Runner& runner, const fs::path& checkout, const FileTree& present,
                         const FileTree& wanted, bool reuses_names = false);

// Whether a killed `write_patched_files` has left a journal.
bool has_unfinished_patching(const fs::path& checkout);
// Finishes that write, if there is one. The caller holds the workspace's lock.
void finish_patching(const Runner& runner, const fs::path& checkout);

// Removes what a killed `write_patched_files` had staged for these paths.
void remove_staged_files(const Runner& runner, const fs::path& checkout, const Strings& paths);

}  // namespace jaxstack
