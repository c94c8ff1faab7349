#include "sources/pin_descent.h"

#include "tools/git.h"

namespace jaxstack {

bool PinnedCheckout::descends_from_pin(const Runner& runner) const {
  return Git(runner, path).is_ancestor(pin.commit, "HEAD");
}

std::string PinnedCheckout::describe_astray() const {
  return fmt::format("{} does not descend from its pin: {} names {}", source->name,
                     relative_inside(pin.file, fs::current_path()), short_commit(pin.commit));
}

std::vector<PinnedCheckout> pinned_checkouts(const Workspace& workspace, const Strings& names) {
  for (const std::string& name : names) workspace.recipe.source(name);
  std::vector<PinnedCheckout> all;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!names.empty() && !contains(names, source.name)) continue;
    const fs::path& path = workspace.settings.sources.at(source.name).path;
    const bool is_checkout = !path.empty() && path != workspace.root && fs::exists(path / ".git");
    Pin pin = is_checkout ? live_pin(workspace, source).value_or(Pin()) : Pin();
    if (!pin.commit.empty()) {
      all.push_back({&source, path, std::move(pin)});
    } else if (!names.empty()) {
      throw usage_error(fmt::format("source `{}` has no {}", source.name,
                                    is_checkout ? "pinned commit" : "git checkout of its own"),
                        "name another source, or none");
    }
  }
  return all;
}

std::vector<PinnedCheckout> astray_checkouts(const Runner& runner, const Workspace& workspace) {
  if (workspace.settings.prebuilt.is_on()) return {};
  std::vector<PinnedCheckout> all = pinned_checkouts(workspace);
  std::erase_if(all, [&](const PinnedCheckout& each) { return each.descends_from_pin(runner); });
  return all;
}

void warn_of_astray_checkouts(const Runner& runner, const Workspace& workspace) {
  for (const PinnedCheckout& each : astray_checkouts(runner, workspace))
    Console::warn(each.describe_astray(), kUpdateHint);
}

}  // namespace jaxstack
