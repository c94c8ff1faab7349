#include "testing/test_session.h"

#include "testing/crash_report.h"
#include "util/embedded.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

std::string run_id(const TestSession& session) {
  return sha256(session.scratch.string()).substr(0, 32);
}

Command pytest_command(const TestSession& session, Json settings) {
  Command command = session.python;
  settings.update({{"scratch", session.scratch},
                   {"own_hash_seed", !session.hash_seed.empty()},
                   {"workers", session.workers},
                   {"resumes", session.resumes},
                   {"run_id", run_id(session)},
                   {"keeps_jax_on_cpu", session.keeps_jax_on_cpu}});
  // These come from an outer xdist, or have JAX's conftest.py move a worker to another GPU.
  for (const auto& entry : session.runner.variables().all()) {
    if (matches_any({"PYTEST_XDIST_WORKER*", "PYTEST_XDIST_TESTRUNUID", "JAX_ENABLE_CUDA_XDIST",
                     "JAX_ENABLE_ROCM_XDIST"},
                    entry.first))
      command.env[entry.first] = "";
  }
  append(command.argv, {session.scratch / "_jaxstack_main.py", to_line(settings)});
  append(command.argv, session.pytest_arguments);
  // With one seed, parameters that come from a set have one order in all workers.
  if (!session.hash_seed.empty()) command.env["PYTHONHASHSEED"] = session.hash_seed;
  return command;
}

}  // namespace

void TestSession::write_program() const {
  for (const auto& [name, content] : embedded_folder("runtime/pytest"))
    write_file(scratch / name, content);
  write_file(scratch / "_jaxstack_stack.so", stack_writer_library());
}

Command TestSession::worker_command(const WorkerSpec& spec, const std::string& name,
                                    std::size_t place, bool uses_cache) const {
  Command command = pytest_command(*this, {{"role", "worker"},
                                           {"name", name},
                                           {"place", place},
                                           {"is_shard", is_shard},
                                           {"compile_cache", uses_cache ? compile_cache : ""}});
  for (const auto& [variable, value] : spec.env) command.env[variable] = value;
  command.env["PYTEST_XDIST_WORKER"] = fmt::format("gw{}", place);
  command.env["PYTEST_XDIST_WORKER_COUNT"] = std::to_string(workers);
  command.env["PYTEST_XDIST_TESTRUNUID"] = run_id(*this);
  return command;
}

Command TestSession::controller_command() const {
  return pytest_command(*this,
                        {{"role", "controller"}, {"name", "controller"}, {"journal", journal()}});
}

Command TestSession::reporter_command() const {
  return pytest_command(*this,
                        {{"role", "reporter"}, {"name", "reporter"}, {"journal", journal()}});
}

}  // namespace jaxstack
