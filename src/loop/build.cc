#include "loop/build.h"

#include "bazel/outputs.h"
#include "host/compilers.h"
#include "host/rocm.h"
#include "install/environment.h"
#include "install/receipt.h"
#include "install/switch_build.h"
#include "loop/compilation_cache.h"
#include "loop/refresh_warnings.h"
#include "wheel/installed.h"
#include "workspace/facts.h"

namespace jaxstack {
namespace {

// A saved build's wheels stand in for those that are installed.
std::vector<Provenance> installed_provenances(const Workspace& workspace,
                                              const SavedBuild& saved = {}) {
  std::vector<Provenance> provenances;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (saved.wheels.contains(wheel.name))
      provenances.push_back(saved.wheels.at(wheel.name).receipt.provenance);
    else if (auto receipt = Receipts(workspace).load(wheel.name))
      provenances.push_back(std::move(receipt->provenance));
  }
  return provenances;
}

// Python itself is not instrumented, so the runtime must come first.
Variables sanitizer_variables(const Runner& runner, const Workspace& workspace,
                              const SavedBuild& saved) {
  for (const Provenance& provenance : installed_provenances(workspace, saved)) {
    if (!contains(provenance.configuration.get(Configuration::kProfile), "-fsanitize=address"))
      continue;
    std::string compiler = provenance.configuration.get(Configuration::kClang);
    if (compiler.empty()) compiler = runner.variables().get("CC");
    if (compiler.empty()) compiler = workspace.recipe.build_py_arguments.empty() ? "gcc" : "clang";
    Strings libraries = address_sanitizer_runtime(runner, compiler);
    append(libraries, split(runner.variables().get("LD_PRELOAD"), ": "));
    // Python leaks by design, and GPU drivers map the address range that the sanitizer guards.
    return {{"LD_PRELOAD", join(libraries, ":")},
            {"ASAN_OPTIONS",
             "detect_leaks=0:protect_shadow_gap=0:" + runner.variables().get("ASAN_OPTIONS")}};
  }
  return {};
}

// By what is installed now, which may be another workspace's build.
Variables cache_variables(const Runner& runner, const Workspace& workspace,
                          const SavedBuild& saved) {
  std::map<std::string, std::string> files;
  const fs::path site_packages =
      Environment(runner, workspace).find().value_or(Python()).site_packages;
  const Receipts receipts(workspace);
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (saved.wheels.contains(wheel.name)) {
      files.merge(saved.wheels.at(wheel.name).receipt.contents());
      continue;
    }
    for (const InstalledDistribution& found :
         InstalledDistribution::find(site_packages, wheel.distribution)) {
      // One from an index has a version of its own, until some workspace grafts onto it.
      std::map<std::string, std::string> contents = wheel_contents(found.record());
      const auto is_published = [&] {
        return receipts.load(wheel.name).value_or(Receipt()).provenance.is_published();
      };
      if (found.is_from_file() || workspace.settings.prebuilt.is_on() || is_published() ||
          !receipts.other_installer(contents).empty())
        files.merge(contents);
    }
  }
  return compilation_cache_variables(files, runner.variables().all());
}

ReadyBuild in_environment(const Runner& runner, const Workspace& workspace,
                          const SavedBuild& saved = {}) {
  const Environment environment(runner, workspace);
  ReadyBuild ready = {environment.interpreter(),
                      environment.variables(),
                      sanitizer_variables(runner, workspace, saved),
                      {},
                      installed_provenances(workspace, saved)};
  ready.variables.merge(variables_for_rocm(workspace));
  ready.variables.merge(cache_variables(runner, workspace, saved));
  return ready;
}

