#include "loop/debugger.h"

#include <algorithm>

#include "bazel/repositories.h"
#include "binary/elf_file.h"
#include "util/embedded.h"

namespace jaxstack {
namespace {

// The user's commands for gdb, among those that print the stack of a crash and quit with the
// program's status. Writes the script that they need into `folder`.
Strings gdb_batch_commands(const Runner& runner, const fs::path& folder, Strings commands) {
  const fs::path script = folder / "batch.gdb";
  runner.write_file(script, embedded_folder("runtime/gdb").at("batch.gdb"));
  // A bare `quit` would report success whatever happened.
  const auto quits = [](const std::string& line) { return line == "quit" || line == "q"; };
  commands.erase(std::find_if(commands.begin(), commands.end(), quits), commands.end());
  Strings lines = {"source " + script.string(), "jaxstack-check-crash"};
  append(lines, commands);
  // gdb's own status is that of its last command, and a failure there must still show.
  if (!commands.empty()) {
    lines.back() =
        fmt::format(R"(set $jaxstack_command = "{}")",
                    replace_all(replace_all(commands.back(), "\\", "\\\\"), "\"", "\\\""));
    lines.emplace_back("jaxstack-try");
  }
  lines.emplace_back("jaxstack-quit");
  return lines;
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
Strings debugger_words(const Runner& runner, DebugRequest request, const SourceMap& map,
                       const Variables& variables) {
  const std::string& debugger = request.debugger;
  // Found before the environment is on PATH, which could hide it.
  Strings words = {runner.variables().find_program(debugger).value_or(debugger)};
  const bool is_lldb = contains(fs::path(debugger).filename().string(), "lldb");
  if (request.batch && !is_lldb)
    request.commands = gdb_batch_commands(runner, user_cache_folder(), request.commands);
  append(words, (is_lldb ? lldb_arguments : gdb_arguments)(request, map, variables));
  return words;
}

}  // namespace

Command under_debugger(const Runner& runner, const Workspace* workspace, const ReadyBuild& build,
                       const DebugRequest& request) {
  Command command = {
      .argv = debugger_words(
          runner, request,
          workspace == nullptr ? SourceMap() : source_map(*workspace, build.provenances),
          build.variables),
      .env = build.activation};
  const std::string& name = request.argv.at(0);
  const std::optional<fs::path> program = find_program(name, command.env.at("PATH"));
  runner.perform([&] {
    if (!program)
      throw usage_error(fmt::format("cannot run `{}`: no such program", name),
                        "install it into the environment");
  });
  // A debugger cannot start a script such as pytest, only its interpreter.
  if (program && !ElfFile::is_elf(*program)) command.argv.push_back(build.python);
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
  const Strings debugger = debugger_words(runner, request, source_map(workspace, {build}),
                                          variables_for_rocm(workspace));
  command.argv.insert(command.argv.begin(), debugger.begin(), debugger.end());
  return command;
}

}  // namespace jaxstack
