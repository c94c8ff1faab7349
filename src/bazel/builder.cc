#include "bazel/builder.h"

#include "bazel/aspect.h"
#include "bazel/bazel_call.h"
#include "bazel/build_events.h"
#include "bazel/build_spec.h"
#include "bazel/last_build.h"
#include "bazel/learn_reads.h"
#include "bazel/slow_build.h"
#include "bazel/source_watch.h"
#include "host/memory.h"
#include "sources/workspace_sources.h"
#include "tools/bazel_messages.h"
#include "tools/build_failure.h"
#include "util/hash.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

fs::path only_wheel(const BuildSpec& spec, std::vector<fs::path> files) {
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".whl"; });
  if (files.size() == 1) return files[0];
  throw Error(
      fmt::format("packing {} made {} wheels instead of one", spec.wheel->name, files.size()),
      "check the wheel's `target` and `run_arguments` in the recipe");
}

// The one wheel that the spec's packing command has just made.
fs::path wheel_made_by_bazel(const BuildSpec& spec, const BuildEvents& events) {
  std::vector<fs::path> made = list_directory(spec.output);
  if (!spec.run_arguments) {
    for (const auto& entry : events.files(spec.target, "default"))
      made.push_back(entry.second.path);
  }
  return only_wheel(spec, made);
}

// The same after a plain call of build.py, which copies by a pattern that may match nothing, or
// wheels of earlier versions as well.
fs::path wheel_left_by_build_py(const BuildSpec& spec) {
  const fs::path version_file = spec.bazel.workspace / "jax/version.py";
  const std::string version = fs::exists(version_file) ? version_in(version_file) : "";
  const std::string python =
      "cp" + join(split(spec.choices.configuration.get(Configuration::kPythonVersion), ".-ft"), "");
  for (const fs::path& folder :
       {spec.output, spec.bazel.workspace / "bazel-bin/jaxlib/tools/dist"}) {
    std::map<fs::file_time_type, fs::path> by_age;
    for (const fs::path& file : list_directory(folder)) {
      const Strings parts = split(file.filename().string(), "-");
      if (file.extension() == ".whl" && parts.size() >= 5 &&
          matches_any({spec.wheel->distribution}, normalize_name(parts[0])) &&
          (version.empty() || version_numbers(parts[1]) == version_numbers(version)) &&
          contains(Strings{"py3", python}, parts[parts.size() - 3])) {
        by_age[fs::last_write_time(file)] = file;
      }
    }
    if (!by_age.empty()) return by_age.rbegin()->second;
  }
  return only_wheel(spec, {});
}

// One call of Bazel, and the indexes of the specs that it serves.
struct SharedCall {
  BazelCommand command;
  std::vector<std::size_t> members = {};
};

std::vector<SharedCall> share_calls(const std::vector<BuildSpec>& specs) {
  std::vector<SharedCall> calls;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].plain) continue;
    const std::string& target = specs[i].target;
    const auto looks_alike = [&](const std::string& other) {
      return other != target && target_key(other) == target_key(target);
    };
    auto call = std::find_if(calls.begin(), calls.end(), [&](const SharedCall& each) {
      const Strings& targets = each.command.targets;
      return each.command == specs[i].command("build", targets) &&
             std::none_of(targets.begin(), targets.end(), looks_alike);
    });
    if (call == calls.end()) call = calls.insert(call, {specs[i].command("build", {})});
    call->command.targets.push_back(target);
    call->members.push_back(i);
  }
  return calls;
}

// What is known before Bazel has run.
Artifacts unbuilt_artifacts(const BuildSpec& spec) {
  return {spec.is_unasked ? Knowledge::unasked
          : spec.plain    ? Knowledge::hidden
                          : Knowledge::unbuilt,
          {.variant = spec.choices.variant,
           .configuration = spec.choices.configuration,
           .patches = {},
           .sources = {},
           .command = spec.plain.value_or(spec.packing_command().command()).display(),
           .bazel_workspace = spec.bazel.workspace,
           .execution_root = {}}};
}

