#pragma once

#include "util/text.h"

namespace jaxstack {

// A program's text without metadata, and with names that depend only on its structure.
struct NormalText {
  Strings lines;  // Each value is named after its operation, with a number in its function.
  Strings bare;   // The same without those numbers, which one added line would shift.

  static NormalText of_stablehlo(std::string_view text);
  static NormalText of_hlo(std::string_view text);
  // The functions of several files, in an order that does not depend on how they were split.
  static NormalText of_llvm(const Strings& texts);

  bool operator==(const NormalText& other) const { return lines == other.lines; }
};

// A unified diff in which a line counts as changed only for more than its numbers, unless no other
// has changed. Empty if they are the same.
std::string diff_texts(const NormalText& before, const NormalText& after);

}  // namespace jaxstack
