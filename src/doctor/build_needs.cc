#include "doctor/checks.h"
#include "host/memory.h"
#include "host/rocm.h"
#include "loop/prepare.h"
#include "loop/status.h"
#include "prebuilt/entries.h"
#include "sources/checkouts.h"
#include "sources/patches.h"
#include "sources/pin_descent.h"

namespace jaxstack {
namespace {

void check_program(const std::string& name, const std::string& use, const std::string& cure,
                   Findings& findings, const std::string& search_path) {
  if (find_program(name, search_path)) return;
  findings.push_back({Severity::fault,
                      "build-tool",
                      fmt::format("there is no {} {}", name, use),
                      {"looked in " + search_path},
                      cure});
}

// The built-in stacks bring their own Python and name their compiler; a project uses the machine's.
void check_project_tools(const Workspace& workspace, Facts& facts,
                         const std::optional<Inventory>& inventory, Findings& findings) {
  const std::string compiler = workspace.settings.variables.get("CC");
  const std::string path = workspace.settings.variables.get("PATH");
  check_program(compiler.empty() ? "gcc" : compiler, "to compile with",
                "install g++, or set CC to a compiler", findings, path);
  if (workspace.settings.builds_for(kNvidia)) {
    check_program("nvcc", "to compile the kernels with",
                  "install the CUDA toolkit, and put its bin folder on PATH", findings,
                  fmt::format("{}/bin:{}:/usr/local/cuda/bin",
                              workspace.settings.variables.get("CUDA_HOME"), path));
  } else if (workspace.settings.builds_for(kAmd)) {
    check_program("hipcc", "to compile the kernels with", "install ROCm, or set `rocm.path`",
                  findings,
                  fmt::format("{}/bin:{}/bin:{}:/opt/rocm/bin", facts.get("chosen_rocm_path"),
                              workspace.settings.variables.get("ROCM_PATH"), path));
  }
  if (inventory && !fs::exists(inventory->include / "Python.h")) {
    findings.push_back({Severity::fault,
                        "build-tool",
                        "Python's headers are not installed",
                        {(inventory->include / "Python.h").string() + " does not exist"},
                        "install python3-dev, or its equivalent"});
  }
}

// A build asks only for the version, and would fail an hour later for want of the rest.
void check_rocm_is_whole(const fs::path& root, Findings& findings) {
  const Strings missing = missing_from_rocm(root);
  if (missing.empty()) return;
  findings.push_back({Severity::fault,
                      "rocm-incomplete",
                      fmt::format("the ROCm in {} lacks parts that a build needs", root.string()),
                      {"it has no " + join(missing, ", ")},
                      "install ROCm's HIP development packages, or name a whole ROCm with "
                      "`jaxstack config --set rocm.path=DIR`"});
}

void check_patches(const Runner& runner, const Workspace& workspace, Findings& findings) {
  for (const PatchSeries& series : PatchSeries::of(runner, workspace)) {
    for (const PatchState state : {PatchState::missing, PatchState::conflicting}) {
      const Strings names = series.names_in(state);
      if (names.empty()) continue;
      findings.push_back({Severity::warning,
                          "patches",
                          fmt::format("{} would be built without patches that the stack lists",
                                      series.source().name),
                          {fmt::format("{}: {}", name_of(state), join(names, ", "))},
                          state == PatchState::missing ? "jaxstack patches apply"
                                                       : "see `jaxstack patches status`"});
    }
  }
}

void check_pins(const Runner& runner, const Workspace& workspace, Findings& findings) {
  for (const PinnedCheckout& each : astray_checkouts(runner, workspace)) {
    findings.push_back({Severity::warning,
                        "off-pin",
                        each.describe_astray(),
                        {"its checkout is " + each.path.string()},
                        each.cure()});
  }
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (const std::string text = pin_disagreement(workspace, source); !text.empty()) {
      findings.push_back({Severity::warning,
                          "dormant-pin",
                          fmt::format("{} has two pins, which disagree", source.name),
                          {text},
                          pin_disagreement_hint(source)});
    }
  }
}

void check_room(const Workspace& workspace, Findings& findings) {
  const fs::path home = resolve_path("/", "~");
  std::error_code ignored;
  // XLA's outputs take tens of gigabytes, and one of its compilers several.
  const bool is_large = !workspace.recipe.markers.empty();
  const std::uintmax_t wanted = is_large ? 30 : 1;
  for (const fs::path& folder : {home / ".cache", workspace.root}) {
    const std::uintmax_t free = fs::space(folder, ignored).available >> 30;
    if (free >= wanted) continue;
    findings.push_back({Severity::warning,
                        "disk",
                        "the disk may fill up during a build",
                        {fmt::format("{} has {} GB free", folder.string(), free)},
                        fmt::format("free {} GB, or move Bazel's outputs with --output_user_root "
                                    "in `bazel.startup_options`",
                                    wanted)});
    break;
  }
  if (const std::uint64_t memory = memory_limit() >> 30; is_large && memory < 7) {
    findings.push_back({Severity::warning,
                        "memory",
                        "there is little memory for compiling XLA",
                        {fmt::format("the limit here is {} GB", memory)},
                        "raise it to 8 GB or more, or set `bazel.remote_cache`"});
  }
}

void check_installed(const Runner& runner, const Workspace& workspace, Findings& findings) {
  for (const WheelStatus& status : read_status(runner, workspace)) {
    if (!status.receipt || status.state == State::current || status.state == State::stale) continue;
    findings.push_back(
        {Severity::warning, "not-as-built",
         fmt::format("Python would not run the {} wheel that was built here", status.wheel->name),
         status.reasons, "see `jaxstack status`, then run `jaxstack refresh`"});
  }
}

}  // namespace

