#include "loop/refresh.h"

#include <array>
#include <future>

#include "bazel/dist_folder.h"
#include "install/commit.h"
#include "install/decide.h"
#include "install/inspection.h"
#include "install/switch_build.h"
#include "loop/override_check.h"
#include "loop/refresh_prebuilt.h"
#include "loop/refresh_warnings.h"
#include "sources/pin_descent.h"

namespace jaxstack {
namespace {

// Takes the wheels' specs through Artifacts and ChangeSets to the commit. The caller holds the
// workspace's lock.
class Refresh {
 public:
  Refresh(const Runner& runner, const Workspace& workspace, const Python& python,
          const std::vector<BuildSpec>& specs, Goal goal, Timings& timings)
      : runner_(runner),
        workspace_(workspace),
        python_(python),
        specs_(specs),
        goal_(goal),
        timings_(timings),
        builder_(runner, workspace, timings),
        receipts_(workspace),
        patches_(check_patches(runner, workspace)) {
    load_receipts();
    for (const BuildSpec& spec : specs) outcomes_.push_back({spec.wheel->name});
  }

  std::vector<WheelOutcome> build_wheels() {
    const std::vector<Artifacts> artifacts = builder_.build(specs_);
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      if (!artifacts[i].provenance.settled || !pack(i, artifacts[i]).settled) {
        throw Error("no state of the sources would say what is in the wheels",
                    "run the command again; finished work is kept");
      }
      outcomes_[i].action = Action::built;
      outcomes_[i].reason = {specs_[i].plain ? Reason::Cause::inputs_hidden
                                             : Reason::Cause::asked_for};
    }
    return outcomes_;
  }

  std::vector<WheelOutcome> update_environment(const ProgramStarts& starts) {
    // These fit into the time that Bazel or the compiler takes anyway.
    auto shadowed = std::async(std::launch::async, [&, paths = installed_files()] {
      return find_shadowed(python_, paths, starts);
    });
    noted_ = std::async(std::launch::async, [this] { note_checksums(); });
    const std::vector<Receipt> receipts = goal_ == Goal::hot ? install_hot() : install_built();

    for (std::size_t i = 0; i < specs_.size(); ++i) {
      stored_[specs_[i].wheel] = receipts[i];
      if (i == 0 || outcomes_[i].action == Action::installed)
        warn_of_mismatches(python_, specs_[i], receipts[i]);
    }
    std::map<std::string, std::string> other_copies = shadowed.get();
    const auto may_change_imports = [&](const WheelOutcome& each) {
      return each.action == Action::installed ||
             (each.action == Action::patched && !other_copies.empty());
    };
    if (std::any_of(outcomes_.begin(), outcomes_.end(), may_change_imports))
      other_copies = find_shadowed(python_, installed_files(), starts);
    warn_of_shadowed(other_copies);
    return outcomes_;
  }

  const std::optional<HotReport>& hot_report() const { return hot_report_; }

  void rehearse() {
    try {
      if (goal_ == Goal::hot) return rehearse_hot();
    } catch (const std::exception& thrown) {
      runner_.skips(HotReport{Way::bazel, HotBuild::reason_for_bazel(thrown)}.describe());
    }
    std::vector<Artifacts> artifacts = builder_.rehearse_build(specs_);
    std::vector<InspectedWheel> wheels = inspect_all();
    const std::vector<ChangeSet> changes = decide_all(wheels, artifacts);
    Strings files;
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      if (goal_ != Goal::build) runner_.skips(changes[i].describe());
      if (changes[i].kind != ChangeSet::Kind::install_wheel) continue;
      builder_.rehearse_pack(specs_[i]);
      files.push_back(DistFolder(workspace_, workspace_.settings.profile).path() /
                      (specs_[i].wheel->distribution + "-*.whl"));
    }
    if (goal_ != Goal::build && !files.empty())
      EnvironmentWriter(runner_, workspace_).install(files);
  }

