#include "sources/pin_file.h"

#include <set>

#include "util/error.h"

namespace jaxstack {

std::string file_name_of_label(const std::string& label) {
  return label.substr(label.find_last_of(":/") + 1);
}

std::optional<std::size_t> strip_level_in(const Strings& patch_args) {
  std::optional<std::size_t> level;
  for (const std::string& argument : patch_args) {
    const std::vector<int> numbers =
        argument.starts_with("-p") ? version_numbers(argument.substr(2)) : std::vector<int>();
    if (!numbers.empty()) level = static_cast<std::size_t>(numbers[0]);
  }
  return level;
}

std::optional<std::size_t> PinFile::value_of(std::string_view name) const {
  for (std::size_t i = 0; i + 2 < file_.tokens().size(); ++i) {
    if (file_.is(i, name) && file_.is(i + 1, "=")) return i + 2;
  }
  return std::nullopt;
}

std::optional<std::size_t> PinFile::rule_named(const std::string& repository) const {
  for (std::size_t i = 2; i + 4 < file_.tokens().size(); ++i) {
    if (file_.is(i, "name") && file_.is(i + 1, "=") && file_.tokens()[i + 2].text == repository &&
        file_.is(i + 3, ","))
      return i;
  }
  return std::nullopt;
}

std::string PinFile::commit() const {
  const auto& tokens = file_.tokens();
  for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (tokens[i].text.ends_with("COMMIT") && file_.is(i + 1, "=") && tokens[i + 2].is_string) {
      return tokens[i + 2].text;
    }
  }
  return "";
}

std::string PinFile::url(const std::string& repository) const {
  const Strings forms = {"http://*", "https://*", "file://*", "ssh://*", "git@*", "!* *"};
  const auto& tokens = file_.tokens();
  const std::size_t start = rule_named(repository).value_or(0);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const StarlarkFile::Token& token = tokens[(start + i) % tokens.size()];
    if (token.is_string && matches_any(forms, token.text)) return token.text;
  }
  return "";
}

PinFetch PinFile::fetch(const std::string& repository, const std::string& commit) const {
  const auto filled = [&](std::string text) {
    for (const char* gap : {"{commit}", "{}", "{0}", "%s"}) {
      // Two gaps may be for two different things.
      if (text.find(gap) == text.rfind(gap)) text = replace_all(text, gap, commit);
    }
    return text;
  };
  PinFetch fetch;
  const std::string archive = filled(url(repository));
  if (commit.empty() || !is_archive_url(archive) || !contains(archive, commit)) return fetch;
  fetch.urls = {archive};
  const auto& tokens = file_.tokens();
  std::set<std::string> checksums;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i].is_string && file_.is(i - 1, "=") &&
        matches_any({"*SHA", "*SHA256", "sha256", "integrity"}, tokens[i - 2].text))
      checksums.insert(pinned_sha256(tokens[i].text));
  }
  if (checksums.size() == 1) fetch.sha256 = *checksums.begin();
  const std::optional<std::size_t> prefix = value_of("strip_prefix");
  if (prefix && tokens[*prefix].is_string && !file_.is(*prefix + 1, "+") &&
      matches_any({"*", "!*[{%]*"}, filled(tokens[*prefix].text)))
    fetch.strip_prefix = filled(tokens[*prefix].text);
  return fetch;
}

std::optional<std::pair<std::size_t, std::size_t>> PinFile::patch_list() const {
  const auto& tokens = file_.tokens();
  std::optional<std::size_t> open = value_of("patch_file");
  if (!open) open = value_of("patches");
  if (!open) return std::nullopt;
  // The list may be a constant of its own.
  if (!file_.is(*open, "[")) open = value_of(tokens[*open].text);
  if (open && file_.is(*open, "[")) {
    std::size_t close = *open + 1;
    while (close < tokens.size() &&
           (tokens[close].is_string ||
            contains(Strings{",", "Label", "(", ")"}, tokens[close].text))) {
      ++close;
    }
    if (file_.is(close, "]") && !file_.is(close + 1, "+")) return std::pair(*open, close);
  }
  throw Error(file_.name() + " computes its list of patches, so jaxstack cannot read it",
              "write the list as plain labels");
}

Strings PinFile::patch_labels() const {
  Strings labels;
  const auto [open, close] = patch_list().value_or(std::pair<std::size_t, std::size_t>());
  for (std::size_t i = open; i < close; ++i) {
    const StarlarkFile::Token& token = file_.tokens()[i];
    if (token.is_string && !token.text.empty()) labels.push_back(token.text);
  }
  return labels;
}

bool PinFile::uses_bazels_rule() const {
  return contains(file_.text(), "@bazel_tools//tools/build_defs/repo");
}

std::size_t PinFile::patch_strip() const {
  Strings arguments;
  if (const auto level = value_of("patch_strip"))
    arguments.push_back("-p" + file_.tokens()[*level].text);
  const std::optional<std::size_t> open = value_of("patch_args");
  if (open && file_.is(*open, "[")) {
    for (std::size_t i = *open, close = file_.closing(i); i < close; ++i)
      arguments.push_back(file_.tokens()[i].text);
  }
  // Bazel's own rules strip nothing by default; those of JAX and ROCm always strip one folder.
  return strip_level_in(arguments).value_or(uses_bazels_rule() && value_of("patches") && !open ? 0
                                                                                               : 1);
}

bool PinFile::uses_gnu_patch() const { return value_of("patch_tool").has_value(); }

bool PinFile::has_patch_commands() const {
  const std::optional<std::size_t> value = value_of("patch_cmds");
  return value && !(file_.is(*value, "[") && file_.is(*value + 1, "]"));
}

std::string PinFile::with_patch(const std::string& label, const std::string& repository) const {
  if (const auto list = patch_list()) return file_.with_item(list->first, list->second, label);
  const std::optional<std::size_t> name = rule_named(repository);
  if (!name) {
    throw Error(fmt::format("{} has no rule named \"{}\"", file_.name(), repository),
                "add an empty list of patches to the rule that pins it");
  }
  Strings added = {
      fmt::format("{} = [\"{}\"]", uses_bazels_rule() ? "patches" : "patch_file", label)};
  if (uses_bazels_rule() && !value_of("patch_args") && !value_of("patch_strip"))
    added.emplace_back("patch_args = [\"-p1\"]");
  return file_.with_arguments(*name, *name + 2, added);
}

std::string PinFile::with_pin(const std::string& before, const std::string& after,
                              const std::function<std::string()>& checksum) const {
  const auto& tokens = file_.tokens();
  std::map<std::size_t, std::string> contents;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (!tokens[i].is_string) continue;
    if (file_.is(i - 1, "=") && matches_any({"*SHA", "*SHA256", "sha256"}, tokens[i - 2].text)) {
      contents[i] = checksum();
    } else if (contains(tokens[i].text, before)) {
      contents[i] = replace_all(tokens[i].text, before, after);
    }
  }
  return file_.with_strings(contents);
}

std::string PinFile::without_patches(const Strings& names) const {
  if (names.empty()) return file_.text();
  const auto [open, close] = patch_list().value_or(std::pair<std::size_t, std::size_t>());
  std::set<std::size_t> items;
  for (std::size_t i = open; i < close; ++i) {
    const StarlarkFile::Token& token = file_.tokens()[i];
    if (token.is_string && contains(names, file_name_of_label(token.text))) items.insert(i);
  }
  return file_.without_items(items);
}

}  // namespace jaxstack
