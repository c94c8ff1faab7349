#include "install/base_python.h"

namespace jaxstack {
namespace {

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
