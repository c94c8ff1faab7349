#include "loop/guards.h"

#include <set>

#include "loop/builder.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr int kCompiledVersion = 1;

// How one of Bazel's output folders was last compiled.
struct Compiled {
  Configuration configuration;
  Strings options;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Compiled, configuration, options)

// The options that reach every compiler's command line or environment.
Strings compile_options(const WheelPlan& plan) {
  static const Strings patterns = {"--*copt=*",
                                   "--*cxxopt=*",
                                   "--*conlyopt=*",
                                   "--*action_env=*",
                                   "--repo_env=*",
                                   "--define=*",
                                   "--config=*",
                                   "--compilation_mode=*",
                                   "-c",
                                   "--cpu=*",
                                   "--features=*",
                                   "--crosstool_top=*",
                                   "--*platforms=*",
                                   "--fission=*",
                                   "--*force_pic",
                                   "--*strict_action_env*",
                                   "--bazelrc=*",
                                   "!--per_file_copt=*"};
  Strings options = plan.command.startup_options;
  for (const auto& entry : plan.command.rc_files)
    append(options, shell_split(entry.second).value_or(Strings()));
  append(options, plan.plain ? plan.choices.additions.options : plan.command.options);
  std::erase_if(options, [](const std::string& option) { return !matches_any(patterns, option); });
  return options;
}

void announce_rebuild(const Runner& runner, const Workspace& workspace, const WheelPlan& plan) {
  const std::string& profile = workspace.settings.profile;
  const fs::path folder = workspace.state() / "compiled" / plan.wheel->group;
  const fs::path file = folder / (profile + ".json");
  const Compiled now = {plan.choices.configuration, compile_options(plan)};
  const std::optional<Compiled> last = load_state_as<Compiled>(file, kCompiledVersion);
  if (last && last->configuration == now.configuration && last->options == now.options) return;
  if (!last && fs::exists(folder)) {
    runner.console().note(fmt::format(
        "The profile `{}` has not been built here, so everything will be compiled", profile));
  } else if (last && last->options != now.options) {
    Strings causes = differing_keys(last->configuration, now.configuration);
    std::erase_if(causes, [](const std::string& name) { return name.starts_with("sources."); });
    Strings added = now.options;
    std::erase_if(added,
                  [&](const std::string& option) { return contains(last->options, option); });
    Console::warn(fmt::format("{} changed, so Bazel may recompile everything{}",
                              causes.empty() ? "build.py's command" : join(causes, ", "),
                              added.empty() ? "" : ": " + summarize(added)),
                  "to keep the cache, press Ctrl-C and undo that; a profile keeps both builds");
  }
  if (!runner.dry_run()) save_state(file, kCompiledVersion, now);
}

// Bazel ignores an override whose name it does not know, and one that a later option replaces.
void check_overrides(const Runner& runner, const Workspace& workspace,
                     const Preparation& preparation, const WheelPlan& plan, Timings& timings) {
  // One wheel alone need not use every source.
  Wheels group;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const bool wanted = wheel.is_default || &wheel == plan.wheel;
    if (wanted && wheel.group == plan.wheel->group && wheel.built_in == plan.wheel->built_in)
      group.push_back(&wheel);
  }
  Strings targets;
  for (const WheelPlan& sibling : preparation.plan(group)) append(targets, sibling.command.targets);
  timings.enter("bazel");
  const Strings roots =
      split(Builder(runner, workspace, timings)
                .query(plan, "cquery",
                       {"--output=starlark", "--starlark:expr=target.label.workspace_root",
                        "deps(" + join(targets, " + ") + ")"}),
            "\n");
  const fs::path output_base = bazel_output_base(runner, plan.command);
  timings.enter("setup");

  for (const auto& [source, path] : plan.choices.overrides) {
    const std::string& repository = workspace.recipe.source(source).repository;
    bool used = false;
    std::string instead;
    for (const std::string& root : std::set(roots.begin(), roots.end())) {
      std::error_code ignored;
      used = used || fs::equivalent(output_base / root, path, ignored);
      // bzlmod adds `~` or `+` to a module's name.
      if (matches_any({"external/" + repository, "external/" + repository + "[~+]"}, root)) {
        instead = fs::weakly_canonical(output_base / root);
      }
    }
    if (used) continue;
    throw usage_error(
        fmt::format("Bazel would not build source `{}` from {}: {}", source, path.string(),
                    instead.empty() ? fmt::format("the {} wheels use no repository named `{}`",
                                                  plan.wheel->group, repository)
                                    : fmt::format("it takes `{}` from {}", repository, instead)),
        instead.empty()
            ? "check the source's `repository` in the recipe"
            : "remove the other override, from `bazel.options`, .bazelrc.user or ~/.bazelrc");
  }
}

Json override_key(const WheelPlan& plan) {
  Configuration configuration = plan.choices.configuration;
  std::erase_if(configuration, [](const auto& entry) {
    return entry.first == "the profile" || entry.first.starts_with("debug.");
  });
  Json key = {configuration};
  for (const char* name : {".bazelrc", "WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel"}) {
    key.push_back(read_file_if_present(plan.command.workspace / name).value_or(""));
  }
  return key;
}

}  // namespace

void guard_build(const Runner& runner, const Workspace& workspace, const Preparation& preparation,
                 const std::vector<WheelPlan>& plans, Timings& timings) {
  std::set<std::string> groups;
  for (const WheelPlan& plan : plans) {
    if (!groups.insert(plan.wheel->group).second) continue;
    announce_rebuild(runner, workspace, plan);
    if (plan.choices.overrides.empty() || plan.plain || runner.dry_run()) continue;
    workspace.cache(true).get("overrides-" + plan.wheel->name, override_key(plan), [&] {
      check_overrides(runner, workspace, preparation, plan, timings);
      return true;
    });
  }
}

}  // namespace jaxstack
