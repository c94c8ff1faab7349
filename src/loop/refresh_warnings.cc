#include "loop/refresh_warnings.h"

#include <future>

#include "install/environment.h"
#include "loop/unbuilt_edits.h"
#include "sources/patches.h"
#include "sources/workspace_sources.h"
#include "wheel/installed.h"

namespace jaxstack {

PatchStates check_patches(const Runner& runner, const Workspace& workspace) {
  PatchStates states;
  for (const PatchSeries& series : PatchSeries::of(runner, workspace)) {
    warn_of_absent_patches(series);
    for (const ListedPatch& patch : series.patches())
      states[series.source().name][patch.name] = name_of(patch.state);
  }
  return states;
}

void warn_of_mismatches(const Python& python, const BuildSpec& spec, const Receipt& receipt) {
  for (const InstalledDistribution& other :
       InstalledDistribution::find(python.site_packages, spec.wheel->distribution)) {
    if (other.name() == receipt.distribution) continue;
    Console::warn(fmt::format("{} is installed beside {}, and JAX may load either", other.name(),
                              receipt.distribution),
                  "run `jaxstack run -- pip uninstall " + other.name() + "`");
  }
  const std::string& partner = spec.choices.additions.same_version_as;
  if (partner.empty()) return;
  for (const InstalledDistribution& other :
       InstalledDistribution::find(python.site_packages, partner)) {
    // JAX compares only the leading numbers.
    if (version_numbers(other.version()) == version_numbers(receipt.distribution_version)) continue;
    Console::warn(
        fmt::format("{} {} does not match {} {}, so JAX will pass over its kernels",
                    receipt.distribution, receipt.distribution_version, partner, other.version()),
        "build a matching one with `jaxstack refresh " + partner + "`");
  }
}

void warn_of_shadowed(const std::map<std::string, std::string>& other_copies) {
  for (const auto& [name, other] : other_copies) {
    Console::warn(fmt::format("{} is shadowed: {}", name, other),
                  "remove that copy, take it off PYTHONPATH, or run from another folder");
  }
}

void warn_of_other_checkout(const std::optional<EditableStatus>& status) {
  if (status && status->state != State::current)
    warn_of_shadowed({{status->module, status->describe()}});
}

void warn_of_other_copies(const Runner& runner, const Workspace& workspace,
                          const ProgramStarts& starts) {
  auto in_place = std::async(std::launch::async,
                             [&] { return read_editable_status(runner, workspace, starts); });
  const Python python = Environment(runner, workspace).find().value_or(Python());
  const Receipts receipts(workspace);
  std::map<std::string, Strings> paths;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const InspectedWheel found =
        inspect(receipts, wheel, receipts.load(wheel.name), python.site_packages);
    if (found.receipt && found.installed.condition == Condition::intact)
      paths[wheel.name] = keys_of(found.receipt->files);
  }
  warn_of_shadowed(find_shadowed(python, paths, starts));
  warn_of_other_checkout(in_place.get());
}

void warn_of_hot_libraries(const Workspace& workspace) {
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const std::optional<Receipt> receipt = Receipts(workspace).load(wheel.name);
    if (!receipt || receipt->provenance.hot.empty() || receipt->provenance.is_published()) continue;
    Console::warn(
        summarize(keys_of(receipt->provenance.hot)) + " is hot, so lines may be missing or wrong",
        "leave out --no-refresh");
  }
}

void warn_of_wheels_left_out(const Runner& runner, const Workspace& workspace) {
  const auto& wheels = workspace.recipe.wheels;
  const Receipts receipts(workspace);
  const auto is_extra = [&](const WheelRecipe& wheel) {
    return !wheel.is_default && receipts.load(wheel.name);
  };
  if (std::any_of(wheels.begin(), wheels.end(), is_extra)) {
    for (const WheelStatus& status : read_status(runner, workspace)) {
      if (status.wheel->is_default || status.state == State::current) continue;
      Console::warn(fmt::format("{} is {}: {}", status.wheel->name, name_of(status.state),
                                summarize(status.reasons, 1)),
                    fmt::format("run `jaxstack refresh {}`", status.wheel->name));
    }
  } else if (workspace.recipe.select({}).empty()) {
    for (const UnbuiltEdits& edits :
         find_unbuilt_edits(runner, workspace, read_sources(runner, workspace)))
      Console::warn(fmt::format("{} is not built here: {}", edits.wheel, edits.describe()),
                    "run `" + edits.command() + "`");
  }
}

void note_idle_edits(const Runner& runner, const std::vector<InspectedWheel>& wheels,
                     const std::vector<ChangeSet>& changes) {
  const auto unbuilt = std::find_if(wheels.begin(), wheels.end(), [](const InspectedWheel& wheel) {
    return is_left_to_the_release(*wheel.recipe, wheel.receipt.has_value());
  });
  const auto is_kept = [](const ChangeSet& change) { return change.kind == ChangeSet::Kind::keep; };
  if (unbuilt == wheels.end() || !std::all_of(changes.begin(), changes.end(), is_kept)) return;
  const auto first = std::find_if(wheels.begin(), wheels.end(), [&](const InspectedWheel& wheel) {
    return wheel.recipe->name == changes.at(0).wheel;
  });
  const SourceStates before = first->receipt.value_or(Receipt()).provenance.sources;
  const SourceStates& now = changes[0].receipt.provenance.sources;
  Strings edited;
  for (std::size_t i = 0; i < std::min(before.size(), now.size()); ++i) {
    for (const std::string& path : differing_keys(before[i].changes, now[i].changes)) {
      if (now[i].changes.contains(path) && may_belong_to(*unbuilt->recipe, path))
        edited.push_back(path);
    }
  }
  if (edited.empty()) return;
  runner.console().note(
      fmt::format("The edits of {0} changed no installed wheel. {1} is not built here; `jaxstack "
                  "refresh {1}` builds it.",
                  summarize(edited), unbuilt->recipe->name));
}

}  // namespace jaxstack
