// The part of PinFile that moves a pin.

#include "util/hash.h"
#include "workspace/pin_file.h"

namespace jaxstack {
namespace {

constexpr const char* kHexDigits = "0123456789abcdef";

bool is_source_url(const std::string& text) {
  return matches_any({"http://*", "https://*", "file://*", "ssh://*", "git@*", "!* *"}, text);
}

// The first run of exactly 40 hexadecimal digits.
std::string commit_in(const std::string& text) {
  for (std::size_t at = 0; (at = text.find_first_of(kHexDigits, at)) != std::string::npos;) {
    const std::size_t end = std::min(text.find_first_not_of(kHexDigits, at), text.size());
    if (end - at == 40) return text.substr(at, 40);
    at = end;
  }
  return "";
}

}  // namespace

std::string PinFile::url() const {
  const auto found = std::find_if(tokens_.begin(), tokens_.end(), [](const Token& token) {
    return token.is_string && is_source_url(token.text);
  });
  return found == tokens_.end() ? "" : found->text;
}

std::string PinFile::with_strings(const std::map<std::size_t, std::string>& contents) const {
  std::string text = text_;
  for (auto entry = contents.rbegin(); entry != contents.rend(); ++entry) {
    const Token& token = tokens_[entry->first];
    text.replace(token.begin + (token.end - token.begin - token.text.size()) / 2, token.text.size(),
                 entry->second);
  }
  return text;
}

std::string PinFile::with_pin(const std::string& before, const std::string& after,
                              const std::function<std::string()>& checksum) const {
  std::map<std::size_t, std::string> contents;
  for (std::size_t i = 2; i < tokens_.size(); ++i) {
    if (!tokens_[i].is_string) continue;
    if (is(i - 1, "=") && matches_any({"*SHA", "*SHA256", "sha256"}, tokens_[i - 2].text)) {
      contents[i] = checksum();
    } else if (contains(tokens_[i].text, before)) {
      contents[i] = replace_all(tokens_[i].text, before, after);
    }
  }
  return with_strings(contents);
}

std::pair<std::size_t, std::size_t> PinFile::override_of(const std::string& module) const {
  std::size_t open = 0;
  int depth = 0;
  bool is_it = false;
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    if (is(i, "(") && depth++ == 0) open = i;
    is_it = is_it || (i >= 2 && is(i - 2, "module_name") && tokens_[i].text == module);
    if (is(i, ")") && --depth == 0 && is_it) return {open, i};
  }
  return {};
}

std::string PinFile::with_override(
    const std::string& module, const std::string& commit,
    const std::function<std::string(const std::string&)>& checksum) const {
  const auto [open, close] = override_of(module);
  // It may have fallen behind the other file, so its own commit is looked for.
  std::string before;
  std::string archive;
  for (std::size_t i = open; i < close; ++i) {
    if (before.empty()) before = commit_in(tokens_[i].text);
    if (archive.empty() && is_source_url(tokens_[i].text)) archive = tokens_[i].text;
  }
  std::map<std::size_t, std::string> contents;
  for (std::size_t i = open + 2; i < close && !before.empty(); ++i) {
    if (!tokens_[i].is_string) continue;
    if (is(i - 2, "integrity") || is(i - 2, "sha256")) {
      const std::string digest = checksum(replace_all(archive, before, commit));
      contents[i] =
          is(i - 2, "sha256")
              ? digest
              : "sha256-" + replace_all(replace_all(digest_to_base64(digest), "-", "+"), "_", "/") +
                    "=";
    } else if (is(i - 2, "strip_prefix") && !contains(tokens_[i].text, before)) {
      contents[i] = replace_all(tokens_[i].text, before.substr(0, 7), commit.substr(0, 7));
    } else {
      contents[i] = replace_all(tokens_[i].text, before, commit);
    }
  }
  return with_strings(contents);
}

std::string PinFile::without_patches(const Strings& names, const std::string& module) const {
  const auto [open, close] = module.empty()
                                 ? patch_list().value_or(std::pair<std::size_t, std::size_t>())
                                 : override_of(module);
  std::string text = text_;
  for (std::size_t i = close; i > open; --i) {
    const std::string& label = tokens_[i].text;
    if (!tokens_[i].is_string || !contains(names, label.substr(label.find_last_of(":/") + 1)))
      continue;
    const bool is_wrapped = is(i - 1, "(") && is(i - 2, "Label");
    const std::size_t last = i + (is_wrapped ? 1 : 0);
    std::size_t begin = tokens_[is_wrapped ? i - 2 : i].begin;
    std::size_t end = tokens_[is(last + 1, ",") ? last + 1 : last].end;
    // A label on a line of its own takes that line, and the comment on it, along.
    const std::size_t line = text.rfind('\n', begin) + 1;
    const std::size_t next = text.find_first_not_of(" \t", end);
    if (trim(text.substr(line, begin - line)).empty() && contains("#\r\n", text.substr(next, 1))) {
      begin = line;
      end = text.find('\n', end) + 1;
    }
    text.erase(begin, end - begin);
  }
  return text;
}

}  // namespace jaxstack
