#include "tools/jax_backend.h"

#include "tools/python.h"

namespace jaxstack {

JaxBackend JaxBackend::start(const fs::path& python, Variables env) {
  // Somebody else may be using the GPU's memory.
  env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
  const ScriptResult result = run_python_script(python, "backend.py", {}, env);
  if (const auto limit = env.find("JAXSTACK_BACKEND_SECONDS");
      result.answer.is_null() && limit != env.end() && !limit->second.empty() &&
      contains(result.outcome.err, "Timeout (")) {
    JaxBackend late;
    late.unfinished = fmt::format("it takes more than {} s", limit->second);
    for (const std::string& line : split(result.outcome.out, "\n")) {
      const Strings fields = split(line, "\t");
      if (fields.size() < 3 || fields[0] != "jaxstack-backend") continue;
      late.name = fields[1];
      late.devices.assign(fields.begin() + 2, fields.end());
    }
    return late;
  }
  if (result.answer.is_null()) {
    JaxBackend crashed = {"", {}, result.failure(), {}};
    // faulthandler's lines are `File "PATH", line N in NAME`.
    for (const std::string& line : split(result.outcome.err, "\n")) {
      if (trim(line).starts_with("File \"") && split(line, "\"").size() > 1)
        crashed.files.push_back(split(line, "\"")[1]);
    }
    // The reason comes before the stack, of which the error has only the end.
    crashed.messages =
        split(result.outcome.err.substr(0, result.outcome.err.find("Fatal Python")), "\n");
    std::erase_if(crashed.messages,
                  [&](const std::string& line) { return contains(crashed.error, line); });
    crashed.messages.resize(std::min<std::size_t>(crashed.messages.size(), 10));
    return crashed;
  }
  const Json& answer = result.answer;
  return {answer.at("backend"),
          answer.at("devices"),
          answer.at("error"),
          answer.at("messages"),
          answer.at("files"),
          answer.value("broken_kernels", Strings()),
          answer.value("unfinished", "")};
}

}  // namespace jaxstack
