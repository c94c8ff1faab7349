#include "hot/hot_build.h"

#include <array>
#include <future>

#include "hot/background.h"
#include "hot/library_maker.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/parallel.h"

namespace jaxstack {
namespace {

std::string graft_obstacle_of(const PlannedLibrary& library) {
  for (const PlannedCompile* compile : library.compiles) {
    if (compile->job.is_assembly()) return compile->shown + " is assembly";
    if (const auto option = compile->job.graft_obstacle())
      return fmt::format("{} is compiled with {}", compile->shown, *option);
  }
  return "";
}

std::vector<const LinkJob*> graftable_jobs(const HotPlan& plan) {
  std::vector<const LinkJob*> jobs;
  for (const auto& entry : plan.libraries()) {
    if (graft_obstacle_of(entry.second).empty()) jobs.push_back(&entry.second.job);
  }
  return jobs;
}

void start_work_ahead(const Runner& runner, const Workspace& workspace, HotPlan& plan) {
  const HotFolders folders(workspace);
  if (plan.compiles().empty()) plan.add_likely_edits();
  for (const auto& entry : plan.compiles())
    HotCompiler({runner, workspace, plan.sources(), plan.started()}, entry.second).look_ahead();
  std::vector<const LinkJob*> jobs = graftable_jobs(plan);
  std::erase_if(jobs, [](const LinkJob* job) { return is_prepared(*job); });
  prepare_grafts_later(runner, folders, jobs);
}

// The digest of the input from which the environment has its library; "" if that was changed there.
std::string intact_digest(const Receipt& receipt, const Installed& installed,
                          const std::string& input) {
  const auto is_changed = [&](const Library& library) {
    return library.input == input && contains(installed.details, library.path);
  };
  return std::any_of(receipt.payload.begin(), receipt.payload.end(), is_changed)
             ? ""
             : receipt.inputs.at(input);
}

// The refresh has done its job by then. The next one meets the same trouble if it still matters.
void without_failing(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    throw_if_interrupted();
  }
}

}  // namespace

std::string_view name_of(Way way) {
  constexpr std::array<std::string_view, 4> kNames = {"none", "graft", "link", "bazel"};
  return kNames.at(static_cast<std::size_t>(way));
}

std::string HotReport::describe() const {
  const std::string what = summarize(files) + (is_optimized ? "" : " at -O0");
  switch (way) {
    case Way::graft:
      return fmt::format("Hot: graft of {}, because {}", what, reason);
    case Way::link:
      return fmt::format("Hot: replayed link with {}, because {}", what, reason);
    case Way::bazel:
      return "Hot: Bazel builds, because " + reason;
    case Way::none:
      break;
  }
  return "Hot: nothing to build, because " + reason;
}

HotBuild::HotBuild(const Runner& runner, const Workspace& workspace,
                   const std::vector<BuildSpec>& specs, Timings& timings)
    : runner_(runner),
      workspace_(workspace),
      timings_(timings),
      plan_(runner, workspace, specs, true),
      report_{Way::none,
              plan_.compiles().empty() ? "the compiled sources are as Bazel last built them"
                                       : "the installed libraries have these objects",
              {},
              workspace.settings.hot.optimize} {
  for (const auto& entry : plan_.compiles()) {
    if (!contains(report_.files, entry.second.shown)) report_.files.push_back(entry.second.shown);
  }
}

std::vector<Artifacts> HotBuild::outline() const {
  std::vector<Artifacts> all;
  for (const HotPlan::Wheel& wheel : plan_.wheels()) {
    Artifacts& artifacts = all.emplace_back(wheel.build.artifacts);
    artifacts.provenance.variant = wheel.spec->choices.variant;
    artifacts.provenance.reads = wheel.reads.id();
    artifacts.provenance.command = wheel.spec->packing_command().command().display();
    artifacts.provenance.sources =
        states_for(workspace_, *wheel.spec->wheel, plan_.sources().states());
    artifacts.digests.merge(digests_of(artifacts.stamps = wheel.spec->stamps));
    for (const auto& entry : wheel.libraries) artifacts.unmade.insert(entry.first);
  }
  return all;
}

void HotBuild::compile() {
  std::vector<const PlannedCompile*> compiles;
  for (const auto& entry : plan_.compiles()) compiles.push_back(&entry.second);
  const HotFolders folders(workspace_);
  if (runner_.dry_run()) {
    for (const PlannedCompile* each : compiles)
      runner_.run(each->job.command({"-c", each->job.source, "-o", "/dev/null"}));
    for (const auto& entry : plan_.libraries())
      runner_.skips("graft the new code into a copy of " + entry.second.job.name() +
                    ", or replay its link");
    return;
  }
  timings_.enter("compile");
  folders.prune();
  // Usually the last refresh has left all this ready.
  auto prepared = std::async(std::launch::async, [&, jobs = graftable_jobs(plan_)] {
    for (const LinkJob* job : jobs) prepare_graft(*job);
  });
  std::map<const PlannedCompile*, HotObject> objects;
  for (const PlannedCompile* each : compiles) objects[each];
  const std::int64_t jobs = workspace_.settings.jobs;
  in_parallel(
      compiles.size(),
      jobs > 0 ? static_cast<std::size_t>(jobs) : std::thread::hardware_concurrency(),
      [&](std::size_t i, std::size_t) {
        const PlannedCompile& each = *compiles[i];
        objects.at(&each) =
            HotCompiler({runner_, workspace_, plan_.sources(), plan_.started()}, each).compile();
      });
  timings_.enter("link");
  prepared.get();
  for (auto& entry : plan_.libraries()) {
    for (const PlannedCompile* each : entry.second.compiles)
      entry.second.job.replaced[each->step.object] = objects.at(each);
  }
}

