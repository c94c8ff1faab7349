#include "config/setting_values.h"

#include <array>
#include <charconv>

#include "host/gpu_vendor.h"
#include "util/hints.h"
#include "util/shell.h"
#include "util/toml_file.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

using enum SettingKind;

constexpr auto kSpecs = std::to_array<SettingSpec>({
    {"stack", program},
    {"backend", text, "", kBackendChoices},
    {"profile", text, "release"},
    {"python.executable", program, "python3"},
    {"python.venv", path, ".venv"},
    {"python.installer", text, "auto", "auto uv pip"},
    {"python.editable", boolean, "true"},
    {"bazel.path", program, "bazel"},
    {"bazel.check_version", boolean, "true"},
    {"bazel.startup_options", words},
    {"bazel.options", words},
    {"bazel.plugin_options", words},
    {"bazel.jaxlib_options", words},
    {"bazel.env", words},
    {"bazel.jobs", count, "0"},
    {"bazel.slow_seconds", count, "20"},
    {"bazel.remote_cache", text},
    {"bazel.remote_executor", text},
    {"build_py.arguments", words},
    {"compiler.clang", program},
    {"compiler.cpu_features", text, "auto", "auto native release default"},
    {"cuda.capabilities", names},
    {"cuda.version", text},
    {"rocm.path", path},
    {"rocm.targets", names},
    {"rocm.version", text},
    {"container.engine", text, "auto", "auto docker podman"},
    {"container.image", text},
    {"container.builder_image", text},
    {"container.base_image", text},
    {"container.options", words},
    {"container.build_options", words},
    {"dist.version_suffix", text},
    {"saved.megabytes", count, "4000"},
    {"hot.enabled", boolean, "false"},
    {"hot.optimize", boolean, "true"},
    {"hot.debug", boolean, "false"},
    {"hot.debug_files", names},
    {"hot.max_files", count, "8"},
    {"hot.header_megabytes", count, "2000"},
    {"prebuilt.wheels", wheels},
    {"prebuilt.commit", text},
    {"prebuilt.compile_commands", path},
    {"debug.paths", names},
    {"debug.prefix_map", boolean, "false"},
    {"debug.debugger", program, "gdb"},
    {"sources.*.path", path},
    {"sources.*.url", text},
    {"sources.*.ref", text},
    {"sources.*.skip_patches", names},
    {"profiles.*.options", words},
    {"profiles.*.debug_flags", words},
});

// The key that the spec gives for the name found in `key`.
std::string fill_in(const SettingSpec& spec, const std::string& key) {
  const Strings parts = split(key, ".");
  return replace_all(std::string(spec.key), "*", parts.size() > 2 ? parts[1] : "NAME");
}

const SettingSpec& spec_of(const std::string& key, const Origin& origin) {
  Strings keys;
  for (const SettingSpec& spec : kSpecs) {
    keys.push_back(fill_in(spec, key));
    if (keys.back() == key) return spec;
  }
  // A right key under the wrong header is likelier than a typing slip.
  const std::string last = "." + key.substr(key.rfind('.') + 1);
  Strings alike;
  std::copy_if(keys.begin(), keys.end(), std::back_inserter(alike),
               [&](const std::string& valid) { return ("." + valid).ends_with(last); });
  const std::string best = alike.empty() ? near_miss(key, keys) : nearest(key, alike);
  if (best.empty())
    throw usage_error(fmt::format("{}: unknown key `{}`", origin, key),
                      "`jaxstack config` lists the settings");
  throw usage_error(fmt::format("{}: unknown key `{}`", origin, key),
                    fmt::format("did you mean `{}`?{}", best,
                                contains(best, ".") ? "" : " It goes above the first [table]."));
}

Setting checked_text(const SettingSpec& spec, const std::string& key, std::string value,
                     const Origin& origin, const fs::path& base) {
  const Strings choices = split(spec.choices, " ");
  if (!choices.empty() && value != spec.otherwise) {
    value = lower(trim(value));
    if (!contains(choices, value)) {
      throw usage_error(fmt::format("{}: `{}` cannot be \"{}\"", origin, key, value),
                        "choose one of: " + join(choices, ", "));
    }
  }
  if (!value.empty() && (spec.kind == path || (spec.kind == program && contains(value, "/")))) {
    value = resolve_path(base, value);
  }
  return {value, origin};
}

Setting checked_count(std::int64_t value, const std::string& key, const Origin& origin) {
  if (value < 0) {
    throw usage_error(fmt::format("{}: `{}` must be a whole number", origin, key),
                      "write a number such as 8, unquoted");
  }
  return {value, origin};
}

Setting checked_wheels(const Strings& items, const Origin& origin, const fs::path& base) {
  Strings kept;
  for (const std::string& typed : items) {
    const std::string item = trim(typed);
    if (!item.empty())
      kept.push_back(is_wheel_path(item) ? resolve_path(base, item).string() : item);
  }
  return {kept, origin};
}

// A comma parts two items unless it is among extras or before a comparison. So do spaces, where
// each word is a whole pin or wheel file.
Strings split_requirements(const std::string& typed) {
  Strings pieces;
  for (const std::string& piece : split(typed, ",")) {
    const bool goes_on =
        !pieces.empty() && (matches_any({"[<>]*", "[=!~]=*"}, trim(piece)) ||
                            (contains(pieces.back(), "[") && !contains(pieces.back(), "]")));
    if (goes_on) {
      pieces.back() += "," + piece;
    } else {
      pieces.push_back(piece);
    }
  }
  Strings items;
  for (const std::string& piece : pieces) {
    const Strings parts = split(piece, " \t\r\n");
    const bool are_whole = std::all_of(parts.begin(), parts.end(), [](const std::string& part) {
      return matches_any({"[a-z]*[<>=]*[0-9*]", "*.whl"}, lower(part));
    });
    append(items, are_whole ? parts : Strings{piece});
  }
  return items;
}

