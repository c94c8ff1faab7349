#include "bazel/bazel_call.h"

#include "sources/pin.h"
#include "tools/bazelrc.h"
#include "tools/failure_advice.h"
#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

// Bazel's name is "xla", "xla+" or "xla~", or ends in "+xla" if an extension brings it.
std::optional<FailedSource> source_of_repository(const Workspace& workspace,
                                                 const std::string& repository) {
  const Strings parts = split(repository, "+~");
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (parts.empty() || source.repository.empty()) continue;
    try {
      const Pin pin = live_pin(workspace, source).value_or(Pin());
      if (parts.back() != source.repository && parts.back() != pin.module) continue;
      return FailedSource{source.name,
                          pin.file.empty() ? "" : relative_inside(pin.file, fs::current_path()),
                          pin.commit};
    } catch (const Error&) {
      continue;  // Bazel's own error says what is wrong with that file.
    }
  }
  return std::nullopt;
}

}  // namespace

Strings event_options(const fs::path& events_file) {
  // Only a file's own path tells which repository it is in, and a remote cache would replace it.
  return {"--build_event_json_file=" + events_file.string(),
          "--nobuild_event_json_file_path_conversion"};
}

Error failure_of_build(const Workspace& workspace, const BazelCommand& command,
                       const BazelEnd& end) {
  const BuildFailure failure =
      BuildFailure::read(end, read_file_if_present(events_file_of(workspace)).value_or(""));
  FailureSetting setting = {command.workspace, command.output_base};
  if (workspace.root != command.workspace) setting.checkouts.push_back(workspace.root);
  const Strings options = effective_options(command);
  for (const char* name : {"override_module", "override_repository"}) {
    for (const std::string& value : option_values(options, name)) {
      const fs::path folder = value.substr(value.find('=') + 1);
      // A project's own stand-ins for modules are no checkouts.
      if (folder.is_absolute()) setting.checkouts.push_back(folder);
    }
  }
  setting.source = source_of_repository(workspace, failure.repository);
  return explain_failure(failure, setting);
}

void call_with_events(const Runner& runner, const Workspace& workspace, BazelCommand command) {
  append(command.options, event_options(events_file_of(workspace)));
  if (const BazelEnd end = attempt_bazel(runner, command); end.status != 0)
    throw failure_of_build(workspace, command, end);
}

BuildEvents run_bazel(const Runner& runner, const Workspace& workspace, BazelCommand command) {
  const ScratchFile events(events_file_of(workspace));
  call_with_events(runner, workspace, std::move(command));
  return BuildEvents::parse(read_file(events.path()));
}

void write_actions(const Runner& runner, BazelCommand command, const Strings& arguments,
                   const fs::path& file) {
  command.verb = "aquery";
  command.targets = arguments;
  runner.remove_all(file);
  try {
    call_bazel(runner, command, file);
  } catch (const Error& error) {
    if (error.status() != Exit::interrupted || interrupted()) throw;
    // Bazel ends with the status of an interrupt when it cannot read an action's template.
    throw Error("`bazel aquery` gave up, as it does when a template is missing or unreadable",
                "run `jaxstack refresh`, where Bazel names that file if the build needs it");
  }
}

std::string query_actions(const Runner& runner, BazelCommand command, const Strings& arguments,
                          const fs::path& scratch_file) {
  write_actions(runner, std::move(command), arguments, scratch_file);
  std::string answer =
      fs::exists(scratch_file) ? read_file(scratch_file, std::size_t{4} << 30) : "";
  runner.remove_all(scratch_file);
  return answer;
}

}  // namespace jaxstack
