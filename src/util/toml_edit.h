#pragma once

#include <string>
#include <string_view>

namespace jaxstack {

// A TOML basic string.
std::string toml_quote(std::string_view text);

// The text with `dotted_key` set to `value` (in TOML syntax); comments and layout stay.
std::string set_toml_value(const std::string& text, const std::string& file_name,
                           const std::string& dotted_key, const std::string& value);

}  // namespace jaxstack
