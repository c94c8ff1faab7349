#include "prebuilt/build_file.h"

#include <fnmatch.h>

#include <set>

#include "prebuilt/file_kinds.h"
#include "sources/starlark_file.h"

namespace jaxstack {
namespace {

bool is_string_word(const std::string& word) { return word.starts_with('"'); }

// Without a comma before a closing bracket, which is layout.
Strings words_between(const StarlarkFile& file, std::size_t begin, std::size_t end) {
  Strings words;
  for (std::size_t i = begin; i < end; ++i) {
    if (file.is(i, ",") && (file.is(i + 1, ")") || file.is(i + 1, "]") || file.is(i + 1, "}")))
      continue;
    words.push_back((file.tokens()[i].is_string ? "\"" : "") + file.tokens()[i].text);
  }
  return words;
}

std::vector<BuildStatement> all_statements(const StarlarkFile& file) {
  const std::size_t count = file.tokens().size();
  const auto after = [&](std::size_t at) {
    const bool opens = file.is(at, "(") || file.is(at, "[") || file.is(at, "{");
    return std::min((opens ? file.closing(at) : at) + 1, count);
  };
  std::vector<BuildStatement> statements;
  for (std::size_t at = 0, end = 0; at < count; at = end) {
    for (end = after(at); end < count && !file.starts_line(end);) end = after(end);
    if (file.tokens()[at].is_string && end == at + 1) continue;
    BuildStatement& statement = statements.emplace_back();
    if (!file.is(at + 1, "(") || file.closing(at + 1) + 1 != end) {
      statement.parts[""] = words_between(file, at, end);
      continue;
    }
    statement.function = file.tokens()[at].text;
    for (std::size_t first = at + 2, comma = 0; first + 1 < end; first = comma + 1) {
      for (comma = first; comma + 1 < end && !file.is(comma, ",");) comma = after(comma);
      const bool has_name = file.is(first + 1, "=");
      const std::string name =
          has_name ? file.tokens()[first].text : std::to_string(statement.parts.size());
      statement.parts[name] = words_between(file, first + (has_name ? 2 : 0), comma);
    }
  }
  return statements;
}

const Strings& part_of(const BuildStatement& statement, const std::string& name) {
  static const Strings kNone;
  const auto found = statement.parts.find(name);
  return found == statement.parts.end() ? kNone : found->second;
}

bool is_for_tests(const BuildStatement& statement) {
  const Strings& whole = part_of(statement, "");
  const bool is_loop = whole.size() > 2 && whole[0] == "[" && whole[2] == "(";
  const Strings words = split(is_loop ? whole[1] : statement.function, "_");
  return contains(words, "test") || contains(words, "tests") || statement.is_set("testonly");
}

// The variable that it sets or adds to; "" if none.
std::string variable_of(const BuildStatement& statement) {
  const Strings& whole = part_of(statement, "");
  const bool assigns =
      whole.size() > 2 && (whole[1] == "=" || (whole[1] == "+" && whole[2] == "="));
  return assigns ? whole[0] : "";
}

bool glob_matches(const std::string& pattern, const std::string& path) {
  if (!contains(pattern, "**")) return fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0;
  return matches_any({replace_all(pattern, "**/", "*")}, path);
}

// Whether a string that is formatted, or added to, may become this file's name.
bool may_become(const Strings& words, std::size_t at, const std::string& path) {
  const std::string text = words[at].substr(1);
  const std::string extension = fs::path(path).extension();
  const std::string next = at + 1 < words.size() ? words[at + 1] : "";
  const bool is_end = !extension.empty() && text.ends_with(extension);
  if (is_end && (next == "%" || next == "." || (at > 0 && words[at - 1] == "+"))) {
    const std::size_t hole = text.find_last_of("%}");
    return path.ends_with(
        hole == std::string::npos
            ? text
            : text.substr(std::min(hole + (text[hole] == '%' ? 2 : 1), text.size())));
  }
  return false;
}

bool words_may_take(const Strings& words, const std::string& target, bool is_new) {
  bool is_globbed = false;  // By the present glob.
  bool excludes = false;
  bool is_taken = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "glob") is_taken |= std::exchange(is_globbed, false);
    if (words[i] == "exclude" && i + 2 < words.size() && words[i + 2] == "[") excludes = true;
    if (words[i] == "]") excludes = false;
    if (!is_string_word(words[i])) continue;
    const std::string text = words[i].substr(words[i].starts_with("\":") ? 2 : 1);
    const bool matches = contains(text, "*") ? glob_matches(text, target) : text == target;
    if (excludes || contains(text, "*")) {
      if (matches) is_globbed = !excludes;
    } else if (!is_new) {
      is_taken |= matches || may_become(words, i, target);
    }
  }
  return is_taken || is_globbed;
}

