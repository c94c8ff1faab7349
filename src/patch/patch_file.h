#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.h"

namespace jaxstack {

// A larger patch is refused.
inline constexpr std::size_t kMaxPatchBytes = std::size_t{16} << 20;

struct HunkLine {
  char kind = ' ';   // ' ', '-' or '+'.
  std::string text;  // Without its line end.
  bool ends_line = true;
};

// One `@@` block.
struct Hunk {
  std::size_t old_index = 0;  // Of the first line, from 0.
  std::size_t new_index = 0;
  std::vector<HunkLine> lines = {};
  std::string heading = {};  // The line above that names its place, such as "def f():".

  // As a patch has them: "@@ -1,3 +1,3 @@ def f():", and the lines below that.
  std::string header() const;
  std::string text() const;
  // The hunk that undoes this one.
  Hunk reversed() const;
};

// The change to one file. A path is empty on the side where there is no file.
struct FilePatch {
  std::string old_path;
  std::string new_path;
  bool renames = false;
  int old_mode = 0;  // 0 where the patch does not say.
  int new_mode = 0;
  std::vector<Hunk> hunks;
};

// A unified diff, read as leniently as Bazel reads it: text between hunks, blank lines for context,
// CRLF and a missing last line end are all accepted.
struct Patch {
  std::vector<FilePatch> files;

  // Its paths lose `strip` leading folders. Throws an Error that names `file_name` and the line.
  static Patch parse(std::string_view text, const std::string& file_name, std::size_t strip = 1);

  // The patch that undoes this one.
  Patch reversed() const;
  // Every path that it names, sorted, once each.
  Strings paths() const;
};

// The folders that a diff puts before its paths at that level: "a/" for `side` 'a' at level 1.
std::string diff_prefix(char side, std::size_t strip);

// The lines of a text, each with its line end.
std::vector<std::string_view> lines_of(std::string_view text);
std::string_view without_line_end(std::string_view line);

}  // namespace jaxstack
