#include "prebuilt/source_text.h"

#include <cctype>
#include <cstring>
#include <set>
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
      "alignas alignof asm auto bool break case catch char const const_cast constexpr continue "
      "decltype default defined delete do double dynamic_cast elif else endif explicit extern "
      "false "
      "final float for friend goto if ifdef ifndef inline int long mutable new noexcept nullptr "
      "operator override pragma private protected public reinterpret_cast return short signed "
      "sizeof "
      "static static_assert static_cast std switch template this thread_local throw true try "
      "typedef "
      "typename undef unsigned using virtual void volatile while",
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
  text.remove_prefix(std::min(text.size(), end < text.size() && text[end] == '\n' ? end : end + 1));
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

// Takes the word, or the number, that the text starts with off it.
std::string_view take_word(std::string_view& text) {
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  std::size_t size = 1;
  while (size < text.size() && (is_word_letter(text[size]) || (is_number && text[size] == '\'')))
    ++size;
  const std::string_view word = text.substr(0, size);
  text.remove_prefix(size);
  return is_number ? "" : word;
}

bool opens_scope(std::string_view word) {
  return word == "class" || word == "struct" || word == "union" || word == "enum" ||
         word == "namespace";
}

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : text_(text) {}

  Tokens run() {
    while (!text_.empty()) {
      if (text_.starts_with("//")) {
        text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
      } else if (text_.starts_with("/*") || text_.starts_with("\\\n") ||
                 text_.starts_with("\\\r\n")) {
        skip_past(text_, text_[0] == '/' ? "*/" : "\n");
      } else if (text_[0] == '"' || text_[0] == '\'') {
        skip_literal(text_);
      } else if (is_word_letter(text_[0])) {
        add_word(take_word(text_));
      } else {
        add_sign(text_.substr(0, 1));
        text_.remove_prefix(1);
      }
    }
    add_sign("\n");
    return std::move(tokens_);
  }

 private:
  enum class Line : std::uint8_t { code, directive, condition, macro_name, macro };

  void add_sign(std::string_view sign) {
    if (line_ == Line::code && sign == "#") line_ = Line::directive;
    if (line_ == Line::code && contains("{}();", sign)) tokens_.push_back(sign);
    if (sign != "\n") return;
    if (line_ == Line::macro) tokens_.emplace_back("}");
    if (line_ == Line::condition) tokens_.insert(tokens_.end(), {")", ";"});
    line_ = Line::code;
  }

  void add_word(std::string_view word) {
    if (word.ends_with('R') && text_.starts_with('"')) {
      constexpr std::size_t kLongestMark = 16;
      const std::string_view mark = text_.substr(1, kLongestMark);
      skip_past(text_, fmt::format("){}\"", mark.substr(0, mark.find('('))));
    } else if (line_ == Line::directive && word == "include") {
      text_.remove_prefix(std::min(text_.size(), text_.find_first_not_of(" \t\"<")));
      const std::string_view path = text_.substr(0, text_.find_first_of("\">\r\n"));
      if (contains(file_name_of(path), ".")) tokens_.push_back(file_name_of(path));
      text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
    } else if (line_ == Line::directive && word == "define") {
      line_ = Line::macro_name;
    } else if (line_ == Line::directive) {
      if (!word.starts_with("if") && word != "elif") {
        text_.remove_prefix(std::min(text_.find('\n'), text_.size()));
        return;
      }
      tokens_.insert(tokens_.end(), {";", "("});
      line_ = Line::condition;
    } else if (line_ == Line::macro_name && !word.empty()) {
      tokens_.insert(tokens_.end(), {";", word, "(", ")", "{"});
      line_ = Line::macro;
    } else if (opens_scope(word)) {
      if (line_ == Line::code) tokens_.emplace_back("class");
    } else if (!word.empty() && !is_keyword(word)) {
      tokens_.push_back(word);
    }
  }

  std::string_view text_;
  Tokens tokens_;
  Line line_ = Line::code;
};

// Past the bracket that closes the one at `at`.
Tokens::const_iterator past_closing(Tokens::const_iterator at, Tokens::const_iterator end) {
  const std::string_view opening = *at;
  const std::string_view closing = opening == "{" ? "}" : ")";
  for (int depth = 0; at != end;) {
    depth += *at == opening ? 1 : *at == closing ? -1 : 0;
    if (++at; depth == 0) break;
  }
  return at;
}

}  // namespace

Tokens tokens_of(std::string_view text) { return Tokenizer(text).run(); }

bool is_identifier(std::string_view token) {
  return is_word_letter(token.at(0)) && token != "class" && !contains(token, ".");
}

Tokens declared_words(const Tokens& tokens) {
  Tokens words;
  bool is_function = false;
  bool is_scope = false;
  for (auto at = tokens.begin(); at != tokens.end();) {
    auto next = at + 1;
    if (*at == "(") {
      is_function = true;
      // A macro may declare its argument, and a pointer to a function has its name in brackets.
      const bool may_declare =
          (at != tokens.begin() && upper(at[-1]) == at[-1] && is_identifier(at[-1])) ||
          (tokens.end() - at > 3 && at[2] == ")" && at[3] == "(");
      if (!may_declare) next = past_closing(at, tokens.end());
    } else if (*at == "{" || *at == "}" || *at == ";") {
      if (*at == "{" && is_function && !is_scope) next = past_closing(at, tokens.end());
      is_function = is_scope = false;
    } else if (is_identifier(*at)) {
      words.push_back(*at);
    }
    is_scope = is_scope || *at == "class";
    at = next;
  }
  return words;
}

Tokens words_defining(const Tokens& tokens, std::string_view word, bool needs_body) {
  std::set<const char*> declarations;
  for (const std::string_view declared : declared_words(tokens)) {
    if (declared == word) declarations.insert(declared.data());
  }
  Tokens words;
  for (auto start = tokens.begin(); start != tokens.end(); ++start) {
    if (!declarations.contains(start->data())) continue;
    auto end = std::find_if(start, tokens.end(), [](auto token) {
      return token == "{" || token == "}" || token == ";";
    });
    const bool has_body = end != tokens.end() && *end == "{";
    if (has_body) end = past_closing(end, tokens.end());
    if (has_body || !needs_body) std::copy_if(start, end, std::back_inserter(words), is_identifier);
  }
  return words;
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
    if (depth == 0) name += letter;
    if (depth == 0 && letter == ' ') name.clear();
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
