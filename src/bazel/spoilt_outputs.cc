#include "bazel/spoilt_outputs.h"

#include <cctype>
#include <map>
#include <sstream>

#include "bazel/action_graph.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// What one walk of bazel-out finds.
struct WrittenOutputs {
  std::vector<fs::path> files;
  // Whether a touched file also reaches actions in a way that their inputs do not show: as a tool's
  // runfile, or through a link of another name.
  bool has_hidden_readers = false;
};

WrittenOutputs list_written(const fs::path& bazel_out, std::int64_t since,
                            const std::set<std::string>& names) {
  WrittenOutputs written;
  const auto has_name = [&](const fs::path& path) { return names.contains(path.filename()); };
  fs::recursive_directory_iterator walk(bazel_out, fs::directory_options::skip_permission_denied);
  for (const fs::directory_entry& entry : walk) {
    const fs::path& path = entry.path();
    struct stat info {};
    if (entry.is_symlink()) {
      written.has_hidden_readers |= has_name(fs::read_symlink(path)) && !has_name(path);
    } else if (entry.is_directory()) {
      const bool is_bazels_own = walk.depth() == 0 && path.filename().string().starts_with('_');
      if (is_bazels_own || path.extension() == ".runfiles") walk.disable_recursion_pending();
    } else if (path.extension() == ".runfiles_manifest") {
      if (names.empty() || !contains(path.string(), "-exec")) continue;
      const Strings runfiles = split(read_file(path), "\n");
      written.has_hidden_readers |= std::any_of(runfiles.begin(), runfiles.end(), has_name);
    } else if (walk.depth() > 0 && path.extension() != ".d" && lstat(path.c_str(), &info) == 0 &&
               change_time(info) > since) {
      written.files.push_back(path);
    }
  }
  return written;
}

// Tells whether a compiler read a source that has been written or removed since.
class DependencyCheck {
 public:
  DependencyCheck(const fs::path& execution_root, std::int64_t since)
      : execution_root_(execution_root),
        bazel_out_(fs::canonical(execution_root / "bazel-out")),
        since_(since) {}

  // Nothing for an output without a dependency file.
  std::optional<bool> is_spoilt(const fs::path& output) {
    if (output.extension() != ".o") return std::nullopt;
    const std::string stem = (output.parent_path() / output.stem()).string();
    std::optional<std::string> text = read_file_if_present(stem + ".d");
    if (!text && stem.ends_with(".pic"))
      text = read_file_if_present(stem.substr(0, stem.size() - 3) + "d");
    const Strings files = parse_dependency_file(text.value_or(""));
    if (files.empty()) return std::nullopt;
    return std::any_of(files.begin(), files.end(), [&](const std::string& file) {
      const auto [known, is_new] = known_.try_emplace(file);
      if (is_new) known->second = was_written(file);
      return known->second;
    });
  }

 private:
  // A generated file is judged as an output, and Bazel knows its true digest.
  bool was_written(const std::string& file) const {
    const fs::path path = resolve(relative_inside(file, "/proc/self/cwd"));
    std::error_code absent;
    const fs::path real = fs::canonical(path, absent);
    struct stat info {};
    if (absent || stat(real.c_str(), &info) != 0) return true;
    return change_time(info) > since_ && relative_inside(real, bazel_out_).starts_with('/');
  }

  // The execution root links only the repositories of the last build.
  fs::path resolve(const std::string& file) const {
    return (file.starts_with("external/") ? execution_root_.parent_path().parent_path()
                                          : execution_root_) /
           file;
  }

  fs::path execution_root_;
  fs::path bazel_out_;
  std::int64_t since_;
  std::map<std::string, bool> known_;
};

// An output may be a folder.
bool is_among(const std::set<std::string>& outputs, fs::path path) {
  while (path.has_parent_path() && !outputs.contains(path)) path = path.parent_path();
  return path.has_parent_path();
}

}  // namespace

std::vector<fs::path> find_spoilt_outputs(const fs::path& execution_root, std::int64_t since,
                                          const std::vector<fs::path>& touched,
                                          const ReaderQuery& readers_of) {
  std::vector<fs::path> spoilt;
  if (!fs::is_directory(execution_root / "bazel-out")) return spoilt;
  std::set<std::string> names;
  for (const fs::path& file : touched) names.insert(file.filename());
  const WrittenOutputs written = list_written(execution_root / "bazel-out", since, names);
  DependencyCheck dependencies(execution_root, since);
  std::vector<fs::path> undecided;
  for (const fs::path& output : written.files) {
    const std::optional<bool> verdict = dependencies.is_spoilt(output);
    if (!verdict || *verdict) (verdict ? spoilt : undecided).push_back(output);
  }
  if (names.empty() || undecided.empty()) return spoilt;
  const auto readers =
      written.has_hidden_readers ? std::nullopt : readers_of({names.begin(), names.end()});
  for (const fs::path& output : undecided) {
    if (!readers || is_among(*readers, output.lexically_relative(execution_root)))
      spoilt.push_back(output);
  }
  return spoilt;
}

Strings parse_dependency_file(std::string_view text) {
  Strings words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view next = text.substr(i + 1, 1);
    if ((text[i] == '\\' && (next == " " || next == "#")) || (text[i] == '$' && next == "$")) {
      words.back() += text[++i];
    } else if (std::isspace(static_cast<unsigned char>(text[i])) != 0 ||
               (text[i] == '\\' && (next == "\n" || next == "\r"))) {
      words.emplace_back();
    } else {
      words.back() += text[i];
    }
  }
  // All up to the first colon are targets, and so is a word that ends in one.
  const auto is_target = [](const std::string& word) { return word.ends_with(':'); };
  words.erase(words.begin(), std::find_if(words.begin(), words.end(), is_target));
  std::erase_if(words, [&](const std::string& word) { return word.empty() || is_target(word); });
  return words;
}

std::optional<std::set<std::string>> outputs_in_action_graph(std::string_view json) {
  std::istringstream answer{std::string(json)};
  try {
    const ActionGraph graph =
        ActionGraph::read(answer, [](const std::string&, const ActionCommand&) { return 0U; });
    std::set<std::string> outputs;
    for (const ActionGraph::Node& action : graph.actions) {
      for (const ActionGraph::Id output : action.outputs) outputs.insert(graph.paths.at(output));
    }
    return outputs;
  } catch (const std::exception&) {
    throw_if_interrupted();
    return std::nullopt;
  }
}

}  // namespace jaxstack
