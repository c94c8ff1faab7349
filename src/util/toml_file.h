#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "util/error.h"
#include "util/text.h"

namespace jaxstack {

// Far above any real settings file, and well within what the parser's recursion can take.
inline constexpr std::size_t kMaxTomlBytes = std::size_t{256} << 10;
inline constexpr std::size_t kMaxTomlDepth = 64;

// A syntax error names the file and the line.
toml::table parse_toml(std::string_view text, const std::string& file_name);

// "file:line".
std::string place_of(const toml::node& node);

// Refuses a file without `version`, or with one above `newest`.
void check_format_version(const toml::table& file, int newest);

// A node's value, or an Error that says which type the key takes.
std::string toml_string(const toml::node& node, const std::string& key);
Strings toml_strings(const toml::node& node, const std::string& key);
bool toml_bool(const toml::node& node, const std::string& key);
const toml::table& toml_table(const toml::node& node, const std::string& key);

// Typed access to one table whose keys have been checked. Absent keys read as empty.
class TomlSection {
 public:
  TomlSection(const toml::table& table, std::string prefix, const Strings& valid_keys);

  bool has(const std::string& key) const { return table_->contains(key); }
  std::string string(const std::string& key, const std::string& otherwise = "") const;
  std::string required_string(const std::string& key) const;
  Strings strings(const std::string& key) const;
  bool boolean(const std::string& key, bool otherwise) const;
  // A table of strings, or of lists of strings, whose keys are free.
  std::map<std::string, std::string> string_map(const std::string& key) const;
  std::map<std::string, Strings> list_map(const std::string& key) const;
  // The table at that key, with its own keys checked.
  TomlSection section(const std::string& key, const Strings& valid_keys) const;
  // The tables [key.NAME], in the order of the file.
  std::vector<std::pair<std::string, TomlSection>> named_sections(const std::string& key,
                                                                  const Strings& valid_keys) const;
  // An Error placed at the key, or at this table if the key is absent.
  Error error(const std::string& key, const std::string& problem, std::string hint) const;

 private:
  const toml::table& table_at(const std::string& key) const;

  const toml::table* table_;
  std::string prefix_;
};

// Whether a name can serve as a bare TOML key and as a file name.
bool is_plain_name(std::string_view name);

// A TOML basic string.
std::string toml_quote(std::string_view text);

// The text with `dotted_key` set to `value` (in TOML syntax); comments and layout stay.
std::string set_toml_value(const std::string& text, const std::string& file_name,
                           const std::string& dotted_key, const std::string& value);

}  // namespace jaxstack
