#pragma once

#include <string>

#include "tools/python.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The versions of Python that a workspace's checkouts say they support. A version is "3.12", or
// "3.13-ft" for a free-threaded build.
class SupportedPythons {
 public:
  explicit SupportedPythons(const Workspace& workspace);

  bool is_limited() const { return !specifiers_.empty() || !locked_.empty(); }
  // Why the default wheels or the editable checkout cannot use the version; "" if they can.
  std::string objection(const std::string& version) const;
  // Versions to look for, oldest first, since packages have wheels for those soonest.
  Strings candidates() const;
  // Changes whenever an answer may.
  Json key() const { return {specifiers_, specifier_file_, locked_, builds_by_default_}; }

 private:
  bool meets_specifiers(const std::string& version) const;
  bool is_locked(const std::string& version) const;

  std::string specifiers_;  // Such as ">=3.12".
  std::string specifier_file_;
  Strings locked_;  // Those for which Bazel has a file of requirements.
  std::string lock_folder_;
  bool builds_by_default_ = false;
};

// The interpreter that `python.executable` names, outside the workspace's environment.
fs::path named_python(const Workspace& workspace);

// The Python to make the environment with. One that the user named must be supported. Otherwise it
// is python3, a python3.N on PATH, or one that uv finds or installs: the first that is supported.
// A dry run installs none, and then gives only a version and a name.
Python choose_base_python(const Runner& runner, const Workspace& workspace,
                          const SupportedPythons& supported);

}  // namespace jaxstack
