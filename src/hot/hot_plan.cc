#include "hot/hot_plan.h"

#include <limits>

#include "bazel/repositories.h"
#include "bazel/source_watch.h"
#include "hot/replayed_link.h"
#include "hot/steps.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"

namespace jaxstack {

HotPlan::HotPlan(const Runner& runner, const Workspace& workspace,
                 const std::vector<BuildSpec>& specs, bool may_query)
    : runner_(runner), workspace_(workspace), folders_(workspace) {
  load_builds(specs);
  read_edits();
  for (Wheel& wheel : wheels_) {
    if (!wheel.index->is_ready() &&
        (runner.dry_run() || (!may_query && wheel.index->needs_query(*sources_))))
      throw NeedsBazel(refused::kNotAsked);
    wheel.index->update(runner, workspace, *sources_);
    check_variables(wheel);
  }
  std::map<fs::path, bool> is_explained;
  for (Wheel& wheel : wheels_) {
    for (const Edit& edit : wheel.edits) {
      const bool is_read = add_edit(wheel, edit.file);
      // Only a file that is new could be read without a trace in the last build.
      is_explained[edit.file] |=
          is_read || (edit.kind == Edit::Kind::modified && is_cpp_file(edit.file));
    }
  }
  for (const fs::path& file : files_to_debug(runner, workspace)) {
    for (Wheel& wheel : wheels_) add_edit(wheel, file);
  }
  for (const auto& [file, explained] : is_explained) {
    if (!explained)
      throw NeedsBazel(is_cpp_file(file) ? refused::kMayBeNew : refused::kNotCpp, shown(file));
  }
  for (const auto& [path, library] : libraries_) {
    const auto takes_it = [&, planned = &library](const Wheel& wheel) {
      return std::any_of(wheel.libraries.begin(), wheel.libraries.end(),
                         [&](const auto& entry) { return entry.second == planned; });
    };
    if (std::none_of(wheels_.begin(), wheels_.end(), takes_it))
      throw NeedsBazel(refused::kInNoWheel, library.job.name());
  }
}

std::string HotPlan::shown(const fs::path& file) const {
  return relative_inside(file, fs::weakly_canonical(workspace_.root));
}

void HotPlan::load_builds(const std::vector<BuildSpec>& specs) {
  for (const BuildSpec& spec : specs) {
    if (spec.plain) throw NeedsBazel(refused::kCommandHidden);
    std::optional<LastBuild> build = LastBuild::load(workspace_, spec);
    if (!build) throw NeedsBazel(refused::kNotBuilt, spec.wheel->name);
    const Provenance& built = build->artifacts.provenance;
    const Strings settings = changed_labels(built.configuration, spec.choices.configuration);
    if (!settings.empty()) throw NeedsBazel(refused::kChanged, summarize(settings));
    if (build->command != LastBuild::digest_of(spec)) throw NeedsBazel(refused::kCommandChanged);
    const std::map<std::string, fs::path> repositories = local_repositories(spec.bazel.output_base);
    if (!std::includes(repositories.begin(), repositories.end(), build->local_repositories.begin(),
                       build->local_repositories.end()) ||
        build->has_other_repositories(spec))
      throw NeedsBazel(refused::kOtherRepositories);
    Wheel& wheel = wheels_.emplace_back(Wheel{&spec, std::move(*build)});
    wheel.index.emplace(folders_.wheel(spec.wheel->name), spec, wheel.build);
  }
}

void HotPlan::read_edits() {
  std::vector<BazelCommand> commands;
  std::int64_t since = std::numeric_limits<std::int64_t>::max();
  for (const Wheel& wheel : wheels_) {
    commands.push_back(wheel.spec->bazel);
    since = std::min({since, wheel.build.started, wheel.index->steps_since().value_or(since)});
  }
  runner_.perform([&] { started_ = file_system_time(workspace_); });
  const std::vector<Source> sources = sources_of(workspace_);
  const std::vector<Source> watched = watched_sources(sources, commands);
  wait_for_next_tick();
  sources_.emplace(runner_, sources, watched, workspace_.cache(runner_), since);
  for (Wheel& wheel : wheels_) {
    wheel.edits =
        sources_->edits_since(wheel.build.artifacts.provenance.sources, wheel.build.started);
    for (const Edit& edit : wheel.edits) {
      using enum Edit::Kind;
      if (edit.kind == added) throw NeedsBazel(refused::kNew, shown(edit.file));
      if (edit.kind == removed) throw NeedsBazel(refused::kGone, shown(edit.file));
      if (edit.kind == other || is_bazel_file(edit.file))
        throw NeedsBazel(refused::kChanged, shown(edit.file));
    }
    check_other_reads(wheel);
  }
}

void HotPlan::check_variables(const Wheel& wheel) const {
  Strings names = wheel.index->repository_inputs().variables;
  // Bazel lists it only to find a shell, and activating an environment changes it.
  std::erase(names, "PATH");
  append(names, wheel.build.inherited_variables);
  const BuildSpec& spec = *wheel.spec;
  Variables changed = wheel.build.changed_variables(spec);
  for (const std::string& name : names) {
    if (changed.contains(name)) throw NeedsBazel(refused::kVariableChanged, name);
  }
  for (const char* name : {"PWD", "OLDPWD", "SHLVL", "_"}) changed.erase(name);
  if (changed.empty() || runner_.dry_run()) return;
  // Only Bazel's analysis can tell what comes of PATH, and Bazel 8 keeps no list of a repository
  // rule's `environ`.
  const std::string name =
      "idle-variables-" + sha256(to_line({spec.wheel->name, changed})).substr(0, 2);
  workspace_.cache(runner_).get(name, {spec.wheel->name, changed, wheel.build.started}, [&] {
    BazelCommand analysis = spec.command("build", {spec.target});
    analysis.options.emplace_back("--nobuild");
    call_bazel(runner_, analysis);
    if (wheel.build.has_other_repositories(spec))
      throw NeedsBazel(refused::kVariableChanged, summarize(keys_of(changed)));
    return true;
  });
}

// Of what git does not show, only C++ that is among the edits may have changed.
void HotPlan::check_other_reads(Wheel& wheel) const {
  const std::optional<BuildReads> reads =
      BuildReads::load(workspace_, wheel.spec->wheel->name, wheel.build.artifacts.provenance.reads);
  if (!reads) throw NeedsBazel(refused::kReadsUnknown);
  wheel.reads = reads->renewed(shell_variables(workspace_));
  if (wheel.reads == *reads) return;
  const SourceCoverage coverage(runner_, sources_of(workspace_));
  for (const BuildReads::Change& change : reads->changes(nullptr)) {
    const bool is_new = change.kind == BuildReads::Kind::folder;
    const auto is_its_edit = [&](const Edit& edit) { return edit.file == change.name; };
    if (is_new
            ? coverage.is_declared_idle(change.name)
            : change.is_edit && change.kind == BuildReads::Kind::file && is_cpp_file(change.name) &&
                  std::any_of(wheel.edits.begin(), wheel.edits.end(), is_its_edit))
      continue;
    throw NeedsBazel(is_new ? refused::kMayBeNew : refused::kChanged, shown(change.name));
  }
}

// Returns whether the wheel's build reads the file.
bool HotPlan::add_edit(Wheel& wheel, const fs::path& file) {
  const std::optional<Readers> readers = wheel.index->readers_of(file);
  if (!readers) return false;
  if (!readers->other.empty()) throw NeedsBazel(refused::kOtherReader, readers->other, shown(file));
  const std::size_t most =
      std::min(static_cast<std::size_t>(workspace_.settings.hot.max_files), Readers::kMostListed);
  if (readers->count > most) {
    throw NeedsBazel(refused::kTooManyDependents, readers->count, shown(file), most);
  }
  for (const StepId compile : readers->compiles) add_compile(wheel, compile, file);
  if (compiles_.size() > most) throw NeedsBazel(refused::kTooManyEdits, most);
  return true;
}

ActionCommand HotPlan::command_of(const Wheel& wheel, const Steps& steps, StepId id) const {
  return with_inherited(steps.command(id), wheel.build.inherited_variables, wheel.spec->bazel);
}

void HotPlan::add_compile(Wheel& wheel, StepId id, const fs::path& edited) {
  const Steps steps(wheel.index->steps_file());
  const CompileStep step = steps.compile(id);
  if (!step.obstacle.empty())
    throw NeedsBazel(refused::kOtherProduct, shown(edited), step.obstacle);
  // Without --incompatible_strict_action_env, every action takes these from the shell.
  if (!steps.command(step.command).env.contains("PATH")) {
    const Variables changed = wheel.build.changed_variables(*wheel.spec);
    for (const std::string name : {"PATH", "LD_LIBRARY_PATH"}) {
      if (changed.contains(name)) throw NeedsBazel(refused::kVariableChanged, name);
    }
  }
  const Artifacts& built = wheel.build.artifacts;
  const fs::path root = built.provenance.execution_root;
  const CompileJob bazels = CompileJob::from(step, command_of(wheel, steps, step.command), root);
  const CompileJob job =
      bazels.for_graft(workspace_.settings.hot.optimize, workspace_.settings.hot.debug);
  const fs::path source = fs::weakly_canonical(root / job.source);
  const BazelCommand& bazel = wheel.spec->bazel;
  PlannedCompile& compile =
      compiles_
          .try_emplace(root / step.object,
                       PlannedCompile{job,
                                      step,
                                      {root, built.built_at},
                                      {bazel.workspace, bazel.output_base, fs::current_path()},
                                      shown(source),
                                      &wheel.build,
                                      job.action.arguments == bazels.action.arguments})
          .first->second;
  compile.is_edited = compile.is_edited || source == edited;
  // Wheels that were built at different times share an object only if it is that of both.
  if (compile.outputs.finished != built.built_at)
    BuildOutputs{root, built.built_at}.require_unchanged(step.object);
  for (const StepId link : step.links) add_library(wheel, steps, link, compile);
}

void HotPlan::add_library(Wheel& wheel, const Steps& steps, StepId id,
                          const PlannedCompile& compile) {
  const BuildOutputs outputs = {compile.outputs.execution_root, wheel.build.artifacts.built_at};
  PlannedLibrary*& library = by_step_[{&wheel, id}];
  if (library == nullptr) {
    LinkStep step = steps.link(id);
    outputs.require_unchanged(step.output);
    const fs::path output = outputs.execution_root / step.output;
    const auto [place, is_new] = libraries_.try_emplace(output);
    library = &place->second;
    for (const std::string& input : step.wheel_inputs) wheel.libraries[input] = library;
    // Only the wheel of the other library knows of it.
    library->job.step.has_dependents |= step.has_dependents;
    if (is_new) {
      const ActionCommand action = command_of(wheel, steps, step.command);
      library->job = {outputs, std::move(step), action, {}, {}, folders_.library(output)};
    }
  }
  if (!library->job.replaced.try_emplace(compile.step.object).second) return;
  library->compiles.push_back(&compile);
  library->job.has_lines = workspace_.settings.hot.debug;
  library->job.is_optimized = workspace_.settings.hot.optimize;
  library->job.merges_constants |= contains(compile.job.action.arguments, "-fmerge-all-constants");
  if (!library->job.step.archives.empty()) {
    // The job's own step may be another wheel's, with that wheel's ids.
    for (const auto& [path, archive] : steps.link(id).archives) {
      if (contains(archive.members, compile.step.object))
        library->job.archives[path] = command_of(wheel, steps, archive.command);
    }
  }
  refuse_unreplayable(library->job);
}

void HotPlan::add_likely_edits() {
  constexpr std::size_t kMost = 3;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_time;
  for (const SourceState& state : sources_->states()) {
    if (state.commit.empty()) continue;
    Strings paths = keys_of(state.changes);
    if (paths.empty()) {
      // Only the user's own: the last commit of a fresh clone says nothing about them.
      const Git git(runner_, state.path);
      const std::string user = trim(git.query({"config", "user.email"}).out);
      const Strings last = split(git.query({"log", "-1", "--relative", "--name-only",
                                            "--diff-filter=M", "-z", "--format=%ae"})
                                     .out,
                                 std::string_view("\0\n", 2));
      if (!last.empty() && last[0] == user) paths.assign(last.begin() + 1, last.end());
    }
    for (const std::string& path : paths) {
      const fs::path file = fs::weakly_canonical(fs::path(state.path) / path);
      if (matches_any({"*.cc", "*.cpp", "*.cxx", "*.c"}, path) && fs::is_regular_file(file))
        by_time.emplace(fs::last_write_time(file), file);
    }
  }
  for (const auto& entry : by_time) {
    if (compiles_.size() >= kMost) return;
    try {
      for (Wheel& wheel : wheels_) add_edit(wheel, entry.second);
    } catch (const NeedsBazel&) {
      continue;
    }
  }
}

}  // namespace jaxstack
