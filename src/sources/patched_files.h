#pragma once

#include "patch/apply.h"
#include "tools/git.h"

namespace jaxstack {

// Those of the paths that are files of the checkout. Throws if one lies behind a symbolic link.
FileTree read_patched_files(const fs::path& checkout, const Strings& paths);

// The same for a commit or a tree.
FileTree read_committed_files(const Git& git, const std::string& tree, const Strings& paths);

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
