#include "workspace/facts.h"

#include "host/compilers.h"
#include "host/gpus.h"
#include "host/rocm.h"
#include "tools/bazel.h"
#include "tools/bazelisk.h"
#include "tools/bazelrc.h"
#include "tools/git.h"
#include "util/toml_file.h"

namespace jaxstack {
namespace {

Error needs_setting(const std::string& problem, const std::string& key,
                    const std::string& example) {
  return usage_error(problem,
                     fmt::format("give it with `jaxstack config --set {}={}`", key, example));
}

// By a setting, an option or an rc file, for any of the wheels.
bool uses_remote_service(const Workspace& workspace) {
  const Settings& settings = workspace.settings;
  if (!settings.remote_cache.empty() || !settings.remote_executor.empty() ||
      contains(settings.build_py_arguments, "--rbe"))
    return true;
  return std::any_of(
      workspace.recipe.wheels.begin(), workspace.recipe.wheels.end(),
      [&](const WheelRecipe& wheel) {
        BazelCommand command;
        command.workspace = workspace.bazel_workspace(wheel);
        if (command.workspace.empty()) return false;
        command.env = workspace.recipe.env;
        // What build.py has left there may be from any other call.
        command.rc_files[".jax_configure.bazelrc"] = "";
        command.startup_options = settings.startup_options;
        append(command.startup_options,
               option_values(settings.build_py_arguments, "bazel_startup_options"));
        for (const Strings& options :
             {workspace.recipe.bazel_options, settings.profiles.at(settings.profile).options,
              option_values(settings.build_py_arguments, "bazel_options"), settings.bazel_options,
              settings.group_options.at(wheel.group)})
          append(command.options, options);
        const Strings effective = effective_options(command);
        return uses_service(effective, "remote_cache") ||
               uses_service(effective, "remote_executor");
      });
}

// People separate targets with spaces too, and type them in capitals.
Strings tidy_names(const Strings& names) { return split(lower(join(names, ",")), ",; "); }

}  // namespace

std::string Facts::get(const std::string& name) {
  if (!known_.contains(name)) known_.emplace(name, compute(name));
  return known_.at(name);
}

std::string Facts::compute(const std::string& name) {
  const Settings& settings = workspace_.settings;
  if (name == "workspace") return workspace_.root;
  if (name == "python") return python_.executable;
  if (name == "python_version") return python_.version;
  if (name == "backend") return settings.backend;
  if (name == "purpose") return workspace_.settings.place.is_release() ? "release" : "development";
  if (name == "bazel_version")
    return wanted_bazel_version(workspace_.settings.variables, workspace_.bazel_workspace());
  if (name == "commit") return Git(Runner(), workspace_.root).resolve("HEAD");
  if (name == "version_suffix") return trim(text("dist.version_suffix"));
  // Published wheels are a release's, whatever this machine has.
  if (name == "cpu_features" && settings.prebuilt.is_on()) return "release";
  if (name == "cpu_features" && settings.cpu_features != "auto") return settings.cpu_features;
  // -march=native is the same action on every machine, so a shared cache would mix processors.
  if (name == "cpu_features") return uses_remote_service(workspace_) ? "release" : "native";
  if (name == "clang") return clang();
  if (name == "chosen_clang") return is_chosen("compiler.clang") ? clang() : "";
  if (name == "rocm_path") return rocm_path();
  if (name == "chosen_rocm_path") return is_chosen("rocm.path") ? rocm_path() : "";
  if ((name == "rocm_version" || name == "rocm_namespace") && settings.prebuilt.is_on() &&
      rocm_path().empty())
    return "";
  if (name == "rocm_version") return rocm_version(rocm_path());
  if (name == "rocm_namespace") return rocm_namespace(rocm_version(rocm_path()));
  if (name == "rocm_targets") return rocm_targets();
  if (name == "cuda_capabilities") return cuda_capabilities();
  if (name == "cuda_version")
    return contains(settings.cuda_version, ".") ? settings.cuda_version : "";
  if (name == "cuda_major") return settings.cuda_version.substr(0, settings.cuda_version.find('.'));
  const fs::path file = workspace_.root / workspace_.recipe.version_file;
  std::string version = fs::is_regular_file(file) ? version_in(file) : "";
  if (version.empty() && runner_ != nullptr) {
    throw Error(fmt::format("{} has no line `_version = \"...\"`", file.string()),
                "check that the checkout is whole, and of a release that the recipe covers");
  }
  return version;
}

bool Facts::is_chosen(const std::string& key) const {
  const Setting& setting = values_.at(key);
  return setting.origin.kind != Origin::Kind::detected &&
         !contains(Strings{"\"\"", "[]"}, setting.as_toml());
}

void Facts::keep(const std::string& key, Setting detected) {
  if (detected.value == values_.at(key).value) return;
  detected_[key] = values_[key] = std::move(detected);
}

std::string Facts::clang() {
  const std::string key = "compiler.clang";
  // Upstream's release script looks only there, whatever its image has on PATH.
  if (workspace_.settings.place.is_release() && !values_.at(key).origin.is_for_this_command() &&
      values_.at(key).origin.kind != Origin::Kind::variable) {
    if (const std::optional<fs::path> upstreams = find_clang("")) return *upstreams;
  }
  if (const std::optional<fs::path> set =
          text(key).empty() ? std::nullopt
                            : workspace_.settings.variables.find_program(text(key))) {
    return fs::canonical(*set);
  }
  if (runner_ == nullptr) return text(key);
  if (is_chosen(key)) {
    throw needs_setting(
        fmt::format("{}: there is no Clang at {}", values_.at(key).origin, text(key)), key, "PATH");
  }
  const std::optional<fs::path> found = find_clang(workspace_.settings.variables.get("PATH"));
  if (!found) throw needs_setting("cannot find Clang on PATH or in /usr/lib/llvm-*", key, "PATH");
  keep(key, {found->string(), {Origin::Kind::detected}});
  return *found;
}

std::string Facts::rocm_path() {
  const std::string key = "rocm.path";
  if (runner_ == nullptr) return rocm_root(text(key));
  std::string origin = values_.at(key).origin.text();
  std::optional<fs::path> root = text(key);
  if (const std::string variable = workspace_.settings.variables.get("ROCM_PATH");
      !is_chosen(key) && !variable.empty()) {
    root = resolve_path(fs::current_path(), variable);
    origin = "ROCM_PATH";
  } else if (!is_chosen(key) && (root->empty() || rocm_version(*root).empty())) {
    // One installed into this environment is the one that its Python will load.
    root = find_pip_rocm(*runner_, python_.executable.parent_path());
    if (!root) root = find_system_rocm();
    if (!root) root = find_pip_rocm(*runner_, workspace_.settings.variables.get("PATH"));
    origin = "rocm-sdk";
  }
  // Given none, XLA downloads the ROCm whose headers it needs.
  if (!root && workspace_.settings.prebuilt.is_on()) return "";
  if (!root)
    throw needs_setting("cannot find ROCm in ROCM_PATH, /opt/rocm* or a pip install", key, "DIR");
  const fs::path real = rocm_root(*root);
  if (rocm_version(real).empty()) {
    throw needs_setting(
        fmt::format("{}: {} holds no ROCm: it has no .info/version, nor has a core-* folder in it",
                    origin, real.string()),
        key, "DIR");
  }
  if (!is_chosen(key)) keep(key, {real.string(), {Origin::Kind::detected}});
  return real;
}

// build.py has its own list, which changes with each release, and uses it if given none.
std::string Facts::all_targets(const std::string& usual) const {
  return workspace_.recipe.wheels.at(0).build_py.empty() ? usual : "";
}

std::string Facts::rocm_targets() {
  const std::string key = "rocm.targets";
  const bool is_release = workspace_.settings.prebuilt.is_on();
  if (runner_ != nullptr && !is_release && value_of<Strings>(values_, key).empty()) {
    const Strings found = detect_gfx_targets();
    lacks_gpu_ = found.empty();
    if (found.empty()) {
      throw needs_setting(fs::exists("/dev/dxg")
                              ? "WSL does not say which AMD GPU this is"
                              : "no AMD GPU was found, so there is no target to build for",
                          key, "gfx942");
    }
    keep(key, {found, {Origin::Kind::detected}});
  }
  const Strings targets = tidy_names(value_of<Strings>(values_, key));
  if (is_release || targets == Strings{"all"}) {
    const std::string root =
        text("rocm.path").empty() ? find_system_rocm().value_or("").string() : text("rocm.path");
    const bool is_recent = version_numbers(rocm_version(rocm_root(root))) >= std::vector{7};
    return all_targets("gfx908,gfx90a,gfx942,gfx1030,gfx1100,gfx1101" +
                       std::string(is_recent ? ",gfx950,gfx1200,gfx1201" : ""));
  }
  for (const std::string& target : runner_ == nullptr ? Strings() : targets) {
    if (!matches_any({"gfx[0-9]?*"}, target) ||
        target.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789:+-") != std::string::npos) {
      throw needs_setting(
          fmt::format("{}: `{}` is not an AMD GPU target", values_.at(key).origin, target), key,
          "gfx90a,gfx942");
    }
    // Some versions of build.py drop it without a word.
    if (target == "gfx950" && rocm_namespace(rocm_version(rocm_path())) == "60") {
      throw usage_error(
          values_.at(key).origin.text() + ": gfx950 needs ROCm 7 or later, and this is ROCm 6",
          "leave it out of `rocm.targets`, or set `rocm.path` to a later ROCm");
    }
  }
  return join(targets, ",");
}

std::string Facts::cuda_capabilities() {
  const std::string key = "cuda.capabilities";
  const bool is_release = workspace_.settings.prebuilt.is_on();
  if (runner_ != nullptr && !is_release && value_of<Strings>(values_, key).empty()) {
    const Strings found = detect_cuda_capabilities(*runner_);
    lacks_gpu_ = found.empty();
    if (found.empty())
      throw needs_setting("no NVIDIA GPU was found, so there is no target to build for", key,
                          "sm_90");
    keep(key, {found, {Origin::Kind::detected}});
  }
  Strings names = tidy_names(value_of<Strings>(values_, key));
  if (is_release || names == Strings{"all"}) return all_targets("sm_75,sm_80,sm_90,compute_90");
  for (std::string& name : names) {
    if (!version_numbers(name).empty()) name = "sm_" + replace_all(name, ".", "");
    if (runner_ != nullptr &&
        (!is_plain_name(name) || !matches_any({"sm_[0-9][0-9]*", "compute_[0-9][0-9]*"}, name))) {
      throw needs_setting(
          fmt::format("{}: `{}` is not a CUDA capability", values_.at(key).origin, name), key,
          "sm_80,sm_90");
    }
  }
  return join(names, ",");
}

std::string version_in(const fs::path& file) {
  for (const std::string& line : split(plain_text(read_file(file)), "\r\n")) {
    const Strings words = split(line, " \t=\"'");
    if (line.starts_with("_version") && words.size() > 1 && words[0] == "_version") return words[1];
  }
  return "";
}

}  // namespace jaxstack
