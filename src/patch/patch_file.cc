#include "patch/patch_file.h"

#include <cstdio>
#include <cstdlib>

#include "util/error.h"

namespace jaxstack {
namespace {

// git writes an unusual name as a C string.
std::string unquote(std::string_view name) {
  if (!name.starts_with('"')) return std::string(name);
  std::string result;
  for (std::size_t i = 1; i + 1 < name.size(); ++i) {
    if (name[i] != '\\') {
      result += name[i];
    } else if (const char next = name[++i]; next >= '0' && next <= '3') {
      result += static_cast<char>(std::strtol(std::string(name.substr(i, 3)).c_str(), nullptr, 8));
      i += 2;
    } else {
      result += next == 't' ? '\t' : next == 'n' ? '\n' : next;
    }
  }
  return result;
}

// "12,3" or "12": sets the index of the first line and the count.
bool parse_range(const std::string& text, std::size_t& index, std::size_t& count) {
  const std::vector<int> numbers = version_numbers(replace_all(text.substr(1), ",", "."));
  if (numbers.empty()) return false;
  count = numbers.size() > 1 ? static_cast<std::size_t>(numbers[1]) : 1;
  // An empty range names the line before it.
  index = static_cast<std::size_t>(numbers[0]) - (count > 0 && numbers[0] > 0 ? 1 : 0);
  return true;
}

class PatchParser {
 public:
  PatchParser(std::string_view text, std::string file_name, std::size_t strip)
      : lines_(lines_of(text)), file_name_(std::move(file_name)), strip_(strip) {}

  Patch parse() {
    for (; at_ < lines_.size(); ++at_) {
      const std::string_view line = current();
      if (line.starts_with("diff --git ")) {
        read_git_header(line.substr(11));
      } else if (line.starts_with("--- ") && at_ + 1 < lines_.size() &&
                 lines_[at_ + 1].starts_with("+++ ")) {
        read_file_names();
      } else if (line.starts_with("@@ ") && !patch_.files.empty()) {
        read_hunk();
      } else if (line.starts_with("GIT binary patch") || line.starts_with("Binary files ")) {
        throw error("it changes a binary file, which Bazel cannot do");
      } else if (in_git_header_) {
        read_git_detail(line);
      }
    }
    std::erase_if(patch_.files, [](const FilePatch& file) {
      return file.old_path.empty() && file.new_path.empty();
    });
    if (patch_.files.empty()) throw error("it holds no unified diff");
    return std::move(patch_);
  }

 private:
  std::string_view current() const { return without_line_end(lines_[at_]); }

  Error error(const std::string& problem) const {
    return Error(fmt::format("{}:{}: cannot read the patch: {}", file_name_,
                             std::min(at_ + 1, lines_.size()), problem),
                 "make it again with `git diff`");
  }

  std::string checked(const std::string& path) const {
    const Strings parts = split(path, "/");
    if (parts.empty() || contains(parts, "..") || contains(split(lower(path), "/"), ".git")) {
      throw error(fmt::format("`{}` is not a file of the checkout", path));
    }
    return join(parts, "/");
  }

  std::string without_folders(std::string path) const {
    for (std::size_t i = 0; i < strip_; ++i) path.erase(0, path.find('/') + 1);
    return path;
  }

  std::string stripped(std::string_view name) const {
    const std::string path = unquote(trim(name.substr(0, name.find('\t'))));
    if (path == "/dev/null") return "";
    if (strip_ > 0 && !contains(path, "/"))
      throw error(fmt::format("`{}` has no leading folder such as a/", path));
    return checked(without_folders(path));
  }

  // The names here matter only where no `---` line follows, and then both are the same.
  void read_git_header(std::string_view names) {
    FilePatch& file = patch_.files.emplace_back();
    in_git_header_ = true;
    const std::size_t middle = names.size() / 2;
    if (names.size() > 2 && names[middle] == ' ' &&
        without_folders(unquote(names.substr(0, middle))) ==
            without_folders(unquote(names.substr(middle + 1)))) {
      file.old_path = file.new_path = stripped(names.substr(0, middle));
    }
  }

