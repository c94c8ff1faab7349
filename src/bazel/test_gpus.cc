#include "bazel/test_gpus.h"

#include "host/gpus.h"
#include "tools/bazelrc.h"
#include "util/embedded.h"
#include "util/shell.h"

namespace jaxstack {

Strings one_gpu_options(const Runner& runner, const Workspace& workspace,
                        const BazelCommand& test) {
  const GpuVendor* vendor = workspace.settings.gpu_vendor();
  if (vendor == nullptr) return {};
  const Strings options = effective_options(test);
  for (const char* name : {"run_under", "remote_executor"}) {
    const Strings values = option_values(options, name);
    if (!values.empty() && !values.back().empty()) return {};
  }
  // Bazel keeps the variables that hide a GPU from its tests, so one that is left is named too.
  const Gpus all = machine_gpus(runner, *vendor);
  const Gpus gpus = job_gpus(runner.variables(), *vendor, all);
  if (all.size() < 2 || gpus.empty()) return {};

  const fs::path folder = workspace.state() / "gpus";
  const fs::path script = folder / "on_a_gpu.sh";
  runner.perform([&] {
    fs::remove_all(folder);
    write_file(script, embedded_folder("runtime/testing").at("on_a_gpu.sh"), 0755);
  });
  for (const Gpu& gpu : gpus) {
    std::string lines;
    for (const auto& [name, value] : pinned_to(runner.variables(), vendor->backend, {gpu})) {
      if (!value.empty()) lines += fmt::format("{}={}\n", name, value);
    }
    runner.write_file(folder / fmt::format("gpu-{}", gpu.index), lines);
  }
  return {"--run_under=" + shell_quote(script.string()),
          "--sandbox_add_mount_pair=" + replace_all(folder, ":", "\\:"),
          fmt::format("--local_test_jobs={}", gpus.size())};
}

}  // namespace jaxstack