 private:
  // The hot path only ever replaces libraries.
  enum class Packing : std::uint8_t { allowed, needs_bazel };

  void load_receipts() {
    for (const WheelRecipe& wheel : workspace_.recipe.wheels)
      stored_[&wheel] = receipts_.load(wheel.name);
  }

  std::vector<Receipt> install(std::vector<Artifacts> artifacts, Packing packing) {
    noted_.wait();
    // Only now, since the build may have taken an hour.
    timings_.enter("wait");
    const auto lock = Environment(runner_, workspace_).lock();
    timings_.enter("install");
    std::vector<InspectedWheel> wheels = inspect_all();
    std::vector<ChangeSet> changes = decide_all(wheels, artifacts);
    if (packing == Packing::needs_bazel) {
      for (const ChangeSet& change : changes) {
        if (change.kind == ChangeSet::Kind::install_wheel)
          refuse_whole_wheel(change.wheel, change.reason);
      }
    }
    note_idle_edits(runner_, wheels, changes);
    std::vector<Receipt> receipts = commit(
        workspace_, python_, EnvironmentWriter(runner_, workspace_), std::move(wheels), changes,
        [&](const ChangeSet& change) { return pack_for(change, changes, artifacts); });
    install_start_hook(python_.site_packages);
    return receipts;
  }

  std::vector<Receipt> install_built() {
    const auto is_proved = [this](const BuildSpec& spec, const Artifacts& built) {
      const std::optional<Receipt>& receipt = stored_.at(spec.wheel);
      // The hot path has asked for a build that it can start from.
      return goal_ != Goal::hot && receipt && receipt->provenance.settled &&
             receipt->inputs == built.digests &&
             receipt->provenance.sources == built.provenance.sources;
    };
    return install(builder_.build(specs_, is_proved), Packing::allowed);
  }

  [[noreturn]] static void refuse_whole_wheel(const std::string& wheel, const Reason& reason) {
    throw NeedsBazel(refused::kWholeWheel, wheel, reason.describe());
  }

