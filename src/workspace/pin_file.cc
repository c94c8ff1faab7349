#include "workspace/pin_file.h"

#include <cctype>

#include "util/error.h"

namespace jaxstack {
namespace {

bool in_name(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

}  // namespace

PinFile::PinFile(std::string text, std::string file_name)
    : text_(std::move(text)), file_name_(std::move(file_name)) {
  for (std::size_t at = 0, end = 0; at < text_.size(); at = end) {
    const char c = text_[at];
    end = at + 1;
    if (c == '#') {
      end = std::min(text_.find('\n', at), text_.size());
    } else if (c == '"' || c == '\'') {
      const std::string quote(text_.compare(at, 3, std::string(3, c)) == 0 ? 3 : 1, c);
      const std::size_t first = at + quote.size();
      for (end = first; end < text_.size() && text_.compare(end, quote.size(), quote) != 0;) {
        end += text_[end] == '\\' ? 2 : 1;
      }
      if (end >= text_.size())
        throw Error(file_name_ + " has a string that never ends", "close its quote");
      tokens_.push_back({true, text_.substr(first, end - first), at, end + quote.size()});
      end += quote.size();
    } else if (std::isspace(static_cast<unsigned char>(c)) == 0) {
      while (in_name(c) && end < text_.size() && in_name(text_[end])) ++end;
      tokens_.push_back({false, text_.substr(at, end - at), at, end});
    }
  }
}

bool PinFile::is(std::size_t index, std::string_view text) const {
  return index < tokens_.size() && !tokens_[index].is_string && tokens_[index].text == text;
}

std::optional<std::size_t> PinFile::value_of(std::string_view name) const {
  for (std::size_t i = 0; i + 2 < tokens_.size(); ++i) {
    if (is(i, name) && is(i + 1, "=")) return i + 2;
  }
  return std::nullopt;
}

std::string PinFile::commit() const {
  for (std::size_t i = 0; i + 2 < tokens_.size(); ++i) {
    if (tokens_[i].text.ends_with("COMMIT") && is(i + 1, "=") && tokens_[i + 2].is_string) {
      return tokens_[i + 2].text;
    }
  }
  return "";
}

std::optional<std::pair<std::size_t, std::size_t>> PinFile::patch_list() const {
  std::optional<std::size_t> open = value_of("patch_file");
  if (!open) open = value_of("patches");
  if (!open) return std::nullopt;
  // The list may be a constant of its own.
  if (!is(*open, "[")) open = value_of(tokens_[*open].text);
  if (open && is(*open, "[")) {
    std::size_t close = *open + 1;
    while (close < tokens_.size() && (tokens_[close].is_string || is(close, ",") ||
                                      is(close, "Label") || is(close, "(") || is(close, ")"))) {
      ++close;
    }
    if (is(close, "]") && !is(close + 1, "+")) return std::pair(*open, close);
  }
  throw Error(file_name_ + " computes its list of patches, so jaxstack cannot read it",
              "write the list as plain labels");
}

Strings PinFile::patch_labels() const {
  Strings labels;
  const auto [open, close] = patch_list().value_or(std::pair<std::size_t, std::size_t>());
  for (std::size_t i = open; i < close; ++i) {
    if (tokens_[i].is_string && !tokens_[i].text.empty()) labels.push_back(tokens_[i].text);
  }
  return labels;
}

bool PinFile::uses_gnu_patch() const { return value_of("patch_tool").has_value(); }

std::string PinFile::indent_at(std::size_t offset) const {
  const std::size_t start = offset == 0 ? 0 : text_.rfind('\n', offset - 1) + 1;
  return text_.substr(start, text_.find_first_not_of(" \t", start) - start);
}

std::string PinFile::with_patch(const std::string& label, const std::string& repository) const {
  const std::string newline = contains(text_, "\r\n") ? "\r\n" : "\n";
  std::string text = text_;
  if (const auto list = patch_list()) {
    const Token& last = tokens_[list->second - 1];
    const std::string indent = indent_at(tokens_[list->first].begin);
    const std::size_t close = tokens_[list->second].begin;
    const std::size_t end_of_content = text_.find_last_not_of(" \t\r\n", close - 1) + 1;
    text.replace(end_of_content, close - end_of_content,
                 fmt::format("{0}{1}    \"{2}\",{0}{1}", newline, indent, label));
    if (last.is_string || last.text == ")") text.insert(last.end, ",");
    return text;
  }
  for (std::size_t i = 2; i + 3 < tokens_.size(); ++i) {
    if (!is(i, "name") || !is(i + 1, "=") || tokens_[i + 2].text != repository || !is(i + 3, ","))
      continue;
    const std::string line = newline + indent_at(tokens_[i].begin);
    // Bazel's own rules strip nothing by default; those of JAX and ROCm always strip one folder.
    const bool is_bazels = contains(text_, "@bazel_tools//tools/build_defs/repo");
    std::string added =
        fmt::format("{}{} = [\"{}\"],", line, is_bazels ? "patches" : "patch_file", label);
    if (is_bazels && !value_of("patch_args")) added += line + "patch_args = [\"-p1\"],";
    return text.insert(tokens_[i + 3].end, added);
  }
  throw Error(fmt::format("{} has no rule named \"{}\"", file_name_, repository),
              "add an empty list of patches to the rule that pins it");
}

}  // namespace jaxstack
