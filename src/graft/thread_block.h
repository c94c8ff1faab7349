#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graft/graft_plan.h"

namespace jaxstack {

// The image from which each thread gets its thread-local variables, where a graft adds to them or
// changes their values. The library's own keep their offsets, and new ones follow.
class ThreadBlock {
 public:
  // Gives the plan's new variables their offsets.
  ThreadBlock(const BaseLibrary& base, GraftPlan& plan);

  bool is_needed() const { return is_needed_; }
  std::uint64_t alignment() const { return alignment_; }
  // With the library's own values, and room for the pieces.
  std::string& image() { return image_; }
  // The library's own that still hold, from the start of the image.
  const std::vector<Elf64_Rela>& relocations() const { return relocations_; }

 private:
  bool is_needed_;
  std::uint64_t alignment_ = 1;
  std::string image_;
  std::vector<Elf64_Rela> relocations_;
};

}  // namespace jaxstack
