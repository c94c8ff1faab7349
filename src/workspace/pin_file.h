#pragma once

#include <optional>
#include <string>
#include <vector>

#include "util/text.h"

namespace jaxstack {

// The Starlark file in which a stack pins one repository and lists its patches.
class PinFile {
 public:
  PinFile(std::string text, std::string file_name);

  // The value of the first constant whose name ends in COMMIT; "" if there is none.
  std::string commit() const;
  // The labels in `patch_file` or `patches`, in order.
  Strings patch_labels() const;
  // Whether Bazel hands the patches to GNU patch, which allows fuzz.
  bool uses_gnu_patch() const;
  // The text with one more patch at the end of the list.
  std::string with_patch(const std::string& label, const std::string& repository) const;

 private:
  struct Token {
    bool is_string = false;
    std::string text;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  bool is(std::size_t index, std::string_view text) const;
  // The index of the first token of the value assigned to `name`.
  std::optional<std::size_t> value_of(std::string_view name) const;
  // The indexes of the list's brackets.
  std::optional<std::pair<std::size_t, std::size_t>> patch_list() const;
  std::string indent_at(std::size_t offset) const;

  std::string text_;
  std::string file_name_;
  std::vector<Token> tokens_;
};

}  // namespace jaxstack