// Makes nothing if what it would make is what was made last, and that is installed.
FinishedLibrary HotBuild::make(const PlannedLibrary& library, const std::string& built_digest,
                               const SearchPath& search_path, const std::string& installed_digest) {
  constexpr int kMadeVersion = 1;
  FinishedLibrary finished = {{}, installed_digest, {false, {}, report_.is_optimized}};
  for (const PlannedCompile* compile : library.compiles)
    finished.note.files.push_back(compile->shown);
  std::string key = JAXSTACK_VERSION " " + built_digest;
  for (const auto& [path, object] : library.job.replaced)
    key += fmt::format(" {} {}", path, object.digest);
  key = sha256(key);
  // Each wheel may give the library a search path of its own.
  const fs::path record =
      library.job.folder /
      fmt::format("made-{}.json",
                  sha256(to_line({search_path.tag, search_path.value})).substr(0, 8));
  if (const std::optional<Json> last = load_state(record, kMadeVersion);
      last && last->value("key", "") == key && last->at("sha256") == installed_digest) {
    finished.note.is_grafted = last->at("is_grafted");
    return finished;
  }

  const MadeLibrary made =
      make_library(runner_, library.job, search_path, graft_obstacle_of(library));
  finished.file = made.file.file;
  finished.sha256 = made.file.sha256;
  finished.note.is_grafted = made.way == Way::graft;
  save_state(record, kMadeVersion,
             {{"key", key}, {"sha256", finished.sha256}, {"is_grafted", finished.note.is_grafted}});
  if (made.way > report_.way) {
    report_.way = made.way;
    report_.reason =
        made.way == Way::graft
            ? "all that changed is in " +
                  std::string(plan_.compiles().size() == 1 ? "that object" : "those objects")
            : fmt::format("in {}, {}", library.job.name(), made.reason);
  }
  return finished;
}

std::vector<Artifacts> HotBuild::finish(const std::vector<InspectedWheel>& present) {
  std::vector<Artifacts> all = outline();
  for (std::size_t i = 0; i < all.size(); ++i) {
    Artifacts& artifacts = all[i];
    const HotPlan::Wheel& wheel = plan_.wheels()[i];
    const InspectedWheel& there =
        *std::find_if(present.begin(), present.end(),
                      [&](const InspectedWheel& each) { return each.recipe == wheel.spec->wheel; });
    const Receipt& receipt = there.receipt.value();
    if (artifacts.provenance.reads != wheel.build.artifacts.provenance.reads)
      wheel.reads.save(workspace_, wheel.spec->wheel->name);
    for (const Library& library : receipt.payload) {
      const std::string& input = library.input;
      const std::string installed = intact_digest(receipt, there.installed, input);
      std::string& digest = artifacts.digests.at(input);
      if (artifacts.unmade.erase(input) != 0) {
        digest = (artifacts.finished[input] =
                      make(*wheel.libraries.at(input), digest, library.packaged, installed))
                     .sha256;
      } else if (digest != installed && !artifacts.finished.contains(input)) {
        BuildOutputs{artifacts.provenance.execution_root, artifacts.built_at}.require_unchanged(
            artifacts.files.at(input).path);
      }
    }
  }
  return all;
}

std::string HotBuild::reason_for_bazel(const std::exception& thrown) {
  throw_if_interrupted();
  if (dynamic_cast<const MistakeInSource*>(&thrown) != nullptr) throw;
  const bool is_refusal = dynamic_cast<const NeedsBazel*>(&thrown) != nullptr;
  return fmt::format("{}{}", is_refusal ? "" : "the hot path failed: ", thrown.what());
}

void HotBuild::forget(const Workspace& workspace, const std::vector<BuildSpec>& specs) {
  for (const BuildSpec& spec : specs)
    WheelIndex::forget(HotFolders(workspace).wheel(spec.wheel->name));
}

void HotBuild::look_ahead() {
  without_failing([&] { start_work_ahead(runner_, workspace_, plan_); });
}

void HotBuild::look_ahead(const Runner& runner, const Workspace& workspace,
                          const std::vector<BuildSpec>& specs) {
  without_failing([&] {
    HotPlan plan(runner, workspace, specs, !fs::exists(HotFolders(workspace).root()));
    start_work_ahead(runner, workspace, plan);
  });
}

}  // namespace jaxstack