  void read_git_detail(std::string_view line) {
    FilePatch& file = patch_.files.back();
    const auto mode = [&] {
      return static_cast<int>(
          std::strtol(std::string(line.substr(line.rfind(' '))).c_str(), nullptr, 8));
    };
    if (line.starts_with("old mode ") || line.starts_with("deleted file mode "))
      file.old_mode = mode();
    if (line.starts_with("new mode ") || line.starts_with("new file mode ")) file.new_mode = mode();
    if (line.starts_with("new file mode ")) file.old_path.clear();
    if (line.starts_with("deleted file mode ")) file.new_path.clear();
    if (line.starts_with("rename from ")) file.old_path = checked(unquote(line.substr(12)));
    if (line.starts_with("rename to ")) file.new_path = checked(unquote(line.substr(10)));
    file.renames = file.renames || line.starts_with("rename ");
    if (((file.old_mode | file.new_mode) & 020000) != 0) {
      throw error("it changes a symbolic link or a submodule, which Bazel cannot do");
    }
  }

  void read_file_names() {
    if (!std::exchange(in_git_header_, false)) patch_.files.emplace_back();
    FilePatch& file = patch_.files.back();
    file.old_path = stripped(current().substr(4));
    ++at_;
    file.new_path = stripped(current().substr(4));
  }

  void read_hunk() {
    in_git_header_ = false;
    const Strings header = split(current(), " \t");
    Hunk hunk;
    std::size_t old_left = 0;
    std::size_t new_left = 0;
    if (header.size() < 3 || !parse_range(header[1], hunk.old_index, old_left) ||
        !parse_range(header[2], hunk.new_index, new_left)) {
      throw error("a hunk's header is damaged");
    }
    while (at_ + 1 < lines_.size() &&
           (old_left + new_left > 0 || lines_[at_ + 1].starts_with('\\'))) {
      ++at_;
      const std::string_view line = current();
      if (line.starts_with('\\')) {
        if (!hunk.lines.empty()) hunk.lines.back().ends_line = false;
        continue;
      }
      // Editors strip the space from a context line that is blank or starts with a tab.
      const bool bare = line.empty() || line[0] == '\t';
      const char kind = bare ? ' ' : line[0];
      if (!contains(" +-", {&kind, 1}) || (kind != '+' && old_left-- == 0) ||
          (kind != '-' && new_left-- == 0)) {
        throw error("a hunk has other lines than its header says");
      }
      hunk.lines.push_back({kind, std::string(line.substr(bare ? 0 : 1)), true});
    }
    // They also strip blank lines from the end of the file.
    if (old_left != new_left || old_left > 3) throw error("the last hunk is cut short");
    patch_.files.back().hunks.push_back(std::move(hunk));
  }

  std::vector<std::string_view> lines_;
  std::string file_name_;
  std::size_t strip_;
  std::size_t at_ = 0;
  bool in_git_header_ = false;
  Patch patch_;
};

}  // namespace

Patch Patch::parse(std::string_view text, const std::string& file_name, std::size_t strip) {
  return PatchParser(without_bom(text), file_name, strip).parse();
}

std::string Hunk::header() const {
  const auto range = [&](std::size_t index, char omitted) {
    const std::size_t count = lines.size() - static_cast<std::size_t>(std::ranges::count(
                                                 lines, omitted, &HunkLine::kind));
    return count == 1 ? std::to_string(index + 1)
                      : fmt::format("{},{}", index + (count > 0 ? 1 : 0), count);
  };
  return fmt::format("@@ -{} +{} @@{}{}", range(old_index, '+'), range(new_index, '-'),
                     heading.empty() ? "" : " ", heading);
}

std::string Hunk::text() const {
  std::string text;
  for (const HunkLine& line : lines)
    text += line.kind + line.text + (line.ends_line ? "\n" : "\n\\ No newline at end of file\n");
  return text;
}

Hunk Hunk::reversed() const {
  Hunk result = {new_index, old_index, lines};
  for (HunkLine& line : result.lines)
    line.kind = line.kind == '+' ? '-' : line.kind == '-' ? '+' : ' ';
  return result;
}

Patch Patch::reversed() const {
  Patch result = {{files.rbegin(), files.rend()}};
  for (FilePatch& file : result.files) {
    std::swap(file.old_path, file.new_path);
    std::swap(file.old_mode, file.new_mode);
    for (Hunk& hunk : file.hunks) hunk = hunk.reversed();
  }
  return result;
}

Strings Patch::paths() const {
  Strings all;
  for (const FilePatch& file : files) append(all, {file.old_path, file.new_path});
  std::erase(all, "");
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::string diff_prefix(char side, std::size_t strip) {
  std::string prefix;
  for (std::size_t i = 0; i < strip; ++i) prefix += {side, '/'};
  return prefix;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    text.remove_prefix(
        lines.emplace_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1)).size());
  }
  return lines;
}

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace jaxstack
