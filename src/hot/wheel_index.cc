#include "hot/wheel_index.h"

#include <fstream>

#include "bazel/bazel_call.h"
#include "bazel/source_watch.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileEntry, step, object, dependency_file, is_among_readers,
                                   feeds_stubs, is_second_compile)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Routes, compiles, readers, links)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepositoryInputs, variables, paths, digest)

namespace {

constexpr int kWheelIndexVersion = 3;

}  // namespace

WheelIndex::WheelIndex(fs::path folder, const BuildSpec& spec, const LastBuild& build)
    : folder_(std::move(folder)),
      spec_(&spec),
      build_(&build),
      roots_{{build.artifacts.provenance.execution_root, build.artifacts.built_at},
             spec.bazel.workspace,
             spec.bazel.output_base},
      header_(load_state(folder_ / "index.json", kWheelIndexVersion).value_or(Json::object())) {
  // A crash of the machine may have left the header without the rest.
  if (header_["version"] != kWheelIndexVersion ||
      header_.value("files", "") !=
          file_signature(steps_file()) + file_signature(folder_ / "dependents"))
    header_ = Json::object();
}

std::optional<std::int64_t> WheelIndex::steps_since() const {
  return header_.contains("started") ? std::optional(header_.at("started").get<std::int64_t>())
                                     : std::nullopt;
}

std::string WheelIndex::steps_key(const RepositoryInputs& repositories) const {
  const Provenance& provenance = build_->artifacts.provenance;
  return sha256(to_line({JAXSTACK_VERSION, provenance.configuration, build_->command,
                         provenance.execution_root, build_->local_repositories,
                         keys_of(build_->artifacts.digests), repositories.digest}));
}

bool WheelIndex::needs_query(const PresentSources& sources) const {
  if (is_ready()) return false;
  if (header_.value("key", "") != steps_key(RepositoryInputs::read(roots_.output_base)))
    return true;
  const std::vector<Edit> edits =
      sources.edits_since(header_.at("built").get<Provenance>().sources, header_.at("started"));
  return std::any_of(edits.begin(), edits.end(), [](const Edit& edit) {
    return edit.kind != Edit::Kind::modified ||
           (!is_cpp_file(edit.file) && edit.file.extension() != ".py");
  });
}

// What Bazel 7 lists as a compile's inputs is what it last read.
bool WheelIndex::still_hold(const Routes& routes) const {
  const BuildOutputs earlier = {roots_.outputs.execution_root, header_.at("finished")};
  return std::all_of(routes.compiles.begin(), routes.compiles.end(), [&](const CompileEntry& each) {
    struct stat info {};
    return fs::is_regular_file(earlier.execution_root / each.dependency_file) ||
           (each.is_among_readers &&
            stat((earlier.execution_root / each.object).c_str(), &info) == 0 &&
            !earlier.is_newer(info));
  });
}

Routes WheelIndex::query(const Runner& runner, const Workspace& workspace) const {
  const fs::path answer = folder_ / "answer.json";
  const std::int64_t started = file_system_time(workspace);
  try {
    write_actions(runner, spec_->command("aquery", {}),
                  {"--output=jsonproto", "--include_param_files", "deps(" + spec_->target + ")"},
                  answer);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    throw NeedsBazel(refused::kQueryFails);
  }
  const Touched touched =
      find_touched(runner, watched_sources(sources_of(workspace), {spec_->bazel}), started,
                   file_system_time(workspace));
  if (!std::all_of(touched.files.begin(), touched.files.end(), is_cpp_file)) throw SavedMeanwhile();
  std::ifstream stream(answer);
  fs::remove(answer);
  StepWriter steps(steps_file());
  Routes routes = trace_routes(stream, build_->artifacts, steps);
  save_state(folder_ / "routes.json", kWheelIndexVersion, routes);
  return routes;
}

void WheelIndex::update(const Runner& runner, const Workspace& workspace,
                        const PresentSources& sources) {
  if (is_ready()) return;
  std::optional<Routes> routes;
  if (!needs_query(sources))
    routes = load_state_as<Routes>(folder_ / "routes.json", kWheelIndexVersion);
  if (!routes || !still_hold(*routes)) {
    fs::create_directories(folder_);
    // With the steps of any earlier format, which may be hundreds of megabytes.
    for (const fs::path& file : glob_paths(escape_pattern(folder_) + "/steps*")) fs::remove(file);
    fs::remove(folder_ / "index.json");
    routes = query(runner, workspace);
  }
  write_file(folder_ / "dependents", list_dependents(*routes, Steps(steps_file()), roots_));
  const RepositoryInputs repositories = RepositoryInputs::read(roots_.output_base);
  header_ = {{"key", steps_key(repositories)},
             {"built", build_->artifacts.provenance},
             {"started", build_->started},
             {"finished", roots_.outputs.finished},
             {"repositories", repositories},
             {"links", routes->links},
             {"files", file_signature(steps_file()) + file_signature(folder_ / "dependents")}};
  save_state(folder_ / "index.json", kWheelIndexVersion, header_);
}

std::optional<Readers> WheelIndex::readers_of(const fs::path& file) const {
  if (repository_inputs().may_hold(file)) return Readers{{}, 0, "a repository rule"};
  return find_dependents(MappedFile(folder_ / "dependents").bytes(), file);
}

void WheelIndex::forget(const fs::path& folder) {
  std::error_code ignored;
  fs::remove(folder / "index.json", ignored);
}

RepositoryInputs WheelIndex::repository_inputs() const {
  return header_.at("repositories").get<RepositoryInputs>();
}

}  // namespace jaxstack
