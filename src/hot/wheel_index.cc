#include "hot/wheel_index.h"

#include <fstream>
#include <set>
#include <unordered_map>

#include "bazel/bazel_call.h"
#include "bazel/repositories.h"
#include "bazel/source_watch.h"
#include "bazel/spoilt_outputs.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileEntry, step, object, dependency_file, is_among_readers,
                                   feeds_stubs, is_second_compile)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Routes, compiles, readers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepositoryInputs, variables, paths, digest)

namespace {

// The start of a file's line. JSON has no line break inside a string.
std::string dependents_key(const fs::path& file) { return "\n" + to_line(file.string()) + " "; }

bool is_pythons_header(const std::string& path) {
  return path == "Python.h" || path.ends_with("/Python.h");
}

std::string embedded_key(const fs::path& file) {
  return "\nembedded " + to_line(file.filename().string()) + "\n";
}

// No dependency file lists what `.incbin` reads. So a compile that has that word anywhere is taken
// to read each file that it names in quotes, other than in an `#include`.
void add_quoted_files(std::string_view text, std::set<std::string>& keys) {
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (!contains(line, "\"") || (contains(line, "#") && contains(line, "include"))) continue;
    for (const std::string& word : split(line, "\"\\ =")) {
      if (is_cpp_file(word)) keys.insert(embedded_key(word));
    }
  }
}

// Finds the files behind the paths of actions. It avoids the execution root's own links, since any
// other build lays those out anew.
class RealPaths {
 public:
  explicit RealPaths(const SourceRoots& roots) : roots_(roots) {}

  // Empty for a generated file that is not on disk, which no edit can be in.
  fs::path of(const std::string& path) {
    const bool is_generated = path.starts_with("bazel-out/");
    const fs::path file = is_generated                    ? roots_.outputs.execution_root / path
                          : path.starts_with("external/") ? roots_.output_base / path
                          : path.starts_with("../")
                              ? roots_.output_base / "external" / path.substr(3)
                              : roots_.workspace / path;
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(file, absent);
    if (absent && is_generated) return {};
    fs::path& folder = folders_[file.parent_path()];
    if (folder.empty() && !absent) folder = fs::canonical(file.parent_path(), absent);
    fs::path real = fs::is_symlink(status) ? fs::canonical(file, absent) : folder / file.filename();
    if (absent && is_cpp_file(file)) throw NeedsBazel(refused::kInputMoved, path);
    return absent ? fs::path() : real;
  }

 private:
  const SourceRoots& roots_;
  std::map<fs::path, fs::path> folders_;
};

