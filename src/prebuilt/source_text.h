#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jaxstack {

// C++ read as text. It only chooses which files are worth a compile, and a proof then decides.

// The identifiers of a text, the file name of each `#include`, and the signs `{}();`. Comments,
// literals and keywords are left out, but "class" stands for each that opens a scope. A macro's
// definition reads as a function's, and a condition stands in brackets.
using Tokens = std::vector<std::string_view>;
Tokens tokens_of(std::string_view text);
bool is_identifier(std::string_view token);

// The identifiers outside any function's parameters and body, among which is all that it declares.
Tokens declared_words(const Tokens& tokens);

// The identifiers from each declaration of a word up to its semicolon or the end of its braces.
// With `needs_body`, only where braces follow.
Tokens words_defining(const Tokens& tokens, std::string_view word, bool needs_body);

// Whether the text has this word, and not only as a part of a longer one.
bool has_word(std::string_view text, std::string_view word);

// The identifiers that name a symbol in its source, outermost first: {"xla", "Shape", "rank"}.
std::vector<std::string> identifiers_of(std::string_view symbol);

// How likely it is that a source defines the symbol with these identifiers; zero if it cannot.
int likelihood_of_definition(std::string_view text, const std::vector<std::string>& identifiers);

}  // namespace jaxstack
