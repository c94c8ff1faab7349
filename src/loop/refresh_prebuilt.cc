#include "loop/refresh_prebuilt.h"

#include <future>

#include "bazel/build_reads.h"
#include "bazel/repositories.h"
#include "bazel/source_watch.h"
#include "install/commit.h"
#include "install/switch_build.h"
#include "loop/prepare_prebuilt.h"
#include "loop/refresh_warnings.h"
#include "prebuilt/entries.h"
#include "prebuilt/grafts.h"
#include "prebuilt/installation.h"
#include "sources/workspace_sources.h"
#include "util/interrupt.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

void refuse_what_needs_a_build(const Workspace& workspace, const Strings& names, Goal goal) {
  const std::string instead = "run `jaxstack refresh` to graft your edits";
  if (goal == Goal::build) refuse_if_prebuilt(workspace, "`jaxstack build`", instead);
  if (goal == Goal::install) refuse_if_prebuilt(workspace, "`jaxstack install`", instead);
  const Settings& settings = workspace.settings;
  if (settings.profile != "release")
    refuse_if_prebuilt(workspace, fmt::format("the profile `{}`", settings.profile),
                       "use the profile `release`");
  if (variant_of(settings).debug_paths_from_flag)
    refuse_if_prebuilt(workspace, "--debug-paths", "leave it out");
  const PublishedEntries entries = PublishedEntries::of(workspace);
  for (const WheelRecipe* wheel : names.empty() ? Wheels() : workspace.recipe.select(names)) {
    if (!entries.has(*wheel))
      refuse_if_prebuilt(workspace, fmt::format("the wheel `{}`", wheel->name),
                         "add it to `prebuilt.wheels`");
  }
}

void warn_of_unpublished_wheels(const Workspace& workspace, const Python& python) {
  const PublishedEntries entries = PublishedEntries::of(workspace);
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (entries.has(wheel)) continue;
    for (const InstalledDistribution& found :
         InstalledDistribution::find(python.site_packages, wheel.distribution))
      Console::warn(found.name() + " is installed, and gets none of your edits",
                    "add it to `prebuilt.wheels`");
  }
}

// Takes the published wheels and the grafts through ChangeSets to the commit. The caller holds the
// workspace's lock.
class PrebuiltRefresh {
 public:
  PrebuiltRefresh(const Runner& runner, const Workspace& workspace, Preparation& preparation,
                  PrebuiltStart start, Extent extent, Timings& timings)
      : runner_(runner),
        workspace_(workspace),
        preparation_(preparation),
        python_(preparation.python()),
        base_(std::move(start.base)),
        installed_(std::move(start.installed)),
        extent_(extent),
        timings_(timings),
        receipts_(workspace) {
    for (const WheelRecipe& wheel : workspace.recipe.wheels)
      present_.push_back(
          inspect(receipts_, wheel, receipts_.load(wheel.name), python_.site_packages));
  }

  RefreshReport run(const ProgramStarts& starts) {
    std::map<std::string, Strings> paths;
    for (const PublishedWheel& wheel : base_.wheels)
      paths[wheel.recipe->name] = keys_of(wheel.files);
    // These fit into the time that the compiler takes anyway.
    auto shadowed =
        std::async(std::launch::async, [&] { return find_shadowed(python_, paths, starts); });
    noted_ = std::async(std::launch::async, [this, wheels = present_] {
      for (const InspectedWheel& wheel : wheels) {
        if (wheel.receipt)
          BuildStore(workspace_).objects().note_checksums(python_.site_packages, *wheel.receipt);
      }
    });
    RefreshReport report = install_until_settled();
    std::map<std::string, std::string> other_copies = shadowed.get();
    // What was missing then may have been mended since.
    warn_of_shadowed(other_copies.empty() ? other_copies : find_shadowed(python_, paths, starts));
    return report;
  }

  void rehearse() {
    const SourceStates states = read_sources(runner_, workspace_);
    graft(states, wall_clock());
    runner_.skips(
        "give each library the changed files that it holds, and the others their published bytes");
  }

 private:
  InspectedWheel& present(const PublishedWheel& wheel) {
    return present_.at(static_cast<std::size_t>(wheel.recipe - workspace_.recipe.wheels.data()));
  }

  PublishedGrafts graft(const SourceStates& states, std::int64_t started) {
    std::map<std::string, std::string> intact;
    for (const PublishedWheel& wheel : base_.wheels)
      intact.merge(files_that_may_stay(wheel, present(wheel), extent_));
    const auto commands = compile_commands_of(runner_, workspace_, states,
                                              spec_maker(runner_, workspace_, preparation_));
    try {
      return graft_changes(
          {runner_, workspace_, base_, *commands, python_.executable, python_.site_packages},
          states, started, intact, timings_);
    } catch (const Error&) {
      throw_if_interrupted();
      warn_of_distant_checkouts(runner_, workspace_, base_);
      throw;
    }
  }

  // Those that are not Bazel's own.
  BuildReads reads_of(const PublishedGrafts& grafts) const {
    BuildReads reads;
    if (grafts.reads.empty()) return reads;
    Strings files(grafts.reads.begin(), grafts.reads.end());
    std::erase_if(files, [](const std::string& path) {
      return contains(path, "/execroot/") || contains(path, "/external/") || is_kept_by_bazel(path);
    });
    const BuildReads earlier = BuildReads::latest(workspace_, base_.wheels.at(0).recipe->name);
    for (const std::string& path : SourceCoverage(runner_, sources_of(workspace_)).uncovered(files))
      reads.add_file(BuildReads::Kind::file, path, earlier);
    return reads;
  }