// Where each name that a file loads is from.
std::map<std::string, std::string> loaded_names(const std::vector<BuildStatement>& statements) {
  std::map<std::string, std::string> names;
  for (const BuildStatement& statement : statements) {
    if (statement.function != "load") continue;
    for (const auto& part : statement.parts) {
      const std::string symbol = join(statement.strings(part.first), "");
      const bool is_renamed = version_numbers(part.first).empty();
      if (part.first != "0")
        names[is_renamed ? part.first : symbol] = join(statement.strings("0"), "") + " " + symbol;
    }
  }
  return names;
}

std::set<std::string> names_used(const BuildStatement& statement) {
  std::set<std::string> names = {statement.function};
  for (const auto& part : statement.parts) {
    for (const std::string& word : part.second) {
      if (!is_string_word(word)) names.insert(word);
    }
  }
  return names;
}

// A list of headers changes no object.
Strings without_headers(const Strings& words) {
  Strings kept;
  for (const std::string& word : words) {
    if (word != "," && !(is_string_word(word) && is_header_file(word))) kept.push_back(word);
  }
  return kept == Strings{"[", "]"} ? Strings() : kept;
}

bool is_deps(const std::string& part) { return part == "deps" || part == "implementation_deps"; }

// Whether a wheel is the same with and without this rule, as long as no other rule changes.
bool is_inert(const BuildStatement& statement) {
  if (statement.function == "cc_library") {
    return without_headers(part_of(statement, "srcs")).empty() &&
           !statement.parts.contains("defines") && !statement.parts.contains("linkopts");
  }
  return statement.function == "filegroup" || statement.function == "alias" ||
         statement.function.ends_with("_binary");
}

void compare_rules(const BuildStatement& before, const BuildStatement& after,
                   BuildFileChange& change) {
  if (before.function != after.function)
    change.obstacle = before.describe() + " is of another kind";
  for (const std::string& part : differing_keys(before.parts, after.parts)) {
    if (is_deps(part) && !after.function.starts_with("py") && !contains(after.function, "wheel")) {
      const Strings old_deps = before.strings(part);
      const Strings new_deps = after.strings(part);
      for (const std::string& label : new_deps) {
        if (!contains(old_deps, label)) change.added_deps.push_back(label);
      }
      for (const std::string& label : old_deps) {
        if (!contains(new_deps, label)) change.dropped_deps.push_back(label);
      }
      change.changes_deps = true;
    } else if (!contains(Strings{"srcs", "hdrs", "textual_hdrs"}, part) ||
               !matches_any({"*library", "*extension", "*binary"}, after.function) ||
               without_headers(part_of(before, part)) != without_headers(part_of(after, part))) {
      change.obstacle = fmt::format("{} has other `{}`", after.describe(), part);
    }
  }
}

}  // namespace

Strings BuildStatement::strings(const std::string& part) const {
  Strings found;
  for (const std::string& word : part_of(*this, part)) {
    if (is_string_word(word)) found.push_back(word.substr(1));
  }
  return found;
}

std::string BuildStatement::name() const {
  const Strings& words = part_of(*this, "name");
  return words.size() == 1 && is_string_word(words[0]) ? words[0].substr(1) : "";
}

bool BuildStatement::is_set(const std::string& part) const {
  const Strings& words = part_of(*this, part);
  return words == Strings{"True"} || words == Strings{"1"};
}

