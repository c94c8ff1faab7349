#include "testing/workspace_tests.h"

#include "loop/status.h"

namespace jaxstack {

void choose_suite(const Workspace& workspace, const std::string& name, TestRequest& request) {
  Strings names;
  Strings places;
  for (const SuiteRecipe& suite : workspace.recipe.suites) {
    names.push_back(suite.name);
    if (!name.empty() && lower(name) != suite.name) continue;
    const fs::path root =
        suite.source.empty() ? workspace.root : workspace.settings.sources.at(suite.source).path;
    places.push_back(root.empty() ? "a checkout of " + suite.source : (root / suite.path).string());
    if (root.empty() || !fs::exists(root / suite.path)) continue;
    request.python.cwd = root;
    request.pytest_arguments.insert(request.pytest_arguments.begin(), suite.path);
    return;
  }
  if (places.empty())
    throw usage_error(fmt::format("the recipe has no suite `{}`", name),
                      "choose one of: " + join(names, ", "));
  throw usage_error("there are no tests in " + join(places, " or "),
                    "name them, or their checkout with `jaxstack develop --source NAME=DIR`");
}

void add_recipe_lists(const Workspace& workspace, bool skips, bool multi_gpu,
                      Selection& selection) {
  for (const SuiteRecipe& suite : workspace.recipe.suites) {
    const auto read = [&](const std::string& file) {
      TestList list;
      if (!file.empty())
        list.add(read_file_if_present(workspace.root / file).value_or(""), workspace.root / file);
      return list;
    };
    const TestList skipped = read(suite.skip_list);
    // Upstream's jobs append the skips to this one.
    const TestList several = read(suite.multi_gpu_list);
    if (multi_gpu) append(selection.multi_gpu.files, several.files);
    if (!skips) continue;
    append(selection.skipped.files, skipped.files);
    append(selection.skipped.prefixes, skipped.prefixes);
    append(selection.skipped.prefixes, several.prefixes);
  }
}

Json describe_receipts(const Runner& runner, const Workspace& workspace) {
  Json receipts = Json::array();
  for (const WheelStatus& status : read_status(runner, workspace)) {
    if (!status.receipt) continue;
    Json sources = Json::array();
    for (const SourceState& source : status.receipt->provenance.sources) {
      sources.push_back({{"name", source.name},
                         {"commit", source.commit},
                         {"uncommitted", keys_of(source.changes)}});
    }
    std::string libraries;
    for (const auto& [path, digest] : status.receipt->contents()) {
      if (status.receipt->in_payload(path)) libraries += fmt::format("{} {}\n", path, digest);
    }
    receipts.push_back({{"wheel", status.wheel->name},
                        {"state", name_of(status.state)},
                        {"distribution", status.receipt->distribution},
                        {"version", status.receipt->distribution_version},
                        {"profile", status.receipt->provenance.variant.profile},
                        {"installed_at", status.receipt->installed_at},
                        {"libraries", short_digest(libraries)},
                        {"hot", hot_libraries_json(status.receipt->provenance)},
                        {"prebuilt", published_base_json(status.receipt->provenance)},
                        {"sources", sources}});
  }
  return receipts;
}

}  // namespace jaxstack
