#pragma once

#include <optional>

#include "hot/folders.h"
#include "hot/precompiled_header.h"

namespace jaxstack {

// What a compile has printed and read.
struct Compiled {
  bool is_ok = false;
  std::string messages;
  Strings files;  // From the execution root, in order.
};

// Compiles one job's source to the code that its plain command gives, through a precompiled header
// where one is proved to give that too.
class QuickCompiler {
 public:
  // `headers` and `specimens` are folders that all jobs share.
  QuickCompiler(const Runner& runner, const CompileJob& job, const fs::path& headers,
                const fs::path& specimens);

  // Whether a text of the source is kept with its plain object, for the headers as they are now.
  bool has_specimen() const { return specimen_.has_value(); }
  // Whether there is a header that a compile could try.
  bool has_header() const { return specimen_ && !store_.usable(job_, specimen_->files).empty(); }
  // Whether that text starts with the same directives as this one.
  bool has_includes_of(const std::string& text) const;
  // Keeps one. The object was made from these files, which have not changed since, but for the
  // source.
  void keep_specimen(const std::string& text, const fs::path& object, Strings files);

  // Writes the object, and its working files beside it. A plain compile becomes the specimen unless
  // a file was written after `started`.
  Compiled compile(const fs::path& object, std::int64_t started, const Strings& options = {});

  // Compiles these files now, each as it was last compiled, for a `compile` that is about to ask.
  static void compile_ahead(const Runner& runner, const fs::path& headers,
                            const fs::path& specimens, const Strings& files);

  // Whether `prepare` has nothing left to try.
  bool is_prepared() const;
  // Makes and proves the source's own header, and one for the sources with these dependency files.
  // Only one process may do this at a time.
  void prepare(const std::vector<fs::path>& neighbours, std::uint64_t most_bytes);

 private:
  struct Specimen {
    std::string text;
    Strings files;  // Without the source.
    std::string signature;
    std::string object;  // Its name in the folder.
  };
  // What the preprocessor says of a text with a header.
  enum class Fit : std::uint8_t { none, only_lazy, any };

  Compiled compile_now(const std::string& text, const fs::path& object, std::int64_t started,
                       const Strings& options);
  std::string key_of(const std::string& text, const Strings& options, const Strings& files) const;
  std::optional<PrecompiledHeader> choose_header(const std::string& text,
                                                 const fs::path& folder) const;
  std::optional<Compiled> compile_through(const PrecompiledHeader& header, const std::string& text,
                                          const fs::path& object, const Strings& options) const;
  Outcome run(const PrecompiledHeader* header, const std::string& text, const fs::path& folder,
              Strings options) const;
  Fit fit_of(const PrecompiledHeader& header, const std::string& text,
             const fs::path& folder) const;
  bool fits(const PrecompiledHeader& header, const std::string& text, const fs::path& folder) const;
  bool is_proved(const PrecompiledHeader& header, const fs::path& folder) const;
  void prepare_shared(const PrecompiledHeader& own, const std::vector<fs::path>& neighbours) const;
  fs::path verdict_file(const PrecompiledHeader& header, const std::string& question) const;
  fs::path prepared_file() const;

  const Runner& runner_;
  const CompileJob& job_;
  HeaderStore store_;
  fs::path folder_;
  std::optional<Specimen> specimen_;
};

// Whether a compiler's errors may be owed to something else than the source: a file that Bazel has
// yet to make, a compiler that died, or with `is_altered` a precompiled header or other flags.
bool may_be_spurious(std::string_view messages, bool is_altered);

}  // namespace jaxstack
