#pragma once

#include <functional>
#include <string>

#include "util/console.h"

namespace jaxstack {

// The seam that every change goes through: a process that changes something, a write, a download.
class Effects {
 public:
  virtual ~Effects() = default;
  // `line` is the command to paste, or a comment; "" for jaxstack's own bookkeeping.
  virtual void perform(const std::function<std::string()>& line,
                       const std::function<void()>& action) const = 0;
};

class RealEffects : public Effects {
 public:
  void perform(const std::function<std::string()>& /*line*/,
               const std::function<void()>& action) const override {
    action();
  }
};

// Prints each effect in its place.
class DryRun : public Effects {
 public:
  void perform(const std::function<std::string()>& line,
               const std::function<void()>& /*action*/) const override {
    if (const std::string text = line(); !text.empty()) Console::result(text);
  }
};

// Leaves each out without a word, for finding out what would fail.
class Rehearsal : public Effects {
 public:
  void perform(const std::function<std::string()>& /*line*/,
               const std::function<void()>& /*action*/) const override {}
};

}  // namespace jaxstack
