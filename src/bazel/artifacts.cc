#include "bazel/artifacts.h"

#include "util/hash.h"

namespace jaxstack {

// These member names are the stored format: add to them, and never rename one.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FileChange, committed, present)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SourceState, name, path, commit, branch, changes,
                                                left_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Variant, profile, profile_from_flag, debug_paths,
                                                debug_paths_from_flag)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(HotLibrary, is_grafted, files, is_optimized)

// The macro's functions are inline, and other files need these.
struct StoredProvenance : Provenance {};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredProvenance, variant, configuration, patches,
                                                sources, settled, command, bazel_workspace,
                                                execution_root, hot, reads)

void to_json(Json& json, const Provenance& provenance) {
  json = StoredProvenance{provenance};
  // Only receipts and saved builds can have one.
  if (provenance.is_published()) json["published_base"] = provenance.published_base;
}

void from_json(const Json& json, Provenance& provenance) {
  provenance = json.get<StoredProvenance>();
  provenance.published_base = json.value("published_base", provenance.published_base);
}

std::string HotLibrary::describe() const {
  return fmt::format("{} {}{}", is_grafted ? "grafted with" : "linked again with",
                     summarize(files, 8), is_optimized ? "" : " at -O0");
}

std::string Provenance::describe_hot(const std::string& path) const {
  const HotLibrary& library = hot.at(path);
  return fmt::format("{} is {}{}", path, library.describe(),
                     library.is_optimized ? "" : "; not for benchmarks");
}

Json published_base_json(const Provenance& provenance) {
  return provenance.is_published() ? Json(provenance.published_base) : Json();
}

Json hot_libraries_json(const Provenance& provenance) {
  Json libraries = Json::array();
  for (const auto& [path, library] : provenance.hot) {
    libraries.push_back({{"library", path},
                         {"way", library.is_grafted ? "graft" : "link"},
                         {"files", library.files},
                         {"unoptimized", library.is_optimized ? Strings() : library.files}});
  }
  return libraries;
}

Inputs digests_of(Stamps stamps) {
  if (const auto arguments = stamps.find(kRunArgumentsStamp); arguments != stamps.end())
    arguments->second = sha256(arguments->second);
  return stamps;
}

Strings changed_inputs(const Inputs& before, const Artifacts& artifacts) {
  std::set<std::string> changed = artifacts.unmade;
  for (std::string& input : differing_keys(before, artifacts.digests))
    changed.insert(std::move(input));
  return {changed.begin(), changed.end()};
}

bool is_packing_command(const std::string& input) { return input.ends_with(".jaxstack_command"); }

bool could_be_library(const std::string& input) {
  const std::string name = fs::path(input).filename();
  return name.ends_with(".so") || contains(name, ".so.");
}

}  // namespace jaxstack
