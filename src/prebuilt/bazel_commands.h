#pragma once

#include <map>
#include <memory>

#include "prebuilt/commands.h"

namespace jaxstack {

// The commands that Bazel would run for a release. It is asked about as few targets as will do, and
// builds nothing but the headers that those generate.
class BazelCommands : public CompileCommands {
 public:
  BazelCommands(const Runner& runner, const Workspace& workspace, SourceStates present,
                SpecMaker plan);
  ~BazelCommands() override;

  Jobs jobs_for(const WheelRecipe& wheel, const std::vector<fs::path>& sources) override;
  bool provides(const fs::path& file) const override;
  bool builds(const WheelRecipe& wheel, const fs::path& source) override;
  bool is_listed() const override { return false; }
  std::vector<fs::path> listed_sources() override { return {}; }

 private:
  class Build;

  Build& build_of(const WheelRecipe& wheel);

  const Runner& runner_;
  const Workspace& workspace_;
  SourceStates present_;
  SpecMaker plan_;
  std::map<std::string, std::unique_ptr<Build>> builds_;                 // By their options.
  std::map<const WheelRecipe*, std::pair<Build*, std::string>> wheels_;  // With the wheel's target.
};

}  // namespace jaxstack
