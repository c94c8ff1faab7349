#include "config/recipe.h"
#include "util/embedded.h"
#include "util/hints.h"
#include "util/toml_file.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

void check_placeholders(const TomlSection& section, const std::string& key, const Strings& names,
                        const Strings& more = {}) {
  Strings known = placeholder_names();
  append(known, more);
  for (const std::string& name : names) {
    if (contains(known, name)) continue;
    const std::string near = near_miss(name, known);
    throw section.error(key, fmt::format("has the unknown placeholder `{{{}}}`", name),
                        fmt::format("{}Write `{{{{` for a brace.",
                                    near.empty() ? "" : "did you mean `{" + near + "}`? "));
  }
}

// A list whose placeholders are all known.
Strings templates(const TomlSection& section, const std::string& key, const Strings& more = {}) {
  Strings items = section.strings(key);
  for (const std::string& item : items)
    check_placeholders(section, key, placeholders_in(item), more);
  return items;
}

std::string one_of(const TomlSection& section, const std::string& key, const Strings& choices,
                   const std::string& otherwise = "") {
  std::string value = section.string(key, otherwise);
  if (value == otherwise || contains(choices, value)) return value;
  throw section.error(key, fmt::format("cannot be \"{}\"", value),
                      "choose one of: " + join(choices, ", "));
}

void read_profiles(const TomlSection& top, Profiles& profiles) {
  for (const auto& [name, section] :
       top.named_sections("profiles", {"options", "debug_flags", "whole_tree_options"})) {
    profiles[name] = {section.strings("options"), section.strings("debug_flags"),
                      section.strings("whole_tree_options")};
  }
}

void read_sources(const TomlSection& top, Recipe& recipe) {
  for (const auto& [name, section] : top.named_sections(
           "sources",
           {"repository", "follows", "url", "ref", "folder", "default", "pin_files", "ignore"})) {
    Strings earlier = recipe.source_names();
    earlier.push_back(recipe.name);
    if (contains(earlier, name))
      throw section.error("repository", "belongs to a source named like the recipe", "rename one");
    SourceRecipe source;
    source.name = name;
    source.follows = one_of(section, "follows", earlier);
    source.repository = source.follows.empty() ? section.required_string("repository")
                                               : section.string("repository");
    source.url = section.string("url");
    source.ref = section.string("ref");
    check_placeholders(section, "ref", placeholders_in(source.ref), {"pin"});
    source.folder = section.string("folder", name);
    source.is_default = section.boolean("default", false);
    source.pin_files = section.strings("pin_files");
    source.ignore = section.strings("ignore");
    recipe.sources.push_back(std::move(source));
  }
}

void read_target(const TomlSection& section, WheelRecipe& wheel) {
  wheel.target = section.required_string("target");
  if (!contains(wheel.target, "//") || wheel.target.starts_with('-')) {
    throw section.error("target", "is not a Bazel label", "write it as \"//package:name\"");
  }
  if (!section.has("run_arguments")) return;
  wheel.run_arguments = templates(section, "run_arguments", {"output"});
  if (!contains(join(*wheel.run_arguments, " "), "{output}")) {
    throw section.error("run_arguments", "does not say where the wheel goes",
                        "pass the folder `{output}` to the program");
  }
}

void read_commit_records(const TomlSection& section, const Recipe& recipe, WheelRecipe& wheel) {
  for (const auto& [source, place] : section.string_map("commits")) {
    if (source != recipe.name && !contains(recipe.source_names(), source)) {
      throw section.error("commits", fmt::format("names the unknown source `{}`", source),
                          fmt::format("name `{}`, or one of its sources", recipe.name));
    }
    const Strings parts = split(place, ":");
    if (parts.size() != 2)
      throw section.error("commits", fmt::format("cannot hold \"{}\"", place),
                          "write it as FILE:NAME");
    wheel.commits[source] = {trim(parts[0]), trim(parts[1])};
  }
}

