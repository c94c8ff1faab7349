#include "hot/source_outline.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "util/hash.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// Where the comment that starts at `at` ends; `at` itself if none does.
std::size_t past_comment(std::string_view text, std::size_t at) {
  if (text.substr(at).starts_with("/*"))
    return std::min(text.find("*/", at + 2), text.size() - 2) + 2;
  return text.substr(at).starts_with("//") ? std::min(text.find('\n', at), text.size()) : at;
}

// Where the directive that starts there ends, before its line break.
std::size_t end_of_directive(std::string_view text, std::size_t at) {
  for (bool is_quoted = false; at < text.size() && text[at] != '\n';) {
    const std::size_t past = is_quoted ? at : past_comment(text, at);
    if (past != at) {
      at = past;
    } else if (text[at] == '\\') {
      at += text.substr(at).starts_with("\\\r\n") ? 3 : 2;
    } else if (text[at++] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return std::min(at, text.size());
}

using Words = std::vector<std::string_view>;

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter < 0;
}

std::size_t length_of_token(std::string_view text) {
  std::size_t end = 1;
  if (text[0] == '#') return end_of_directive(text, 0);
  if (text.starts_with("::") || text.starts_with("->")) return 2;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0] && text[end] != '\n')
      end += text[end] == '\\' ? 2U : 1U;
    return std::min(end + 1, text.size());
  }
  if (!is_name_letter(text[0])) return 1;
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (end < text.size() && (is_name_letter(text[end]) || (is_number && text[end] == '\'')))
    ++end;
  if (text[end - 1] != 'R' || end > 3 || !text.substr(end).starts_with('"')) return end;
  constexpr std::size_t kLongestMark = 16;
  const std::string_view mark = text.substr(end + 1, kLongestMark);
  const std::string closing = fmt::format("){}\"", mark.substr(0, mark.find('(')));
  return std::min(std::min(text.find(closing, end), text.size()) + closing.size(), text.size());
}

// Takes the next token off the text; "" at its end. A directive is one token.
std::string_view take_token(std::string_view& text) {
  for (std::size_t skipped = 1; skipped != 0; text.remove_prefix(skipped)) {
    while (!text.empty() && static_cast<unsigned char>(text[0]) <= ' ') text.remove_prefix(1);
    skipped = past_comment(text, 0);
  }
  const std::string_view token = text.substr(0, text.empty() ? 0 : length_of_token(text));
  text.remove_prefix(token.size());
  return token;
}

bool is_class_word(std::string_view word) {
  return word == "class" || word == "struct" || word == "union" || word == "enum";
}

bool has_token(std::span<const std::string_view> words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Where the bracket that stands there is closed; nothing if none stands there.
std::optional<std::size_t> end_of_brackets(const Words& words, std::size_t at) {
  for (int depth = 0; at < words.size(); ++at) {
    const bool was_open = depth > 0;
    depth += words[at] == "(" || words[at] == "["   ? 1
             : words[at] == ")" || words[at] == "]" ? -1
                                                    : 0;
    if (depth <= 0) return was_open ? std::optional(at) : std::nullopt;
  }
  return std::nullopt;
}

// Takes the rest of a pair of braces off the text.
void skip_braces(std::string_view& text,
                 const std::function<void(std::string_view)>& on_directive) {
  for (int depth = 1; depth > 0 && !text.empty();) {
    const std::string_view token = take_token(text);
    depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    if (token.starts_with('#')) on_directive(token);
  }
}

// What follows a function's name, up to the end of its parameters and without their defaults.
std::string parameters_at(std::string_view text) {
  std::string parameters;
  bool is_default = false;
  for (int depth = 0; !text.empty();) {
    const std::string_view token = take_token(text);
    if (token == ";") break;
    depth += token == "(" || token == "{" ? 1 : token == ")" || token == "}" ? -1 : 0;
    if (depth == 0 && token == ")") break;
    is_default = depth == 1 && (token == "=" || token == ",") ? token == "=" : is_default;
    if (!is_default) parameters += token;
  }
  return parameters;
}

// What a source declares in its named namespaces. Argument-dependent lookup does not enter an
// unnamed one, and a qualified name is never new.
struct OwnDeclarations {
  // Each name's parameters, as long as the headers have not been seen to declare the same.
  std::map<std::string_view, std::set<std::string>> functions;
  std::set<std::string_view> classes;
  bool has_specialization = false;

  explicit OwnDeclarations(std::string_view text) : end_(text.data() + text.size()) {
    Words head;
    while (!text.empty()) {
      const std::string_view token = take_token(text);
      if (token.starts_with('#') || token.empty()) continue;
      if (token != ";" && token != "{" && token != "}") {
        head.push_back(token);
        continue;
      }
      const bool is_entered =
          token == "{" && !head.empty() &&
          ((has_token(head, "namespace") && (head.back() != "namespace" || head[0] == "inline")) ||
           head.back().starts_with("\"C"));
      if (!is_entered) add(head, token == "{");
      if (!is_entered && token == "{") skip_braces(text, [](std::string_view) {});
      head.clear();
    }
  }

 private:
  void add(const Words& head, bool has_body) {
    if (head.size() < 2) return;
    if (head[0] == "using" && head[1] != "namespace" && !has_token(head, "="))
      functions[has_token(head, "operator") ? "operator" : head.back()].emplace("using");
    int angles = 0;
    for (std::size_t i = 0; i + 1 < head.size(); ++i) {
      const bool is_qualified = i > 0 && head[i - 1] == "::";
      has_specialization |= head[i] == "template" && i + 2 < head.size() && head[i + 2] == ">";
      if (head[i].starts_with("__") || head[i] == "decltype" || head[i] == "alignas" ||
          head[i] == "[") {
        i = end_of_brackets(head, head[i] == "[" ? i : i + 1).value_or(i);
      } else if (angles == 0 && i > 0 &&
                 (head[i] == "operator" || (head[i + 1] == "(" && is_name_letter(head[i][0])))) {
        if (!is_qualified)
          functions[head[i]].insert(parameters_at({head[i].data() + head[i].size(), end_}));
        return;
      }
      angles += head[i] == "<" ? 1 : head[i] == ">" && angles > 0 ? -1 : 0;
      if (angles != 0) continue;
      if (head[i] == "=") return;
      if (has_body && is_class_word(head[i])) add_class(std::span(head).subspan(i + 1));
    }
  }

  void add_class(std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      if (word == ":") return;
      has_specialization |= word == "<";
      if (is_name_letter(word[0])) classes.insert(word);
    }
  }

  const char* end_;
};

