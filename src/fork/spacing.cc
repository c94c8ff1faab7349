#include "fork/spacing.h"

#include <array>
#include <cctype>
#include <utility>

#include "util/text.h"

namespace jaxstack {
namespace {

bool is_unseen(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == kSoftBreak;
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' ||
         (c & 0x80) != 0;
}

// Whether the two could be parts of one token, as in `u8"`, `1.`, `""`, `--` and `/*`.
bool could_join(char left, char right) {
  const auto is_word = [](char c) { return is_name_character(c) || contains("\"'.", {&c, 1}); };
  const auto is_operator = [](char c) { return contains("+-*/%&|^<>=!:.#?@", {&c, 1}); };
  return (is_word(left) && is_word(right)) || (is_operator(left) && is_operator(right));
}

// The characters at which a piece of plain code ends.
constexpr std::array<bool, 256> kEndsPlainCode = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("\"'/#()[]{}")) table.at(static_cast<std::size_t>(c)) = true;
  return table;
}();

std::string_view name_before(std::string_view line, std::size_t end) {
  std::size_t start = end;
  while (start > 0 && is_name_character(line[start - 1])) --start;
  return line.substr(start, end - start);
}

// Appends the part of a line that starts at `from`, without the spaces that part no tokens.
void append_code(std::string& out, std::string_view line, std::size_t from, std::size_t end) {
  for (std::size_t at = from; at < end; ++at) {
    if (line[at] != ' ' && line[at] != '\t') {
      out += line[at];
    } else if (at + 1 < line.size() && !out.empty() && could_join(out.back(), line[at + 1])) {
      out += ' ';
    }
  }
}

std::string without_soft_breaks(std::string_view lines) {
  std::string joined;
  bool is_broken = false;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (lines[at] == kSoftBreak && lines.substr(at + 1).starts_with('\n')) {
      is_broken = true;
      ++at;
      continue;
    }
    if (is_broken && !joined.empty() && could_join(joined.back(), lines[at])) joined += ' ';
    joined += lines[at];
    is_broken = false;
  }
  return joined;
}

}  // namespace

SpacingReader::SpacingReader(std::string_view path) {
  static const Strings c_like = {"c",   "cc", "cpp", "cxx", "h",    "hh",
                                 "hpp", "cu", "cuh", "hip", "proto"};
  static const Strings python_like = {"py", "pyi", "bzl", "bazel", "BUILD", "WORKSPACE"};
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::string_view ending = name.substr(name.rfind('.') + 1);
  if (ending == name && ending != "BUILD" && ending != "WORKSPACE") return;
  if (contains(c_like, ending)) language_ = Language::c;
  if (contains(python_like, ending)) language_ = Language::python;
}

void SpacingReader::skip(std::string_view lines) {
  while (language_ != Language::other && !lines.empty()) scan(take_until(lines, '\n'), nullptr);
}

// Returns where the open string or comment ends, or else the line.
std::size_t SpacingReader::take_enclosed(std::string_view line, std::size_t from) {
  const bool has_escapes = closer_[0] == '"' || closer_[0] == '\'';
  for (std::size_t at = from; at < line.size(); ++at) {
    if (has_escapes && line[at] == '\\') {
      ++at;
    } else if (line[at] == closer_[0] && line.substr(at).starts_with(closer_)) {
      at += closer_.size();
      closer_.clear();
      return at;
    }
  }
  return line.size();
}

