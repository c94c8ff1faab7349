#include "bazel/build_spec.h"

#include "bazel/build_py.h"
#include "bazel/find_bazel.h"
#include "bazel/newer_checkout.h"
#include "bazel/options.h"
#include "sources/pin_override.h"
#include "sources/workspace_sources.h"
#include "tools/bazelisk.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/secrets.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// "" if no `bazel_dep` gives the repository its name.
std::string module_named(const fs::path& bazel_workspace, const std::string& repository) {
  const ModuleDeclaration declared = find_module(bazel_workspace, repository);
  return declared.is_dependency ? declared.module : "";
}

void add(Additions& all, const Additions& more) {
  append(all.build_py, more.build_py);
  append(all.startup_options, more.startup_options);
  append(all.options, more.options);
  append(all.tools, more.tools);
  append(all.extras, more.extras);
  append(all.warnings, more.warnings);
  if (!more.same_version_as.empty()) all.same_version_as = more.same_version_as;
}

// Takes the options for Bazel that hold a secret out of build.py's arguments.
Strings take_secret_bazel_options(Strings& arguments) {
  constexpr std::string_view kFlag = "--bazel_options=";
  Strings taken;
  std::erase_if(arguments, [&](const std::string& argument) {
    if (!argument.starts_with(kFlag) || !has_seal(seal_secrets(argument))) return false;
    const std::string text = argument.substr(kFlag.size());
    append(taken, shell_split(text).value_or(Strings{text}));
    return true;
  });
  return taken;
}

std::string describe(const WheelRecipe& wheel, const Additions& templates, const Recipe& recipe) {
  Strings all = {recipe.bazel_workspace, wheel.target};
  for (const Strings& part : {templates.build_py, templates.startup_options, templates.options,
                              wheel.run_arguments.value_or(Strings()), wheel.payload}) {
    append(all, part);
  }
  for (const auto& [name, value] : recipe.env) append(all, {name, value});
  return shell_join(all);
}

}  // namespace

BazelCommand BuildSpec::command(const std::string& verb, const Strings& targets) const {
  BazelCommand result = bazel;
  result.verb = verb;
  result.targets = targets;
  for (const std::string& option : test_options) {
    if (verb == "build" || verb == "aquery" ||
        (verb == "run" && !option.starts_with("--run_under")))
      result.options.push_back(option);
  }
  // Putting the lock file back makes all analysis suspect, and by default the next call drops what
  // it does not check itself.
  if (bazel.keeps_lock_file && matches_any({"build", "test", "run", "[ac]query"}, verb))
    result.options.emplace_back("--version_window_for_dirty_node_gc=1000");
  return result;
}

BazelCommand BuildSpec::packing_command() const {
  BazelCommand result = command(run_arguments ? "run" : "build", {target});
  result.run_arguments = run_arguments.value_or(Strings());
  return result;
}

Variant variant_of(const Settings& settings) {
  const bool paths_from_flag = settings.values.at("debug.paths").origin.is_for_this_command();
  return {settings.profile, settings.profile_from_flag, settings.debug_paths, paths_from_flag};
}

bool Planner::holds(const Conditional& conditional, const WheelRecipe& wheel) const {
  if (!conditional.group.empty() && conditional.group != wheel.group) return false;
  const auto mentions = [&](const auto& entry) {
    return contains(
        read_file_if_present(workspace_.bazel_workspace(wheel) / entry.first).value_or(""),
        entry.second);
  };
  const auto matches = [&](const auto& entry) {
    return matches_any(entry.second, facts_.get(entry.first));
  };
  // The backend first, so that a CPU build never looks for ROCm.
  const auto backend = conditional.is.find("backend");
  return (backend == conditional.is.end() || matches(*backend)) &&
         std::all_of(conditional.has.begin(), conditional.has.end(), mentions) &&
         std::none_of(conditional.lacks.begin(), conditional.lacks.end(), mentions) &&
         std::all_of(conditional.is.begin(), conditional.is.end(), matches);
}

Additions Planner::from_recipe(const WheelRecipe& wheel) const {
  Additions all;
  all.build_py = wheel.build_py;
  if (!wheel.build_py.empty()) append(all.build_py, workspace_.recipe.build_py_arguments);
  all.options = workspace_.recipe.bazel_options;
  for (const Conditional& conditional : workspace_.recipe.conditionals) {
    if (holds(conditional, wheel)) add(all, conditional.additions);
  }
  return all;
}

bool Planner::is_second_group(const WheelRecipe& wheel) const {
  for (const WheelRecipe& other : workspace_.recipe.wheels) {
    if (other.built_in == wheel.built_in) return other.group != wheel.group;
  }
  return false;
}