void read_wheels(const TomlSection& top, bool needs_targets, Recipe& recipe) {
  for (const auto& [name, section] : top.named_sections(
           "wheels", {"distribution", "target", "run_arguments", "build_py", "payload", "default",
                      "group", "backends", "built_in", "records_commits", "per_python",
                      "not_for_build_py", "commits"})) {
    WheelRecipe& wheel = recipe.wheels.emplace_back();
    wheel.name = name;
    wheel.distribution = normalize_name(section.required_string("distribution"));
    wheel.build_py = templates(section, "build_py");
    if (wheel.build_py.empty()) {
      if (needs_targets || section.has("target") || section.has("run_arguments"))
        read_target(section, wheel);
    } else if (section.has("target")) {
      throw section.error("target", "is given beside `build_py`", "keep one of them");
    }
    wheel.group = one_of(section, "group", {"plugin", "jaxlib"}, "plugin");
    wheel.backends = section.strings("backends");
    wheel.built_in = one_of(section, "built_in", recipe.source_names());
    wheel.payload = section.strings("payload");
    wheel.is_default = section.boolean("default", true);
    wheel.records_commits = section.boolean("records_commits", false);
    wheel.not_for_build_py = section.strings("not_for_build_py");
    wheel.per_python = section.boolean("per_python", true);
    read_commit_records(section, recipe, wheel);
  }
  if (recipe.wheels.empty()) throw top.error("wheels", "is missing", "add a [wheels.NAME] table");
}

void read_conditionals(const TomlSection& top, Recipe& recipe) {
  for (const auto& [name, section] :
       top.named_sections("when", {"group", "is", "has", "lacks", "build_py", "startup_options",
                                   "options", "tools", "extras", "warning", "same_version_as"})) {
    recipe.conditionals.push_back(
        {one_of(section, "group", {"plugin", "jaxlib"}),
         section.list_map("is"),
         section.string_map("has"),
         section.string_map("lacks"),
         {templates(section, "build_py"), templates(section, "startup_options"),
          templates(section, "options"), section.strings("tools"), section.strings("extras"),
          split(section.string("warning"), "\n"),
          normalize_name(section.string("same_version_as"))}});
    check_placeholders(section, "is", keys_of(recipe.conditionals.back().is));
  }
}

void read_suites(const TomlSection& top, Recipe& recipe) {
  for (const auto& [name, section] :
       top.named_sections("tests", {"source", "path", "skip_list", "multi_gpu_list"})) {
    recipe.suites.push_back({name, one_of(section, "source", recipe.source_names()),
                             section.string("path", "tests"), section.string("skip_list"),
                             section.string("multi_gpu_list")});
  }
  if (recipe.suites.empty()) recipe.suites.push_back({"own"});
}

void read_python(const TomlSection& top, Recipe& recipe) {
  const TomlSection python =
      top.section("python", {"requirements", "released", "editable", "test_requirements"});
  recipe.test_requirements =
      python.has("test_requirements") ? python.strings("test_requirements") : Strings{"pytest"};
  recipe.requirements = templates(python, "requirements");
  recipe.released_requirements = templates(python, "released");
  if (!python.has("editable")) return;
  const TomlSection editable = python.section("editable", {"source", "module", "inputs"});
  Strings sources = recipe.source_names();
  sources.push_back(recipe.name);
  recipe.editable = {one_of(editable, "source", sources, recipe.name),
                     editable.required_string("module"), editable.strings("inputs")};
}