// Takes the string, comment or single character that starts there, and returns its end.
std::size_t SpacingReader::take_piece(std::string_view line, std::size_t at) {
  const std::string_view rest = line.substr(at);
  const bool is_c = language_ == Language::c;
  if (rest.starts_with(is_c ? "//" : "#")) {
    is_kept_to_end_ = true;
    return line.size();
  }
  if (is_c && rest.starts_with("/*")) {
    closer_ = "*/";
    return take_enclosed(line, at + 2);
  }
  if (rest[0] != '"' && rest[0] != '\'') {
    if (!is_c && (rest[0] == '(' || rest[0] == '[' || rest[0] == '{')) ++brackets_;
    if (brackets_ > 0 && (rest[0] == ')' || rest[0] == ']' || rest[0] == '}')) --brackets_;
    return at + 1;
  }
  const std::string_view prefix = name_before(line, at);
  if (is_c && rest[0] == '\'' && !prefix.empty() && prefix != "L" && prefix != "u8" &&
      lower(prefix) != "u")
    return at + 1;  // As in 1'000.
  if (is_c && prefix.ends_with('R') && contains(rest, "(")) {
    closer_ = fmt::format("){}\"", rest.substr(1, rest.find('(') - 1));
    return take_enclosed(line, at + closer_.size());
  }
  const bool is_triple = !is_c && rest.size() >= 3 && rest[1] == rest[0] && rest[2] == rest[0];
  closer_ = rest.substr(0, is_triple ? 3 : 1);
  const std::size_t end = take_enclosed(line, at + closer_.size());
  // An f-string may hold its own quotes between braces, so the rest of that line is not understood.
  const std::string_view text = line.substr(at, end - at);
  if (!is_c && !is_triple && !prefix.empty() && contains(lower(prefix), "f") &&
      std::count(text.begin(), text.end(), '{') > std::count(text.begin(), text.end(), '}'))
    is_kept_to_end_ = true;
  return end;
}

void SpacingReader::scan(std::string_view line, std::string* out) {
  if (language_ == Language::other) {
    if (out != nullptr) (*out += line) += '\n';
    return;
  }
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
  const bool is_directive =
      language_ == Language::c && closer_.empty() && line.substr(indent).starts_with('#');
  const bool was_continued = std::exchange(is_continued_, line.ends_with('\\'));
  const bool is_verbatim = is_directive || was_continued || is_continued_;
  const bool is_blank = closer_.empty() && indent == line.size();
  if (out != nullptr && is_verbatim) *out += line;
  std::string* const code = is_verbatim ? nullptr : out;

  is_kept_to_end_ = false;
  std::size_t at = !closer_.empty() ? take_enclosed(line, 0)
                   : language_ == Language::python && brackets_ == 0 && !is_blank ? indent
                                                                                  : 0;
  if (code != nullptr) *code += line.substr(0, at);
  while (at < line.size()) {
    std::size_t end = at;
    while (end < line.size() && !kEndsPlainCode[static_cast<unsigned char>(line[end])]) ++end;
    if (code != nullptr && is_kept_to_end_) *code += line.substr(at, end - at);
    if (code != nullptr && !is_kept_to_end_) append_code(*code, line, at, end);
    at = end < line.size() ? take_piece(line, end) : end;
    if (code != nullptr) *code += line.substr(end, at - end);
  }
  if (closer_.size() == 1 && !is_continued_) closer_.clear();
  if (out == nullptr) return;
  if (!is_verbatim && !is_kept_to_end_ && closer_.empty() &&
      (language_ == Language::c || brackets_ > 0 || is_blank))
    *out += kSoftBreak;
  *out += '\n';
}

bool same_tokens(std::string_view left, std::string_view right) {
  // Most pairs differ in their first characters.
  for (std::size_t i = 0, j = 0;; ++i, ++j) {
    while (i < left.size() && is_unseen(left[i])) ++i;
    while (j < right.size() && is_unseen(right[j])) ++j;
    if (i == left.size() || j == right.size()) break;
    if (left[i] != right[j]) return false;
  }
  return left == right || without_soft_breaks(left) == without_soft_breaks(right);
}

std::size_t visible_size(std::string_view lines) {
  return lines.size() -
         static_cast<std::size_t>(std::count_if(lines.begin(), lines.end(), is_unseen));
}

}  // namespace jaxstack
