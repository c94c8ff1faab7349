#include "loop/develop.h"

#include "cli/command.h"
#include "prebuilt/entries.h"
#include "sources/stack_clone.h"
#include "tools/clone.h"
#include "tools/git.h"

namespace jaxstack {
namespace {

void set_flag(SettingValues& flags, const std::string& key, const std::string& value,
              const std::string& flag) {
  flags[key] = parse_setting(key, value, Origin::flag(flag), fs::current_path());
}

// stack.py starts a relative folder at the Bazel workspace, wherever it is run. People type it
// from where they are, so that reading serves where only it exists.
std::string folder_as_stack_py(const Workspace& workspace, const std::string& typed) {
  if (typed.empty()) return "";
  const fs::path as_before = resolve_path(workspace.bazel_workspace(), typed);
  const fs::path from_here = resolve_path(fs::current_path(), typed);
  const auto is_clone_folder = [&](const SourceRecipe& source) {
    return from_here == workspace.root / source.folder;
  };
  const auto& sources = workspace.recipe.sources;
  const bool here =
      fs::exists(from_here) || std::any_of(sources.begin(), sources.end(), is_clone_folder);
  return here && !fs::exists(as_before) ? from_here : as_before;
}

void add_source_flags(const Invocation& call, const Workspace& workspace, SettingValues& flags) {
  for (const auto& [key, setting] : call.pairs("--source", "sources.{}.path")) flags[key] = setting;
  if (call.has("--xla-dir"))
    set_flag(flags, "sources.xla.path", folder_as_stack_py(workspace, call.one("--xla-dir")),
             "--xla-dir");
  if (call.has("--kernel-jax-dir")) {
    // The tests stay where they were.
    if (!flags.contains("sources.test-jax.path") &&
        workspace.settings.sources.contains("test-jax")) {
      const fs::path tests = call.has("--jax-dir")
                                 ? resolve_path(fs::current_path(), call.one("--jax-dir"))
                                 : workspace.settings.sources.at("test-jax").path;
      set_flag(flags, "sources.test-jax.path", tests, "--kernel-jax-dir");
    }
    set_flag(flags, "sources.jax.path", folder_as_stack_py(workspace, call.one("--kernel-jax-dir")),
             "--kernel-jax-dir");
  }
  // A ref for a source that has no checkout asks for one.
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const std::string prefix = "sources." + source.name;
    if (flags.contains(prefix + ".ref") && !flags.contains(prefix + ".path") &&
        workspace.settings.sources.at(source.name).path.empty()) {
      set_flag(flags, prefix + ".path", workspace.root / source.folder,
               flags.at(prefix + ".ref").origin.name);
    }
  }
}

// Clones the stack into this folder. A dry run shows the clones of its release's sources too.
void clone_here(const Invocation& call, const std::string& ref, SettingValues flags) {
  const Runner& runner = call.runner();
  const auto plan = [&] {
    return planned_workspace(fs::current_path(), call.one("--stack"), flags);
  };
  const Workspace planned = plan();
  const StackOrigin origin = stack_origin(planned.recipe, planned.settings.backend, ref);
  clone_origin(runner, planned, origin);
  // Without the clone, the rest of the plan comes from the recipe alone.
  if (Workspace::find_root(planned.root) == planned.root) return;
  add_source_flags(call, planned, flags);
  flags.merge(settings_of_release(runner, plan(), origin, flags));
  show_release_clones(runner, plan(), origin);
}

// The settings that follow from the ref, or else from the checkout's pins.
SettingValues implied_settings(const Runner& runner, const std::string& ref,
                               const SettingValues& flags) {
  const Workspace workspace = Workspace::find(fs::current_path(), flags);
  const StackOrigin origin = stack_origin(workspace.recipe, workspace.settings.backend, ref);
  if (!ref.empty() && !is_checked_out(runner, workspace.root, origin.ref)) {
    Console::warn(fmt::format("this checkout exists, so it is not moved to {}", origin.ref),
                  "switch it with git");
  } else if (!origin.line.sources.empty()) {
    return settings_of_release(runner, workspace, origin, flags);
  }
  return settings_of_pinned_forks(runner, workspace);
}

// At once, so that after a failure any later command goes on with the same backend and sources.
void store_implied(const Runner& runner, const Workspace& workspace, SettingValues implied,
                   const SettingValues& flags) {
  if (implied.empty()) return;
  if (flags.contains("backend")) implied["backend"] = flags.at("backend");
  const auto lock = workspace.lock(runner);
  workspace.store(runner, implied);
  for (const auto& [name, source] : workspace.settings.sources) {
    if (implied.contains("sources." + name + ".path"))
      Git(runner, workspace.root).exclude(source.path);
  }
}

void refuse_contradictions(const Invocation& call) {
  for (const char* other :
       {"--no-prebuilt", "--ref", "--xla-ref", "--jax-ref", "--fix-bazel-symbols"}) {
    if (call.has("--prebuilt") && call.has(other))
      throw usage_error(fmt::format("--prebuilt and {} contradict each other", other),
                        "give one of them");
  }
}

// The wheels of a version, with checkouts to edit; without a version, no wheels.
SettingValues prebuilt_settings(const Runner& runner, const Workspace& workspace,
                                const std::string& version) {
  const Origin origin = Origin::flag(version.empty() ? "--no-prebuilt" : "--prebuilt");
  const Strings wheels = version.empty() ? Strings() : release_requirements(workspace, version);
  SettingValues values =
      version.empty() ? SettingValues() : settings_of_pinned_sources(runner, workspace);
  const PrebuiltSettings& before = workspace.settings.prebuilt;
  if (before.wheels != wheels) values["prebuilt.wheels"] = {wheels, origin};
  // That commit was of the other wheels.
  if (before.is_on() && before.wheels != wheels && !before.commit.empty())
    values["prebuilt.commit"] = {std::string(), origin};
  return values;
}

// Clones the stack into this folder. Returns false after a dry run, which says what would follow.
bool clone_for_wheels(const Invocation& call, const std::string& version) {
  const Runner& runner = call.runner();
  const Workspace planned =
      planned_workspace(fs::current_path(), call.one("--stack"), call.settings());
  const Strings wheels = release_requirements(planned, version);
  clone_near_release(runner, planned, version);
  return !runner.skips(
      fmt::format("install {}, and put the checkouts at the commits that those were built from",
                  join(wheels, " ")));
}

std::string next_step(const Workspace& workspace, bool is_ready) {
  if (!is_ready)
    return "Move the checkouts as said above. `jaxstack run` then grafts your edits onto the "
           "published wheels.";
  if (workspace.settings.prebuilt.is_on())
    return "Ready. `jaxstack run` grafts your edits onto the published wheels.";
  return workspace.recipe.select({}).empty() ? "Ready. No wheel is built unless you name it."
                                             : "Ready. `jaxstack refresh` builds and installs.";
}

Exit run_develop(const Invocation& call) {
  const Runner& runner = call.runner();
  refuse_contradictions(call);
  const std::string version = call.has("--prebuilt") ? release_version(call.one("--prebuilt")) : "";
  SettingValues flags = call.settings();
  std::string ref = trim(call.one("--ref"));
  // With --stack jax, --jax-ref is about the stack itself.
  if (const auto own = flags.extract("sources." + call.one("--stack") + ".ref"))
    ref = std::get<std::string>(own.mapped().value);
  if (call.has("--stack") && is_free_for_clone(fs::current_path())) {
    if (version.empty()) {
      clone_here(call, ref, flags);
    } else if (!clone_for_wheels(call, version)) {
      return Exit::done;
    }
    if (runner.skips("set up that checkout")) return Exit::done;
  }
  if (call.has("--stack") && !Workspace::find_root(fs::current_path())) {
    throw usage_error(fmt::format("{} is neither empty nor a checkout of {}",
                                  fs::current_path().string(), call.one("--stack")),
                      "run this in an empty folder");
  }
  const Workspace before = Workspace::find(fs::current_path(), flags);
  refuse_retired(before);
  add_source_flags(call, before, flags);
  const bool symbols = call.has("--fix-bazel-symbols");
  if (symbols) {
    set_flag(flags, "debug.prefix_map", "true", "--fix-bazel-symbols");
    if (before.settings.profiles.at(before.settings.profile).debug_flags.empty()) {
      set_flag(flags, "profile", "symbols", "--fix-bazel-symbols");
    }
  }
  if (!version.empty() || call.has("--no-prebuilt"))
    flags.merge(prebuilt_settings(runner, Workspace::find(fs::current_path(), flags), version));
  const SettingValues implied =
      version.empty() ? implied_settings(runner, ref, flags) : SettingValues();
  SettingValues all = flags;
  all.insert(implied.begin(), implied.end());
  const Workspace workspace = Workspace::find(fs::current_path(), all);
  store_implied(runner, workspace, implied, flags);
  const Strings to_build =
      call.has("--no-prebuilt") ? leave_prebuilt(runner, workspace) : Strings();
  const bool is_ready =
      develop(runner, workspace, flags, symbols || call.has("--rebuild-makefile"));
  for (const auto& [name, source] : workspace.settings.sources) {
    runner.done(fmt::format("{}: {}", name,
                            source.path.empty() ? "Bazel's own copy" : source.path.string()));
  }
  runner.done(to_build.empty() ? next_step(workspace, is_ready)
                               : fmt::format("Ready. `jaxstack refresh {}` builds and installs.",
                                             join(to_build, " ")));
  return Exit::done;
}

}  // namespace

