#include "loop/any_target.h"

#include "bazel/aspect.h"
#include "bazel/bazel_call.h"
#include "bazel/compiled.h"
#include "bazel/query.h"
#include "bazel/rebuild_causes.h"
#include "bazel/servers.h"
#include "bazel/slow_build.h"
#include "bazel/source_watch.h"
#include "bazel/test_gpus.h"
#include "bazel/test_options.h"
#include "bazel/typed_words.h"
#include "host/memory.h"
#include "loop/prepare.h"
#include "loop/refresh_warnings.h"
#include "sources/pin_descent.h"
#include "tools/build_failure.h"
#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

// One that is built in the checkout around the current folder, else a default one, else any.
Wheels wheel_for(const Workspace& workspace, const std::string& name) {
  if (!name.empty()) return workspace.recipe.select({name});
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const fs::path folder = workspace.bazel_workspace(wheel);
    if (!wheel.built_in.empty() && !folder.empty() &&
        !relative_inside(fs::current_path(), fs::weakly_canonical(folder)).starts_with('/'))
      return {&wheel};
  }
  const Wheels usual = workspace.recipe.select({});
  return {usual.empty() ? &workspace.recipe.wheels.at(0) : usual[0]};
}

class TargetCall {
 public:
  TargetCall(const Runner& runner, const Workspace& workspace, BuildSpec spec,
             const TargetRequest& request)
      : runner_(runner),
        workspace_(workspace),
        spec_(std::move(spec)),
        request_(request),
        labels_(spec_.bazel.workspace, spec_.choices.overrides, fs::current_path()) {
    restore_rc_files(runner, spec_.bazel);
    typed_ = TypedWords::sort(request.verb, request.words, [&](const std::string& flag) {
      return !flag.starts_with("--no") &&
             contains(flags_with_values(runner, workspace, spec_.bazel), flag);
    });
  }

  TargetOutcome query() const {
    BazelCommand command = request_.verb == "query" ? query_command(runner_, workspace_, spec_)
                                                    : spec_.command(request_.verb, {});
    if (request_.verb == "cquery")
      append(command.options, missing_test_options(workspace_, spec_, "cquery"));
    append(command.options, typed_.flags);
    if (!typed_.operands.empty()) command.targets = {labels_.query(join(typed_.operands, " "))};
    const KeptLockFile lock_file(runner_, command);
    return {runner_.stand_in_for(command.command())};
  }

  TargetOutcome build() {
    BazelCommand command = build_command();
    spec_.choices.is_cold = announce_rebuild(runner_, workspace_, spec_, typed_.flags);
    if (request_.verb == "test") remember_test_options(runner_, workspace_, spec_, command);
    if (runner_.skips(command.command())) return {0};

    const ScratchFile script_file(workspace_.private_folder() / "run.sh");
    const ScratchFile events_scratch(events_file_of(workspace_));
    const fs::path& script = script_file.path();
    const fs::path& events_file = events_scratch.path();
    const KeptLockFile lock_file(runner_, command);
    // Before the user's flags, which may name files of their own.
    Strings ours = event_options(events_file);
    if (request_.verb == "run") ours.push_back("--script_path=" + script.string());
    command.options.insert(command.options.end() - std::ssize(typed_.flags), ours.begin(),
                           ours.end());

    // Its objects are the wheels' too, so an edit meanwhile must not leave a wrong one behind.
    BazelCommand watched = spec_.command("build", command.targets);
    append(watched.options, spoiling_flags(spec_.bazel, typed_.flags));
    SourceWatch watch(runner_, workspace_, {watched});
    const std::uint64_t kills = memory_kills();
    TargetOutcome outcome = {runner_.stand_in_for(command.command())};
    if (!watch.finish().files.empty())
      Console::warn("a source changed while Bazel was at work", "run the command again");
    hide_convenience_links(runner_, workspace_, command.workspace);
    // With 3 and 4 the build has worked, and a test has failed or there was none.
    if (outcome.status != 0 && outcome.status != 3 && outcome.status != 4) {
      const Error error =
          failure_of_build(workspace_, command, {outcome.status, memory_kills() > kills});
      if (error.status() == Exit::failed && !interrupted()) Console::report(error);
      return outcome;
    }
    if (!fs::exists(events_file)) return outcome;
    const BuildEvents events = BuildEvents::parse(read_file(events_file));
    if (outcome.status == 0) prove_overrides(spec_.choices.overrides, events.execution_root, false);
    review_build(runner_, workspace_, events, spec_.choices);
    if (outcome.status != 0 || !fs::exists(script)) return outcome;
    return {0, RunScript::parse(read_file(script)), typed_.arguments.size(), command.workspace,
            events.execution_root};
  }

