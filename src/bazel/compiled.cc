#include "bazel/compiled.h"

#include "bazel/rebuild_causes.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr int kCompiledVersion = 2;

// How one of Bazel's output folders was last compiled.
struct CompiledRecord {
  Configuration configuration;
  Strings options;
  bool has_own_server = false;
  std::map<std::string, std::string> inputs;  // What `wide_inputs` gave.
  Strings flags;                              // Those of a `jaxstack bazel` that spoilt it.

  bool operator==(const CompiledRecord&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CompiledRecord, configuration, options,
                                                has_own_server, inputs, flags)

Strings compile_options(const BuildSpec& spec) {
  Strings options = spec.bazel.startup_options;
  for (const auto& entry : spec.bazel.rc_files)
    append(options, shell_split(entry.second).value_or(Strings()));
  append(options, spec.plain ? spec.choices.additions.options : spec.bazel.options);
  return compiler_options(std::move(options));
}

fs::path compiled_note(const Workspace& workspace, const BuildSpec& spec) {
  return workspace.state() / "compiled" / spec.wheel->group /
         (workspace.settings.profile + ".json");
}

void warn_of_changes(const CompiledRecord& last, const CompiledRecord& now) {
  if (last.options != now.options) {
    Strings causes = changed_labels(last.configuration, now.configuration);
    std::erase_if(causes, [](const std::string& name) { return name.starts_with("sources."); });
    Strings added = now.options;
    std::erase_if(added, [&](const std::string& option) { return contains(last.options, option); });
    return Console::warn(
        fmt::format("{} changed, so Bazel may recompile everything{}",
                    causes.empty() ? "build.py's command" : join(causes, ", "),
                    added.empty() ? "" : ": " + summarize(added)),
        "to keep the cache, press Ctrl-C and undo that; a profile keeps both builds");
  }
  Strings causes = differing_keys(last.inputs, now.inputs);
  std::erase_if(causes, [&](const std::string& name) {
    return !last.inputs.contains(name) || !now.inputs.contains(name);
  });
  if (!causes.empty()) {
    Console::warn(join(causes, ", ") + " changed, so Bazel may recompile everything",
                  "if that was not meant, press Ctrl-C and undo it");
  } else if (!last.flags.empty() && now.flags.empty()) {
    Console::warn(fmt::format("the last `jaxstack bazel` had {}, so Bazel may recompile everything",
                              summarize(last.flags)));
  }
}

}  // namespace

bool announce_rebuild(const Runner& runner, const Workspace& workspace, const BuildSpec& spec,
                      const Strings& flags) {
  const fs::path file = compiled_note(workspace, spec);
  const std::optional<CompiledRecord> last = load_state_as<CompiledRecord>(file, kCompiledVersion);
  const CompiledRecord now = {
      spec.choices.configuration, compile_options(spec), spec.has_own_server,
      wide_inputs(runner, workspace, spec, last.value_or(CompiledRecord()).inputs),
      spoiling_flags(spec.bazel, flags)};
  if (!now.flags.empty()) {
    Console::warn(
        fmt::format("with {}, Bazel may recompile everything, and spoil the cache for `refresh`",
                    summarize(now.flags)),
        "to keep both builds, press Ctrl-C, put that into `profiles.NAME.options`, and "
        "add --profile NAME");
  }
  const bool is_cold = has_no_outputs(spec.bazel.output_base);
  if (is_cold) {
    runner.console().note(fmt::format(
        "This is a cold build: Bazel has no outputs in {}, so everything will be compiled{}",
        spec.bazel.output_base.string(),
        spec.choices.uses_cache ? " or taken from the cache" : ""));
  } else if (last) {
    warn_of_changes(*last, now);
  } else if (fs::exists(file.parent_path())) {
    runner.console().note(
        fmt::format("The profile `{}` has not been built here, so everything will be compiled",
                    workspace.settings.profile));
  }
  if (last != now) runner.write_file(file, state_text(kCompiledVersion, now));
  return is_cold;
}

fs::path compiled_in_main_output_base(const Workspace& workspace, const BuildSpec& spec) {
  fs::path note = compiled_note(workspace, spec);
  const std::optional<CompiledRecord> last = load_state_as<CompiledRecord>(note, kCompiledVersion);
  return last && !last->has_own_server && last->options == compile_options(spec) ? note
                                                                                 : fs::path();
}

}  // namespace jaxstack
