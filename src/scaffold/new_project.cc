#include "scaffold/new_project.h"

#include <cctype>

#include "config/setting_values.h"
#include "host/gpus.h"
#include "scaffold/kit_update.h"
#include "tools/bazel.h"
#include "tools/git.h"
#include "util/embedded.h"

namespace jaxstack {
namespace {

// The name that the template's files use.
constexpr std::string_view kTemplateName = "myproject";

// Keywords of Python and C++, and names that the project's own code or dependencies have.
constexpr std::string_view kTakenNames =
    "and as assert async auto await bool break case catch char class const continue def default "
    "del delete do double elif else enum except export extern false finally float for friend from "
    "global goto if import in inline int is lambda long namespace new nonlocal not operator or "
    "pass "
    "private protected public raise register return short signed static struct switch template "
    "this throw true try typedef union unsigned using virtual void volatile while with xor yield "
    "bazel_tools external gpu_toolkit jax jaxkit jaxlib math mathlib ml_dtypes nanobind numpy os "
    "pip python_env "
    "random "
    "rules_cc scipy std sys test time types xla "
    "apple_support bazel_features buildozer platforms protobuf rules_java rules_license "
    "rules_proto rules_python rules_shell zlib";

// Bazelisk follows .bazelversion, but a plain Bazel is what it is.
std::string bazel_version_for(const Runner& runner, const fs::path& directory) {
  constexpr const char* kTested = "8.7.0";
  write_file(directory / ".bazelversion", std::string(kTested) + "\n");
  try {
    const std::string found = bazel_version(runner, "bazel", directory);
    return matches_any({"[789].*"}, found) ? found : kTested;
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    return kTested;  // The first build says what is wrong with Bazel.
  }
}

// A machine without the GPU can still build for a common one.
SettingValues backend_settings(const Runner& runner, const std::string& backend) {
  const GpuVendor* vendor = vendor_of_backend(backend);
  if (vendor == nullptr) return {};
  SettingValues values = {{"backend", {backend, Origin::flag("--backend")}}};
  if (detect_targets(runner, *vendor).empty()) {
    const std::string key = vendor->targets_setting;
    values[key] = {Strings{vendor->common_target}, Origin::flag("--backend")};
    runner.console().note(fmt::format("No such GPU is here, so jaxstack.toml has {} = {}", key,
                                      values[key].as_toml()));
  }
  return values;
}

// The text without each of its parts that names what only the examples need.
std::string without_examples(const std::string& text, std::string_view separator) {
  std::string kept;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size()) + separator.size();
    const std::string part = text.substr(start, end - start);
    if (!contains(part, "mathlib") && !contains(part, "scipy")) kept += part;
    start = end;
  }
  return kept.empty() ? kept : kept.substr(0, kept.find_last_not_of('\n') + 1) + "\n";
}

ProjectFiles template_files(Starter starter) {
  ProjectFiles files;
  const Strings examples = {
      "third_party/mathlib/*", "kernels/*",   "!kernels/BUILD.bazel", "!kernels/scale.h", "*_lu.py",
      "*_rms_norm.py",         "*_rotary.py", "*_segment_cumsum.py",  "*_top_k.py"};
  for (const auto& [path, content] : embedded_folder("templates/project")) {
    if (starter == Starter::examples) {
      files[path] = content;
    } else if (!matches_any(examples, path)) {
      const bool has_paragraphs = path == "MODULE.bazel" || path == "stack.toml";
      files[path] = without_examples(std::string(content), has_paragraphs ? "\n\n" : "\n");
    }
  }
  if (starter == Starter::examples) return files;
  for (const auto& [path, content] : embedded_folder("templates/blank")) files[path] = content;
  // This one serves the CPU too.
  files["kernels/scale.cc"] = embedded_folder("templates/project").at("kernels/scale_gpu.cc");
  return files;
}

void write_project(const Runner& runner, const fs::path& directory, const std::string& package,
                   const std::string& backend, Starter starter) {
  for (const auto& [path, content] : template_files(starter)) {
    // Named so in the template, where a real dot file would act on jaxstack's own repository.
    const std::string name = replace_all(replace_all(path, "dot_", "."), kTemplateName, package);
    write_file(directory / name, replace_all(content, kTemplateName, package));
  }
  const ProjectFiles kit = kit_files(package);
  for (const auto& [path, content] : kit) write_file(directory / path, content);
  note_original_kit(directory, kit);
  write_file(directory / "jaxstack.toml", embedded_folder("templates").at("jaxstack.toml"));
  store_settings(directory / "jaxstack.toml", backend_settings(runner, backend));
  write_file(directory / ".bazelversion", bazel_version_for(runner, directory) + "\n");
  Git(runner, directory).init_and_commit("Create " + package);
}

}  // namespace

std::string package_name_for(const std::string& folder_name) {
  std::string name = join(split(lower(folder_name), " -._"), "_");
  const auto allowed = [](unsigned char c) { return c == '_' || std::isalnum(c) != 0; };
  if (name.empty() || name.size() > 64 || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::all_of(name.begin(), name.end(), allowed)) {
    throw usage_error(fmt::format("`{}` cannot name a Python package", folder_name),
                      "start with a letter, and use up to 64 ASCII letters, digits, `-` and `_`");
  }
  if (contains(split(kTakenNames, " "), name)) {
    throw usage_error(
        fmt::format("`{}` cannot name the package: it is a keyword or already a module", name),
        fmt::format("choose another, such as {}_ops", name));
  }
  return name;
}

std::string create_project(const Runner& runner, const fs::path& directory,
                           const std::string& backend, Starter starter) {
  std::string package = package_name_for(directory.filename());
  if (fs::exists(fs::symlink_status(directory)) &&
      (!fs::is_directory(directory) || !fs::is_empty(directory))) {
    throw usage_error(directory.string() + " already exists and is not an empty folder",
                      "choose another name");
  }
  if (runner.skips(fmt::format("create the package {} in {}", package, directory.string()))) {
    return package;
  }
  // Made aside, so that a failure leaves no half project.
  const fs::path staged = directory.parent_path() / ("." + package + ".jaxstack-new");
  fs::remove_all(staged);
  try {
    write_project(runner, staged, package, backend, starter);
    move_folder(staged, directory);
  } catch (...) {
    fs::remove_all(staged);
    throw;
  }
  return package;
}

}  // namespace jaxstack
