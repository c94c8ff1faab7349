#include "install/base_python.h"

#include "install/requirements.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

constexpr int kOldestPythonMinor = 9;
constexpr int kNewestPythonMinor = 30;

// The literal in `python_requires = ">=3.12"` or `requires-python = ...`; "" if there is none.
std::string python_specifiers_in(const fs::path& file) {
  for (const std::string& whole : read_lines(file)) {
    const std::string line = whole.substr(0, whole.find('#'));
    const std::size_t name = std::min(line.find("python_requires"), line.find("requires-python"));
    const std::size_t sign = line.find('=', name);
    if (sign == std::string::npos) continue;
    std::string value = trim(line.substr(sign + 1));
    if (value.starts_with('"') || value.starts_with('\''))
      return value.substr(1, value.find(value[0], 1) - 1);
    if (file.extension() == ".cfg") return value;
  }
  return "";
}

// "3.13-ft" for requirements_lock_3_13_ft.txt, oldest first.
Strings locked_pythons(const fs::path& folder) {
  Strings versions;
  for (const fs::path& file : list_directory(folder)) {
    const std::string name = file.filename();
    if (!matches_any({"requirements_lock_3_*.txt"}, name)) continue;
    const Strings words = split(name, "_.");
    if (!version_numbers(words[3]).empty() && (words.size() == 5 || words[4] == "ft"))
      versions.push_back("3." + words[3] + (words.size() == 5 ? "" : "-ft"));
  }
  std::stable_sort(versions.begin(), versions.end(), [](const auto& left, const auto& right) {
    return version_numbers(left) < version_numbers(right);
  });
  return versions;
}

// An activated environment cannot be its own base.
std::optional<fs::path> find_outside_environment(const Workspace& workspace,
                                                 const std::string& name) {
  Strings folders = split(workspace.settings.variables.get("PATH"), ":");
  std::erase(folders, (workspace.settings.venv / "bin").string());
  return find_program(name, join(folders, ":"));
}

// pyenv has a shim for each version, and those of versions that are not selected fail.
std::optional<Python> python_that_runs(const std::optional<fs::path>& executable) {
  try {
    if (executable) return Python::describe(*executable);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
  }
  return std::nullopt;
}

// Every program of that name, since a failing shim may hide one that runs.
std::optional<Python> supported_on_path(const Workspace& workspace, const std::string& name,
                                        const SupportedPythons& supported) {
  for (const std::string& folder : split(workspace.settings.variables.get("PATH"), ":")) {
    if (folder == (workspace.settings.venv / "bin").string()) continue;
    std::optional<Python> python = python_that_runs(find_program(name, folder));
    if (python && supported.objection(python->version).empty()) return python;
  }
  return std::nullopt;
}

std::optional<Python> found_by_uv(const Runner& runner, const fs::path& uv, const Strings& versions,
                                  const SupportedPythons& supported) {
  const std::string request =
      fmt::format(">={},<3.{}", versions.front(), version_numbers(versions.back()).back() + 1);
  const Outcome found = runner.query(
      {{uv, "python", "find", "--system", "--no-project", "--no-python-downloads", request}});
  std::optional<Python> python =
      found.ok() ? python_that_runs(fs::path(trim(found.out))) : std::nullopt;
  return python && supported.objection(python->version).empty() ? python : std::nullopt;
}

bool uv_may_not_download(const Inherited& variables) {
  return contains(Strings{"1", "true", "yes", "on"}, lower(variables.get("UV_OFFLINE"))) ||
         variables.get("UV_PYTHON_DOWNLOADS") == "never";
}

// `problem` says why the usual Python will not do.
Python python_from_uv(const Runner& runner, const Strings& versions,
                      const SupportedPythons& supported, const std::string& problem) {
  const std::string& version = versions.front();
  const auto lacking = [&](const std::string& detail) {
    return usage_error(
        fmt::format("{}; no other Python on PATH will do, and {}", problem, detail),
        fmt::format("install Python {0}, as by `uv python install {0}`, or name one with "
                    "`jaxstack develop --python PATH`",
                    version));
  };
  const std::optional<fs::path> uv = runner.variables().find_program("uv");
  if (!uv) throw lacking("there is no uv to install one");
  if (auto python = found_by_uv(runner, *uv, versions, supported)) return *python;
  // A real run has uv say so.
  if (runner.obtain(uv_may_not_download(runner.variables()), [] { return false; }))
    throw lacking("uv is set to download none");
  runner.console().note(fmt::format("Installing Python {} with uv", version));
  Strings said;
  // The variable keeps uv from adding a program to the user's PATH; older releases lack the flag.
  const int status =
      runner.run({{*uv, "python", "install", version}, {}, {{"UV_PYTHON_INSTALL_BIN", "0"}}},
                 [&](std::string_view line) { said.emplace_back(line); });
  return runner.obtain(Python{"python" + version, version, {}}, [&] {
    if (status != 0) throw lacking("uv cannot install one:\n  " + join(said, "\n  "));
    if (auto python = found_by_uv(runner, *uv, versions, supported)) return *python;
    throw lacking("uv does not find the one that it installed");
  });
}

}  // namespace

