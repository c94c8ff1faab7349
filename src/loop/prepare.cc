#include "loop/prepare.h"

#include "bazel/compiled.h"
#include "bazel/newer_checkout.h"
#include "bazel/servers.h"
#include "install/receipt.h"
#include "install/requirements.h"
#include "loop/prepare_prebuilt.h"
#include "sources/checkouts.h"
#include "tools/git.h"
#include "wheel/installed.h"

namespace jaxstack {

namespace {

// With `debug.prefix_map`, an IDE looks for `external/xla+/...` below the Bazel workspace.
void link_external(const Runner& runner, const Workspace& workspace, const BuildSpec& spec) {
  const fs::path& directory = spec.bazel.workspace;
  const fs::path link = directory / "external";
  if (!workspace.settings.prefix_map || fs::exists(link) ||
      runner.skips("link " + link.string() + " to Bazel's repositories")) {
    return;
  }
  const fs::path target = with_server(runner, workspace, spec).bazel.output_base / "external";
  fs::create_directories(target);
  fs::remove(link);  // Only a link that leads nowhere can be here.
  fs::create_directory_symlink(target, link);
  Git(runner, fs::exists(directory / ".git") ? directory : workspace.root).exclude(link);
}

Python environment_for_building(const Runner& runner, const Workspace& workspace) {
  refuse_retired(workspace);
  return Environment(runner, workspace).ensure();
}

}  // namespace

void require_target(const WheelRecipe& wheel) {
  if (!wheel.target.empty() || !wheel.build_py.empty()) return;
  throw usage_error(
      fmt::format("`wheels.{}.target` is missing from the recipe, so Bazel cannot be asked",
                  wheel.name),
      "add it; only with `prebuilt.wheels` and `prebuilt.compile_commands` is none needed");
}

Preparation::Preparation(const Runner& runner, const Workspace& workspace)
    : runner_(runner),
      workspace_(workspace),
      python_(environment_for_building(runner, workspace)),
      facts_(workspace, python_, &runner),
      planner_(workspace, facts_, variant_of(workspace.settings)) {}

void Preparation::check(const Wheels& wheels) const {
  const Variant variant = variant_of(workspace_.settings);
  if (variant.debug_paths_from_flag &&
      workspace_.settings.profiles.at(variant.profile).debug_flags.empty()) {
    throw usage_error(
        fmt::format("the profile `{}` has no debug information for --debug-paths to limit",
                    variant.profile),
        "add --profile debug or --profile symbols");
  }
  Strings warnings;
  for (const WheelRecipe* wheel : wheels) {
    require_target(*wheel);
    if (workspace_.bazel_workspace(*wheel).empty()) {
      throw usage_error(fmt::format("{} is built in a checkout of {}, and none is set", wheel->name,
                                    wheel->built_in),
                        fmt::format("run `jaxstack develop --source {}=DIR`", wheel->built_in));
    }
    const Additions needs = planner_.choose(*wheel).additions;
    for (const std::string& tool : needs.tools) {
      if (workspace_.settings.variables.find_program(tool)) continue;
      throw usage_error(
          fmt::format("packing the {} wheel needs {}, which is not on PATH", wheel->name, tool),
          "install " + tool);
    }
    for (const std::string& warning : needs.warnings) {
      if (!contains(warnings, warning)) Console::warn(warnings.emplace_back(warning));
    }
  }
}

void Preparation::set_up(bool again) {
  if (workspace_.settings.prebuilt.is_on()) {
    set_up_prebuilt(runner_, workspace_, *this, again);
    return;
  }
  notice_newer_checkout(runner_, workspace_, facts_);
  ensure_checkouts(runner_, workspace_, again);
  remember_outside_checkouts(runner_, workspace_);
  Strings built_here;
  for (const WheelRecipe& wheel : workspace_.recipe.wheels) {
    const std::optional<Receipt> receipt =
        wheel.is_default ? std::nullopt : Receipts(workspace_).load(wheel.name);
    if (receipt &&
        !InstalledDistribution::find(python_.site_packages, receipt->distribution).empty()) {
      built_here.push_back(receipt->distribution);
    }
  }
  install_requirements(runner_, workspace_, python_, facts_, built_here, again);
}

std::vector<BuildSpec> Preparation::specs(const Wheels& wheels) const {
  std::vector<BuildSpec> specs;
  for (const WheelRecipe* wheel : wheels) {
    require_target(*wheel);
    const fs::path bazel = find_bazel(runner_, workspace_, workspace_.bazel_workspace(*wheel));
    specs.push_back(planner_.plan(runner_, *wheel, bazel));
    link_external(runner_, workspace_, specs.back());
  }
  return specs;
}

std::vector<BuildSpec> Preparation::specs_to_build(const Wheels& wheels) {
  keep_detected();
  std::vector<BuildSpec> all = specs(wheels);
  Strings groups;
  for (BuildSpec& spec : all) {
    spec = with_server(runner_, workspace_, std::move(spec));
    if (contains(groups, spec.wheel->group)) continue;
    groups.push_back(spec.wheel->group);
    spec.choices.is_cold = announce_rebuild(runner_, workspace_, spec);
  }
  return all;
}

void Preparation::keep_detected() {
  SettingValues fresh = facts_.detected();
  std::erase_if(fresh, [&](const auto& entry) { return !kept_.insert(entry).second; });
  workspace_.keep_detected(runner_, fresh);
}

}  // namespace jaxstack
