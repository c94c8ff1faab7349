#pragma once

#include <string>
#include <string_view>

namespace jaxstack {

// A digest of a source's directives, and of its tokens outside the bodies of functions. An edit
// that leaves it the same declares nothing that a header could see.
std::string outline_of(std::string_view source);

// Whether a source's own text declares something that the templates of its headers might use: an
// overload that they call, a specialisation, or a class that they only name. Both texts have been
// preprocessed. It errs towards true.
bool may_change_templates(std::string_view own, std::string_view headers);

}  // namespace jaxstack
