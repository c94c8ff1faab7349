#include "prebuilt/source_text.h"

#include <cctype>
#include <cstring>
#include <unordered_set>

#include "binary/object_file.h"
#include "prebuilt/file_kinds.h"

namespace jaxstack {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool is_keyword(std::string_view word) {
  static const Strings listed = split(
      "alignas alignof asm auto bool break case catch char class const const_cast constexpr continue "
      "decltype default define defined delete do double dynamic_cast elif else endif enum explicit "
      "extern false final float for friend goto if ifdef ifndef inline int long mutable namespace "
      "new noexcept nullptr operator override pragma private protected public reinterpret_cast "
      "return short signed sizeof static static_assert static_cast std struct switch template this "
      "thread_local throw true try typedef typename undef union unsigned using virtual void "
      "volatile while",
      " ");
  static const std::unordered_set<std::string_view> keywords(listed.begin(), listed.end());
  return keywords.contains(word);
}

// Takes the text up to the end of `closing` off it, or all of it.
void skip_past(std::string_view& text, std::string_view closing) {
  text.remove_prefix(
      std::min(text.size(), std::min(text.find(closing), text.size()) + closing.size()));
}

// A quote that is left open ends with its line.
void skip_literal(std::string_view& text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2U : 1U;
  text.remove_prefix(std::min(text.size(), end + 1));
}

// Where the word next stands by itself.
std::size_t find_word(std::string_view text, std::string_view word, std::size_t from) {
  while (from < text.size() && !word.empty()) {
    const void* found = memmem(text.data() + from, text.size() - from, word.data(), word.size());
    if (found == nullptr) break;
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    from = at + word.size();
    if ((at == 0 || !is_word_letter(text[at - 1])) &&
        (from == text.size() || !is_word_letter(text[from])))
      return at;
  }
  return std::string_view::npos;
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    if (text.starts_with("//") || text.starts_with("/*")) {
      skip_past(text, text[1] == '/' ? "\n" : "*/");
    } else if (text[0] == '"' || text[0] == '\'') {
      skip_literal(text);
    } else if (!is_word_letter(text[0])) {
      if (text[0] == '{' || text[0] == '}' || text[0] == ';') tokens.push_back(text.substr(0, 1));
      text.remove_prefix(1);
    } else {
      const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
      std::size_t size = 1;
      while (size < text.size() &&
             (is_word_letter(text[size]) || (is_number && text[size] == '\'')))
        ++size;
      const std::string_view word = text.substr(0, size);
      text.remove_prefix(size);
      const std::size_t next = std::min(text.find_first_not_of(" \t"), text.size());
      if (word.ends_with('R') && text.starts_with('"')) {
        skip_past(text,
                  ")" +
                      std::string(text.substr(1, text.substr(0, 18).find('(') - 1).substr(0, 16)) +
                      '"');
      } else if (word == "include" && next < text.size() &&
                 (text[next] == '"' || text[next] == '<')) {
        text.remove_prefix(next + 1);
        const std::string_view path = text.substr(0, text.find_first_of("\">\n"));
        if (!file_name_of(path).empty()) tokens.push_back(file_name_of(path));
        text.remove_prefix(std::min(text.size(), path.size() + 1));
      } else if (!is_number && !is_keyword(word)) {
        tokens.push_back(word);
      }
    }
  }
  return tokens;
}

bool has_word(std::string_view text, std::string_view word) {
  return find_word(text, word, 0) != std::string_view::npos;
}

Strings identifiers_of(std::string_view symbol) {
  const std::string spelt = replace_all(spell_symbol(symbol), "(anonymous namespace)::", "");
  // Without the parameters, what is in brackets, and what stands before the name.
  std::string name;
  int depth = 0;
  for (const char letter : spelt) {
    if (depth == 0 && (letter == '(' || name.ends_with("::operator") || name == "operator") &&
        !is_word_letter(letter))
      break;
    if (letter == '<' || letter == '[') ++depth;
    if (depth == 0) name = letter == ' ' ? "" : name + letter;
    if (letter == '>' || letter == ']') --depth;
  }
  return split(name, ":~");
}

int likelihood_of_definition(std::string_view text, const Strings& identifiers) {
  if (identifiers.empty()) return 0;
  const std::string& word = identifiers.back();
  const std::string owner =
      identifiers.size() > 1 ? identifiers[identifiers.size() - 2] + "::" : "\n";
  int best = 0;
  for (std::size_t at = find_word(text, word, 0); at != std::string_view::npos;
       at = find_word(text, word, at + word.size())) {
    const std::string_view before = text.substr(0, at);
    const char first = text[before.rfind('\n') + 1];
    // Calls are indented, and declarations end before any brace.
    const std::size_t end = text.find_first_of(";{=", at);
    const bool is_outermost = first != ' ' && first != '\t' && first != '#';
    const bool has_body = end != std::string_view::npos && text[end] != ';';
    const bool is_member = before.ends_with(owner) || before.ends_with(owner + "~") ||
                           text.substr(at + word.size()).starts_with("::");
    best = std::max(best, 1 + (is_outermost ? 2 + (has_body ? 2 : 0) + (is_member ? 4 : 0) : 0));
  }
  return best;
}

}  // namespace jaxstack