// Who read each of the user's files in one build, by the file's real path, with a line for each.
// Throws NeedsBazel if the build's outputs no longer tell.
std::string list_dependents(const Routes& routes, const Steps& steps, const SourceRoots& roots) {
  const std::string generated = fs::weakly_canonical(roots.output_base) / "";
  RealPaths real_paths(roots);
  std::map<fs::path, Readers> by_file;
  for (const auto& [path, readers] : routes.readers) {
    Readers& merged = by_file[real_paths.of(path)];
    for (const StepId compile : readers.compiles) merged.add(compile);
    merged.count = std::max(merged.count, readers.count);
    if (!readers.other.empty()) merged.other = readers.other;
  }
  struct Header {
    Readers* readers = nullptr;
    fs::path users_file;  // Empty for one of Bazel's.
    bool embeds = false;
  };
  std::unordered_map<std::string, Header> by_path;
  std::set<std::string> embedded;
  for (const CompileEntry& compile : routes.compiles) {
    throw_if_interrupted();
    const fs::path file = roots.outputs.execution_root / compile.dependency_file;
    if (compile.is_among_readers && !fs::is_regular_file(file)) continue;
    const std::string text = read_file_if_present(file).value_or("");
    roots.outputs.require_unchanged(compile.dependency_file);
    const Strings paths = parse_dependency_file(text);
    // Code that does not know Python's interface cannot define a name or a signature for a stub.
    const bool defines_stubs =
        compile.feeds_stubs && std::any_of(paths.begin(), paths.end(), is_pythons_header);
    if (compile.is_second_compile && !defines_stubs) continue;
    bool embeds = false;
    for (const std::string& path : paths) {
      Header& header = by_path[path];
      if (header.readers == nullptr) {
        const fs::path real = real_paths.of(path.substr(path.starts_with("./") ? 2 : 0));
        header = {&by_file[real], real.string().starts_with(generated) ? fs::path() : real};
        const std::string content = header.users_file.empty() ? "" : read_file(real);
        header.embeds = memmem(content.data(), content.size(), "incbin", 6) != nullptr;
      }
      header.readers->add(compile.step);
      if (defines_stubs) header.readers->other = "the maker of the type stubs";
      embeds = embeds || header.embeds;
    }
    if (!embeds) continue;
    add_quoted_files(join(steps.command(steps.compile(compile.step).command).arguments, "\n"),
                     embedded);
    for (const std::string& path : paths) {
      if (const fs::path& read = by_path.at(path).users_file; !read.empty())
        add_quoted_files(read_file(read), embedded);
    }
  }
  std::string list = join({embedded.begin(), embedded.end()}, "");
  for (const auto& [file, readers] : by_file) {
    if (!file.empty() && !file.string().starts_with(generated))
      list += dependents_key(file) + to_line(readers);
  }
  return list + "\n";
}

// Looks a file up in that list. Nothing if nothing reads it.
std::optional<Readers> find_dependents(std::string_view list, const fs::path& file) {
  if (contains(list.substr(0, list.find("\n\"")), embedded_key(file)))
    return Readers{{}, 0, "an `.incbin`"};
  std::optional<Readers> found;
  // An action may have a whole folder as its input.
  for (fs::path place = file; place.has_relative_path(); place = place.parent_path()) {
    const std::string key = dependents_key(place);
    const void* line = memmem(list.data(), list.size(), key.data(), key.size());
    if (line == nullptr) continue;
    const std::string_view rest = list.substr(
        static_cast<std::size_t>(static_cast<const char*>(line) - list.data()) + key.size());
    found = Json::parse(rest.substr(0, rest.find('\n'))).get<Readers>();
    if (place != file && found->other.empty()) found->other = "a compile that takes its folder";
  }
  return found;
}

constexpr int kWheelIndexVersion = 3;

}  // namespace

void to_json(Json& json, const Readers& readers) {
  json = {readers.count <= Readers::kMostListed ? readers.compiles : std::vector<StepId>(),
          readers.count, readers.other};
}

void from_json(const Json& json, Readers& readers) {
  readers = {json.at(0).get<std::vector<StepId>>(), json.at(1), json.at(2)};
}

RepositoryInputs RepositoryInputs::read(const fs::path& output_base) {
  std::set<std::string> paths;
  for (const fs::path& marker : glob_paths(escape_pattern(output_base) + "/external/@*.marker")) {
    for (const std::string& line : split(read_file(marker), "\n")) {
      const std::size_t colon = line.find(':');
      const std::string name =
          replace_all(line.substr(colon + 1, line.find(' ') - colon - 1), "\\s", " ");

      if (!line.starts_with("FILE:") && !line.starts_with("DIRTREE:")) continue;
      // A label, or a path of the machine.
      const std::size_t slashes = name.find("//");
      paths.insert(
          join(split(slashes == std::string::npos ? name : name.substr(slashes), "/:"), "/"));
    }
  }
  std::map<std::string, std::string> digests = small_repositories(output_base);
  digests.merge(repository_markers(output_base));
  return {variables_of_repositories(output_base),
          {paths.begin(), paths.end()},
          sha256(to_line(digests))};
}

bool RepositoryInputs::may_hold(const fs::path& file) const {
  return std::any_of(paths.begin(), paths.end(), [&](const std::string& path) {
    return path.empty() || contains(file.string() + "/", "/" + path + "/");
  });
}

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
