#include "bisect/unbuilt.h"

#include "install/receipt.h"
#include "install/requirements.h"
#include "loop/unbuilt_edits.h"
#include "prebuilt/file_kinds.h"
#include "sources/workspace_sources.h"

namespace jaxstack {
namespace {

// Below the source's folder.
Strings files_between_ends(const BisectedCheckouts& checkouts, const std::string& source,
                           const Point& good, const Point& bad) {
  if (!good.contains(source) || !bad.contains(source)) return {};
  return paths_of(checkouts.git(source).changes(Revision::parse(good.at(source)).commit,
                                                Revision::parse(bad.at(source)).commit));
}

std::string describe_source_files(const std::string& source, const Strings& files) {
  return fmt::format("{} ({})", source, summarize(files, 2));
}

Strings differences_for(const BisectedCheckouts& checkouts, const Workspace& workspace,
                        const WheelRecipe& wheel, const Point& good, const Point& bad) {
  Strings differences;
  for (const Source& source : sources_of(workspace, wheel)) {
    Strings files = files_between_ends(checkouts, source.name, good, bad);
    const bool has_other_version = std::any_of(files.begin(), files.end(), [&](const auto& path) {
      return source.name == workspace.recipe.editable.source &&
             contains(workspace.recipe.editable.inputs, path);
    });
    std::erase_if(files, [&](const std::string& path) {
      return !may_belong_to(wheel, path) || matches_any(source.ignore, path) || is_test_name(path);
    });
    std::stable_partition(files.begin(), files.end(), is_source_or_header);
    if (!files.empty()) differences.push_back(describe_source_files(source.name, files));
    if (has_other_version)
      differences.push_back(fmt::format("the files that choose the release of {}", wheel.name));
  }
  const std::string& own = workspace.recipe.name;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (good.contains(source.name) || source.repository.empty()) continue;
    if (checkouts.pin_at(source, good.at(own)).value_or(Pin()).commit !=
        checkouts.pin_at(source, bad.at(own)).value_or(Pin()).commit)
      differences.push_back("the pin of " + source.name);
  }
  return differences;
}

}  // namespace

std::string UnbuiltCode::describe() const {
  return fmt::format("no step builds {}, so each runs a published one, but the ends differ in: {}",
                     package, join(differences, "; "));
}

Strings further_wheels(const Workspace& workspace, const Strings& named) {
  workspace.recipe.select(named);  // Refuses an unknown name.
  Strings names;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (!wheel.is_default && (contains(named, wheel.name) || Receipts(workspace).load(wheel.name)))
      names.push_back(wheel.name);
  }
  return names;
}

std::vector<UnbuiltCode> find_unbuilt_code(const BisectedCheckouts& checkouts,
                                           const Workspace& workspace, const Strings& further,
                                           const Point& good, const Point& bad) {
  std::vector<UnbuiltCode> all;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (!is_left_to_the_release(wheel, contains(further, wheel.name))) continue;
    all.push_back({wheel.name, differences_for(checkouts, workspace, wheel, good, bad),
                   fmt::format("pass `--build {}` to build it at each step", wheel.name)});
  }
  const EditableRecipe& editable = workspace.recipe.editable;
  if (!editable.source.empty() && editable_checkout(workspace).empty()) {
    Strings files = files_between_ends(checkouts, editable.source, good, bad);
    std::erase_if(files,
                  [&](const auto& path) { return !path.starts_with(editable.module + "/"); });
    if (!files.empty()) {
      all.push_back({editable.module,
                     {describe_source_files(editable.source, files)},
                     "run `jaxstack config --set python.editable=true`"});
    }
  }
  std::erase_if(all, [](const UnbuiltCode& code) { return code.differences.empty(); });
  return all;
}

bool is_jax_plugin(const std::string& normalized_name) {
  return matches_any({"jax-*-plugin", "jax-*-pjrt", "jax-metal", "libtpu*"}, normalized_name);
}

}  // namespace jaxstack