// Whether the headers declare a class of that name, and nothing that may be a function. A
// function's name follows its type, which none of these tokens can end.
bool names_only_a_class(std::string_view name, std::string_view headers) {
  static const Words no_type = {"explicit", "new", "return", "~", ";", "{",  "}",
                                ":",        "(",   ",",      "=", ".", "::", "->"};
  bool is_class = false;
  for (std::string_view before, token; !headers.empty(); before = token) {
    token = take_token(headers);
    if (token != name) continue;
    std::string_view rest = headers;
    if (take_token(rest) == "(" && !has_token(no_type, before)) return false;
    is_class = is_class || is_class_word(before);
  }
  return is_class;
}

}  // namespace

Preamble Preamble::of(std::string_view source) {
  static const Strings passed = {"define", "undef", "error", "warning"};
  source = without_bom(source);
  using Lines = std::vector<std::string_view>;
  std::vector<Lines> open;  // The lines of each condition.
  std::vector<Lines> open_at_end;
  std::string directives;
  std::size_t end = 0;
  Preamble preamble;
  // Real sources have two or three.
  constexpr std::size_t kMostOpen = 64;
  for (std::size_t at = 0; (at = source.find_first_not_of(" \t\r\n\f", at)) < source.size();) {
    if (const std::size_t past = past_comment(source, at); past != at) {
      at = past;
      continue;
    }
    if (source[at] != '#') break;
    const std::size_t start = std::exchange(at, end_of_directive(source, at));
    const std::string_view line = source.substr(start, at - start);
    const Strings words = split(line.substr(1), " \t\r\\\"<>(!/");
    const std::string name = words.empty() ? "" : words[0];
    (directives += line) += '\n';
    if (name == "include") {
      end = at;
      open_at_end = open;
      preamble.directives += std::exchange(directives, "");
    } else if (name.starts_with("if") && open.size() < kMostOpen) {
      open.push_back({line});
    } else if (name.starts_with("el") && !open.empty() && open.back().size() < kMostOpen) {
      open.back().push_back(line);
    } else if (name == "endif" && !open.empty()) {
      open.pop_back();
    } else if (!contains(passed, name)) {
      break;
    }
  }
  preamble.rest = source;
  if (end == 0) return preamble;
  preamble.text = std::string(source.substr(0, end)) + "\n";
  std::replace_if(
      preamble.rest.begin(), preamble.rest.begin() + static_cast<std::ptrdiff_t>(end),
      [](char letter) { return letter != '\n'; }, ' ');
  for (const Lines& condition : open_at_end) {
    preamble.text += "#endif\n";
    for (const std::string_view line : condition)
      preamble.rest.replace(static_cast<std::size_t>(line.data() - source.data()), line.size(),
                            line);
  }
  return preamble;
}

std::string outline_of(std::string_view source) {
  Sha256 hash;
  const auto add = [&](std::string_view token) {
    hash.update(token);
    hash.update(" ");
  };
  Words head;
  while (!source.empty()) {
    const std::string_view token = take_token(source);
    add(token);
    // What starts with a call may be a macro that opens a class.
    if (token == "{" && has_token(head, ")") && head.size() > 2 && head[1] != "(" &&
        !has_token(head, "namespace") && std::none_of(head.begin(), head.end(), is_class_word))
      skip_braces(source, add);
    if (token == ";" || token == "{" || token == "}") {
      head.clear();
    } else if (!token.starts_with('#')) {
      head.push_back(token);
    }
  }
  return hash.finish();
}

bool may_change_templates(std::string_view own, std::string_view headers) {
  OwnDeclarations declared(own);
  if (declared.has_specialization) return true;
  std::set<std::string_view> called = {"operator"};
  const std::string_view whole = headers;
  std::string_view before;
  while (!headers.empty() && (!declared.functions.empty() || !declared.classes.empty())) {
    const std::string_view token = take_token(headers);
    if (token.empty()) break;
    std::string_view rest = headers;
    if (is_class_word(before) && declared.classes.contains(token) && take_token(rest) == ";")
      return true;
    if (const auto found = declared.functions.find(token); found != declared.functions.end()) {
      const std::string_view next = take_token(rest = headers);
      const bool follows_type = !before.empty() && is_name_letter(before[0]) &&
                                before != "return" && before != "else" && before != "do";
      found->second.erase(parameters_at(headers));
      if ((next == "(" || next == "<") && !follows_type && before != "." && before != "->" &&
          before != "::")
        called.insert(token);
    }
    before = token;
  }
  // A loop over a range calls these without naming them.
  called.insert({"begin", "end", "get"});
  return std::any_of(declared.functions.begin(), declared.functions.end(), [&](const auto& entry) {
    const auto& [name, forms] = entry;
    return !forms.empty() && called.contains(name) &&
           !(forms == std::set<std::string>{"using"} && names_only_a_class(name, whole));
  });
}

}  // namespace jaxstack
