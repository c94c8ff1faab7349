#include "tools/python.h"

#include "util/embedded.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

std::string run_script(const fs::path& python, const std::string& flag, const std::string& script,
                       const Strings& arguments) {
  Strings argv = {python, flag, "-c", std::string(embedded_folder("runtime/python").at(script))};
  append(argv, arguments);
  return Runner().query_or_throw({argv}, python.string() + " does not run",
                                 "mend that Python, or set `python.executable` to another");
}

Json description_of(const fs::path& executable) {
  // Start-up hooks may print lines of their own.
  const Strings lines = split(run_script(executable, "-I", "describe.py", {}), "\n");
  Json described = Json::parse(lines.empty() ? "" : lines.back(), nullptr, false);
  if (!described.is_object())
    throw usage_error(executable.string() + " is not Python 3", "set `python.executable`");
  return described;
}

Python python_of(const fs::path& executable, const Json& description) {
  return {executable, description.at("version"),
          description.at("site_packages").get<std::string>()};
}

}  // namespace

fs::path choose_python(const Inherited& variables, const std::string& name) {
  const std::string active = variables.get("VIRTUAL_ENV");
  const std::string named = name.starts_with('~') ? resolve_path("/", name).string() : name;
  Strings candidates = {named + "/bin/python", named};
  if (name.empty())
    candidates = {active.empty() ? "python" : active + "/bin/python", "python", "python3"};
  for (const std::string& candidate : candidates) {
    if (const std::optional<fs::path> found = variables.find_program(candidate)) return *found;
  }
  throw usage_error(
      name.empty() ? "there is no Python on PATH" : fmt::format("there is no Python at `{}`", name),
      "name an interpreter or an environment's folder with --python");
}

std::string ScriptResult::failure() const {
  Strings lines = split(outcome.err, "\r\n");
  constexpr std::ptrdiff_t kMostLines = 12;
  lines.erase(lines.begin(), lines.end() - std::min(kMostLines, std::ssize(lines)));
  lines.insert(lines.begin(), describe_status(outcome.status));
  return join(lines, "\n  ");
}

ScriptResult run_python_script(const fs::path& python, const std::string& script,
                               const Strings& arguments, const Variables& env) {
  Strings argv = {python, "-B", "-c", std::string(embedded_folder("runtime/python").at(script))};
  append(argv, arguments);
  ScriptResult result = {nullptr, Runner().query({argv, {}, env})};
  // Start-up hooks and plugins print lines of their own.
  constexpr std::string_view kMark = "jaxstack-answer ";
  for (const std::string& line : split(result.outcome.out, "\n")) {
    if (line.starts_with(kMark))
      result.answer = Json::parse(line.substr(kMark.size()), nullptr, false);
  }
  if (!result.answer.is_object()) result.answer = nullptr;
  return result;
}

Python Python::describe(const AnswerCache& cache, const fs::path& executable) {
  const Json key = {executable, file_signature(executable),
                    file_signature(executable.parent_path().parent_path() / "pyvenv.cfg")};
  return python_of(executable, cache.get("python-" + sha256(executable.string()).substr(0, 8), key,
                                         [&] { return description_of(executable); }));
}

Python Python::describe(const fs::path& executable) {
  return python_of(executable, description_of(executable));
}

std::vector<std::map<std::string, std::string>> Python::locate(const Strings& names,
                                                               const Strings& first_folders) const {
  std::vector<std::map<std::string, std::string>> files(first_folders.size());
  if (names.empty()) return files;
  Strings arguments = {join(names, ",")};
  append(arguments, first_folders);
  std::size_t count = 0;
  for (const std::string& piece :
       split(run_script(executable, "-B", "locate.py", arguments), {"\0", 1})) {
    if (!piece.starts_with('=') || count == names.size() * files.size()) continue;
    files[count / names.size()][names[count % names.size()]] = piece.substr(1);
    ++count;
  }
  return files;
}

}  // namespace jaxstack
