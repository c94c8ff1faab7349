#include "workspace/recipe.h"

#include "util/embedded.h"
#include "util/toml_file.h"
#include "wheel/wheel_file.h"
#include "workspace/placeholders.h"

namespace jaxstack {
namespace {

// A list whose placeholders are all known.
Strings templates(const TomlSection& section, const std::string& key, const Strings& more = {}) {
  Strings known = {"workspace", "python", "python_version"};
  append(known, more);
  Strings items = section.strings(key);
  for (const std::string& item : items) {
    for (const std::string& name : placeholders_in(item)) {
      if (contains(known, name)) continue;
      throw section.error(
          key, fmt::format("has the unknown placeholder `{{{}}}`", name),
          fmt::format("did you mean `{{{}}}`? Write `{{{{` for a brace.", nearest(name, known)));
    }
  }
  return items;
}

void read_profiles(const TomlSection& top, Profiles& profiles) {
  for (const auto& [name, section] : top.named_sections("profiles", {"options"})) {
    profiles[name] = {section.strings("options")};
  }
}

WheelRecipe read_wheel(const std::string& name, const TomlSection& section) {
  WheelRecipe wheel;
  wheel.name = name;
  wheel.distribution = normalize_name(section.required_string("distribution"));
  wheel.target = section.required_string("target");
  if (!contains(wheel.target, "//") || wheel.target.starts_with('-')) {
    throw section.error("target", "is not a Bazel label", "write it as \"//package:name\"");
  }
  if (section.has("run_arguments")) {
    wheel.run_arguments = templates(section, "run_arguments", {"output"});
    if (!contains(join(*wheel.run_arguments, " "), "{output}")) {
      throw section.error("run_arguments", "does not say where the wheel goes",
                          "pass the folder `{output}` to the program");
    }
  }
  wheel.payload = section.strings("payload");
  wheel.is_default = section.boolean("default", true);
  return wheel;
}

}  // namespace

Recipe Recipe::parse(std::string_view text, const std::string& file_name) {
  const toml::table file = parse_toml(text, file_name);
  if (file.contains("version")) check_format_version(file, kRecipeVersion);
  const TomlSection top(
      file, "", {"version", "name", "ignore", "python", "bazel", "sources", "wheels", "profiles"});
  check_format_version(file, kRecipeVersion);

  Recipe recipe;
  recipe.name = top.required_string("name");
  recipe.ignore = top.strings("ignore");
  recipe.requirements = templates(top.section("python", {"requirements"}), "requirements");
  const TomlSection bazel = top.section("bazel", {"workspace", "options"});
  recipe.bazel_workspace = bazel.string("workspace", ".");
  recipe.bazel_options = templates(bazel, "options");
  for (const auto& [name, section] : top.named_sections("sources", {"repository", "ignore"})) {
    recipe.sources.push_back(
        {name, section.required_string("repository"), section.strings("ignore")});
  }
  for (const auto& [name, section] : top.named_sections(
           "wheels", {"distribution", "target", "run_arguments", "payload", "default"})) {
    recipe.wheels.push_back(read_wheel(name, section));
  }
  if (recipe.wheels.empty()) throw top.error("wheels", "is missing", "add a [wheels.NAME] table");

  const toml::table built_in =
      parse_toml(embedded_folder("recipes").at("profiles.toml"), "built-in");
  read_profiles(TomlSection(built_in, "", {"version", "profiles"}), recipe.profiles);
  read_profiles(top, recipe.profiles);
  return recipe;
}

Strings Recipe::source_names() const {
  Strings names;
  for (const SourceRecipe& source : sources) names.push_back(source.name);
  return names;
}

std::vector<const WheelRecipe*> Recipe::select(const Strings& names) const {
  Strings known;
  std::vector<const WheelRecipe*> selected;
  for (const WheelRecipe& wheel : wheels) {
    known.push_back(wheel.name);
    if (names.empty() ? wheel.is_default : contains(names, wheel.name)) selected.push_back(&wheel);
  }
  for (const std::string& wanted : names) {
    if (contains(known, wanted)) continue;
    throw usage_error(fmt::format("the recipe has no wheel `{}`", wanted),
                      "its wheels are: " + join(known, ", "));
  }
  return selected;
}

bool Recipe::builds(const std::string& normalized_name) const {
  return std::any_of(wheels.begin(), wheels.end(), [&](const WheelRecipe& wheel) {
    return matches_any({wheel.distribution}, normalized_name);
  });
}

}  // namespace jaxstack
