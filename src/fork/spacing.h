#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jaxstack {

// Ends a line whose line break means no more than a space.
inline constexpr char kSoftBreak = '\x1f';

// Reads a file line by line, and leaves out the white space that cannot have meaning. It knows that
// only of C++ and its like, and of Python and Starlark. Any other file keeps every byte.
//
// Strings, preprocessor lines, continued lines and Python's indentation stay as they are, and so
// does one space between characters that would otherwise make another token.
class SpacingReader {
 public:
  explicit SpacingReader(std::string_view path);

  // Appends the next line, which comes without its line feed and gets one.
  void read(std::string_view line, std::string& out) { scan(line, &out); }
  // Passes over whole lines.
  void skip(std::string_view lines);

  bool operator==(const SpacingReader&) const = default;

 private:
  enum class Language : std::uint8_t { other, c, python };

  void scan(std::string_view line, std::string* out);
  std::size_t take_enclosed(std::string_view line, std::size_t from);
  std::size_t take_piece(std::string_view line, std::size_t at);

  Language language_ = Language::other;
  std::string closer_;  // What ends the string or the comment that is open.
  int brackets_ = 0;    // Those that are open, in Python.
  bool is_continued_ = false;
  bool is_kept_to_end_ = false;  // The rest of this line, such as a comment, stays as it is.
};

// Whether two runs of such lines differ at most in their soft breaks.
bool same_tokens(std::string_view left, std::string_view right);

// How many characters are not white space, which says how telling some lines are.
std::size_t visible_size(std::string_view lines);

}  // namespace jaxstack
