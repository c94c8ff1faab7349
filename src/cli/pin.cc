#include "fork/pin.h"

#include "cli/fork_options.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

PinChange pin_in_place(const Invocation& call, const Workspace& workspace) {
  const auto lock = workspace.lock(call.runner());
  PinChange change = plan_pin(call.runner(), workspace, call.one("source"), call.one("ref"));
  for (const auto& [path, text] : change.files) {
    if (!call.runner().skips("rewrite " + path.string()))
      write_user_file(workspace.root / path, text);
  }
  return change;
}

PinChange pin_by_pull_request(const Invocation& call, const Workspace& workspace) {
  ForkOptions options = read_fork_options(call);
  if (!call.has("--trunk"))
    options.trunk = Fork(call.runner(), workspace.root, options)
                        .github()
                        .get("")
                        .value("default_branch", options.trunk);
  return propose_pin(Fork(call.runner(), workspace.root, options), workspace, call.one("source"),
                     call.one("ref"));
}

Exit run_pin(const Invocation& call) {
  const Workspace workspace = call.workspace();
  const PinChange change =
      call.has("--pr") ? pin_by_pull_request(call, workspace) : pin_in_place(call, workspace);
  if (!change.dormant.empty()) Console::warn(change.dormant);
  Strings files;
  for (const auto& entry : change.files) files.push_back(entry.first);
  Console::result(
      call.has("--json")
          ? to_text({{"source", change.source},
                     {"before", change.before},
                     {"commit", change.after},
                     {"files", files},
                     {"sha256", change.sha256.empty() ? Json() : Json(change.sha256)},
                     {"still_needed", change.needed},
                     {"now_upstream", change.upstream},
                     {"conflicting", keys_of(change.conflicting)},
                     {"pull_request",
                      change.pull_request.empty() ? Json() : Json(change.pull_request)}})
          : trim(join(change.describe(!call.has("--dry-run")), "\n") + "\n" + change.pull_request));
  if (change.conflicting.empty()) return Exit::done;
  throw Error(
      "Bazel cannot apply these patches to the new pin: " + join(keys_of(change.conflicting), ", "),
      "rework each, or take it off the list");
}

}  // namespace

Subcommand pin_command() {
  return {
      "pin", "Move a source's pinned commit, and sort its patches",
      with_fork_options(
          {{.name = "source", .value = "SOURCE", .help = "Such as xla or jax", .required = true},
           {.name = "ref",
            .value = "REF",
            .help = "A branch, a tag or a commit of it",
            .required = true},
           {"--pr", "", "Open a pull request, and leave the checkout alone"},
           {"--trunk", "BRANCH", "Its base; by default, the repository's default branch"},
           json_option()}),
      run_pin};
}

}  // namespace jaxstack
