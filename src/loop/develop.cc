#include "loop/develop.h"

#include "install/receipt.h"
#include "loop/prepare.h"
#include "loop/prepare_prebuilt.h"
#include "prebuilt/grafts.h"
#include "prebuilt/placement.h"
#include "prebuilt/pristine.h"
#include "sources/patches.h"
#include "sources/workspace_sources.h"
#include "tools/clone.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/user_file.h"
#include "workspace/workspace.h"

namespace jaxstack {
namespace {

// The first line vouches for the rest, so that an edit can be told from an older release's text.
std::string with_header(const std::string& body) {
  return fmt::format("# Written by `jaxstack develop` ({}).\n{}", sha256(body).substr(0, 12), body);
}

// Writes the recipe's Makefile, if it has one. A Makefile that jaxstack did not write, or that
// was edited, is left alone; with `force` it is replaced, and a copy is kept beside it.
void write_makefile(const Runner& runner, const Workspace& workspace, bool force) {
  if (workspace.recipe.makefile_path.empty()) return;
  const fs::path path = workspace.root / workspace.recipe.makefile_path;
  const std::string wanted = with_header(workspace.recipe.makefile_text);
  const std::optional<std::string> present = read_file_if_present(path);
  if (present == wanted) return;
  const bool edited = present && *present != with_header(present->substr(present->find('\n') + 1));
  if (edited && !force) {
    return Console::warn(workspace.recipe.makefile_path +
                             " was edited or written by another tool, and is left as it is",
                         "`jaxstack develop --rebuild-makefile` replaces it and keeps a copy");
  }
  if (runner.skips("write " + path.string())) return;
  if (edited) {
    fs::path copy = path.string() + ".bak";
    for (int number = 2; fs::exists(copy); ++number)
      copy = fmt::format("{}.bak{}", path.string(), number);
    write_user_file(copy, *present);
    runner.console().note("Kept the old Makefile as " + relative_inside(copy, workspace.root));
  }
  write_user_file(path, wanted);
  Git(runner, workspace.root).exclude(path);
}

// A ref says what to clone. A checkout that exists is never moved.
void warn_of_unused_refs(const Runner& runner, const Workspace& workspace,
                         const SettingValues& flags) {
  for (const auto& [name, source] : workspace.settings.sources) {
    if (!flags.contains("sources." + name + ".ref") || source.path.empty() ||
        is_free_for_clone(source.path))
      continue;
    const Git git(runner, source.path);
    const std::string head = git.resolve("HEAD");
    if (git.resolve(source.ref) == head || git.resolve("origin/" + source.ref) == head) continue;
    Console::warn(
        fmt::format("{} exists, so it is not moved to {}", source.path.string(), source.ref),
        "switch it with git, then run `jaxstack patches status`");
  }
}

void tend_patches(const Runner& runner, const Workspace& workspace) {
  for (const PatchSeries& found : PatchSeries::of(runner, workspace)) {
    const Strings missing = found.names_in(PatchState::missing);
    if (!missing.empty() && is_our_clone(runner, found.checkout())) {
      runner.console().note(
          fmt::format("Applying to {}: {}", found.source().name, join(missing, ", ")));
      found.write(found.with_missing());
    }
    warn_of_absent_patches(PatchSeries(runner, workspace, found.source(), found.checkout()));
  }
}

// So that they are not stored.
void refuse_unusable_flags(Facts& facts, const SettingValues& flags) {
  for (const char* fact : {"rocm_path", "rocm_targets", "cuda_capabilities", "clang"}) {
    if (flags.contains(Configuration::key_of(fact))) facts.get(fact);
  }
}

// The wheels name the commit, and the checkout there may ask for another Python.
void place_own_checkout(const Runner& runner, const Workspace& workspace,
                        const SettingValues& flags) {
  Preparation preparation(runner, workspace);
  refuse_unusable_flags(preparation.facts(), flags);
  const auto wheels = unpack_published(runner, workspace, preparation.python());
  // Only now, so that a version which cannot be had is not stored.
  workspace.store(runner, flags);
  if (!wheels) return;
  Placement(runner, sources_of(workspace).at(0), wheels->at(0).version)
      .move_if_untouched(find_own_base(runner, workspace, *wheels));
}

bool develop_prebuilt(const Runner& runner, const Workspace& workspace,
                      const SettingValues& flags) {
  if (!runner.obtain(false, [&] {
        place_own_checkout(runner, workspace, flags);
        return true;
      }))
    workspace.store(runner, flags);
  Preparation preparation(runner, workspace);
  const std::optional<PrebuiltStart> start = set_up_prebuilt(runner, workspace, preparation, true);
  if (!start) return true;
  runner.perform([&] { prepare_published(runner, workspace, start->base); });
  if (warn_of_distant_checkouts(runner, workspace, start->base)) return false;
  const BaseCommits commits = last_base_commits(workspace).value_or(BaseCommits());
  for (const PatchSeries& series : PatchSeries::of(runner, workspace)) {
    const auto found = commits.sources.find(series.source().name);
    if (found != commits.sources.end() && found->second.at(0).commit != found->second[0].upstream)
      warn_of_absent_patches(series);
  }
  return true;
}

}  // namespace

bool develop(const Runner& runner, const Workspace& workspace, const SettingValues& flags,
             bool replace_makefile) {
  const auto lock = workspace.lock(runner);
  if (workspace.settings.prebuilt.is_on()) {
    const bool is_ready = develop_prebuilt(runner, workspace, flags);
    write_makefile(runner, workspace, replace_makefile);
    return is_ready;
  }
  Preparation preparation(runner, workspace);
  refuse_unusable_flags(preparation.facts(), flags);
  warn_of_unused_refs(runner, workspace, flags);
  preparation.set_up(true);
  workspace.store(runner, flags);
  tend_patches(runner, workspace);
  write_makefile(runner, workspace, replace_makefile);

  const Wheels wheels = workspace.recipe.select({});
  try {
    preparation.check(wheels);
    preparation.keep_detected();
    preparation.specs(wheels);
  } catch (const Error& error) {
    // The target can still come from `make AMDGPU_TARGETS=...` or a variable.
    if (!preparation.facts().lacks_gpu()) throw;
    preparation.keep_detected();
    Console::warn(error.what(), error.hint());
  }
  return true;
}

Strings leave_prebuilt(const Runner& runner, const Workspace& workspace) {
  for (const WheelRecipe& wheel : workspace.recipe.wheels) require_target(wheel);
  const auto lock = workspace.lock(runner);
  const auto environment_lock = Environment(runner, workspace).lock();
  const Receipts receipts(workspace);
  Strings names;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const std::optional<Receipt> receipt = receipts.load(wheel.name);
    if (wheel.is_default || receipt) names.push_back(wheel.name);
    // Without a graft it is the release, which an ordinary workspace has too.
    if (!wheel.is_default && receipt && receipt->provenance.is_published() &&
        receipt->provenance.hot.empty() && receipt->pending.empty() &&
        !runner.skips("forget the receipt of " + wheel.name))
      receipts.forget(wheel.name);
  }
  runner.remove_all(pristine_root(workspace));
  return names;
}

}  // namespace jaxstack
