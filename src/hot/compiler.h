#pragma once

#include <string>

#include "bazel/last_build.h"
#include "hot/edits.h"
#include "hot/quick_compile.h"
#include "hot/way.h"
#include "tools/bazel_messages.h"

namespace jaxstack {

// One source that must be compiled again.
struct PlannedCompile {
  CompileJob job;
  CompileStep step;
  BuildOutputs outputs;
  MessageRoots roots;
  std::string shown;  // Its path as the user would type it.
  const LastBuild* wheel_build = nullptr;
  bool has_bazels_flags = false;
  bool is_edited = false;  // Whether the source itself is, and not only a header of it.
};

// An object that stands in for one of Bazel's.
struct HotObject {
  fs::path file;
  std::string digest;
};

// Compiles one source with Bazel's command, into a folder of its own that keeps the latest object.
class HotCompiler {
 public:
  // What all compiles of one refresh share.
  struct Context {
    const Runner& runner;
    const Workspace& workspace;
    const PresentSources& sources;
    std::int64_t started = 0;  // By the file system's clock, before the sources were read.
  };

  HotCompiler(const Context& context, const PlannedCompile& planned);

  // Shows the compiler's messages. Throws MistakeInSource if they are final.
  HotObject compile();
  // Starts the background work that makes its next compile quick.
  void look_ahead();

 private:
  void check_bazels_inputs();
  void check_new_includes(const Strings& files) const;
  Strings system_folders() const;
  QuickCompiler quick_compiler() const;
  void ensure_specimen(QuickCompiler& quick) const;
  void start_headers() const;
  std::string name() const { return fs::path(job_.source).filename(); }

  Context context_;
  const PlannedCompile& planned_;
  const CompileJob& job_;
  const CompileStep& step_;
  const BuildOutputs& outputs_;
  fs::path folder_;
  Strings known_;  // The files that Bazel's own compile read, in order.
};

}  // namespace jaxstack
