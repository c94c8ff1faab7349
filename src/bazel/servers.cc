#include "bazel/servers.h"

#include "bazel/compiled.h"
#include "bazel/test_options.h"
#include "tools/bazelisk.h"
#include "tools/bazelrc.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Bazel's answer, which the workspace keeps. Asking starts a server, so a dry run may have none.
std::string ask_bazel_once(const Runner& runner, const Workspace& workspace,
                           const std::string& name, const Json& key,
                           const std::function<std::string()>& ask) {
  return workspace.cache(runner).get(name, key, [&] { return runner.obtain(std::string(), ask); });
}

// What decides which server a command reaches.
Json server_key(const BazelCommand& command) {
  Json key = {command.program, command.workspace, command.startup_options};
  for (const char* name : {"HOME", "USER", "XDG_CACHE_HOME", "TEST_TMPDIR", "BAZELRC"})
    key.push_back(command.inherited.get(name));
  key.push_back(wanted_bazel_version(command.inherited, command.workspace));
  for (const fs::path& file : rc_files_read(command))
    key.push_back(read_file_if_present(file).value_or(""));
  return key;
}

// Keeping one analysis each, jaxlib and the plugins would discard each other's on one server.
void choose_output_base(const Runner& runner, const Workspace& workspace, BuildSpec& spec) {
  BazelCommand& command = spec.bazel;
  const std::string& group = spec.wheel->group;
  command.output_base =
      ask_bazel_once(runner, workspace,
                     "output-base-" + group + "-" + sha256(command.workspace.string()).substr(0, 8),
                     server_key(command), [&] { return bazel_output_base(runner, command); });
  if (!spec.choices.is_second_group || spec.plain || command.output_base.empty()) return;
  if (const fs::path note = compiled_in_main_output_base(workspace, spec); !note.empty()) {
    return runner.console().note(
        fmt::format("{} shares its Bazel server, whose analysis each switch discards. To give it "
                    "its own, for one full build, delete {}",
                    spec.wheel->name, relative_inside(note, fs::current_path())));
  }
  spec.has_own_server = true;
  command.output_base += "-" + group;
  command.startup_options.push_back("--output_base=" + command.output_base.string());
  command.options.emplace_back("--experimental_convenience_symlinks=ignore");
}

// `bazel mod` reads no `build` line of an rc file, so it is given those that decide the modules.
Outcome ask_repository_mapping(const Runner& runner, BazelCommand command, const Strings& more) {
  const Strings all = effective_options(command);
  command.options = {"--enable_bzlmod", "--lockfile_mode=off"};
  for (const std::string name : {"override_module", "registry", "distdir", "repository_cache"}) {
    for (const std::string& value : option_values(all, name))
      command.options.push_back(fmt::format("--{}={}", name, value));
  }
  append(command.options, more);
  command.verb = "mod";
  command.targets = {"dump_repo_mapping", ""};
  return query_bazel(runner, command);
}

// Empty if Bazel knows no such repository.
std::string find_override_option(const Runner& runner, const BuildSpec& spec,
                                 const std::string& repository, const std::string& checkout) {
  const Outcome outcome = ask_repository_mapping(runner, spec.bazel, {});
  const Json mapping = Json::parse(outcome.out, nullptr, false);
  if (!outcome.ok() || !mapping.is_object()) {
    throw Error(fmt::format("Bazel cannot list its repositories:\n{}", trim(outcome.err)),
                "mend what it reports; overriding a repository that is no module needs Bazel 7.1");
  }
  if (mapping.contains(repository))
    return fmt::format("--override_repository={}={}", mapping.value(repository, ""), checkout);
  // A module that only other modules depend on has no name in the main repository.
  std::string option = fmt::format("--override_module={}={}", repository, checkout);
  return ask_repository_mapping(runner, spec.bazel, {option}).ok() ? option : "";
}

void override_unnamed(const Runner& runner, const Workspace& workspace, BuildSpec& spec) {
  for (const Override& source : spec.choices.overrides) {
    if (!spec.choices.systems.modules || !source.module.empty()) continue;
    const Json key = {source.repository, source.checkout, server_key(spec.bazel),
                      read_file(spec.bazel.workspace / "MODULE.bazel")};
    const std::string option = ask_bazel_once(
        runner, workspace, fmt::format("override-{}-{}", spec.wheel->group, source.name), key,
        [&] { return find_override_option(runner, spec, source.repository, source.checkout); });
    // First, so that an override of the user's outranks it, as it does the others.
    if (!option.empty()) spec.bazel.options.insert(spec.bazel.options.begin(), option);
  }
}

}  // namespace

BuildSpec with_server(const Runner& runner, const Workspace& workspace, BuildSpec spec) {
  choose_output_base(runner, workspace, spec);
  if (!spec.plain) override_unnamed(runner, workspace, spec);
  spec.test_options = missing_test_options(workspace, spec, "build");
  return spec;
}

}  // namespace jaxstack
