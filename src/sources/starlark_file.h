#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "util/text.h"

namespace jaxstack {

// A Starlark file as tokens, with edits that leave the rest of its layout alone.
class StarlarkFile {
 public:
  struct Token {
    bool is_string = false;
    std::string text;  // A string's is what stands between its quotes.
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  StarlarkFile(std::string text, std::string file_name);

  const std::string& text() const { return text_; }
  const std::string& name() const { return file_name_; }
  const std::vector<Token>& tokens() const { return tokens_; }
  // Whether there is such a token, and it is this name or sign.
  bool is(std::size_t index, std::string_view text) const;
  bool starts_line(std::size_t index) const;
  // The bracket that closes the one at `open`; the number of tokens if none does.
  std::size_t closing(std::size_t open) const;

  // The text with new contents for some strings, by the index of their token.
  std::string with_strings(const std::map<std::size_t, std::string>& contents) const;
  // The text without these strings, which are items of lists.
  std::string without_items(const std::set<std::size_t>& strings) const;
  // The text with one more string at the end of the list between these brackets.
  std::string with_item(std::size_t open, std::size_t close, const std::string& item) const;
  // The text with more arguments after the one whose name and last token these are.
  std::string with_arguments(std::size_t name, std::size_t last, const Strings& arguments) const;

 private:
  std::string indent_of(std::size_t index) const;
  std::string newline() const { return contains(text_, "\r\n") ? "\r\n" : "\n"; }

  std::string text_;
  std::string file_name_;
  std::vector<Token> tokens_;
};

// A string, a number, or a list of them.
struct StarlarkValue {
  bool is_list = false;
  Strings items;                        // One, unless it is a list.
  std::set<std::size_t> literals = {};  // The string tokens that it was made from.
  // The `[` of the list that ends it, where nothing else uses that list.
  std::optional<std::size_t> own_list = {};
};

struct StarlarkArgument {
  std::size_t first = 0;  // Its tokens, with its name.
  std::size_t last = 0;
  std::optional<StarlarkValue> value;  // Empty if it is beyond `top_level_calls`.
};

struct StarlarkCall {
  std::string function;
  std::map<std::string, StarlarkArgument> arguments;  // Those without a name are "0", "1", ...

  // The argument's strings; none if it is absent or not known.
  Strings strings(const std::string& name) const;
  // The first of those, or "".
  std::string string(const std::string& name) const;
};

// The statements that call a function, with arguments worked out from literals, constants, lists,
// `+`, `%` and `.format`.
std::vector<StarlarkCall> top_level_calls(const StarlarkFile& file);

}  // namespace jaxstack
