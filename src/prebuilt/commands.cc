#include "prebuilt/commands.h"

#include "hot/way.h"
#include "prebuilt/bazel_commands.h"
#include "prebuilt/command_database.h"
#include "prebuilt/published.h"

namespace jaxstack {

CompileJob release_job(ActionCommand action, const fs::path& directory) {
  CompileStep step;
  step.object = "an object that no argument names";
  try {
    return CompileJob::from(step, std::move(action), directory);
  } catch (const NeedsBazel& reason) {
    throw needs_own_build(reason.what());
  }
}

void add_distinct(std::vector<CompileJob>& jobs, CompileJob job) {
  const auto same = [&](const CompileJob& other) { return other.key() == job.key(); };
  if (std::none_of(jobs.begin(), jobs.end(), same)) jobs.push_back(std::move(job));
}

std::unique_ptr<CompileCommands> compile_commands_of(const Runner& runner,
                                                     const Workspace& workspace,
                                                     const SourceStates& present, SpecMaker plan) {
  if (workspace.settings.prebuilt.compile_commands.empty())
    return std::make_unique<BazelCommands>(runner, workspace, present, std::move(plan));
  return std::make_unique<CommandDatabase>(workspace.settings.prebuilt.compile_commands,
                                           workspace.cache(runner));
}

}  // namespace jaxstack
