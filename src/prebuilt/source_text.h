#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jaxstack {

// C++ read as text. It only chooses which files are worth a compile, and a proof then decides.

// The identifiers of a text, its braces and semicolons, and the file name of each `#include`.
// Comments, literals and keywords are left out.
std::vector<std::string_view> tokens_of(std::string_view text);

// Whether the text has this word, and not only as a part of a longer one.
bool has_word(std::string_view text, std::string_view word);

// The identifiers that name a symbol in its source, outermost first: {"xla", "Shape", "rank"}.
std::vector<std::string> identifiers_of(std::string_view symbol);

// How likely it is that a source defines the symbol with these identifiers; zero if it cannot.
int likelihood_of_definition(std::string_view text, const std::vector<std::string>& identifiers);

}  // namespace jaxstack
