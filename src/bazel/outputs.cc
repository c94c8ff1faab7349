#include "bazel/outputs.h"

#include <unordered_set>

#include "util/interrupt.h"

namespace jaxstack {

WrittenOutputs list_written(const fs::path& execution_root, std::int64_t since,
                            const std::set<std::string>& source_names) {
  WrittenOutputs written;
  const auto has_name = [&](const fs::path& path) {
    return source_names.contains(path.filename());
  };
  std::error_code absent;
  fs::recursive_directory_iterator walk(execution_root / "bazel-out",
                                        fs::directory_options::skip_permission_denied, absent);
  for (const fs::directory_entry& entry : walk) {
    const fs::path& path = entry.path();
    struct stat info {};
    if (entry.is_symlink()) {
      written.has_hidden_readers |=
          !source_names.empty() && has_name(fs::read_symlink(path)) && !has_name(path);
    } else if (entry.is_directory()) {
      const bool is_bazels_own = walk.depth() == 0 && path.filename().string().starts_with('_');
      if (is_bazels_own || path.extension() == ".runfiles") walk.disable_recursion_pending();
    } else if (path.extension() == ".runfiles_manifest") {
      if (source_names.empty() || !contains(path.string(), "-exec")) continue;
      const Strings runfiles = split(read_file(path), "\n");
      written.has_hidden_readers |= std::any_of(runfiles.begin(), runfiles.end(), has_name);
    } else if (walk.depth() > 0 && path.extension() != ".d" && lstat(path.c_str(), &info) == 0 &&
               change_time(info) > since) {
      written.files.push_back({path, modification_time(info)});
    }
  }
  return written;
}

Strings parse_dependency_file(std::string_view text) {
  Strings words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    // A first build of XLA leaves hundreds of megabytes of these.
    const std::size_t start = i;
    while (i < text.size() && text[i] > '$' && text[i] != '\\') ++i;
    words.back().append(text, start, i - start);
    if (i == text.size()) break;
    const std::string_view next = text.substr(i + 1, 1);
    if ((text[i] == '\\' && (next == " " || next == "#")) || (text[i] == '$' && next == "$")) {
      words.back() += text[++i];
    } else if (std::isspace(static_cast<unsigned char>(text[i])) != 0 ||
               (text[i] == '\\' && (next == "\n" || next == "\r"))) {
      if (!words.back().empty()) words.emplace_back();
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

Strings dependencies_of(const fs::path& output) {
  if (output.extension() != ".o") return {};
  const std::string stem = (output.parent_path() / output.stem()).string();
  std::optional<std::string> text = read_file_if_present(stem + ".d");
  if (!text && stem.ends_with(".pic"))
    text = read_file_if_present(stem.substr(0, stem.size() - 3) + "d");
  return parse_dependency_file(text.value_or(""));
}

fs::path file_of_action(const fs::path& execution_root, const std::string& path) {
  constexpr std::string_view kHere = "/proc/self/cwd/";
  const std::string file = path.substr(path.starts_with(kHere) ? kHere.size() : 0);
  return (file.starts_with("external/") ? output_base_above(execution_root) : execution_root) /
         file;
}

std::vector<fs::path> files_read_by_compilers(const fs::path& execution_root, std::int64_t since,
                                              bool of_system) {
  std::unordered_set<std::string> seen;
  std::vector<fs::path> files;
  for (const WrittenOutput& output : list_written(execution_root, since).files) {
    throw_if_interrupted();
    for (const std::string& path : dependencies_of(output.file)) {
      const bool is_systems = path.starts_with('/') && !path.starts_with("/proc/self/cwd/");
      if (is_systems == of_system && seen.insert(path).second)
        files.push_back(file_of_action(execution_root, path));
    }
  }
  return files;
}

bool is_among(const std::set<std::string>& outputs, fs::path output) {
  while (output.has_parent_path() && !outputs.contains(output)) output = output.parent_path();
  return output.has_parent_path();
}

}  // namespace jaxstack
