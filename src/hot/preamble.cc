#include "hot/preamble.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "util/text.h"

namespace jaxstack {

std::size_t past_comment(std::string_view text, std::size_t at) {
  if (text.substr(at).starts_with("/*"))
    return std::min(text.find("*/", at + 2), text.size() - 2) + 2;
  return text.substr(at).starts_with("//") ? std::min(text.find('\n', at), text.size()) : at;
}

std::size_t end_of_directive(std::string_view text, std::size_t at) {
  for (bool is_quoted = false; at < text.size() && text[at] != '\n';) {
    const std::size_t past = is_quoted ? at : past_comment(text, at);
    if (past != at) {
      at = past;
    } else if (text[at] == '\\') {
      at += text.substr(at).starts_with("\\\r\n") ? 3 : 2;
    } else if (text[at++] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return std::min(at, text.size());
}

Preamble Preamble::of(std::string_view source) {
  static const Strings passed = {"define", "undef", "error", "warning"};
  source = without_bom(source);
  using Lines = std::vector<std::string_view>;
  std::vector<Lines> open;  // The lines of each condition.
  std::vector<Lines> open_at_end;
  std::string directives;
  std::size_t end = 0;
  Preamble preamble;
  // Real sources have two or three.
  constexpr std::size_t kMostOpen = 64;
  for (std::size_t at = 0; (at = source.find_first_not_of(" \t\r\n\f", at)) < source.size();) {
    if (const std::size_t past = past_comment(source, at); past != at) {
      at = past;
      continue;
    }
    if (source[at] != '#') break;
    const std::size_t start = std::exchange(at, end_of_directive(source, at));
    const std::string_view line = source.substr(start, at - start);
    const Strings words = split(line.substr(1), " \t\r\\\"<>(!/");
    const std::string name = words.empty() ? "" : words[0];
    (directives += line) += '\n';
    if (name == "include") {
      end = at;
      open_at_end = open;
      preamble.directives += std::exchange(directives, "");
    } else if (name.starts_with("if") && open.size() < kMostOpen) {
      open.push_back({line});
    } else if (name.starts_with("el") && !open.empty() && open.back().size() < kMostOpen) {
      open.back().push_back(line);
    } else if (name == "endif" && !open.empty()) {
      open.pop_back();
    } else if (!contains(passed, name)) {
      break;
    }
  }
  preamble.rest = source;
  if (end == 0) return preamble;
  preamble.text = std::string(source.substr(0, end)) + "\n";
  std::replace_if(
      preamble.rest.begin(), preamble.rest.begin() + static_cast<std::ptrdiff_t>(end),
      [](char letter) { return letter != '\n'; }, ' ');
  for (const Lines& condition : open_at_end) {
    preamble.text += "#endif\n";
    for (const std::string_view line : condition)
      preamble.rest.replace(static_cast<std::size_t>(line.data() - source.data()), line.size(),
                            line);
  }
  return preamble;
}

}  // namespace jaxstack
