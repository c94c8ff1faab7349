#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace jaxstack {

using Strings = std::vector<std::string>;

// Without the white space at either end.
std::string trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

// The non-empty pieces between any of the separator characters.
Strings split(std::string_view text, std::string_view separators);
std::string join(const Strings& items, std::string_view separator);

// Takes the text up to a separator off it, and the separator too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

// "a, b, c and 4 more".
std::string summarize(const Strings& items, std::size_t most = 3);

// The candidate with the smallest edit distance, or "" if there are none.
std::string nearest(std::string_view word, const Strings& candidates);

// Shell-style patterns in which `*` also matches `/`. The last match wins; `!` negates.
bool matches_any(const Strings& patterns, const std::string& path);

// A pattern that matches only this text.
std::string escape_pattern(std::string text);

// The numbers that a version starts with: "7.7.1rc2" is {7, 7, 1}.
std::vector<int> version_numbers(std::string_view version);

// "7.7.1" for {7, 7, 1}.
inline std::string dotted(const std::vector<int>& numbers) {
  return fmt::format("{}", fmt::join(numbers, "."));
}

// Without the byte order mark that some editors start a file with. Only for a text whose offsets or
// line ends count, such as one that is edited in place.
inline std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

// A text as any editor may have saved it, without that mark and with LF for CRLF.
inline std::string plain_text(std::string_view text) {
  return replace_all(std::string(without_bom(text)), "\r\n", "\n");
}
// The text as one field of a CSV row, quoted only if it has to be.
std::string csv_field(const std::string& text);
// Decodes the %XX escapes of a URL.
std::string percent_decode(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains(const Strings& items, std::string_view item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

inline void append(Strings& items, const Strings& more) {
  items.insert(items.end(), more.begin(), more.end());
}

template <typename Map>
Strings keys_of(const Map& map) {
  Strings keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

// The keys that only one map has, or that the two give different values.
template <typename Map>
Strings differing_keys(const Map& left, const Map& right) {
  Strings keys;
  for (const auto& [key, value] : left) {
    const auto other = right.find(key);
    if (other == right.end() || !(other->second == value)) keys.push_back(key);
  }
  for (const auto& entry : right) {
    if (!left.contains(entry.first)) keys.push_back(entry.first);
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

}  // namespace jaxstack
