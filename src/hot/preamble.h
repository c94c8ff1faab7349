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

// Where the comment that starts at `at` ends; `at` itself if none does.
std::size_t past_comment(std::string_view text, std::size_t at);
// Where the directive that starts there ends, before its line break.
std::size_t end_of_directive(std::string_view text, std::size_t at);

}  // namespace jaxstack