  RefreshReport install_until_settled() {
    constexpr int kMostTries = 3;
    for (int tries = 1;; ++tries) {
      try {
        return install();
      } catch (const SavedMeanwhile& change) {
        if (tries == kMostTries)
          throw Error(change.what(), "run the command again when they are saved");
      }
    }
  }

  RefreshReport install() {
    timings_.enter("setup");
    const std::int64_t started = file_system_time(workspace_);
    wait_for_next_tick();
    const SourceStates states =
        read_sources(runner_, sources_of(workspace_), workspace_.cache(runner_));
    const PublishedGrafts grafts = graft(states, started);
    const BuildReads reads = reads_of(grafts);
    if (!reads.written_after(started).empty()) throw SavedMeanwhile();
    noted_.wait();
    timings_.enter("wait");
    const auto lock = Environment(runner_, workspace_).lock();
    timings_.enter("install");
    for (InspectedWheel& wheel : present_) {
      // With the signatures that the first look has renewed.
      std::optional<Receipt> stored = std::move(wheel.stored);
      wheel = inspect(receipts_, *wheel.recipe, wheel.receipt, python_.site_packages);
      wheel.stored = std::move(stored);
    }
    std::vector<ChangeSet> changes;
    for (const PublishedWheel& wheel : base_.wheels) {
      Provenance provenance =
          published_provenance(workspace_, python_, base_, *wheel.recipe, states);
      if (!grafts.reads.empty()) {
        reads.save(workspace_, wheel.recipe->name);
        provenance.reads = reads.id();
      }
      changes.push_back(decide(wheel, grafts.libraries, provenance, present(wheel),
                               python_.site_packages, extent_));
      if (changes.back().reason.cause != Reason::Cause::none)
        install_scripts(wheel, python_.executable);
    }
    commit(workspace_, python_, EnvironmentWriter(runner_, workspace_), std::move(present_),
           changes);
    install_start_hook(python_.site_packages);
    return report_of(grafts, changes);
  }

  RefreshReport report_of(const PublishedGrafts& grafts,
                          const std::vector<ChangeSet>& changes) const {
    RefreshReport report;
    Strings renewed;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const PublishedWheel& wheel = base_.wheels[i];
      const ChangeSet& change = changes[i];
      for (const std::string& path : keys_of(change.receipt.provenance.hot)) {
        if (change.files.contains(path)) renewed.push_back(fs::path(path).filename());
      }
      const auto earlier = installed_.find(change.wheel);
      if (earlier == installed_.end() && change.reason.cause == Reason::Cause::none) {
        report.wheels.push_back({change.wheel,
                                 change.files.empty() ? Action::unchanged : Action::patched,
                                 {},
                                 keys_of(change.files)});
      } else {
        report.wheels.push_back({change.wheel,
                                 Action::installed,
                                 earlier == installed_.end() ? change.reason : earlier->second,
                                 {},
                                 is_wheel_path(wheel.entry) ? wheel.entry : "",
                                 wheel.distribution + " " + wheel.version});
      }
    }
    const char* reason = !renewed.empty() ? "the sources differ from those of the published wheels"
                         : grafts.libraries.empty() ? "no change reaches a published library"
                                                    : "the installed libraries have these changes";
    report.hot = {renewed.empty() ? Way::none : Way::graft, reason, grafts.files, true};
    if (!renewed.empty())
      runner_.console().note(fmt::format("Grafted {} onto the published {}",
                                         summarize(grafts.files), summarize(renewed)));
    return report;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  Preparation& preparation_;
  const Python& python_;
  PublishedBase base_;
  std::map<std::string, Reason> installed_;
  Extent extent_;
  Timings& timings_;
  Receipts receipts_;
  std::vector<InspectedWheel> present_;  // All of the recipe's, in its order.
  std::future<void> noted_;
};

}  // namespace

RefreshReport refresh_prebuilt(const Runner& runner, const Workspace& workspace,
                               const Strings& wheels, Goal goal, const ProgramStarts& starts) {
  refuse_what_needs_a_build(workspace, wheels, goal);
  Timings timings("wait");
  const auto lock = workspace.lock(runner);
  timings.enter("setup");
  Preparation preparation(runner, workspace);
  std::optional<PrebuiltStart> start = set_up_prebuilt(runner, workspace, preparation, false);
  if (!start) return {};
  if (!start->installed.empty()) prepare_published(runner, workspace, start->base);
  std::erase_if(start->base.wheels, [&](const PublishedWheel& wheel) {
    return !wheels.empty() && !contains(wheels, wheel.recipe->name);
  });
  PrebuiltRefresh refresh(runner, workspace, preparation, std::move(*start),
                          goal == Goal::full ? Extent::whole : Extent::least, timings);
  if (runner.dry_run()) {
    refresh.rehearse();
    return {};
  }
  auto in_place = std::async(std::launch::async,
                             [&] { return read_editable_status(runner, workspace, starts); });
  RefreshReport report = refresh.run(starts);
  warn_of_other_checkout(in_place.get());
  if (wheels.empty()) warn_of_unpublished_wheels(workspace, preparation.python());
  report.seconds = timings.finish();
  return report;
}

}  // namespace jaxstack