Artifacts artifacts_in(const BuildEvents& events, const BuildSpec& spec) {
  Artifacts artifacts = unbuilt_artifacts(spec);
  artifacts.knowledge = Knowledge::built;
  artifacts.provenance.execution_root = events.execution_root;
  artifacts.files = events.files(spec.target, kInputsGroup);
  if (artifacts.files.empty()) {
    throw Error(fmt::format("Bazel did not report what goes into {}", spec.target),
                "the wheel's `target` must name one rule, not a pattern or a file");
  }
  for (const auto& [name, file] : artifacts.files) {
    const bool unreported = file.digest.empty() && fs::is_regular_file(file.path);
    artifacts.digests[name] = unreported ? sha256_of(File::open(file.path)) : file.digest;
  }
  artifacts.digests.merge(digests_of(artifacts.stamps = spec.stamps));
  artifacts.digests_are_sha256 = events.digests_are_sha256;
  artifacts.built_at = events.finished_at;
  prove_overrides(spec.choices.overrides, events.execution_root, false);
  prove_typed_overrides(spec.choices.typed_overrides, spec.choices.overrides,
                        events.execution_root);
  return artifacts;
}

// Two builds that agree cannot both have seen a file that was there only for a while.
bool are_same_build(const Artifacts& first, const Artifacts& second) {
  return first.digests == second.digests && first.provenance.sources == second.provenance.sources;
}

Strings changed_system_headers(const Workspace& workspace, const std::vector<BuildSpec>& specs) {
  std::set<std::string> headers;
  for (const BuildSpec& spec : specs) {
    for (const auto& change : BuildReads::latest(workspace, spec.wheel->name).changes(nullptr)) {
      if (change.kind == BuildReads::Kind::system_header) headers.insert(change.name);
    }
  }
  return {headers.begin(), headers.end()};
}

void warn_of_touched(const Touched& touched) {
  Strings names;
  for (const fs::path& file : touched.files)
    names.push_back(relative_inside(file, fs::current_path()));
  Console::warn(
      "a source changed while Bazel was building" + (names.empty() ? "" : ": " + summarize(names)),
      "run `jaxstack refresh` again, which rebuilds what that may have spoilt");
}

}  // namespace

struct Builder::Round {
  std::vector<Artifacts> artifacts;
  Touched touched = {};
  // When it started; zero if it only confirmed a known result.
  std::int64_t started = 0;
  Strings inherited_variables = {};
};

BuildEvents Builder::call(const BazelCommand& command, const std::string& output_groups) const {
  BuildEvents events = run_bazel(runner_, workspace_, with_aspect(command, output_groups));
  hide_convenience_links(runner_, workspace_, command.workspace);
  return events;
}

Builder::Round Builder::build_once(const std::vector<BuildSpec>& specs,
                                   const IsProved& is_proved) const {
  const std::vector<SharedCall> calls = share_calls(specs);
  std::vector<BazelCommand> commands;
  for (const SharedCall& each : calls) write_aspect(commands.emplace_back(each.command).workspace);
  Round round;
  std::transform(specs.begin(), specs.end(), std::back_inserter(round.artifacts),
                 unbuilt_artifacts);
  if (calls.empty()) return round;
  SourceWatch watch(runner_, workspace_, commands, changed_system_headers(workspace_, specs));
  std::vector<fs::path> written;
  bool is_known = static_cast<bool>(is_proved);
  for (const SharedCall& each : calls) {
    timings_.enter("bazel");
    BuildEvents events = call(each.command, kInputsGroup);
    review_build(runner_, workspace_, events, specs[each.members.at(0)].choices);
    if (events.cache_hits > 0 && watch.delete_returned_outputs(each.command)) {
      BazelCommand again = each.command;
      again.options.emplace_back("--noremote_accept_cached");
      events = call(again, kInputsGroup);
    }
    timings_.enter("install");
    ReadsLearner learner(runner_, workspace_, events);
    for (const std::size_t i : each.members) {
      Artifacts& artifacts = round.artifacts[i] = artifacts_in(events, specs[i]);
      artifacts.provenance.sources = states_for(workspace_, *specs[i].wheel, watch.states());
      const std::optional<LastBuild> last = LastBuild::load(workspace_, specs[i]);
      const BuildReads reads = learner.learn(specs[i], artifacts.provenance.sources, last);
      reads.save(workspace_, specs[i].wheel->name);
      artifacts.provenance.reads = reads.id();
      for (fs::path& file : reads.written_after(watch.started()))
        written.push_back(std::move(file));
      is_known = is_known && !events.ran_actions && written.empty() &&
                 is_proved(specs[i], artifacts) && last &&
                 last->artifacts.provenance.reads == artifacts.provenance.reads;
    }
    append(round.inherited_variables, events.inherited_variables);
  }
  if (is_known) {
    watch.dismiss();
  } else {
    round.touched = watch.finish(written);
    round.started = watch.started();
  }
  return round;
}