SupportedPythons::SupportedPythons(const Workspace& workspace)
    : locked_(locked_pythons(workspace.bazel_workspace() / "build")),
      lock_folder_(relative_inside(workspace.bazel_workspace() / "build", workspace.root)),
      builds_by_default_(workspace.settings.prebuilt.is_on()
                             ? !workspace.settings.prebuilt.needs_no_bazel()
                             : !workspace.recipe.select({}).empty()) {
  // The stack's own limit also holds for its release and its wheels.
  const fs::path checkout = workspace.recipe.editable.source == workspace.recipe.name
                                ? workspace.root
                                : editable_checkout(workspace);
  for (const char* name : {"pyproject.toml", "setup.py", "setup.cfg"}) {
    if (checkout.empty() || !specifiers_.empty()) break;
    specifiers_ = python_specifiers_in(checkout / name);
    specifier_file_ = relative_inside(checkout / name, workspace.root);
  }
}

bool SupportedPythons::meets_specifiers(const std::string& version) const {
  // What cannot be read here is left to the installer.
  return specifiers_.empty() || !can_be_satisfied(specifiers_) ||
         can_be_satisfied(fmt::format("{},=={}.*", specifiers_, replace_all(version, "-ft", "")));
}

bool SupportedPythons::is_locked(const std::string& version) const {
  const bool tells_threading = contains(join(locked_, " "), "-ft");
  return locked_.empty() ||
         contains(locked_, tells_threading ? version : replace_all(version, "-ft", ""));
}

std::string SupportedPythons::objection(const std::string& version) const {
  if (!meets_specifiers(version))
    return fmt::format("{} requires Python {}", specifier_file_, specifiers_);
  if (builds_by_default_ && !is_locked(version)) {
    return fmt::format("{}/ has Bazel's requirements only for Python {}", lock_folder_,
                       join(locked_, ", "));
  }
  return "";
}

Strings SupportedPythons::candidates() const {
  Strings best;
  Strings others;
  for (int minor = kOldestPythonMinor; minor <= kNewestPythonMinor; ++minor) {
    const std::string version = fmt::format("3.{}", minor);
    if (objection(version).empty()) (is_locked(version) ? best : others).push_back(version);
  }
  return best.empty() ? others : best;
}

fs::path named_python(const Workspace& workspace) {
  const std::string& name = workspace.settings.python_executable;
  const std::optional<fs::path> found = find_outside_environment(workspace, name);
  if (!found) {
    throw usage_error(fmt::format("cannot find Python as `{}`", name),
                      "install it, or run `jaxstack config --set python.executable=PATH`");
  }
  return *found;
}

Python choose_base_python(const Runner& runner, const Workspace& workspace,
                          const SupportedPythons& supported) {
  const Origin& origin = workspace.settings.values.at("python.executable").origin;
  const Strings versions = supported.is_limited() ? supported.candidates() : Strings();
  if (origin.kind != Origin::Kind::built_in || versions.empty()) {
    Python named = Python::describe(named_python(workspace));
    const std::string objection = supported.objection(named.version);
    if (objection.empty()) return named;
    throw usage_error(
        fmt::format("{}: {} is Python {}, but {}", origin, named.executable.string(), named.version,
                    objection),
        versions.empty()
            ? "use a checkout whose files agree on a version"
            : fmt::format("name another, as in `jaxstack develop --python python{}`, or "
                          "leave `python.executable` unset to have one chosen",
                          versions.front()));
  }
  const std::string& name = workspace.settings.python_executable;
  const std::optional<Python> usual = python_that_runs(find_outside_environment(workspace, name));
  if (usual && supported.objection(usual->version).empty()) return *usual;
  for (const std::string& version : versions) {
    if (auto python = supported_on_path(workspace, "python" + version, supported)) return *python;
  }
  return python_from_uv(runner, versions, supported,
                        usual ? fmt::format("{} is Python {}, but {}", name, usual->version,
                                            supported.objection(usual->version))
                              : fmt::format("there is no `{}` that runs", name));
}

}  // namespace jaxstack