void check_build(const Workspace& workspace, const std::optional<Inventory>& inventory,
                 Findings& findings) {
  const Runner runner = Runner::rehearsal();
  check_program("git", "to read the sources with", "install git", findings,
                runner.variables().get("PATH"));
  const std::string stop = "`jaxstack refresh` would stop here, in " + workspace.root.string();
  const PrebuiltSettings& prebuilt = workspace.settings.prebuilt;
  if (!prebuilt.needs_no_bazel())
    unless_broken("bazel", stop, findings,
                  [&] { find_bazel(runner, workspace, workspace.bazel_workspace()); });
  unless_broken("build-settings", stop, findings, [&] {
    Preparation preparation(runner, workspace);
    if (prebuilt.is_on()) {
      PublishedEntries::of(workspace);
      return;
    }
    if (workspace.recipe.markers.empty())
      check_project_tools(workspace, preparation.facts(), inventory, findings);
    const bool builds_with_rocm =
        workspace.settings.builds_for(kAmd) &&
        (!workspace.recipe.markers.empty() || !preparation.facts().get("chosen_rocm_path").empty());
    if (builds_with_rocm) check_rocm_is_whole(preparation.facts().get("rocm_path"), findings);
    preparation.check(workspace.recipe.select({}));
  });
  if (!prebuilt.is_on()) check_room(workspace, findings);
  if (!workspace.settings.variables.find_program("git")) return;
  unless_broken("sources", stop, findings, [&] {
    ensure_checkouts(runner, workspace);
    if (!prebuilt.is_on()) check_patches(runner, workspace, findings);
    check_pins(runner, workspace, findings);
    check_installed(runner, workspace, findings);
  });
}

std::vector<fs::path> built_libraries(const Workspace& workspace) {
  std::vector<fs::path> libraries;
  const Runner runner = Runner::rehearsal();
  const std::optional<Python> python = Environment(runner, workspace).find();
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const std::optional<Receipt> receipt =
        python ? Receipts(workspace).load(wheel.name) : std::nullopt;
    for (const std::string& path : receipt ? keys_of(receipt->files) : Strings()) {
      if (path.ends_with(".so") && fs::exists(python->site_packages / path))
        libraries.push_back(python->site_packages / path);
    }
  }
  return libraries;
}

}  // namespace jaxstack
