#include "loop/prepare_prebuilt.h"

#include "bazel/servers.h"
#include "install/commit.h"
#include "install/requirements.h"
#include "install/switch_build.h"
#include "prebuilt/entries.h"
#include "prebuilt/installation.h"
#include "prebuilt/placement.h"
#include "prebuilt/pristine.h"
#include "prebuilt/proof_choice.h"
#include "prebuilt/published.h"
#include "sources/checkouts.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "wheel/requirement.h"

namespace jaxstack {
namespace {

// What a sparse checkout leaves out is as the base has it.
SourceState state_at_base(const SourceBase& base, const SourceState& present) {
  return {base.source.name, base.source.path, base.commit, "", {}, present.left_out};
}

class PrebuiltSetup {
 public:
  PrebuiltSetup(const Runner& runner, const Workspace& workspace, Preparation& preparation,
                std::vector<PublishedWheel> wheels, bool again)
      : runner_(runner),
        workspace_(workspace),
        preparation_(preparation),
        python_(preparation.python()),
        wheels_(std::move(wheels)),
        again_(again) {}

  std::optional<PrebuiltStart> run() {
    const std::optional<BaseCommits> kept = kept_base_commits(runner_, workspace_, wheels_);
    const bool is_new = !kept || (again_ && !kept->is_sure);
    if (is_new &&
        runner_.skips(
            "find the commits that the wheels were built from, and clone what is missing"))
      return std::nullopt;
    commits_ =
        is_new ? find_base_commits(runner_, workspace_, wheels_) : kept.value_or(BaseCommits());
    ensure_checkouts(runner_, workspace_, again_);
    remember_outside_checkouts(runner_, workspace_);
    if (is_new || again_) place_checkouts();
    if (is_new) keep_base_commits(runner_, workspace_, wheels_, commits_);
    for (const Source& source : sources_of(workspace_)) {
      if (commits_.sources.at(source.name).size() > 1) choose_base(source);
    }
    PrebuiltStart start = {base_of(workspace_, wheels_, commits_)};
    install_missing(start);
    try {
      install_requirements(runner_, workspace_, python_, preparation_.facts(), {}, again_,
                           requirements());
    } catch (const Error&) {
      // A checkout of another release asks for other wheels.
      throw_if_interrupted();
      if (!warn_of_distant_checkouts(runner_, workspace_, start.base)) throw;
      throw needs_own_build("the checkout's requirements cannot be installed beside them",
                            "move it as said above");
    }
    return start;
  }

 private:
  void place_checkouts() const {
    for (const Source& source : sources_of(workspace_)) {
      const Placement placement(runner_, source, wheels_.at(0).version);
      if (again_ || placement.is_new_clone())
        placement.move_if_untouched(commits_.sources.at(source.name).at(0).commit);
    }
  }

  // A proof needs the compiler, which `develop` can do without, and so can a refresh of no edit.
  void choose_base(const Source& source) {
    std::vector<BaseCandidate>& candidates = commits_.sources.at(source.name);
    const PublishedBase base = base_of(workspace_, wheels_, commits_);
    const PublishedWheel* wheel = wheel_without_commit(base.wheels);
    const SourceStates present = read_sources(runner_, workspace_);
    bool is_edited = false;
    for (std::size_t i = 0; i < present.size(); ++i) {
      const SourceBase& each = base.sources.at(i);
      is_edited =
          is_edited ||
          (each.source.name == source.name &&
           !changed_files(runner_, source, state_at_base(each, present[i]), present[i]).empty());
    }
    if (wheel == nullptr || !(again_ || is_edited)) return;
    const std::string question = fmt::format("which of {} commits of {} {} was built from",
                                             candidates.size(), source.name, wheel->distribution);
    if (runner_.skips("prove " + question)) return;
    runner_.console().note("Proving " + question);
    Strings ids;
    for (const BaseCandidate& candidate : candidates) ids.push_back(candidate.commit);
    std::optional<std::string> chosen;
    try {
      const auto commands = compile_commands_of(runner_, workspace_, present,
                                                spec_maker(runner_, workspace_, preparation_));
      chosen = choose_by_proof(
          {runner_, workspace_, base, *commands, python_.executable, python_.site_packages}, *wheel,
          source, ids);
    } catch (const Error& error) {
      if (!again_ || error.status() == Exit::interrupted) throw;
      return Console::warn(fmt::format("cannot prove yet {}: {}", question, error.what()),
                           "the first edit tries again, and so does `jaxstack develop`");
    }
    if (!chosen) {
      Console::warn(fmt::format("{} matches none of the likely commits of {}, so {} is taken",
                                wheel->distribution, source.name, short_commit(ids[0])),
                    "an edit of a file that differs there will be refused");
    }
    std::erase_if(candidates, [&](const BaseCandidate& each) {
      return each.commit != chosen.value_or(ids[0]);
    });
    commits_.is_sure = chosen.has_value();
    if (again_) place_checkouts();
    keep_base_commits(runner_, workspace_, wheels_, commits_);
  }