// None of this is the user's choice, so none of it is a part of the configuration.
void Planner::adapt_to_rc_files(const WheelRecipe& wheel, Choices& choices) const {
  Strings& options = choices.additions.options;
  BazelCommand command;
  command.workspace = workspace_.bazel_workspace(wheel);
  command.startup_options = choices.additions.startup_options;
  command.options = options;
  command.inherited = workspace_.settings.variables;
  // What is in it now may be from any other call of build.py.
  if (!wheel.build_py.empty()) command.rc_files[kBuildPyRcFile] = "";
  choices.systems = dependency_systems(command);
  Strings effective = effective_options(command);
  const Strings modes = option_values(effective, "lockfile_mode");
  choices.writes_lock_file =
      choices.systems.modules && (modes.empty() || lower(modes.back()) != "off");
  const Strings resources = resource_options(workspace_.settings);
  choices.uses_cache = has_cache(effective) || has_cache(resources);
  choices.typed_overrides = overrides_in(effective, command.workspace);
  append(options, corrective_options(effective));
  append(effective, resources);
  append(options, hot_cache_options(effective, workspace_.settings.hot.enabled));
}

Choices Planner::choose(const WheelRecipe& wheel) const {
  const Settings& settings = workspace_.settings;
  const fs::path directory = workspace_.bazel_workspace(wheel);
  Choices choices = {.variant = variant_,
                     .configuration = {},
                     .additions = from_recipe(wheel),
                     .is_second_group = is_second_group(wheel)};
  auto& configuration = choices.configuration.values;
  Additions& all = choices.additions;
  configuration[Configuration::kRecipe] = describe(wheel, all, workspace_.recipe);
  configuration[Configuration::kPythonVersion] = facts_.get("python_version");

  const PlaceholderLookup noting = [&](const std::string& name) {
    std::string value = name == "output" ? "OUTPUT" : facts_.get(name);
    if (name != "output" && !value.empty()) {
      configuration[Configuration::key_of(name)] =
          name == "rocm_namespace" ? facts_.get("rocm_version") : value;
    }
    return value;
  };
  for (Strings* list : {&all.build_py, &all.startup_options, &all.options})
    *list = expand_all(*list, noting);
  expand_all(wheel.run_arguments.value_or(Strings()), noting);

  const auto take = [&](const std::string& name, Strings& list, const Strings& more) {
    configuration[name] = shell_join(more);
    append(list, more);
  };
  const Profile& profile = settings.profiles.at(variant_.profile);
  // Builds with different options must not overwrite each other's objects.
  Strings suffix;
  if (variant_.profile != "release") suffix.push_back(variant_.profile);
  if (choices.is_second_group) suffix.push_back(wheel.group);
  if (!suffix.empty()) all.options.push_back("--platform_suffix=" + join(suffix, "-"));
  take(Configuration::kProfile, all.options,
       profile_options(profile, !variant_.debug_paths.empty()));
  configuration[Configuration::kProfile].insert(0, variant_.profile + ": ");
  take("debug.paths", all.options,
       debug_path_options(profile, variant_.debug_paths, workspace_,
                          fs::exists(directory / "MODULE.bazel")));
  if (settings.prefix_map && !profile.debug_flags.empty()) {
    take("debug.prefix_map", all.options,
         {"--copt=-fdebug-prefix-map=/proc/self/cwd=" + directory.string()});
  }
  take("bazel.options", all.options, settings.bazel_options);
  take("bazel." + wheel.group + "_options", all.options, settings.group_options.at(wheel.group));
  take("bazel.startup_options", all.startup_options, settings.startup_options);
  Strings typed = settings.build_py_arguments;
  std::erase_if(typed,
                [&](const std::string& word) { return contains(wheel.not_for_build_py, word); });
  if (!wheel.build_py.empty()) take("build_py.arguments", all.build_py, typed);

  for (const SourceRecipe& source : workspace_.recipe.sources) {
    const fs::path& path = settings.sources.at(source.name).path;
    if (path.empty() || source.repository.empty()) continue;
    configuration["sources." + source.name + ".path"] = path;
    if (source.name != wheel.built_in)
      choices.overrides.push_back(
          {source.name, source.repository, module_named(directory, source.repository), path});
  }
  std::sort(choices.overrides.begin(), choices.overrides.end(),
            [](const Override& a, const Override& b) { return a.name < b.name; });
  adapt_to_rc_files(wheel, choices);
  // Bazel reads these, and git does not see them.
  for (const std::string name : {"~/.bazelrc", ".bazelrc.user"}) {
    if (const auto content = read_file_if_present(resolve_path(directory, name)))
      configuration[name] = sha256(*content);
  }
  // A later release may add names; one that is not set must not look like a change.
  std::erase_if(configuration, [](const auto& entry) { return entry.second.empty(); });
  return choices;
}