 private:
  Strings targets_of(const std::string& operand) const {
    std::error_code ignored;
    const std::optional<RepositoryPath> file =
        !looks_like_label(operand) && fs::is_regular_file(operand, ignored)
            ? labels_.locate(operand)
            : std::nullopt;
    if (!file) return {labels_.pattern(operand)};
    BazelCommand query = query_command(runner_, workspace_, spec_);
    // Bazel cannot answer without the file of the query's options, which a dry run does not write.
    if (query.startup_options == spec_.bazel.startup_options &&
        runner_.skips(
            fmt::format("ask Bazel for the tests of {}, which take the place of TESTS", operand)))
      return {"TESTS"};
    Strings tests = tests_of_file(runner_, std::move(query), *file, workspace_.settings.backend);
    if (request_.verb == "run" && tests.size() > 1) {
      throw usage_error(
          fmt::format("{} tests depend on {}: {}", tests.size(), operand, summarize(tests, 10)),
          "name one of them");
    }
    runner_.console().note(fmt::format("The tests of {}: {}", operand, summarize(tests)));
    return tests;
  }

  // The user's flags are the last of its options.
  BazelCommand build_command() const {
    if (typed_.operands.empty()) {
      throw usage_error(fmt::format("`bazel {}` needs a target", request_.verb),
                        "name a label, a pattern such as :all, or a source file");
    }
    BazelCommand command = spec_.command(request_.verb, {});
    for (const std::string& operand : typed_.operands) {
      // Bazel would take a pattern that leaves targets out for a flag.
      const bool is_late = operand.starts_with('-') || !command.run_arguments.empty();
      append(is_late ? command.run_arguments : command.targets, targets_of(operand));
    }
    if (request_.verb == "test") {
      BazelCommand whole = command;
      append(whole.options, typed_.flags);
      if (!request_.all_gpus) append(command.options, one_gpu_options(runner_, workspace_, whole));
      for (const std::string& word : typed_.arguments)
        command.options.push_back("--test_arg=" + word);
    } else {
      append(command.run_arguments, typed_.arguments);
    }
    append(command.options, typed_.flags);
    return command;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  BuildSpec spec_;
  const TargetRequest& request_;
  Labels labels_;
  TypedWords typed_;
};

}  // namespace

TargetOutcome call_for_targets(const Runner& runner, const Workspace& workspace,
                               const TargetRequest& request) {
  const Wheels wheel = wheel_for(workspace, request.wheel);
  const auto lock = workspace.lock(runner);
  Preparation preparation(runner, workspace);
  preparation.check(wheel);
  preparation.set_up(false);
  preparation.keep_detected();
  BuildSpec spec = with_server(runner, workspace, preparation.specs(wheel).at(0));
  if (spec.is_unasked) {
    runner.skips(fmt::format("run `bazel {}` with the options that build.py prints", request.verb));
    return {};
  }
  if (spec.plain) {
    throw Error("build.py does not say which options it gives Bazel, so no object would be shared",
                "see what it prints with `jaxstack -v refresh`");
  }
  TargetCall call(runner, workspace, std::move(spec), request);
  if (is_query(request.verb)) return call.query();
  warn_of_astray_checkouts(runner, workspace);
  check_patches(runner, workspace);
  return call.build();
}

}  // namespace jaxstack
