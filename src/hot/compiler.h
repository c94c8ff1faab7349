#pragma once

#include <functional>
#include <string>

#include "hot/compile_job.h"
#include "hot/edits.h"
#include "hot/way.h"
#include "tools/bazel_messages.h"

namespace jaxstack {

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
    fs::path objects;
    fs::path headers;
    const PresentSources& sources;
    std::int64_t started = 0;  // By the file system's clock, before the sources were read.
    // Called if the source has no precompiled header that it can use.
    std::function<void(const CompileJob&)> ask_for_header;
  };

  HotCompiler(const Context& context, const CompileJob& job, const CompileStep& step,
              BuildOutputs outputs, MessageRoots roots);

  // Shows the compiler's messages. Throws MistakeInSource if they are final.
  HotObject compile();

 private:
  void check_bazels_inputs();
  void check_new_includes(const Strings& files) const;
  Strings system_folders() const;
  std::optional<std::string> preprocess() const;
  std::string name() const { return fs::path(job_.source).filename(); }

  const Context& context_;
  const CompileJob& job_;
  const CompileStep& step_;
  BuildOutputs outputs_;
  MessageRoots roots_;
  fs::path folder_;
  Strings known_;  // The files that Bazel's own compile read, in order.
};

// Whether a compiler's messages may be owed to `-O0`, a precompiled header or a file that Bazel has
// yet to make, and not to the source.
bool may_be_spurious(std::string_view messages);

}  // namespace jaxstack
