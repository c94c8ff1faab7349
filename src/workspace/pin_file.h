#pragma once

#include <functional>
#include <map>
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

  // The first string that is the URL of an archive or a repository; "" if there is none.
  std::string url() const;
  // The text with another commit. `checksum` is asked only if the file has one.
  std::string with_pin(const std::string& before, const std::string& after,
                       const std::function<std::string()>& checksum) const;
  // The same for a MODULE.bazel's override of that module; `checksum` gets the archive's URL.
  std::string with_override(const std::string& module, const std::string& commit,
                            const std::function<std::string(const std::string&)>& checksum) const;
  // The text without the labels of these files; with `module`, only in its override.
  std::string without_patches(const Strings& names, const std::string& module = "") const;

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
  // The indexes of the brackets of the call with `module_name = "module"`; equal if there is none.
  std::pair<std::size_t, std::size_t> override_of(const std::string& module) const;
  // The text with new contents for some strings, by the index of their token.
  std::string with_strings(const std::map<std::size_t, std::string>& contents) const;
  std::string indent_at(std::size_t offset) const;

  std::string text_;
  std::string file_name_;
  std::vector<Token> tokens_;
};

}  // namespace jaxstack
