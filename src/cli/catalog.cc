#include "cli/catalog.h"

namespace jaxstack {

std::vector<Task> tasks() {
  return {{"Set up",
           {develop_command(), new_command(), kit_command(), config_command(),
            compile_commands_command()}},
          {"Edit and run", {run_command(), refresh_command(), status_command(), debug_command()}},
          {"Test", {test_command(), bazel_command()}},
          {"Find a fault",
           {triage_command(), compare_command(), bisect_command(), doctor_command(),
            plugin_command(), save_command(), switch_command()}},
          {"Follow upstream", {update_command(), patches_command(), pin_command(), fork_command()}},
          {"Make wheels", {build_command(), install_command(), clean_command(), wheel_command()}},
          {"Use containers", {docker_command(), dist_command(), ci_build_command()}},
          {"Learn more", {help_command(), completion_command()}}};
}

std::vector<Subcommand> subcommands() {
  std::vector<Subcommand> all;
  for (Task& task : tasks())
    std::move(task.commands.begin(), task.commands.end(), std::back_inserter(all));
  return all;
}

Strings examples_of(const std::string& name) {
  static const Strings examples = {
      "develop --stack jax --backend rocm --prebuilt 0.11.0",
      "develop --stack jax --backend rocm --ref 0.11.1",
      "develop --xla-dir ~/src/xla",
      "new demo",
      "new fused --backend cuda --template blank",
      "kit update --dry-run",
      "config",
      "config --set hot.enabled=true",
      "compile-commands",
      "run -- python repro.py",
      "run --hot -- python repro.py",
      "run --jax 0.6.2 --with flax -- python repro.py",
      "refresh",
      "refresh jaxlib --profile debug",
      "status --check",
      "debug --debug-paths xla/pjrt --break client.cc:120 -- python repro.py",
      "test tests/lax_test.py -- -k conv",
      "test --last-failed",
      "bazel build //xla/service:compiler",
      "bazel test xla/xla/service/algebraic_simplifier.cc",
      "bazel run //xla/tools:hlo-opt -- module.hlo",
      "bazel query 'rdeps(//xla/pjrt/..., //xla/service:compiler)'",
      "bazel cquery 'deps(//xla/service:compiler, 1)'",
      "bazel aquery //xla/service:compiler",
      "doctor",
      "doctor --python ~/venv --deep",
      "plugin info rocm",
      "plugin triton rocm add.ttir --arch gfx942 -o add.hsaco",
      "triage -- python repro.py",
      "triage --good 0.7.0 --bad 0.8.2 --metric seconds --clone -- python bench.py",
      "compare 0.7.0 0.7.1 -- python bench.py",
      "compare installed 'installed --xla_disable_hlo_passes=algsimp' -- python repro.py",
      "bisect --good v1.2 --bad HEAD -- python repro.py",
      "save before",
      "save --list",
      "switch previous",
      "update --rebase",
      "patches status --check",
      "patches apply xla",
      "patches revert xla",
      "patches export xla --name fold-transposes",
      "pin xla rocm-jaxlib-v0.11.1 --pr",
      "fork sync --auto-merge",
      "fork upstream fix-rnn --dry-run",
      "fork status --against origin/main",
      "fork carry rocm-jaxlib-v0.11.1 jax-v0.12.2",
      "fork workflows --runner mi300",
      "build plugin pjrt",
      "install",
      "clean",
      "wheel audit dist/*.whl",
      "wheel repair dist/*.whl --plat manylinux_2_28_x86_64",
      "docker --rocm-version 7.2.0 -- jaxstack refresh",
      "dist wheels --python-versions 3.12,3.13 --rocm-version 7.2.0",
      "dist image --filter ubu24",
      "dist test jax-ubu24.rocm720",
      "ci-build dist_wheels --rocm-version 7.2.0",
      "ci-build dist_docker --rocm-version 7.2.0",
      "ci-build build_dockers --rocm-version 7.2.0 --filter ubu24",
      "ci-build build_base_dockers --rocm-version 7.2.0",
      "ci-build build_manylinux_dockers --rocm-version 7.2.0",
      "ci-build build_base_therock_dockers",
      "ci-build build_manylinux_therock_dockers",
      "ci-build test jax-ubu24.rocm720",
      "help fork carry",
      "completion bash > ~/.local/share/bash-completion/completions/jaxstack"};
  Strings found;
  for (const std::string& example : examples) {
    if ((example + " ").starts_with(name + " ")) found.push_back("jaxstack " + example);
  }
  return found;
}

}  // namespace jaxstack
