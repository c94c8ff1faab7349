#include "bazel/bazel_call.h"

#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {

Strings event_options(const fs::path& events_file) {
  // Only a file's own path tells which repository it is in, and a remote cache would replace it.
  return {"--build_event_json_file=" + events_file.string(),
          "--nobuild_event_json_file_path_conversion"};
}

void call_with_events(const Runner& runner, BazelCommand command, const fs::path& events_file) {
  append(command.options, event_options(events_file));
  call_bazel(runner, std::move(command));
}

BuildEvents run_bazel(const Runner& runner, BazelCommand command, const fs::path& events_file) {
  const ScratchFile events(events_file);
  call_with_events(runner, std::move(command), events_file);
  return BuildEvents::parse(read_file(events_file));
}

void write_actions(const Runner& runner, BazelCommand command, const Strings& arguments,
                   const fs::path& file) {
  command.verb = "aquery";
  command.targets = arguments;
  runner.remove_all(file);
  try {
    call_bazel(runner, std::move(command), file);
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
