#pragma once

#include <map>
#include <string>

#include "process/runner.h"
#include "util/json.h"

namespace jaxstack {

// The interpreter of this name, path or environment folder. Without one, that of the active
// environment, else the first on PATH.
fs::path choose_python(const Inherited& variables, const std::string& name);

// How one of the scripts in runtime/python ended. Its answer is null if it gave none.
struct ScriptResult {
  Json answer;
  Outcome outcome;

  // "it crashed with signal 11 (Segmentation fault)", and the end of what it printed.
  std::string failure() const;
};

// Runs the script in a child, so that whatever it loads may crash.
ScriptResult run_python_script(const fs::path& python, const std::string& script,
                               const Strings& arguments = {}, const Variables& env = {});

// An interpreter, as it describes itself.
struct Python {
  fs::path executable;
  std::string version;  // "3.12", or "3.13-ft" for a free-threaded build.
  fs::path site_packages;

  static Python describe(const fs::path& executable);
  // The same, asked once for each file. A shim, such as pyenv's, may have changed its answer since.
  static Python describe(const AnswerCache& cache, const fs::path& executable);

  // With each folder in turn first on Python's path, where "" is none: the file that each name
  // would be imported from now, or "".
  std::vector<std::map<std::string, std::string>> locate(const Strings& names,
                                                         const Strings& first_folders) const;
};

}  // namespace jaxstack
