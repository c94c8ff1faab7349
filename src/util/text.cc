#include "util/text.h"

#include <fnmatch.h>

#include <cctype>
#include <charconv>
#include <numeric>

namespace jaxstack {
namespace {

std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == right[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string convert(std::string_view text, int (*letter)(int)) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(letter(static_cast<unsigned char>(c)));
  return result;
}

}  // namespace

std::string trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(kSpace) - first + 1));
}

std::string lower(std::string_view text) { return convert(text, std::tolower); }

std::string upper(std::string_view text) { return convert(text, std::toupper); }

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos;
       done = at + from.size())
    result.append(text, done, at - done).append(to);
  if (done == 0) return text;
  result.append(text, done);
  return result;
}

Strings split(std::string_view text, std::string_view separators) {
  Strings pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const Strings& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::string summarize(const Strings& items, std::size_t most) {
  if (items.size() <= most) return join(items, ", ");
  const Strings first(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(first, ", "), items.size() - most);
}

std::string nearest(std::string_view word, const Strings& candidates) {
  const std::string typed = lower(word.substr(0, 100));
  const auto best = std::min_element(
      candidates.begin(), candidates.end(), [&](const std::string& a, const std::string& b) {
        return edit_distance(typed, lower(a)) < edit_distance(typed, lower(b));
      });
  return best == candidates.end() ? "" : *best;
}

bool matches_any(const Strings& patterns, const std::string& path) {
  bool matched = false;
  for (const std::string& pattern : patterns) {
    const bool negated = pattern.starts_with('!');
    if (fnmatch(pattern.c_str() + (negated ? 1 : 0), path.c_str(), 0) == 0) matched = !negated;
  }
  return matched;
}

std::string escape_pattern(std::string text) {
  for (const char* special : {"\\", "*", "?", "[", "!"})
    text = replace_all(text, special, std::string("\\") + special);
  return text;
}

std::vector<int> version_numbers(std::string_view version) {
  std::vector<int> numbers;
  const char* end = version.data() + version.size();
  for (const char* at = version.data(); at < end; ++at) {
    int number = 0;
    const auto parsed = std::from_chars(at, end, number);
    if (parsed.ec != std::errc() || number < 0) break;
    numbers.push_back(number);
    at = parsed.ptr;
    if (at == end || *at != '.') break;
  }
  return numbers;
}

std::string percent_decode(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* at = text.data() + i;
    if (*at == '%' && i + 2 < text.size() &&
        std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3) {
      result += static_cast<char>(byte);
      i += 2;
    } else {
      result += *at;
    }
  }
  return result;
}

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace jaxstack