  // Asked before compiling, which would then be in vain.
  void refuse_whole_wheels(std::vector<InspectedWheel>& wheels,
                           std::vector<Artifacts> outline) const {
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      InspectedWheel& wheel = wheel_of(specs_[i], wheels);
      gather_evidence(wheel, outline[i], wheels, python_.site_packages);
      const Reason reason = reason_for_whole_wheel(wheel.receipt, wheel.installed, outline[i]);
      if (reason.cause != Reason::Cause::none) refuse_whole_wheel(wheel.recipe->name, reason);
    }
  }

  void rehearse_hot() {
    HotBuild hot(runner_, workspace_, specs_, timings_);
    std::vector<InspectedWheel> wheels = inspect_all();
    std::vector<Artifacts> outline = hot.outline();
    refuse_whole_wheels(wheels, outline);
    hot.compile();
    for (const ChangeSet& change : decide_all(wheels, outline)) runner_.skips(change.describe());
  }

  std::vector<Receipt> try_hot() {
    timings_.enter("setup");
    HotBuild hot(runner_, workspace_, specs_, timings_);
    std::vector<InspectedWheel> wheels = inspect_all();
    refuse_whole_wheels(wheels, hot.outline());
    hot.compile();
    std::vector<Receipt> receipts = install(hot.finish(wheels), Packing::needs_bazel);
    hot_report_ = hot.report();
    runner_.console().note(hot_report_->describe());
    hot.look_ahead();
    return receipts;
  }

  std::vector<Receipt> install_hot() {
    constexpr int kMostTries = 3;
    for (int tries = 1; !hot_report_; ++tries) {
      try {
        return try_hot();
      } catch (const NeedsBazel& refusal) {
        if (tries == kMostTries || !refusal.is(refused::kKeepsChanging))
          hot_report_ = {Way::bazel, HotBuild::reason_for_bazel(refusal)};
      } catch (const std::exception& failure) {
        hot_report_ = {Way::bazel, HotBuild::reason_for_bazel(failure)};
        HotBuild::forget(workspace_, specs_);
        // A commit that has failed half way has said so in its receipts.
        noted_.wait();
        load_receipts();
      }
    }
    runner_.console().note(hot_report_->describe());
    std::vector<Receipt> receipts = install_built();
    timings_.enter("setup");
    if (workspace_.settings.hot.debug) {
      // Bazel's build has no lines, but the files to stop in can now be grafted onto it.
      load_receipts();
      try {
        return try_hot();
      } catch (const NeedsBazel& refusal) {
        Console::warn(std::string("the debugger has no lines, because ") + refusal.what(),
                      "leave out --hot");
      }
    }
    HotBuild::look_ahead(runner_, workspace_, specs_);
    return receipts;
  }

  bool wants_least() const { return goal_ == Goal::refresh || goal_ == Goal::hot; }

  std::vector<InspectedWheel> inspect_all() const {
    std::vector<InspectedWheel> wheels;
    for (const auto& [wheel, receipt] : stored_)
      wheels.push_back(inspect(receipts_, *wheel, receipt, python_.site_packages));
    return wheels;
  }

  InspectedWheel& wheel_of(const BuildSpec& spec, std::vector<InspectedWheel>& wheels) const {
    return wheels.at(static_cast<std::size_t>(spec.wheel - workspace_.recipe.wheels.data()));
  }

  std::vector<ChangeSet> decide_all(std::vector<InspectedWheel>& wheels,
                                    std::vector<Artifacts>& artifacts) {
    std::vector<ChangeSet> changes;
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      InspectedWheel& wheel = wheel_of(specs_[i], wheels);
      artifacts[i].provenance.patches = patches_;
      gather_evidence(wheel, artifacts[i], wheels, python_.site_packages);
      const ChangeSet& change =
          changes.emplace_back(decide(wheel.recipe->name, wheel.receipt, wheel.installed,
                                      artifacts[i], wants_least() ? Extent::least : Extent::whole));
      outcomes_[i].reason = change.reason;
      outcomes_[i].replaced = keys_of(change.files);
      outcomes_[i].action = change.kind == ChangeSet::Kind::install_wheel ? Action::installed
                            : change.files.empty()                        ? Action::unchanged
                                                                          : Action::patched;
    }
    return changes;
  }

  WholeWheel pack_for(const ChangeSet& change, const std::vector<ChangeSet>& changes,
                      const std::vector<Artifacts>& artifacts) {
    const auto i = static_cast<std::size_t>(&change - changes.data());
    if (wants_least() || specs_[i].plain)
      runner_.console().note(
          fmt::format("{}: needs the whole wheel: {}", change.wheel, change.reason.describe()));
    WholeWheel whole = pack(i, artifacts[i]);
    timings_.enter("install");
    whole.info = WheelInfo::read(whole.file);
    return whole;
  }

  // Leaves the wheel in dist/, where one that was made from the same inputs will do.
  WholeWheel pack(std::size_t i, const Artifacts& artifacts) {
    const BuildSpec& spec = specs_[i];
    const DistFolder dist(workspace_, artifacts.provenance.variant.profile);
    timings_.enter("pack");
    WholeWheel whole = {
        .file = {}, .info = {}, .artifacts = artifacts, .extras = spec.choices.additions.extras};
    whole.file =
        (goal_ == Goal::full ? std::nullopt : dist.find(spec.wheel->name, &artifacts)).value_or("");
    if (whole.file.empty()) {
      PackedWheel packed = builder_.pack(spec, artifacts);
      whole.settled = packed.artifacts.provenance.settled;
      if (whole.settled || goal_ != Goal::build) whole.file = dist.add(spec.wheel->name, packed);
      fs::remove_all(spec.output);
      whole.artifacts = std::move(packed.artifacts);
      whole.artifacts.provenance.settled = whole.settled && artifacts.provenance.settled;
    }
    outcomes_[i].file = whole.file;
    return whole;
  }

  // By wheel.
  std::map<std::string, Strings> installed_files() const {
    std::map<std::string, Strings> paths;
    for (const BuildSpec& spec : specs_) {
      if (const std::optional<Receipt>& receipt = stored_.at(spec.wheel))
        paths[spec.wheel->name] = keys_of(receipt->files);
    }
    return paths;
  }

  // For the libraries that may become `previous`.
  void note_checksums() const {
    for (const auto& [wheel, receipt] : stored_) {
      if (receipt) BuildStore(workspace_).objects().note_checksums(python_.site_packages, *receipt);
    }
  }

  const Runner& runner_;
  const Workspace& workspace_;
  const Python& python_;
  const std::vector<BuildSpec>& specs_;
  Goal goal_;
  Timings& timings_;
  Builder builder_;
  Receipts receipts_;
  PatchStates patches_;
  // In the recipe's order. Only this workspace writes them, so they are not read again for each
  // step.
  std::map<const WheelRecipe*, std::optional<Receipt>> stored_;
  std::vector<WheelOutcome> outcomes_;
  std::optional<HotReport> hot_report_;
  std::future<void> noted_;
};

}  // namespace