  // As published, so that the installer finds them there and leaves them alone.
  void install_missing(PrebuiltStart& start) const {
    std::vector<const PublishedWheel*> missing;
    for (const PublishedWheel& wheel : start.base.wheels) {
      const auto is_ours = [&] {
        const std::optional<Receipt> receipt = Receipts(workspace_).load(wheel.recipe->name);
        return receipt && receipt->provenance.is_published();
      };
      if (has_metadata_of(wheel, python_.site_packages) && (!again_ || is_ours())) continue;
      if (!runner_.skips(
              fmt::format("install the published {} {}", wheel.distribution, wheel.version)))
        missing.push_back(&wheel);
    }
    if (missing.empty()) return;
    SourceStates states = read_sources(runner_, workspace_);
    for (std::size_t i = 0; i < states.size(); ++i)
      states[i] = state_at_base(start.base.sources.at(i), states[i]);
    const auto lock = Environment(runner_, workspace_).lock();
    const Receipts receipts(workspace_);
    std::vector<InspectedWheel> present;
    std::vector<ChangeSet> changes;
    for (const WheelRecipe& recipe : workspace_.recipe.wheels) {
      present.push_back(
          inspect(receipts, recipe, receipts.load(recipe.name), python_.site_packages));
      for (const PublishedWheel* wheel : missing) {
        if (wheel->recipe != &recipe) continue;
        changes.push_back(decide(
            *wheel, {}, published_provenance(workspace_, python_, start.base, recipe, states),
            present.back(), python_.site_packages, Extent::least));
        start.installed[recipe.name] = changes.back().reason;
        install_scripts(*wheel, python_.executable);
      }
    }
    commit(workspace_, python_, EnvironmentWriter(runner_, workspace_), std::move(present),
           changes);
    install_start_hook(python_.site_packages);
  }

  PublishedRequirements requirements() const {
    PublishedRequirements published = {.others = PublishedEntries::of(workspace_).others};
    for (const PublishedWheel& wheel : wheels_) {
      const Strings extras =
          is_wheel_path(wheel.entry) ? Strings() : Requirement::parse(wheel.entry).extras;
      published.pins.push_back(fmt::format("{}{}=={}", wheel.distribution,
                                           extras.empty() ? "" : "[" + join(extras, ",") + "]",
                                           wheel.version));
      published.origins.push_back(wheel.entry);
    }
    for (const std::string& entry : workspace_.settings.prebuilt.wheels)
      published.state += entry_signature(workspace_, entry) + "\n";
    published.state = sha256(published.state);
    return published;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  Preparation& preparation_;
  const Python& python_;
  std::vector<PublishedWheel> wheels_;
  bool again_;
  BaseCommits commits_;
};

}  // namespace

std::optional<PrebuiltStart> set_up_prebuilt(const Runner& runner, const Workspace& workspace,
                                             Preparation& preparation, bool again) {
  std::optional<std::vector<PublishedWheel>> wheels =
      unpack_published(runner, workspace, preparation.python());
  if (wheels) return PrebuiltSetup(runner, workspace, preparation, std::move(*wheels), again).run();
  runner.skips("install those wheels, and find the commits that they were built from");
  return std::nullopt;
}

bool warn_of_distant_checkouts(const Runner& runner, const Workspace& workspace,
                               const PublishedBase& base) {
  const BaseCommits commits = last_base_commits(workspace).value_or(BaseCommits());
  Strings told;
  for (const SourceBase& each : base.sources) {
    const auto candidates = commits.sources.find(each.source.name);
    if (candidates == commits.sources.end() || contains(told, each.commit)) continue;
    if (const auto distance = Placement(runner, each.source, base.wheels.at(0).version)
                                  .distance_from(candidates->second.at(0))) {
      Console::warn(distance->what(), distance->hint());
      told.push_back(each.commit);
    }
  }
  return !told.empty();
}

SpecMaker spec_maker(const Runner& runner, const Workspace& workspace, Preparation& preparation) {
  return [&](const WheelRecipe& wheel) {
    BuildSpec spec = with_server(runner, workspace, preparation.specs({&wheel}).at(0));
    preparation.keep_detected();
    return spec;
  };
}

Provenance published_provenance(const Workspace& workspace, const Python& python,
                                const PublishedBase& base, const WheelRecipe& wheel,
                                const SourceStates& states) {
  Provenance provenance;
  provenance.variant.profile = workspace.settings.profile;
  provenance.configuration = prebuilt_configuration(workspace, python);
  // Of every source, since the graft goes by what a library holds.
  provenance.sources = states;
  provenance.bazel_workspace = workspace.bazel_workspace(wheel);
  for (const SourceBase& each : base.sources)
    provenance.published_base[each.source.name] = each.commit;
  return provenance;
}

void refuse_if_prebuilt(const Workspace& workspace, const std::string& what,
                        const std::string& otherwise) {
  if (!workspace.settings.prebuilt.is_on()) return;
  throw usage_error(what + " needs a build from source, and this workspace uses published wheels",
                    fmt::format("{}{}run `jaxstack develop --no-prebuilt` to build from source",
                                otherwise, otherwise.empty() ? "" : ", or "));
}

}  // namespace jaxstack