void read_releases(const TomlSection& top, Recipe& recipe) {
  for (const auto& [name, section] :
       top.named_sections("releases", {"backend", "url", "prefix", "sources"})) {
    recipe.releases.push_back({one_of(section, "backend", recipe.backends),
                               section.string("url", recipe.url), section.required_string("prefix"),
                               section.string_map("sources")});
    for (const std::string& source : keys_of(recipe.releases.back().sources)) {
      if (contains(recipe.source_names(), source)) continue;
      throw section.error("sources", fmt::format("names the unknown source `{}`", source),
                          fmt::format("add a [sources.{}] table", source));
    }
  }
  const TomlSection retired = top.section("retired", {"markers", "has", "advice"});
  recipe.retired = {retired.strings("markers"), retired.string_map("has"),
                    retired.string("advice")};
}

void read_prebuilt(const TomlSection& top, Recipe& recipe) {
  const TomlSection prebuilt = top.section("prebuilt", {"wheels", "defaults"});
  const TomlSection wheels = prebuilt.section("wheels", recipe.backends);
  for (const std::string& backend : recipe.backends) {
    if (wheels.has(backend))
      recipe.prebuilt.wheels[backend] = templates(wheels, backend, {"release"});
  }
  recipe.prebuilt.defaults = prebuilt.string_map("defaults");
  check_placeholders(prebuilt, "defaults", keys_of(recipe.prebuilt.defaults));
}

}  // namespace

Recipe Recipe::parse(std::string_view text, const std::string& file_name, bool needs_targets) {
  const toml::table file = parse_toml(text, file_name);
  if (file.contains("version")) check_format_version(file, kRecipeVersion);
  const TomlSection top(file, "",
                        {"version", "name",     "markers",  "url",      "version_file", "backends",
                         "ignore",  "python",   "bazel",    "build_py", "env",          "sources",
                         "wheels",  "when",     "profiles", "makefile", "dist",         "tests",
                         "newest",  "releases", "retired",  "prebuilt"});
  check_format_version(file, kRecipeVersion);

  Recipe recipe;
  recipe.name = top.required_string("name");
  recipe.markers = top.strings("markers");
  recipe.url = top.string("url");
  recipe.version_file = top.string("version_file");
  recipe.newest = top.string("newest");
  recipe.backends = top.strings("backends");
  if (recipe.backends.empty()) recipe.backends = {"cpu"};
  recipe.ignore = top.strings("ignore");
  const TomlSection bazel = top.section("bazel", {"workspace", "options"});
  recipe.bazel_workspace = bazel.string("workspace", ".");
  recipe.bazel_options = templates(bazel, "options");
  recipe.build_py_arguments = templates(top.section("build_py", {"arguments"}), "arguments");
  recipe.env = top.string_map("env");
  const TomlSection makefile = top.section("makefile", {"path", "text"});
  recipe.makefile_path = makefile.string("path");
  recipe.makefile_text = makefile.string("text");
  const TomlSection dist = top.section(
      "dist", {"exclude", "builders", "dockerfiles", "registry", "keep_tag_with", "from_index"});
  recipe.dist = {dist.strings("exclude"),
                 dist.strings("builders"),
                 dist.has("dockerfiles") ? dist.strings("dockerfiles") : Strings{"Dockerfile"},
                 dist.string("registry"),
                 dist.string("keep_tag_with"),
                 dist.strings("from_index")};
  read_sources(top, recipe);
  read_releases(top, recipe);
  read_prebuilt(top, recipe);
  read_python(top, recipe);
  read_wheels(top, needs_targets, recipe);
  read_suites(top, recipe);
  read_conditionals(top, recipe);

  const toml::table common =
      parse_toml(embedded_folder("recipes").at("profiles.toml"), "profiles.toml");
  read_profiles(TomlSection(common, "", {"version", "profiles"}), recipe.profiles);
  read_profiles(top, recipe.profiles);
  return recipe;
}

std::map<std::string, Recipe> Recipe::built_in() {
  std::map<std::string, Recipe> recipes;
  for (const auto& [file_name, text] : embedded_folder("recipes")) {
    if (file_name != "profiles.toml")
      recipes.emplace(fs::path(file_name).stem(), parse(text, file_name));
  }
  return recipes;
}

}  // namespace jaxstack