std::string_view name_of(Action action) {
  constexpr std::array<std::string_view, 4> kNames = {"unchanged", "patched", "installed", "built"};
  return kNames.at(static_cast<std::size_t>(action));
}

std::string WheelOutcome::describe(const Workspace& workspace) const {
  if (action == Action::unchanged) return wheel + ": up to date";
  if (action == Action::patched) return wheel + ": replaced " + summarize(replaced, 8);
  if (!published.empty()) return wheel + ": installed the published " + published;
  return fmt::format("{}: {} {}", wheel, name_of(action), relative_inside(file, workspace.root));
}

RefreshReport refresh(const Runner& runner, const Workspace& workspace, const Strings& wheels,
                      Goal goal, const ProgramStarts& starts) {
  if (workspace.settings.prebuilt.is_on())
    return refresh_prebuilt(runner, workspace, wheels, goal, starts);
  const Wheels selected = workspace.recipe.select(wheels);
  refuse_retired(workspace);
  Timings timings("wait");
  const auto lock = workspace.lock(runner);
  timings.enter("setup");
  if (!selected.empty()) find_bazel(runner, workspace, workspace.bazel_workspace());
  Preparation preparation(runner, workspace);
  preparation.check(selected);
  preparation.set_up(false);
  warn_of_astray_checkouts(runner, workspace);
  const std::vector<BuildSpec> specs = preparation.specs_to_build(selected);
  const Python& python = preparation.python();
  if (runner.dry_run()) {
    if (!specs.empty()) Refresh(runner, workspace, python, specs, goal, timings).rehearse();
    return {};
  }
  check_overrides(runner, workspace, preparation, specs, timings);
  if (goal == Goal::build) {
    auto outcomes = specs.empty()
                        ? std::vector<WheelOutcome>()
                        : Refresh(runner, workspace, python, specs, goal, timings).build_wheels();
    return {std::move(outcomes), timings.finish()};
  }
  auto in_place = std::async(std::launch::async,
                             [&] { return read_editable_status(runner, workspace, starts); });
  RefreshReport report;
  if (!specs.empty()) {
    Refresh run(runner, workspace, python, specs, goal, timings);
    report.wheels = run.update_environment(starts);
    report.hot = run.hot_report();
  }
  warn_of_other_checkout(in_place.get());
  if (wheels.empty()) warn_of_wheels_left_out(runner, workspace);
  report.seconds = timings.finish();
  return report;
}

}  // namespace jaxstack
