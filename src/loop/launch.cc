#include "loop/launch.h"

#include "bazel/outputs.h"
#include "bazel/repositories.h"
#include "host/compilers.h"
#include "host/rocm.h"
#include "install/environment.h"
#include "install/receipt.h"
#include "install/switch_build.h"
#include "loop/compilation_cache.h"
#include "loop/gdb_batch.h"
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
    if (compiler.empty()) compiler = environment_variable("CC");
    if (compiler.empty()) compiler = workspace.recipe.build_py_arguments.empty() ? "gcc" : "clang";
    Strings libraries = address_sanitizer_runtime(runner, compiler);
    append(libraries, split(environment_variable("LD_PRELOAD"), ": "));
    // Python leaks by design, and GPU drivers map the address range that the sanitizer guards.
    return {{"LD_PRELOAD", join(libraries, ":")},
            {"ASAN_OPTIONS",
             "detect_leaks=0:protect_shadow_gap=0:" + environment_variable("ASAN_OPTIONS")}};
  }
  return {};
}

// A library's RUNPATH names only the usual places of ROCm, which may hold another one.
Variables variables_for_rocm(const Workspace& workspace) {
  if (!workspace.settings.builds_for(kAmd)) return {};
  const std::string key = "rocm.path";
  Setting root = workspace.settings.values.at(key);
  if (root.origin.is_default() || root.origin.kind == Origin::Kind::detected) {
    // The refresh just before may have detected it.
    const SettingValues detected = read_settings_file(detected_settings_path(workspace.root));
    if (detected.contains(key)) root = detected.at(key);
  }
  const fs::path path = rocm_root(std::get<std::string>(root.value));
  if (path.empty() || rocm_version(path).empty()) return {};
  return rocm_variables(path, environment_variable("LD_LIBRARY_PATH"));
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
  return compilation_cache_variables(files, current_environment());
}

// For the program alone, and not for a debugger that starts it.
Variables program_variables(const Runner& runner, const Workspace& workspace,
                            const SavedBuild& saved = {}) {
  Variables variables = sanitizer_variables(runner, workspace, saved);
  variables.merge(variables_for_rocm(workspace));
  variables.merge(cache_variables(runner, workspace, saved));
  return variables;
}

// Bazel compiles in /proc/self/cwd, with other repositories below external/.
struct SourceMap {
  std::vector<std::pair<std::string, std::string>> rules;  // The first match wins.
  Strings folders;

  void add(const std::string& from, const fs::path& to) {
    for (const std::string& prefix : {"/proc/self/cwd/" + from, from}) {
      const bool known = std::any_of(rules.begin(), rules.end(),
                                     [&](const auto& rule) { return rule.first == prefix; });
      if (!known) rules.emplace_back(prefix, to);
    }
  }
};

// One rule serves the first of the folders; each later one gets a rule for what only it has.
void map_folders(const std::string& name, const std::vector<fs::path>& parents, SourceMap& map) {
  for (const fs::path& parent : parents) {
    for (const fs::path& entry : list_directory(parent / name)) {
      std::error_code ignored;
      const fs::path below = name / entry.filename();
      if (fs::is_directory(entry, ignored) && !fs::exists(parents[0] / below, ignored))
        map.add(below, entry);
    }
  }
  if (!parents.empty()) map.add(name, parents[0] / name);
}

SourceMap source_map(const Workspace& workspace, const std::vector<Provenance>& builds) {
  SourceMap map;
  std::vector<fs::path> execution_roots;
  std::vector<fs::path> output_bases;
  for (const Provenance& provenance : builds) {
    if (!contains(map.folders, provenance.bazel_workspace))
      map.folders.push_back(provenance.bazel_workspace);
    if (provenance.execution_root.empty()) continue;
    execution_roots.emplace_back(provenance.execution_root);
    for (const auto& [name, folder] : local_repositories(
             output_bases.emplace_back(output_base_above(provenance.execution_root))))
      map.add("external/" + name, folder);
  }
  // The usual names, for when Bazel's outputs are gone.
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const fs::path& path = workspace.settings.sources.at(source.name).path;
    if (path.empty() || source.repository.empty()) continue;
    for (const char* suffix : {"", "~", "+"})
      map.add("external/" + source.repository + suffix, path);
  }
  map_folders("external", output_bases, map);
  map_folders("bazel-out", execution_roots, map);
  if (!map.folders.empty()) map.rules.emplace_back("/proc/self/cwd", map.folders[0]);
  return map;
}