Subcommand develop_command() {
  return {
      "develop",
      "Set up sources, patches, settings, the environment and the Makefile",
      {{"--stack", "NAME", "jax or rocm-jax; in an empty folder, clone it", "stack"},
       {"--ref", "REF", "The version, branch, tag or commit that --stack clones"},
       {"--prebuilt", "VERSION",
        "Start from that release's published wheels, and graft edits onto them"},
       {"--no-prebuilt", "", "Build from source from now on; branches and edits stay"},
       {.name = "--backend",
        .value = "NAME",
        .help = "cpu, cuda or rocm",
        .setting = "backend",
        .choices = backend_choices()},
       {"--xla-dir", "DIR", "Build this XLA; empty for the pinned one"},
       {"--xla-ref", "REF", "Clone XLA at this branch, tag or commit", "sources.xla.ref"},
       {"--jax-dir", "DIR", "Take the kernels, jaxlib, jax and the tests from this JAX",
        "sources.jax.path"},
       {"--jax-ref", "REF", "Clone JAX at this branch, tag or commit", "sources.jax.ref"},
       {"--kernel-jax-dir", "DIR", "As --jax-dir, but not the tests; empty for the pinned JAX"},
       {"--test-jax-dir", "DIR", "Take only the tests from this JAX", "sources.test-jax.path"},
       {.name = "--source",
        .value = "NAME=DIR",
        .help = "Build any source of the recipe from a checkout",
        .many = true},
       {"--rocm-path", "DIR", "Build with this ROCm", "rocm.path"},
       {"--amdgpu-targets", "LIST", "Such as gfx90a,gfx942", "rocm.targets"},
       {"--cuda-capabilities", "LIST", "Such as sm_80,sm_90", "cuda.capabilities"},
       {"--clang-path", "EXE", "Build with this Clang", "compiler.clang"},
       {"--python", "EXE", "Make the environment with this Python", "python.executable"},
       profile_option(),
       debug_paths_option(),
       {"--fix-bazel-symbols", "", "Build with symbols whose paths an IDE can follow"},
       {"--rebuild-makefile", "", "Replace the Makefile even if it was edited, and keep a copy"},
       dry_run_option()},
      run_develop};
}

}  // namespace jaxstack
