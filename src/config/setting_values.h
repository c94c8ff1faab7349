#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

inline constexpr int kSettingsVersion = 1;

enum class SettingKind : std::uint8_t {
  text,
  path,     // Made absolute, from the folder of the file that gives it. Empty stays empty.
  program,  // A name to find on PATH, or a path.
  words,    // A list; outside a file, split as a shell would.
  names,    // A list; outside a file, split at commas and semicolons.
  wheels,   // A list of requirements, and of wheel files that are made absolute like a path.
  count,
  boolean,
};

struct SettingSpec {
  std::string_view key;  // A `*` stands for the name of a source or a profile.
  SettingKind kind;
  std::string_view otherwise = {};
  std::string_view choices = {};  // Separated by spaces.
};

// Every setting there is.
std::span<const SettingSpec> setting_specs();

// Where a setting's value comes from.
struct Origin {
  enum class Kind : std::uint8_t {
    built_in,
    detected,  // Earlier, and kept.
    file,
    variable,
    flag,
    command,    // Chosen by the running command for itself.
    container,  // Chosen so that a container keeps apart from the host.
  };

  Kind kind = Kind::built_in;
  std::string name = {};  // "file:line", or that of the variable, the flag or the command.

  static Origin flag(std::string name) { return {Kind::flag, std::move(name)}; }
  bool is_default() const { return kind == Kind::built_in; }
  // Whether another jaxstack would not come to this value by itself.
  bool is_for_this_command() const { return kind == Kind::flag || kind == Kind::command; }
  // For messages and `jaxstack config`.
  std::string text() const;
};

// One setting's value.
struct Setting {
  std::variant<std::string, Strings, bool, std::int64_t> value;
  Origin origin;

  std::string as_toml() const;
  // As `parse_setting` reads it for this key.
  std::string as_typed(const std::string& key) const;
};

// Values by dotted key. Only Settings and `jaxstack config` look at them in this form.
using SettingValues = std::map<std::string, Setting>;

// Nothing if the file does not exist.
SettingValues read_settings_file(const fs::path& path);

// The value of a key that is there, as the type that its kind has.
template <typename T>
const T& value_of(const SettingValues& values, const std::string& key) {
  return std::get<T>(values.at(key).value);
}

// A value as typed in a flag or a variable; relative paths start at `base`.
Setting parse_setting(const std::string& key, const std::string& text, const Origin& origin,
                      const fs::path& base);

// Whether an item of a list of wheels is a file here, and no requirement or URL.
bool is_wheel_path(const std::string& item);

// "bazel.path" is JAXSTACK_BAZEL_PATH.
std::string variable_for(const std::string& key);

// Writes the values into the file and keeps its comments. Paths below its folder become relative.
void store_settings(const fs::path& path, const SettingValues& values);

}  // namespace jaxstack

template <>
struct fmt::formatter<jaxstack::Origin> : fmt::formatter<std::string> {
  auto format(const jaxstack::Origin& origin, fmt::format_context& context) const {
    return fmt::formatter<std::string>::format(origin.text(), context);
  }
};
