#include "loop/override_check.h"

#include <set>

#include "bazel/builder.h"
#include "bazel/outputs.h"

namespace jaxstack {
namespace {

// Before the long build. One wheel alone need not use every source, so its whole group is analysed.
void analyse_and_prove(const Runner& runner, const Workspace& workspace,
                       const Preparation& preparation, const BuildSpec& spec, Timings& timings) {
  Wheels group;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const bool wanted = wheel.is_default || &wheel == spec.wheel;
    if (wanted && wheel.group == spec.wheel->group && wheel.built_in == spec.wheel->built_in)
      group.push_back(&wheel);
  }
  Strings targets;
  for (const BuildSpec& sibling : preparation.specs(group)) targets.push_back(sibling.target);
  timings.enter("bazel");
  const fs::path execution_root = Builder(runner, workspace, timings).analyse(spec, targets);
  timings.enter("setup");
  const Choices& choices = spec.choices;
  prove_overrides(choices.overrides, execution_root, true);
  const std::vector<TypedOverride> unused =
      prove_typed_overrides(choices.typed_overrides, choices.overrides, execution_root);
  for (const TypedOverride& idle : unread_overrides(unused, output_base_above(execution_root))) {
    Console::warn(fmt::format("--{}={}={} does nothing: the wheels use no repository of that name",
                              idle.flag, idle.name, idle.folder.string()),
                  "check the name in your rc file or `bazel.options`");
  }
}

Json override_key(const BuildSpec& spec) {
  auto configuration = spec.choices.configuration.values;
  std::erase_if(configuration, [](const auto& entry) {
    return entry.first == Configuration::kProfile || entry.first.starts_with("debug.");
  });
  Json key = {configuration};
  for (const Override& each : spec.choices.overrides) key.push_back(each.repository);
  for (const TypedOverride& each : spec.choices.typed_overrides)
    key.push_back({each.flag, each.name, each.folder});
  for (const char* name :
       {".bazelrc", ".bazelversion", "WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel"}) {
    key.push_back(read_file_if_present(spec.bazel.workspace / name).value_or(""));
  }
  return key;
}

}  // namespace

void check_overrides(const Runner& runner, const Workspace& workspace,
                     const Preparation& preparation, const std::vector<BuildSpec>& specs,
                     Timings& timings) {
  std::set<std::string> groups;
  for (const BuildSpec& spec : specs) {
    if (!groups.insert(spec.wheel->group).second) continue;
    if ((spec.choices.overrides.empty() && spec.choices.typed_overrides.empty()) || spec.plain)
      continue;
    workspace.cache(runner).get("overrides-" + spec.wheel->name, override_key(spec), [&] {
      analyse_and_prove(runner, workspace, preparation, spec, timings);
      return true;
    });
  }
}

}  // namespace jaxstack
