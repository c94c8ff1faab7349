#include "sources/checkouts.h"

#include "sources/patches.h"
#include "tools/clone.h"
#include "tools/git.h"
#include "util/hash.h"
#include "workspace/facts.h"

namespace jaxstack {
namespace {

Origin origin_of(const Workspace& workspace, const SourceRecipe& source, const std::string& field) {
  return workspace.settings.values.at(fmt::format("sources.{}.{}", source.name, field)).origin;
}

Error bad_checkout(const Workspace& workspace, const SourceRecipe& source,
                   const std::string& problem) {
  return usage_error(
      fmt::format("{}: source `{}` is at {}, which {}", origin_of(workspace, source, "path"),
                  source.name, workspace.settings.sources.at(source.name).path.string(), problem),
      fmt::format("run `jaxstack develop --source {}=DIR`; an empty DIR uses Bazel's own copy",
                  source.name));
}

// The pinned commit may be in no other fork than the pin's. A recipe whose ref is a branch of its
// own URL keeps that URL.
std::string clone_url(const Workspace& workspace, const SourceRecipe& source) {
  const SourceSettings& settings = workspace.settings.sources.at(source.name);
  const std::string& usual_ref =
      origin_of(workspace, source, "ref").is_default() ? settings.ref : source.ref;
  const bool follows_pin = contains(usual_ref, "{pin}") || settings.url.empty();
  if (!follows_pin || !origin_of(workspace, source, "url").is_default()) return settings.url;
  const std::string url = live_pin(workspace, source).value_or(Pin()).url;
  return url.empty() ? settings.url : url;
}

// A mistyped path must not start a download, so only a usual place or a named ref does.
bool may_clone(const Workspace& workspace, const SourceRecipe& source) {
  const SourceSettings& settings = workspace.settings.sources.at(source.name);
  const bool usual_place = std::any_of(
      workspace.recipe.sources.begin(), workspace.recipe.sources.end(),
      [&](const SourceRecipe& any) { return settings.path == workspace.root / any.folder; });
  return (usual_place || !origin_of(workspace, source, "ref").is_default()) &&
         !clone_url(workspace, source).empty();
}

CloneRequest request_for(const Runner& runner, const Workspace& workspace,
                         const SourceRecipe& source) {
  const SourceSettings& settings = workspace.settings.sources.at(source.name);
  const std::string ref = clone_ref(runner, workspace, source);
  const std::string hint = fmt::format("`jaxstack config --set sources.{}.ref=REF`", source.name);
  // The default branch of ROCm/xla holds no XLA.
  if (ref.empty())
    throw usage_error(fmt::format("there is no ref to clone {} at", source.name),
                      "name one with " + hint);
  return {source.name,
          clone_url(workspace, source),
          ref,
          settings.path,
          hint,
          [&](const fs::path& checkout) {
            const PatchSeries series(runner, workspace, source, checkout);
            series.write(series.with_missing());
          }};
}

CloneRequest request_at(const Workspace& workspace, const SourceRecipe& source,
                        const CloneStart& start) {
  const bool follows_pin = !start.url.empty() && origin_of(workspace, source, "url").is_default();
  return {.name = source.name,
          .url = follows_pin ? start.url : clone_url(workspace, source),
          .ref = start.commit,
          .destination = workspace.settings.sources.at(source.name).path,
          .ref_hint = fmt::format("a checkout of your own, and `jaxstack develop --source {}=DIR`",
                                  source.name),
          .is_provisional = true};
}

void check_checkout(const Workspace& workspace, const SourceRecipe& source) {
  const fs::path& path = workspace.settings.sources.at(source.name).path;
  if (!fs::is_directory(path)) throw bad_checkout(workspace, source, "does not exist");
  if (source.repository.empty() || workspace.settings.prebuilt.needs_no_bazel() ||
      fs::exists(path / "MODULE.bazel"))
    return;
  const Strings markers = {"WORKSPACE", "WORKSPACE.bazel", "REPO.bazel"};
  const auto is_there = [&](const std::string& marker) { return fs::exists(path / marker); };
  if (std::none_of(markers.begin(), markers.end(), is_there))
    throw bad_checkout(workspace, source, "has no WORKSPACE or MODULE.bazel");
  if (const std::string module = overridden_module(workspace, source); !module.empty()) {
    throw usage_error(
        fmt::format("{} has no MODULE.bazel, so it cannot stand in for the Bazel module `{}`",
                    path.string(), module),
        fmt::format("switch it to a commit that has one, or name another checkout with "
                    "`jaxstack develop --source {}=DIR`; an empty DIR uses Bazel's own copy",
                    source.name));
  }
}

fs::path checkout_note_path(const fs::path& checkout) {
  return user_cache_folder() / "checkouts" /
         sha256(fs::weakly_canonical(checkout).string()).substr(0, 16);
}

}  // namespace

std::string clone_ref(const Runner& runner, const Workspace& workspace,
                      const SourceRecipe& source) {
  const SourceSettings& settings = workspace.settings.sources.at(source.name);
  if (!origin_of(workspace, source, "ref").is_default()) return settings.ref;
  Facts facts(workspace, {}, &runner);
  return expand(settings.ref.empty() && settings.url.empty() ? "{pin}" : settings.ref,
                [&](const std::string& name) {
                  return name == "pin" ? pinned_commit(workspace, source) : facts.get(name);
                });
}

void ensure_checkouts(const Runner& runner, const Workspace& workspace, bool again,
                      const std::map<std::string, CloneStart>& starts) {
  warn_of_dormant_pins(runner, workspace, again);
  finish_patching(runner, workspace);
  std::vector<CloneRequest> requests;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const fs::path& path = workspace.settings.sources.at(source.name).path;
    const bool requested =
        std::any_of(requests.begin(), requests.end(),
                    [&](const CloneRequest& request) { return request.destination == path; });
    if (path.empty() || requested) continue;
    if (is_free_for_clone(path) && may_clone(workspace, source)) {
      requests.push_back(starts.contains(source.name)
                             ? request_at(workspace, source, starts.at(source.name))
                             : request_for(runner, workspace, source));
    } else {
      check_checkout(workspace, source);
    }
  }
  clone_all(runner, requests);
  for (const CloneRequest& request : requests)
    Git(runner, workspace.root).exclude(request.destination);
  for (const CloneRequest& request : requests) {
    runner.perform([&] { check_checkout(workspace, workspace.recipe.source(request.name)); });
  }
}

void remember_outside_checkouts(const Runner& runner, const Workspace& workspace) {
  for (const auto& [name, source] : workspace.settings.sources) {
    if (!relative_inside(source.path, workspace.root).starts_with('/')) continue;
    try {
      runner.write_file(checkout_note_path(source.path), workspace.root.string());
    } catch (const std::runtime_error&) {
      continue;  // A build needs no cache that can be written.
    }
  }
}

Workspace find_workspace_of_checkout(const fs::path& folder, const SettingValues& flags) {
  if (Workspace::find_root(folder)) return Workspace::find(folder, flags);
  for (fs::path place = folder; place.has_relative_path(); place = place.parent_path()) {
    const std::optional<std::string> root = read_file_if_present(checkout_note_path(place));
    if (!root || !Workspace::find_root(*root)) continue;
    Workspace workspace = Workspace::find(*root, flags);
    for (const auto& [name, source] : workspace.settings.sources) {
      if (std::error_code absent; !fs::equivalent(source.path, place, absent)) continue;
      Console().note("In the workspace " + workspace.root.string());
      return workspace;
    }
  }
  return Workspace::find(folder, flags);
}

}  // namespace jaxstack
