#include "tools/installer.h"

namespace jaxstack {

Installer::Installer(const Runner& runner, const std::string& choice, fs::path environment)
    : runner_(runner),
      uv_(choice == "pip" ? std::nullopt : runner.variables().find_program("uv")),
      environment_(std::move(environment)) {
  if (choice == "uv" && !uv_) {
    throw usage_error("`python.installer` is \"uv\", but uv is not on PATH",
                      "install uv, or run `jaxstack config --set python.installer=pip`");
  }
}

void Installer::create_environment(const fs::path& base_python) const {
  const Strings argv = uv_ ? Strings{*uv_,           "venv",     "--seed",    "--allow-existing",
                                     "--no-project", "--python", base_python, environment_}
                           : Strings{base_python, "-I", "-m", "venv", environment_};
  runner_.run_or_throw({argv}, "cannot create the Python environment",
                       "install Python's venv module (python3-venv), or set `python.executable`");
}

Strings Installer::install_command(bool isolated) const {
  const fs::path python = environment_ / "bin/python";
  Strings argv = uv_ ? Strings{*uv_, "pip", "install", "--python", python}
                     : Strings{python, "-I", "-m", "pip", "--disable-pip-version-check", "install"};
  if (isolated) argv.emplace_back(uv_ ? "--no-config" : "--isolated");
  return argv;
}

void Installer::download(const Command& command, const std::string& failure,
                         const std::string& cure) const {
  const std::string hint = cure + (uv_ ? "; uv does not read pip's settings, so "
                                         "`jaxstack config --set python.installer=pip` may help"
                                       : ", then run the command again");
  // Downloads are long enough to deserve the installer's own progress.
  if (!runner_.console().interactive()) {
    runner_.run_or_throw(command, failure, hint);
  } else if (runner_.run(command) != 0) {
    throw Error(failure, hint);
  }
}

void Installer::install_requirements(const Strings& arguments, bool reinstall) const {
  Strings argv = install_command(false);
  if (reinstall) argv.emplace_back("--force-reinstall");
  append(argv, arguments);
  download({argv}, "cannot install " + join(arguments, " "), "check the package index");
}

void Installer::unpack(const std::string& requirement, bool is_file, const fs::path& folder) const {
  Strings argv = install_command(is_file);
  append(argv, {"--target", folder, "--no-deps", "--no-compile", "--only-binary=:all:"});
  if (uv_) argv.emplace_back("--link-mode=copy");
  if (!is_file) {
    argv.push_back(requirement);
    return download(
        {argv}, "cannot get the published wheel " + requirement,
        "check that the package index has it for this Python (a nightly needs its maker's index)");
  }
  const fs::path file = requirement;
  append(argv, {"--no-index", "--no-cache-dir", "./" + file.filename().string()});
  runner_.run_or_throw({argv, file.parent_path()}, "cannot unpack " + requirement,
                       "name a wheel for this Python and machine in `prebuilt.wheels`");
}

void Installer::install_wheels(const Strings& files) const {
  Strings argv = install_command(true);
  append(argv, {"--no-index", "--no-deps", "--force-reinstall", "--no-cache-dir"});
  if (!uv_) argv.emplace_back("--no-compile");
  // From their folder, since uv reads `#` or `[` in a path as part of a requirement.
  for (const fs::path file : files) argv.push_back("./" + file.filename().string());
  runner_.run_or_throw({argv, fs::path(files.at(0)).parent_path()}, "cannot install the wheels",
                       "mend what the installer reports, then run `jaxstack refresh`");
}

}  // namespace jaxstack
