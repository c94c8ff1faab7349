#include "loop/compile_commands.h"

#include "bazel/bazel_call.h"
#include "bazel/builder.h"
#include "loop/prepare_prebuilt.h"
#include "tools/git.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

// An editor opens the file itself, not Bazel's link to it.
void add_entry(Strings arguments, const fs::path& execution_root,
               std::map<std::string, std::string>& entries) {
  std::erase(arguments, "-fno-canonical-system-headers");  // clangd refuses this flag of GCC's.
  const auto flag = std::find(arguments.begin(), arguments.end(), "-c");
  if (flag == arguments.end() || flag + 1 == arguments.end()) return;
  const std::string file = fs::weakly_canonical(execution_root / flag[1]);
  flag[1] = file;
  const Json entry = {{"directory", execution_root}, {"file", file}, {"arguments", arguments}};
  // A tool's second build of a file, for the machine that builds, is the less useful one.
  if (!entries.contains(file) || contains(entries[file], "-exec")) {
    entries[file] = entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
}

}  // namespace

std::size_t write_compile_commands(const Runner& runner, const Workspace& workspace,
                                   const Strings& wheels) {
  refuse_if_prebuilt(workspace, "`jaxstack compile-commands`");
  const Wheels selected = workspace.recipe.select(wheels);
  if (selected.empty())
    throw usage_error("no wheel is built by default", "name one, such as jaxlib");
  const auto lock = workspace.lock(runner);
  Preparation preparation(runner, workspace);
  preparation.check(selected);
  preparation.set_up(false);
  const std::vector<BuildSpec> specs = preparation.specs_to_build(selected);
  Timings timings("bazel");
  const Builder builder(runner, workspace, timings);
  const fs::path path = workspace.root / "compile_commands.json";
  const auto ask = [&](const BuildSpec& spec) {
    return query_actions(runner, spec.command("aquery", {}),
                         {"--output=jsonproto", "--include_artifacts=false",
                          "mnemonic(CppCompile, deps(" + spec.target + "))"},
                         workspace.state() / "query.out");
  };
  if (runner.dry_run()) {
    builder.rehearse_build(specs);
    for (const BuildSpec& spec : specs) {
      if (!spec.plain) ask(spec);
    }
    runner.skips("write " + path.string());
    return 0;
  }
  // Generated headers, and the links to other repositories, exist only after a build.
  const std::vector<Artifacts> artifacts = builder.build(specs);

  std::map<std::string, std::string> entries;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].plain) {
      throw Error("build.py does not say what it would run, so Bazel cannot be asked",
                  "update the checkout or jaxstack");
    }
    // XLA's answer is hundreds of megabytes, so each action is dropped as soon as it is read.
    const auto on_value = [&](int depth, Json::parse_event_t event, const Json& value) {
      if (depth != 2 || event != Json::parse_event_t::object_end) return true;
      add_entry(value.value("arguments", Strings()), artifacts[i].provenance.execution_root,
                entries);
      return false;
    };
    if (Json::parse(ask(specs[i]), on_value, false).is_discarded())
      throw Error("cannot read the answer of `bazel aquery`", "check that the disk is not full");
  }
  std::string text;
  for (const auto& entry : entries) text += (text.empty() ? "" : ",\n") + entry.second;
  write_output_file(path, "[\n" + text + "\n]\n");
  Git(runner, workspace.root).exclude(path);
  return entries.size();
}

}  // namespace jaxstack
