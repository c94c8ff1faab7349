#include "hot/dependents.h"

#include <set>
#include <unordered_map>

#include "bazel/repositories.h"
#include "bazel/spoilt_outputs.h"
#include "hot/edits.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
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

}  // namespace

void to_json(Json& json, const Readers& readers) {
  json = {readers.count <= Readers::kMostListed ? readers.compiles : std::vector<StepId>(),
          readers.count, readers.other};
}

void from_json(const Json& json, Readers& readers) {
  readers = {json.at(0).get<std::vector<StepId>>(), json.at(1), json.at(2)};
}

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

}  // namespace jaxstack