// Both debuggers read words in double quotes with backslash escapes.
std::string debugger_word(const std::string& text) {
  return '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

Strings gdb_arguments(const DebugRequest& request, const SourceMap& map,
                      const Variables& variables) {
  Strings lines = {"set breakpoint pending on"};
  for (const auto& [from, to] : map.rules)
    lines.push_back(fmt::format("set substitute-path {} {}", from, debugger_word(to)));
  for (const std::string& folder : map.folders)
    lines.push_back("directory " + debugger_word(folder));
  for (const auto& [name, value] : variables)
    lines.push_back(fmt::format("set environment {}={}", name, value));
  for (const std::string& place : request.breakpoints) lines.push_back("break " + place);
  if (!request.breakpoints.empty() || request.batch) lines.emplace_back("run");
  append(lines, request.commands);
  Strings arguments = {request.batch ? "--batch" : "--quiet"};
  for (const std::string& line : lines) append(arguments, {"-ex", line});
  arguments.emplace_back("--args");
  return arguments;
}

Strings lldb_arguments(const DebugRequest& request, const SourceMap& map,
                       const Variables& variables) {
  Strings lines;
  for (const auto& [from, to] : map.rules)
    lines.push_back(
        fmt::format("settings append target.source-map {} {}", from, debugger_word(to)));
  for (const auto& [name, value] : variables)
    lines.push_back("settings append target.env-vars " +
                    debugger_word(fmt::format("{}={}", name, value)));
  for (const std::string& place : request.breakpoints) lines.push_back("b " + place);
  if (!request.breakpoints.empty() || request.batch) lines.emplace_back("run");
  append(lines, request.commands);
  Strings arguments;
  // lldb runs the commands of -k, in place of the rest, once the program has crashed.
  if (request.batch) arguments = {"--batch", "-k", "thread backtrace", "-k", "quit 1"};
  for (const std::string& line : lines) append(arguments, {"-o", line});
  arguments.emplace_back("--");
  return arguments;
}

// Up to the program.
Strings debugger_words(const Runner& runner, const Workspace& workspace, DebugRequest request,
                       const SourceMap& map, const Variables& variables) {
  const std::string& debugger = workspace.settings.debugger;
  // Found before the environment is on PATH, which could hide it.
  Strings words = {find_program(debugger).value_or(debugger)};
  const bool is_lldb = contains(fs::path(debugger).filename().string(), "lldb");
  if (request.batch && !is_lldb)
    request.commands = gdb_batch_commands(runner, workspace.state(), request.commands);
  append(words, (is_lldb ? lldb_arguments : gdb_arguments)(request, map, variables));
  return words;
}

}  // namespace

Command in_environment(const Runner& runner, const Workspace& workspace, const Strings& argv) {
  Command command = {.argv = argv, .env = Environment(runner, workspace).variables()};
  command.env.merge(program_variables(runner, workspace));
  return command;
}

Command with_saved_build(const Runner& runner, const Workspace& workspace, const Strings& argv,
                         const std::string& name) {
  const SavedBuild build = BuildStore(workspace).load(name);
  Command command = {.argv = argv, .env = Environment(runner, workspace).variables()};
  use_saved_build(runner, workspace, build, command);
  command.env.merge(program_variables(runner, workspace, build));
  return command;
}

Command under_debugger(const Runner& runner, const Workspace& workspace,
                       const DebugRequest& request) {
  const Environment environment(runner, workspace);
  Command command = {.argv = debugger_words(runner, workspace, request,
                                            source_map(workspace, installed_provenances(workspace)),
                                            program_variables(runner, workspace)),
                     .env = environment.variables()};
  const std::string& name = request.argv.at(0);
  const std::optional<fs::path> program = find_program(name, command.env.at("PATH"));
  if (!program && !runner.dry_run())
    throw usage_error(fmt::format("cannot run `{}`: no such program", name),
                      "install it into the environment");
  // A debugger cannot start a script such as pytest, only its interpreter.
  if (program && !ElfFile::is_elf(*program)) command.argv.push_back(environment.interpreter());
  command.argv.push_back(program.value_or(name));
  command.argv.insert(command.argv.end(), request.argv.begin() + 1, request.argv.end());
  return command;
}

Command target_under_debugger(const Runner& runner, const Workspace& workspace,
                              const DebugRequest& request, const TargetOutcome& target) {
  Command command = target.script.value().unwrapped(fs::current_path(), target.typed_arguments);
  if (!ElfFile::is_elf(command.argv[0])) {
    throw usage_error(
        request.argv.at(0) + " is a script, which a debugger cannot start",
        "name a cc_test or a cc_binary; for Python, run `jaxstack debug -- python FILE`");
  }
  Provenance build;
  build.bazel_workspace = target.bazel_workspace;
  build.execution_root = target.execution_root;
  const Strings debugger = debugger_words(
      runner, workspace, request, source_map(workspace, {build}), variables_for_rocm(workspace));
  command.argv.insert(command.argv.begin(), debugger.begin(), debugger.end());
  return command;
}

}  // namespace jaxstack
