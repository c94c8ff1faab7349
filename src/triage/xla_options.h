#pragma once

#include "triage/trials.h"

namespace jaxstack {

// The XLA flags of one build, as its own library describes them.
struct XlaOptions {
  struct Flag {
    std::string kind;  // "switch", "number", "choice" or "list".
    std::string value;
  };
  std::map<std::string, Flag> flags;
  bool dumps_emitters = false;
  bool numbers_passes = false;  // Whether one run of a pass can be left out.

  // Empty if the build does not tell.
  static XlaOptions of(TrialRunner& trials, const Subject& subject);

  // The subject with what makes it dump its LLVM IR too.
  Subject dumping(const Subject& subject) const {
    return subject.with(dumps_emitters ? "--xla_dump_emitter_re=llvm" : "");
  }
  // For a platform such as "cpu": each flag that restores a default of the earlier build.
  Strings restoring(const XlaOptions& earlier, const std::string& platform) const;
  // Each flag that turns off something that is on by default.
  Strings turning_off(const std::string& platform) const;
};

// "xla_cpu_ftz" for "--xla_cpu_ftz=false".
inline std::string flag_name(const std::string& flag) { return flag.substr(2, flag.find('=') - 2); }

}  // namespace jaxstack
