#include "tools/jax_backend.h"

#include "tools/python.h"

namespace jaxstack {

JaxBackend JaxBackend::start(const fs::path& python, Variables env) {
  // Somebody else may be using the GPU's memory.
  env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
  const ScriptResult result = run_python_script(python, "backend.py", {}, env);
  if (result.answer.is_null()) return {"", {}, result.failure(), {}};
  const Json& answer = result.answer;
  return {answer.at("backend"), answer.at("devices"), answer.at("error"), answer.at("messages")};
}

}  // namespace jaxstack
