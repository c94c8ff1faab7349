#pragma once

#include <memory>
#include <optional>

#include "tools/installer.h"
#include "tools/python.h"
#include "workspace/workspace.h"

namespace jaxstack {

struct RequireOptions {
  bool again = false;              // Ask the installer even so.
  std::string state = {};          // They are also installed again when this changes.
  bool keep_dependencies = false;  // Leave what they depend on as it is.
  bool replace = false;            // What is installed may look right and not be.
  // Exact versions of what is installed and must stay, whose dependencies are wanted too. Where the
  // installer has to replace everything, it gets them from `held_origins`.
  Strings held = {};
  Strings held_origins = {};
};

// The workspace's virtual environment. What jaxstack has done to it is noted inside it, so the
// note goes when the environment does.
class Environment {
 public:
  Environment(const Runner& runner, const Workspace& workspace)
      : runner_(runner), workspace_(workspace), prefix_(workspace.settings.venv) {}

  const fs::path& prefix() const { return prefix_; }
  fs::path interpreter() const { return prefix_ / "bin/python"; }
  Installer installer() const { return {runner_, workspace_.settings.installer, prefix_}; }

  // Empty if there is no environment. Changes nothing.
  std::optional<Python> find() const;
  // Creates it with a Python that the checkout supports, or mends it after a move. One of another
  // Python is made again if jaxstack made it and it is empty. The caller holds the workspace's
  // lock.
  Python ensure() const;
  // Installs the requirements in place of what `owner` asked for before, unless all of them have
  // been installed. Returns whether it did.
  bool require(const std::string& owner, const Strings& requirements,
               const RequireOptions& options = {}) const;
  bool has_editable(const std::string& owner) const;

  // Workspaces that share the environment take turns to change it. This process may take the lock
  // again while it holds it. A dry run takes none.
  std::shared_ptr<const std::optional<FileLock>> lock() const;
  // Where it was before a move or a copy, which its scripts still name; "" if it has not moved.
  std::string earlier_place() const;
  // Points its scripts at where it is now.
  void mend_after_move() const;

  // What `activate` would set.
  Variables variables() const;

 private:
  Python create(const Python& base) const;
  // The Python to make it again with; empty if `present` will do.
  std::optional<Python> replacement_for(const Python& present) const;

  const Runner& runner_;
  const Workspace& workspace_;
  fs::path prefix_;
};

}  // namespace jaxstack