std::vector<Artifacts> Builder::build(const std::vector<BuildSpec>& specs,
                                      const IsProved& is_proved) const {
  Round round = build_once(specs, is_proved);
  bool is_settled = round.touched.files.empty();
  // A file that came and went, such as an editor's, may have been in a glob. Only Bazel can tell.
  if (is_settled && round.touched.has_folders) {
    const std::vector<Artifacts> first = std::exchange(round, build_once(specs, {})).artifacts;
    is_settled = round.touched.files.empty() &&
                 (!round.touched.has_folders ||
                  std::equal(first.begin(), first.end(), round.artifacts.begin(), are_same_build));
  }
  if (!is_settled) warn_of_touched(round.touched);
  for (Artifacts& artifacts : round.artifacts) artifacts.provenance.settled = is_settled;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (is_settled && round.started != 0 && !specs[i].plain)
      LastBuild::save(workspace_, specs[i], round.artifacts[i], round.started,
                      round.inherited_variables);
  }
  return std::move(round.artifacts);
}

PackedWheel Builder::pack(const BuildSpec& spec, const Artifacts& artifacts) const {
  timings_.enter("pack");
  fs::remove_all(spec.output);
  fs::create_directories(spec.output);
  SourceWatch watch(runner_, workspace_,
                    {spec.command("build", spec.plain ? Strings() : Strings{spec.target})});
  PackedWheel packed;
  if (spec.plain) {
    BazelEnd end;
    const std::uint64_t kills = memory_kills();
    end.status = run_relayed(runner_, *spec.plain,
                             {spec.bazel.workspace, spec.bazel.output_base, fs::current_path()},
                             end.messages);
    end.kernel_killed = memory_kills() > kills;
    if (end.status != 0) {
      // The status is build.py's, and so has none of the meanings of Bazel's.
      end.status = 1;
      const Error error = failure_of_build(workspace_, spec.bazel, end);
      throw Error(fmt::format("build.py failed; nothing was installed. {}", error.what()),
                  error.hint());
    }
    packed = {wheel_left_by_build_py(spec), unbuilt_artifacts(spec)};
  } else {
    const BuildEvents events = call(spec.packing_command(), std::string("+") + kInputsGroup);
    review_build(runner_, workspace_, events, spec.choices);
    packed = {wheel_made_by_bazel(spec, events), artifacts_in(events, spec)};
  }
  Provenance& provenance = packed.artifacts.provenance;
  provenance.patches = artifacts.provenance.patches;
  provenance.reads = artifacts.provenance.reads;
  provenance.sources = states_for(workspace_, *spec.wheel, watch.states());
  const Touched touched = watch.finish();
  const auto is_confirmed = [&] {
    return spec.plain ? read_sources(runner_, workspace_) == watch.states()
                      : are_same_build(artifacts, packed.artifacts);
  };
  provenance.settled = touched.files.empty() && (!touched.has_folders || is_confirmed());
  if (!provenance.settled) warn_of_touched(touched);
  return packed;
}

std::vector<Artifacts> Builder::rehearse_build(const std::vector<BuildSpec>& specs) const {
  for (const SharedCall& each : share_calls(specs))
    call_with_events(runner_, workspace_, with_aspect(each.command, kInputsGroup));
  std::vector<Artifacts> artifacts;
  std::transform(specs.begin(), specs.end(), std::back_inserter(artifacts), unbuilt_artifacts);
  return artifacts;
}

void Builder::rehearse_pack(const BuildSpec& spec) const {
  if (spec.is_unasked) {
    runner_.skips(spec.wheel->name + ": run the Bazel command that build.py prints");
  } else if (spec.plain) {
    runner_.run(*spec.plain);
  } else {
    call_with_events(runner_, workspace_,
                     with_aspect(spec.packing_command(), std::string("+") + kInputsGroup));
  }
}

fs::path Builder::analyse(const BuildSpec& spec, const Strings& targets) const {
  write_aspect(spec.bazel.workspace);
  // Unlike `cquery`, this reads no `test` line of an rc file, so the build keeps its analysis.
  return call(spec.command("build", targets), "jaxstack_nothing").execution_root;
}

}  // namespace jaxstack
