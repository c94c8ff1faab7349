#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "hot/compile_job.h"
#include "util/lock.h"
#include "util/text.h"

namespace jaxstack {

// Some includes, compiled ahead with one job's flags. Any job of that kind may try it.
struct PrecompiledHeader {
  fs::path folder = {};
  std::string source = {};      // Whose preamble it is; "" for one that is made to be shared.
  std::string directives = {};  // That preamble's.
  bool is_eager = false;  // Whether it holds the instances of the templates that its headers use.
  bool is_clang = false;
  Strings files = {};          // The headers in it, in order.
  std::string signature = {};  // Of those. Empty if it could not be made, or had to go.

  fs::path text_file() const { return folder / "preamble.h"; }
  // GCC looks for this name beside the text. So would Clang, also when it is only to preprocess.
  fs::path compiled_file() const { return folder / (is_clang ? "compiled" : "preamble.h.gch"); }
  // With which a compile starts from it.
  Strings options() const;
};

// The folder of precompiled headers. None changes once it has been made.
class HeaderStore {
 public:
  HeaderStore(const Runner& runner, fs::path folder)
      : runner_(runner), folder_(std::move(folder)) {}

  // Those of the job's kind whose files are as they were, and that read only some of `files`.
  std::vector<PrecompiledHeader> usable(const CompileJob& job, const Strings& files) const;
  // Compiles the text, unless that has been tried with the headers as they are. `wanted` says what
  // the header is for. Only one process may do this at a time.
  std::optional<PrecompiledHeader> make(const CompileJob& job, const std::string& text,
                                        PrecompiledHeader wanted) const;
  // Removes the headers that were used longest ago until the rest take no more than this. One that
  // is larger all by itself is not made again.
  void limit(std::uint64_t bytes) const;

 private:
  const Runner& runner_;
  fs::path folder_;
};

// What a compiler has printed for `-E -dD`.
struct Preprocessed {
  // Equal for two that have the same statements and end with the same macros, in whatever order
  // their headers were read.
  std::uint64_t digest = 0;
  std::string own;      // The lines of the source itself.
  std::string headers;  // All others.
  bool is_clang = false;

  static Preprocessed read(std::string_view output, const std::string& source);
};

// From a source's `-E -dI`: the `#include` lines that bring in as much of it as they can, and only
// files that are among these. They stand by themselves, in no particular folder.
std::string includes_within(std::string_view output, const std::set<std::string>& files);

}  // namespace jaxstack