std::string BuildStatement::describe() const {
  if (!name().empty()) return fmt::format("the {} `{}`", function, name());
  if (!function.empty()) return fmt::format("the call of `{}`", function);
  return variable_of(*this).empty() ? "a statement" : "`" + variable_of(*this) + "`";
}

bool BuildStatement::may_take(const std::string& target, bool is_new) const {
  if (function == "load") return false;
  return std::any_of(parts.begin(), parts.end(), [&](const auto& part) {
    if (part.first == "name") return false;
    const auto is_its_folder = [&](const std::string& text) {
      return target.starts_with(text + "/");
    };
    const Strings folders =
        part.first == "srcs" || part.first == "data" ? strings(part.first) : Strings();
    return words_may_take(part.second, target, is_new) ||
           std::any_of(folders.begin(), folders.end(), is_its_folder);
  });
}

Strings starlark_words(const std::string& text, const std::string& file_name) {
  const StarlarkFile file(text, file_name);
  return words_between(file, 0, file.tokens().size());
}

std::vector<BuildStatement> wheel_statements(const std::string& text,
                                             const std::string& file_name) {
  std::vector<BuildStatement> all = all_statements(StarlarkFile(text, file_name));
  std::vector<BuildStatement> kept;
  std::set<std::string> used;
  for (auto statement = all.rbegin(); statement != all.rend(); ++statement) {
    if (statement->is_set("default_testonly")) {
      std::erase_if(kept,
                    [](const BuildStatement& rule) { return !rule.parts.contains("testonly"); });
    }
    for (const char* part : {"visibility", "default_visibility", "licenses", "tags",
                             "default_applicable_licenses", "compatible_with", "deprecation"})
      statement->parts.erase(part);
    const std::string variable = variable_of(*statement);
    if (is_for_tests(*statement) || (!variable.empty() && !used.contains(variable)) ||
        (statement->function == "package" && statement->parts.empty()) ||
        matches_any({"licenses", "exports_files", "*package_group*", "bzl_library"},
                    statement->function))
      continue;
    used.merge(names_used(*statement));
    kept.push_back(std::move(*statement));
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

BuildFileChange compare_build_files(const std::vector<BuildStatement>& before,
                                    const std::vector<BuildStatement>& after) {
  struct Sorted {
    std::map<std::string, const BuildStatement*> rules;
    std::vector<BuildStatement> others;
    std::set<std::string> used;
  };
  const auto sorted = [](const std::vector<BuildStatement>& statements) {
    Sorted result;
    for (const BuildStatement& statement : statements) {
      if (statement.function == "load") continue;
      result.used.merge(names_used(statement));
      if (statement.name().empty() || !result.rules.emplace(statement.name(), &statement).second)
        result.others.push_back(statement);
    }
    return result;
  };
  const Sorted old = sorted(before);
  const Sorted now = sorted(after);
  BuildFileChange change;
  for (const auto& [name, rule] : old.rules) {
    if (now.rules.contains(name)) {
      compare_rules(*rule, *now.rules.at(name), change);
    } else if (!is_inert(*rule)) {
      change.obstacle = rule->describe() + " is gone";
    }
  }
  for (const auto& [name, rule] : now.rules) {
    if (!old.rules.contains(name) && !is_inert(*rule))
      change.obstacle = rule->describe() + " is new";
  }
  const auto [was, is] =
      std::mismatch(old.others.begin(), old.others.end(), now.others.begin(), now.others.end());
  if (was != old.others.end() || is != now.others.end())
    change.obstacle = (is != now.others.end() ? is : was)->describe() + " has changed";

  auto old_loads = loaded_names(before);
  auto new_loads = loaded_names(after);
  for (const std::string& name : differing_keys(old_loads, new_loads)) {
    // Bazel's own rules are moving into rules_cc and its kin, with the same meaning.
    const bool is_move = (old_loads[name].empty() || new_loads[name].empty()) &&
                         contains(old_loads[name] + new_loads[name], "rules_");
    if (old.used.contains(name) && now.used.contains(name) && !is_move)
      change.obstacle = "`" + name + "` is loaded from another file";
  }
  return change;
}

}  // namespace jaxstack
