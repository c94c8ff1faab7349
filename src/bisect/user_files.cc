#include "bisect/user_files.h"

#include <set>

#include "tools/git.h"
#include "util/hash.h"

namespace jaxstack {

NamedPath NamedPath::in(const std::string& word, bool is_program) {
  std::error_code ignored;
  const std::size_t start =
      fs::exists(word.substr(0, word.find("::")), ignored) ? 0 : word.find('=') + 1;
  const std::size_t end = std::min(word.find("::", start), word.size());
  const std::string text = word.substr(start, end - start);
  if (text.empty() || (is_program && !contains(text, "/")) || !fs::exists(text, ignored))
    return {word, {}, ""};
  return {word.substr(0, start), text, word.substr(end)};
}

UntrackedFiles::UntrackedFiles(const Runner& runner, const fs::path& checkout, const Strings& ends,
                               const std::vector<fs::path>& named)
    : origin_(checkout) {
  const Git git(runner, checkout);
  std::set<fs::path> named_folders;
  for (const fs::path& path : named) {
    const std::string below = relative_inside(path, checkout);
    if (below.starts_with('/') || !fs::is_regular_file(path)) continue;
    if (git.query({"--literal-pathspecs", "ls-files", "--error-unmatch", "--", below}).ok()) {
      if (!git.query({"--literal-pathspecs", "diff", "--quiet", "HEAD", "--", below}).ok())
        Console::warn(below + " has uncommitted changes, but each step runs its own version of it",
                      "to run yours, copy it to a name that git does not track");
      continue;
    }
    files_[below] = true;
    named_folders.insert(fs::path(below).parent_path());
    if (matches_any({"*.py", "*.sh"}, below)) digest_ += sha256_of(File::open(path));
  }
  Strings others;
  for (const std::string& path :
       git.records({"ls-files", "-z", "--others", "--exclude-standard"})) {
    const fs::path folder = fs::path(path).parent_path();
    const bool is_wanted = matches_any({"*.py", "*.sh"}, path) || named_folders.contains(folder);
    if (is_wanted && !contains(path, "/site-packages/") && fs::is_regular_file(checkout / path))
      others.push_back(path);
  }
  FileVersions of_history;
  for (const std::string& end : others.empty() ? Strings() : ends)
    of_history.merge(git.all_files(end));
  for (const std::string& path : others) {
    // A new module in a package is work on that package.
    const fs::path package = fs::path(path).parent_path() / "__init__.py";
    const bool is_beside_a_script = named_folders.contains(package.parent_path());
    if (!of_history.contains(path) && (is_beside_a_script || !of_history.contains(package)))
      files_.emplace(path, false);
  }
}

void UntrackedFiles::keep_in(const fs::path& folder) {
  copy_into(folder);
  origin_ = folder;
}

void UntrackedFiles::copy_into(const fs::path& folder) const {
  // A model's weights are not worth copying at every step.
  constexpr std::uintmax_t kLargestCopy = 64 << 20;
  for (const auto& [path, is_named] : files_) {
    const fs::path target = folder / path;
    if (!fs::exists(origin_ / path) || (!is_named && fs::exists(fs::symlink_status(target))))
      continue;
    fs::create_directories(target.parent_path());
    fs::remove(target);
    if (fs::file_size(origin_ / path) > kLargestCopy) {
      fs::create_symlink(fs::canonical(origin_ / path), target);
    } else {
      fs::copy_file(origin_ / path, target);
    }
  }
}

}  // namespace jaxstack
