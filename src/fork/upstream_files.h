#pragma once

#include <climits>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "fork/commit_diff.h"

namespace jaxstack {

// What a file says of a hunk.
enum class Presence : std::uint8_t {
  present,
  likely,   // Its lines are there, with its context on one side only.
  absent,   // The place is as it was before the hunk.
  unknown,  // The place has changed, or cannot be told from another.
};

// A file's content, in which to look for lines as a hunk has them.
class FileText {
 public:
  FileText() = default;
  FileText(const std::string& path, const std::string& content);

  // How many places have these lines, up to `most`. Those in another scope than the hunk's do not
  // count.
  int count(const ComparedHunk& hunk, const std::string& lines, int most = INT_MAX) const;
  bool has(const ComparedHunk& hunk, const std::string& lines) const {
    return count(hunk, lines, 1) > 0;
  }

  // Whether they are the file's first lines, or its last.
  bool has_at_edge(const ComparedHunk& hunk, const std::string& lines, bool at_start) const;
  // Whether a scope lacks a block of the hunk's that the file still has. A block that is gone may
  // only have been renamed.
  bool is_elsewhere(const ComparedHunk& hunk, const Strings& scope) const;

 private:
  const std::string& form_for(const ComparedHunk& hunk) const {
    return hunk.kind == ComparedHunk::Kind::spacing ? exact_ : plain_;
  }
  Strings scope_at(std::ptrdiff_t line, std::size_t indent) const;

  // Both have the same lines, after one line feed. The second is a SpacingReader's.
  std::string exact_ = "\n", plain_ = "\n";
};

// What one commit of upstream has at some paths.
class UpstreamFiles {
 public:
  UpstreamFiles(const Git& git, const std::string& commit, const std::set<std::string>& paths);

  Presence presence_of(const FileDiff& file, const ComparedHunk& hunk) const;
  const FileText& text_of(const std::string& path) const { return files_.at(path).text; }
  // Whether two hunks share a context that fits no other place of the file.
  bool is_one_place(const std::string& path, const ComparedHunk& hunk,
                    const ComparedHunk& other) const;

 private:
  struct Entry {
    FileVersion version;
    FileText text;
  };

  std::map<std::string, Entry> files_;
};

}  // namespace jaxstack
