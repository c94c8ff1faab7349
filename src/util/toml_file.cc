#include "util/toml_file.h"

#include <cctype>
#include <sstream>

#include "util/hints.h"

namespace jaxstack {
namespace {

Error wrong_type(const toml::node& node, const std::string& key, std::string_view type,
                 std::string_view example) {
  return usage_error(fmt::format("{}: `{}` must be {}", place_of(node), key, type),
                     fmt::format("write it as {}", example));
}

// The parser bounds the nesting of values, but recurses without limit on `a.b.c...` keys.
void check_key_depth(std::string_view text, const std::string& file_name) {
  std::size_t line = 1;
  std::size_t dots = 0;
  for (const char c : text) {
    line += c == '\n' ? 1 : 0;
    dots = c == '\n' || c == '=' || c == ',' ? 0 : dots + (c == '.' ? 1 : 0);
    // Paths and comments have dots too, so the bound is loose.
    if (dots > 4 * kMaxTomlDepth) {
      throw usage_error(fmt::format("{}:{}: a key is nested too deeply", file_name, line),
                        "check that this is the intended file");
    }
  }
}

// The parser counts lines and code points from 1, and does not count a byte order mark.
std::size_t offset_of(const std::string& text, toml::source_position position) {
  std::size_t offset = text.size() - without_bom(text).size();
  for (std::size_t line = 1; line < position.line; ++line) offset = text.find('\n', offset) + 1;
  for (std::size_t column = 1; column < position.column && offset < text.size(); ++column) {
    do {
      ++offset;
    } while (offset < text.size() && (text[offset] & 0xc0) == 0x80);
  }
  return offset;
}

// The line that a new key of this table goes before; 0 if the table has no header of its own.
std::size_t line_after_header(const std::string& text, const toml::table& table) {
  const bool has_header = !table.is_inline() && text[offset_of(text, table.source().begin)] == '[';
  // A table that only a longer header implies shares that header's position.
  const bool implied = std::any_of(table.begin(), table.end(), [&](const auto& entry) {
    return entry.second.source().begin == table.source().begin;
  });
  return has_header && !implied ? table.source().begin.line + 1 : 0;
}

std::string add_key(std::string text, const toml::table& root, const std::string& dotted_key,
                    const std::string& value) {
  const std::string newline = contains(text, "\r\n") ? "\r\n" : "\n";
  if (!text.empty() && !text.ends_with('\n')) text += newline;
  const std::size_t dot = dotted_key.rfind('.');
  const std::string line = dotted_key.substr(dot + 1) + " = " + value + newline;
  std::size_t before = 0;
  if (dot == std::string::npos) {
    const toml::node* version = root.get("version");
    before = version == nullptr ? 1 : version->source().end.line + 1;
  } else if (const toml::table* table = root.at_path(dotted_key.substr(0, dot)).as_table()) {
    before = line_after_header(text, *table);
  }
  if (before == 0) return text + newline + "[" + dotted_key.substr(0, dot) + "]" + newline + line;
  return text.insert(offset_of(text, {static_cast<toml::source_index>(before), 1}), line);
}

// Refuses any key that is not valid, and names the nearest one that is.
void check_keys(const toml::table& table, const Strings& valid, const std::string& prefix) {
  for (const auto& [key, node] : table) {
    if (contains(valid, key.str())) continue;
    const std::string near = near_miss(key.str(), valid);
    throw usage_error(fmt::format("{}: unknown key `{}{}`", place_of(node), prefix, key.str()),
                      near.empty() ? "the keys here are " + join(valid, ", ")
                                   : fmt::format("did you mean `{}{}`?", prefix, near));
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& file_name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw usage_error(file_name + " is saved as UTF-16, and TOML must be UTF-8",
                      "save it again as UTF-8");
  }
  check_key_depth(text, file_name);
  try {
    return toml::parse(text, file_name);
  } catch (const toml::parse_error& error) {
    throw usage_error(
        fmt::format("{}:{}: {}", file_name, error.source().begin.line, error.description()),
        "the file must be UTF-8 TOML: `key = value` lines, with text in straight quotes");
  }
}

std::string place_of(const toml::node& node) {
  const toml::source_region& source = node.source();
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

void check_format_version(const toml::table& file, int newest) {
  const toml::node* version = file.get("version");
  const std::string hint = fmt::format("put `version = {}` at the top of the file", newest);
  if (version == nullptr) throw usage_error(place_of(file) + ": `version` is missing", hint);
  const std::int64_t number = version->value_exact<std::int64_t>().value_or(0);
  if (number < 1) {
    throw usage_error(place_of(*version) + ": `version` must be the file format's number", hint);
  }
  if (number > newest) {
    throw usage_error(fmt::format("{}: format version {} is newer than this release, which reads "
                                  "up to {}",
                                  place_of(*version), number, newest),
                      "upgrade jaxstack");
  }
}

std::string toml_string(const toml::node& node, const std::string& key) {
  if (!node.is_string()) throw wrong_type(node, key, "a string", R"("text", in quotes)");
  return node.as_string()->get();
}

Strings toml_strings(const toml::node& node, const std::string& key) {
  const toml::array* array = node.as_array();
  if (array == nullptr || (!array->empty() && !array->is_homogeneous<std::string>())) {
    throw wrong_type(node, key, "a list of strings", R"(["one", "two"])");
  }
  Strings items;
  for (const toml::node& item : *array) items.push_back(item.as_string()->get());
  return items;
}

bool toml_bool(const toml::node& node, const std::string& key) {
  if (!node.is_boolean()) throw wrong_type(node, key, "true or false", "true or false, unquoted");
  return node.as_boolean()->get();
}

const toml::table& toml_table(const toml::node& node, const std::string& key) {
  if (!node.is_table()) throw wrong_type(node, key, "a table", "[" + key + "], then its keys");
  return *node.as_table();
}

TomlSection::TomlSection(const toml::table& table, std::string prefix, const Strings& valid_keys)
    : table_(&table), prefix_(std::move(prefix)) {
  check_keys(table, valid_keys, prefix_);
}

std::string TomlSection::string(const std::string& key, const std::string& otherwise) const {
  return has(key) ? toml_string(table_->at(key), prefix_ + key) : otherwise;
}

std::string TomlSection::required_string(const std::string& key) const {
  std::string value = string(key);
  if (value.empty()) throw error(key, "is missing", fmt::format(R"(add `{} = "..."` there)", key));
  return value;
}

Strings TomlSection::strings(const std::string& key) const {
  return has(key) ? toml_strings(table_->at(key), prefix_ + key) : Strings();
}

bool TomlSection::boolean(const std::string& key, bool otherwise) const {
  return has(key) ? toml_bool(table_->at(key), prefix_ + key) : otherwise;
}

const toml::table& TomlSection::table_at(const std::string& key) const {
  static const toml::table empty;
  return has(key) ? toml_table(table_->at(key), prefix_ + key) : empty;
}

std::map<std::string, std::string> TomlSection::string_map(const std::string& key) const {
  std::map<std::string, std::string> map;
  for (const auto& [name, node] : table_at(key)) {
    map.emplace(name.str(), toml_string(node, fmt::format("{}{}.{}", prefix_, key, name.str())));
  }
  return map;
}

std::map<std::string, Strings> TomlSection::list_map(const std::string& key) const {
  std::map<std::string, Strings> map;
  for (const auto& [name, node] : table_at(key)) {
    map.emplace(name.str(), toml_strings(node, fmt::format("{}{}.{}", prefix_, key, name.str())));
  }
  return map;
}

TomlSection TomlSection::section(const std::string& key, const Strings& valid_keys) const {
  return {table_at(key), prefix_ + key + ".", valid_keys};
}

std::vector<std::pair<std::string, TomlSection>> TomlSection::named_sections(
    const std::string& key, const Strings& valid_keys) const {
  std::vector<std::pair<std::string, TomlSection>> sections;
  for (const auto& [name, node] : table_at(key)) {
    const std::string path = fmt::format("{}{}.{}", prefix_, key, name.str());
    if (!is_plain_name(name.str())) {
      throw usage_error(fmt::format("{}: `{}` is not a valid name", place_of(node), name.str()),
                        "use letters, digits, `-` and `_`");
    }
    sections.emplace_back(name.str(), TomlSection(toml_table(node, path), path + ".", valid_keys));
  }
  std::stable_sort(sections.begin(), sections.end(), [](const auto& left, const auto& right) {
    return left.second.table_->source().begin < right.second.table_->source().begin;
  });
  return sections;
}

Error TomlSection::error(const std::string& key, const std::string& problem,
                         std::string hint) const {
  const toml::node& node = has(key) ? table_->at(key) : *table_;
  return usage_error(fmt::format("{}: `{}{}` {}", place_of(node), prefix_, key, problem),
                     std::move(hint));
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
}

std::string toml_quote(std::string_view text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(std::string(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string set_toml_value(const std::string& text, const std::string& file_name,
                           const std::string& dotted_key, const std::string& value) {
  const toml::table root = parse_toml(text, file_name);
  std::string edited = text;
  if (const toml::node* node = root.at_path(dotted_key).node()) {
    const std::size_t begin = offset_of(text, node->source().begin);
    edited.replace(begin, offset_of(text, node->source().end) - begin, value);
  } else {
    edited = add_key(text, root, dotted_key, value);
  }
  try {
    parse_toml(edited, file_name);
  } catch (const Error&) {
    throw usage_error(fmt::format("cannot add `{}` to {}: its table is written inline or with "
                                  "dotted keys",
                                  dotted_key, file_name),
                      fmt::format("set `{} = {}` there by hand", dotted_key, value));
  }
  return edited;
}

}  // namespace jaxstack