Setting from_toml(const std::string& key, const toml::node& node, const fs::path& base) {
  const Origin origin = {Origin::Kind::file, place_of(node)};
  const SettingSpec& spec = spec_of(key, origin);
  if (spec.kind == words || spec.kind == names) return {toml_strings(node, key), origin};
  if (spec.kind == wheels) return checked_wheels(toml_strings(node, key), origin, base);
  if (spec.kind == boolean) return {toml_bool(node, key), origin};
  if (spec.kind == count) {
    return checked_count(node.value_exact<std::int64_t>().value_or(-1), key, origin);
  }
  return checked_text(spec, key, toml_string(node, key), origin, base);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the keys, which are three levels at most
void read_table(const toml::table& table, const std::string& prefix, const fs::path& base,
                SettingValues& values) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (key == "version") continue;
    if (!is_plain_name(name.str())) {
      throw usage_error(fmt::format("{}: unknown key `{}`", place_of(node), key),
                        "names have only letters, digits, `-` and `_`, and no quotes");
    }
    const bool is_group = std::any_of(kSpecs.begin(), kSpecs.end(), [&](const SettingSpec& spec) {
      return fill_in(spec, key + ".x").starts_with(key + ".");
    });
    const toml::table* inner = node.as_table();
    if (inner != nullptr && (is_group || (!inner->empty() && split(key, ".").size() < 3))) {
      read_table(*inner, key + ".", base, values);
    } else {
      values[key] = from_toml(key, node, base);
    }
  }
}

}  // namespace

std::span<const SettingSpec> setting_specs() { return kSpecs; }

std::string Origin::text() const {
  if (kind == Kind::built_in) return "default";
  if (kind == Kind::detected) return "detected";
  return kind == Kind::container ? "the container" : name;
}

std::string Setting::as_toml() const {
  if (const auto* one = std::get_if<std::string>(&value)) return toml_quote(*one);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  Strings quoted;
  for (const std::string& item : std::get<Strings>(value)) quoted.push_back(toml_quote(item));
  return "[" + join(quoted, ", ") + "]";
}

std::string Setting::as_typed(const std::string& key) const {
  if (const auto* one = std::get_if<std::string>(&value)) return *one;
  const auto* list = std::get_if<Strings>(&value);
  if (list == nullptr) return as_toml();
  return spec_of(key, origin).kind == words ? shell_join(*list) : join(*list, ",");
}

SettingValues read_settings_file(const fs::path& path) {
  SettingValues values;
  if (!fs::exists(path)) return values;
  const toml::table file = parse_toml(read_file(path, kMaxTomlBytes), path);
  // A later format is the likelier cause of an unknown key, and a misspelling of a missing one.
  if (file.contains("version")) check_format_version(file, kSettingsVersion);
  read_table(file, "", path.parent_path(), values);
  if (!values.empty()) check_format_version(file, kSettingsVersion);
  return values;
}

Setting parse_setting(const std::string& key, const std::string& text, const Origin& origin,
                      const fs::path& base) {
  const SettingSpec& spec = spec_of(key, origin);
  if (spec.kind == names) {
    Strings items;
    for (const std::string& item : split(text, ",;\"")) {
      if (!trim(item).empty()) items.push_back(trim(item));
    }
    return {items, origin};
  }
  if (spec.kind == wheels) return checked_wheels(split_requirements(text), origin, base);
  if (spec.kind == words) {
    if (std::optional<Strings> items = shell_split(text)) return {*items, origin};
    throw usage_error(fmt::format("{}: `{}` has an open quote", origin, key), "close the quote");
  }
  if (spec.kind == boolean) {
    const std::string word = lower(trim(text));
    if (contains(Strings{"true", "yes", "on", "1"}, word)) return {true, origin};
    if (contains(Strings{"false", "no", "off", "0"}, word)) return {false, origin};
    throw usage_error(fmt::format("{}: `{}` cannot be \"{}\"", origin, key, text),
                      "choose true or false");
  }
  if (spec.kind == count) {
    std::int64_t number = -1;
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data(), end, number).ptr == end;
    return checked_count(whole ? number : -1, key, origin);
  }
  return checked_text(spec, key, text, origin, base);
}

bool is_wheel_path(const std::string& item) {
  return lower(item).ends_with(".whl") && !contains(item, "://");
}

std::string variable_for(const std::string& key) {
  return "JAXSTACK_" + upper(replace_all(replace_all(key, ".", "_"), "-", "_"));
}

void store_settings(const fs::path& path, const SettingValues& values) {
  const std::string before = read_file_if_present(path).value_or("");
  std::string content = before;
  if (!parse_toml(content, path).contains("version")) {
    content = set_toml_value(content, path, "version", std::to_string(kSettingsVersion));
  }
  for (auto [key, setting] : values) {
    const SettingKind kind = spec_of(key, setting.origin).kind;
    if (auto* value = std::get_if<std::string>(&setting.value); value != nullptr && kind != text) {
      const std::string relative = relative_inside(*value, path.parent_path());
      *value = kind == program && relative != *value ? "./" + relative : relative;
    }
    if (kind == wheels) {
      for (std::string& item : std::get<Strings>(setting.value)) {
        if (is_wheel_path(item)) item = relative_inside(item, path.parent_path());
      }
    }
    content = set_toml_value(content, path, key, setting.as_toml());
  }
  if (content != before) write_user_file(path, content);
}

}  // namespace jaxstack
