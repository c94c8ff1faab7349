#include "bazel/rebuild_causes.h"

#include "sources/pin.h"
#include "tools/bazelisk.h"
#include "tools/git.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// What an option sets: "--cpu" for "--cpu=k8", and "--define=a" for "--define=a=1".
std::string subject_of(const std::string& option) {
  const std::size_t equals = option.find('=');
  const bool has_names = matches_any({"--define=*", "--*_env=*"}, option);
  return option.substr(0, has_names ? option.find('=', equals + 1) : equals);
}

// With each `-c MODE` as one word.
Strings whole_options(const BazelCommand& command) {
  Strings options;
  for (const std::string& word : effective_options(command)) {
    if (options.empty() || options.back() != "-c")
      options.push_back(word);
    else
      options.back() = "--compilation_mode=" + word;
  }
  return options;
}

// The variables of the user's shell that reach the compilers or the rules that find them.
Strings passed_variables(const Workspace& workspace, const Strings& options, int bazel_major) {
  Strings names;
  // The built-in stacks name their compiler in an option.
  if (workspace.recipe.markers.empty()) names = {"CC", "CPLUS_INCLUDE_PATH"};
  if (bazel_major < 9 && !contains(options, "--incompatible_strict_action_env"))
    append(names, {"PATH", "LD_LIBRARY_PATH"});
  for (const char* option : {"action_env", "host_action_env", "repo_env"}) {
    for (const std::string& value : option_values(options, option)) {
      std::erase(names, value.substr(0, value.find('=')));
      if (!contains(value, "=")) names.push_back(value);
    }
  }
  return names;
}

}  // namespace

Strings compiler_options(Strings options) {
  static const Strings patterns = {"--*copt=*",
                                   "--*cxxopt=*",
                                   "--*conlyopt=*",
                                   "--*action_env=*",
                                   "--repo_env=*",
                                   "--define=*",
                                   "--config=*",
                                   "--compilation_mode=*",
                                   "-c",
                                   "--cpu=*",
                                   "--features=*",
                                   "--crosstool_top=*",
                                   "--*platforms=*",
                                   "--fission=*",
                                   "--*force_pic",
                                   "--*strict_action_env*",
                                   "--bazelrc=*",
                                   "!--per_file_copt=*"};
  std::erase_if(options, [](const std::string& option) { return !matches_any(patterns, option); });
  return options;
}

Strings spoiling_flags(const BazelCommand& command, const Strings& flags) {
  const Strings before = flags.empty() ? Strings() : whole_options(command);
  const auto spoils = [&](const std::string& option) {
    if (option.starts_with("--config=")) return false;
    const Strings others = {
        "--*linkopt=*", "--per_file_copt=*", "--strip=*", "--dynamic_mode=*",       "--//*",
        "--@*",         "--no//*",           "--no@*",    "--collect_code_coverage"};
    if (compiler_options({option}).empty() && !matches_any(others, option)) return false;
    const auto last = std::find_if(before.rbegin(), before.rend(), [&](const std::string& each) {
      return subject_of(each) == subject_of(option);
    });
    // A compiler's option counts each time that it is given.
    return last == before.rend() || *last != option || matches_any({"--*opt=*"}, option);
  };
  Strings found;
  for (const std::string& flag : flags) {
    BazelCommand with_flag = command;
    with_flag.options.push_back(flag);
    const Strings after = whole_options(with_flag);
    if (std::any_of(after.begin() + std::ssize(before), after.end(), spoils)) found.push_back(flag);
  }
  return found;
}

std::map<std::string, std::string> wide_inputs(const Runner& runner, const Workspace& workspace,
                                               const BuildSpec& spec,
                                               const std::map<std::string, std::string>& before) {
  const std::string version = wanted_bazel_version(spec.bazel.inherited, spec.bazel.workspace);
  const Strings options = effective_options(spec.bazel);
  std::map<std::string, std::string> inputs = {
      {"Bazel's version", version},
      {"an option in Bazel's rc files", sha256(join(compiler_options(options), "\n"))}};
  for (const std::string& name :
       passed_variables(workspace, options, version.empty() ? 0 : version_numbers(version)[0])) {
    // A value may be a secret.
    inputs[name == "CC" ? "the compiler in CC" : "the variable " + name] =
        sha256(environment_value(spec.bazel, name)).substr(0, 8);
  }
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const std::string name = "the pin of " + source.name;
    const std::string& pin = inputs[name] = pinned_commit(workspace, source);
    const fs::path& checkout = workspace.settings.sources.at(source.name).path;
    // A pin reaches the build of a checkout only when that has followed it.
    if (before.contains(name) && before.at(name) != pin && !checkout.empty() &&
        !Git(runner, checkout).is_ancestor(pin, "HEAD"))
      inputs[name] = before.at(name);
  }
  return inputs;
}

bool has_no_outputs(const fs::path& output_base) {
  return !output_base.empty() &&
         glob_paths(escape_pattern(output_base) + "/execroot/*/bazel-out/*/bin").empty();
}

}  // namespace jaxstack
