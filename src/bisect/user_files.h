#pragma once

#include <map>
#include <string>

#include "process/runner.h"

namespace jaxstack {

// The path that a word of a command names, as in `a.py`, `a.py::test` or `--config=a.toml`, with
// what stands around it. `path` is empty if there is no such file or folder.
struct NamedPath {
  std::string prefix;
  fs::path path;
  std::string suffix;

  static NamedPath in(const std::string& word, bool is_program);
};

// What was written for a bisection is in no commit. It is put into each step's worktree, since in
// the user's checkout a script would import the user's modules.
class UntrackedFiles {
 public:
  // Those of this checkout that the command names, and the scripts that it may import or run.
  // `ends` are commits; a file that one of them has belongs to the history.
  UntrackedFiles(const Runner& runner, const fs::path& checkout, const Strings& ends,
                 const std::vector<fs::path>& named);

  // Changes when one of the named files does; "" without any.
  const std::string& digest() const { return digest_; }
  // From now on they are read from copies in this folder, so that the user may go on editing.
  void keep_in(const fs::path& folder);
  // Where the step has a file of that name, only a named one replaces it.
  void copy_into(const fs::path& folder) const;

 private:
  fs::path origin_;
  std::map<std::string, bool> files_;  // By path from the checkout: whether it was named.
  std::string digest_;
};

}  // namespace jaxstack