void Planner::ask_checkout(const Runner& runner, BuildSpec& spec) const {
  const Additions& chosen = spec.choices.additions;
  const BazelCommand base = spec.bazel;
  BuildPyCall call = {facts_.get("python"),
                      base.program,
                      base.workspace,
                      spec.output,
                      base.env,
                      chosen.build_py,
                      chosen.startup_options,
                      {}};
  // build.py records an override's commit in the wheel, and so refuses one that is not in git.
  Strings after;
  for (Override source : spec.choices.overrides) {
    const std::optional<fs::path> plain =
        fs::exists(source.checkout / ".git") ? plain_name_for(source.checkout) : std::nullopt;
    source.checkout = plain.value_or(source.checkout);
    append(plain ? call.options : after, override_options(source, spec.choices.systems));
  }
  append(call.options, chosen.options);
  // build.py writes its options into an rc file and a log, so secrets go around it.
  const Strings secret_startup_options = take_secret_options(call.startup_options);
  append(after, take_secret_options(call.options));
  append(after, take_secret_bazel_options(call.arguments));
  append(after, resource_options(workspace_.settings));

  // build.py reads the commit, and the versions of ROCm and Clang.
  const Json key = {Git(runner, base.workspace).resolve("HEAD"), spec.choices.configuration,
                    file_signature(spec.choices.configuration.get(Configuration::kClang))};
  const std::string cache_name = fmt::format("build-py-{}-{}", spec.wheel->name, variant_.profile);
  const AnswerCache cache = workspace_.cache(runner);
  if (is_newer_than_known(workspace_, facts_))
    drop_unknown_arguments(runner, cache, "build-py-flags-" + spec.wheel->name, call,
                           workspace_.settings.build_py_arguments);
  BuildPyAnswer answer = ask_build_py(runner, cache, cache_name, call, key);
  spec.is_unasked = answer.is_unasked;
  if (answer.command) {
    spec.bazel = std::move(*answer.command);
    spec.target = std::exchange(spec.bazel.targets, {}).at(0);
    if (std::exchange(spec.bazel.verb, base.verb) == "run")
      spec.run_arguments = spec.bazel.run_arguments;
    spec.bazel.run_arguments.clear();
    append(spec.bazel.startup_options, secret_startup_options);
    append(spec.bazel.options, after);
    return;
  }
  append(call.startup_options, secret_startup_options);
  append(call.options, after);
  spec.plain = call.command();
}

BuildSpec Planner::plan(const Runner& runner, const WheelRecipe& wheel,
                        const fs::path& bazel) const {
  BuildSpec spec = {.wheel = &wheel,
                    .choices = choose(wheel),
                    .output = workspace_.state() / "output" / wheel.name};
  BazelCommand& command = spec.bazel;
  command.program = bazel;
  command.workspace = workspace_.bazel_workspace(wheel);
  command.env = workspace_.recipe.env;
  command.startup_options = spec.choices.additions.startup_options;
  // Bazel may write the lock file only where git ignores it.
  const bool spares_lock_file =
      spec.choices.writes_lock_file &&
      !Git(runner, command.workspace).query({"check-ignore", "--quiet", kBazelLockFile}).ok();
  const bool has_lock_file = fs::exists(command.workspace / kBazelLockFile);
  if (spares_lock_file && !has_lock_file)
    spec.choices.additions.options.emplace_back("--lockfile_mode=off");
  if (spec.choices.uses_cache) {
    // A dry run may have a Bazel that is yet to be downloaded.
    spec.choices.additions.options.push_back(cache_guard_option(
        fs::exists(bazel) ? bazel_version_of(runner, workspace_, bazel, command.workspace)
                          : wanted_bazel_version(command.inherited, command.workspace)));
  }
  if (wheel.target.empty()) {
    ask_checkout(runner, spec);
  } else {
    for (const Override& source : spec.choices.overrides)
      append(command.options, override_options(source, spec.choices.systems));
    append(command.options, resource_options(workspace_.settings));
    append(command.options, spec.choices.additions.options);
    spec.target = wheel.target;
  }
  command.keeps_lock_file = spares_lock_file && has_lock_file;
  if (wheel.run_arguments) {
    spec.run_arguments = expand_all(*wheel.run_arguments, [&](const std::string& name) {
      return name == "output" ? spec.output.string() : facts_.get(name);
    });
  }
  if (spec.run_arguments) spec.stamps[kRunArgumentsStamp] = join(*spec.run_arguments, "\n");
  if (wheel.records_commits) {
    for (const Source& source : sources_of(workspace_, wheel)) {
      spec.stamps["the recorded commit of " + source.name] =
          Git(runner, source.path).resolve("HEAD");
    }
  }
  return spec;
}

}  // namespace jaxstack