// A program that belongs to another environment would quietly run that one's JAX.
ReadyBuild with_python(const Runner& runner, const fs::path& python, const std::string& name,
                       const Strings& argv) {
  const fs::path folder = python.parent_path();
  const std::string path = folder.string() + ":" + runner.variables().get("PATH");
  const auto program =
      argv.empty() || !fs::exists(python) ? std::nullopt : find_program(argv[0], path);
  if (program && program->parent_path() != folder) {
    const File file = File::open(*program);
    std::string start(std::min<std::size_t>(file.size(), 512), '\0');
    file.read_at(0, start.data(), start.size());
    const std::string line = start.substr(0, start.find('\n'));
    if (matches_any({"python", "python[23]*"}, program->filename()) ||
        matches_any({"#!/*/python*", "!#!*/env *", "!#!" + escape_pattern(folder) + "/*"}, line)) {
      throw usage_error(fmt::format("{} belongs to another Python, so it would not run {}",
                                    program->string(), name),
                        "start it with plain `python`, or install its package with --with");
    }
  }
  const bool is_venv = fs::exists(folder.parent_path() / "pyvenv.cfg");
  return {python, {{"PATH", path}, {"VIRTUAL_ENV", is_venv ? folder.parent_path() : ""}}};
}

}  // namespace

// A library's RUNPATH names only the usual places of ROCm, which may hold another one.
Variables variables_for_rocm(const Workspace& workspace) {
  if (!workspace.settings.builds_for(kAmd)) return {};
  const std::string key = "rocm.path";
  Setting root = workspace.settings.values.at(key);
  if (root.origin.is_default() || root.origin.kind == Origin::Kind::detected) {
    // The refresh just before may have detected it.
    const SettingValues detected = read_settings_file(detected_settings_path(workspace.state()));
    if (detected.contains(key)) root = detected.at(key);
  }
  const fs::path path = rocm_root(std::get<std::string>(root.value));
  if (path.empty() || rocm_version(path).empty()) return {};
  return rocm_variables(path, workspace.settings.variables.get("LD_LIBRARY_PATH"));
}

Command ReadyBuild::command(const Strings& argv) const {
  Command command = {.argv = argv, .env = variables, .kept_open = saved_files};
  command.env.insert(activation.begin(), activation.end());
  return command;
}

Build Build::refreshed(const Workspace& workspace, Goal goal, const ShowRefresh& show) {
  return {"the workspace", [=](const Runner& runner, const Strings& argv) {
            const RefreshReport report = refresh(runner, workspace, {}, goal,
                                                 argv.empty() ? usual_starts() : starts_of(argv));
            if (show) show(report);
            return in_environment(runner, workspace);
          }};
}

Build Build::installed(const Workspace& workspace) {
  return {"the workspace", [=](const Runner& runner, const Strings& argv) {
            const Environment environment(runner, workspace);
            if (!fs::exists(environment.interpreter())) {
              throw Error("there is no environment at " + workspace.settings.venv.string(),
                          "run `jaxstack refresh`, or leave out --no-refresh");
            }
            environment.mend_after_move();
            if (!argv.empty() && starts_python(argv))
              warn_of_other_copies(runner, workspace, starts_of(argv));
            return in_environment(runner, workspace);
          }};
}

Build Build::saved(const Workspace& workspace, const std::string& name) {
  return {name, [=](const Runner& runner, const Strings&) {
            const SavedBuild build = BuildStore(workspace).load(name);
            const std::string files = link_saved_build(runner, workspace, build);
            ReadyBuild ready = in_environment(runner, workspace, build);
            ready.saved_files = ready.variables["JAXSTACK_SAVED_BUILD"] = files;
            // For a Python that has no hook, as with -S. The variable cannot hold a colon.
            const std::string others = runner.variables().get("PYTHONPATH");
            if (!contains(files, ":"))
              ready.variables["PYTHONPATH"] = files + (others.empty() ? "" : ":" + others);
            return ready;
          }};
}

Build Build::release(const JaxRelease& request) {
  const std::string name = "jax " + request.version;
  return {name, [=](const Runner& runner, const Strings& argv) {
            JaxRelease wanted = request;
            if (contains(argv, "pytest")) wanted.packages.emplace_back("pytest");
            return with_python(runner, JaxReleases(runner).python(wanted), name, argv);
          }};
}

Build Build::of_python(const fs::path& python) {
  return {python, [=](const Runner& runner, const Strings& argv) {
            return with_python(runner, python, python, argv);
          }};
}

}  // namespace jaxstack
