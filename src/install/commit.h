#pragma once

#include <functional>
#include <string>
#include <vector>

#include "install/change_set.h"
#include "install/environment.h"
#include "install/receipt.h"
#include "install/whole_wheel.h"
#include "tools/python.h"

namespace jaxstack {

// Every write with which `commit` changes what Python imports, or the proof of it. Each may be the
// last before the process is killed, which a test can play by overriding them.
class EnvironmentWriter {
 public:
  EnvironmentWriter(const Runner& runner, const Workspace& workspace)
      : environment_(runner, workspace), receipts_(workspace) {}
  virtual ~EnvironmentWriter() = default;

  // Installs what a wheel depends on, from the user's index.
  virtual void require(const std::string& wheel, const Strings& requirements) const;
  // Has the installer install exactly these wheel files.
  virtual void install(const Strings& wheel_files) const;
  // Atomically gives a staged file its place.
  virtual void move_in(const fs::path& staged, const fs::path& target) const;
  // Removes files, their bytecode, and the folders that become empty.
  virtual void remove(const fs::path& site_packages, const Strings& paths) const;
  // Atomically replaces a wheel's receipt.
  virtual void save(const std::string& wheel, const Receipt& receipt) const;

 private:
  Environment environment_;
  Receipts receipts_;
};

// Makes the wheel that a change asks to install.
using Packer = std::function<WholeWheel(const ChangeSet&)>;

// Carries the changes out, keeps what was there as `previous`, and returns the new receipts in the
// order of the changes. Nothing in the environment changes until every file is staged and every
// wheel packed. Cut short anywhere, it leaves each wheel either as its receipt says or known not
// to be, and no edit is lost. `wheels` has all of the recipe's, inspected under the environment's
// lock, which the caller still holds.
std::vector<Receipt> commit(const Workspace& workspace, const Python& python,
                            const EnvironmentWriter& writer, std::vector<InspectedWheel> wheels,
                            const std::vector<ChangeSet>& changes, const Packer& pack = {});

}  // namespace jaxstack
