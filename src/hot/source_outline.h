#pragma once

#include <string>
#include <string_view>

namespace jaxstack {

// The directives with which a source starts, up to its last `#include` among them. It is only a
// guess at what is worth precompiling, which the preprocessor must confirm.
struct Preamble {
  std::string text;        // With open conditions closed; "" if the source includes nothing there.
  std::string directives;  // The same without comments and empty lines.
  std::string rest;        // The source without it, on the same lines. Open conditions stay.

  static Preamble of(std::string_view source);
};

// A digest of a source's directives, and of its tokens outside the bodies of functions. An edit
// that leaves it the same declares nothing that a header could see.
std::string outline_of(std::string_view source);

// Whether a source's own text declares something that the templates of its headers might use: an
// overload that they call, a specialisation, or a class that they only name. Both texts have been
// preprocessed. It errs towards true.
bool may_change_templates(std::string_view own, std::string_view headers);

}  // namespace jaxstack
