#include "install/requirements.h"

#include "util/embedded.h"
#include "util/hash.h"
#include "wheel/installed.h"
#include "wheel/wheel_file.h"

namespace jaxstack {

fs::path editable_checkout(const Workspace& workspace) {
  const std::string& source = workspace.recipe.editable.source;
  if (source.empty() || !workspace.settings.editable || workspace.settings.place.is_release())
    return {};
  return source == workspace.recipe.name ? workspace.root
                                         : workspace.settings.sources.at(source).path;
}

void install_requirements(const Runner& runner, const Workspace& workspace, const Python& python,
                          Facts& facts, const Strings& built_here, bool again,
                          const PublishedRequirements& published) {
  const Recipe& recipe = workspace.recipe;
  const fs::path checkout = editable_checkout(workspace);
  Strings arguments = expand_all(recipe.requirements, facts.lookup());
  Strings named = built_here;
  for (const std::string& pin : published.pins) named.push_back(requirement_name(pin));
  Strings others = published.others;
  // The checkout stands in for its own release.
  std::erase_if(others, [&](const std::string& item) {
    return !checkout.empty() &&
           distribution_named_by(item) == normalize_name(recipe.editable.module);
  });
  for (const std::string& item : others) named.push_back(distribution_named_by(item));
  std::string state = published.state;
  if (checkout.empty()) {
    // A release is built before its own version can be on an index, and nothing runs there.
    if (!workspace.settings.place.is_release())
      append(arguments, expand_all(recipe.released_requirements, facts.lookup()));
    std::erase_if(arguments,
                  [&](const std::string& r) { return contains(named, requirement_name(r)); });
  } else {
    // Its own metadata names the jaxlib that goes with it.
    arguments.push_back("--editable=" + checkout.string());
    for (const std::string& input : recipe.editable.inputs)
      state += read_file_if_present(checkout / input).value_or("");
    state = sha256(state);
    // Another install may have put a release in its place.
    const auto found =
        InstalledDistribution::find(python.site_packages, normalize_name(recipe.editable.module));
    again = again || found.size() != 1 || !found[0].is_editable();
  }
  append(arguments, others);
  const Environment environment(runner, workspace);
  const bool was_editable = environment.has_editable("recipe");
  if (!environment.require("recipe", arguments,
                           {.again = again,
                            .state = state,
                            .keep_dependencies = !built_here.empty(),
                            .replace = was_editable && checkout.empty(),
                            .held = published.pins,
                            .held_origins = published.origins}) ||
      checkout.empty()) {
    return;
  }
  const std::string hook = "_jaxstack_editable";
  runner.write_file(python.site_packages / (hook + ".py"),
                    embedded_folder("runtime/python").at(hook + ".py"));
  runner.write_file(python.site_packages / (hook + ".pth"), "import " + hook + "\n");
}

}  // namespace jaxstack
