#pragma once

#include <deque>
#include <set>
#include <vector>

#include "graft/proof.h"
#include "prebuilt/grafts.h"
#include "prebuilt/published.h"
#include "prebuilt/source_objects.h"

namespace jaxstack {

// One compile of a source, held against one library.
struct LibrarySource {
  fs::path file;
  CompileJob job;
  const SourceObject* twin = nullptr;  // Null for a new file.
  std::optional<Proof> proof = {};     // Nothing if the library has none of it.
  // What the library is to get; null if it has that already.
  const SourceObject* edited = nullptr;

  std::string name() const { return file.filename(); }
};

// Compiles sources, and proves them against one library. A `.o` file is taken as it is.
class LibrarySources {
 public:
  using Found = std::vector<const LibrarySource*>;

  LibrarySources(const GraftContext& context, const Originals& originals, SourceObjects& objects,
                 PublishedLibrary& library, Timings& timings)
      : context_(context),
        originals_(originals),
        objects_(objects),
        library_(library),
        timings_(timings) {}

  const GraftContext& context() const { return context_; }
  const Originals& originals() const { return originals_; }
  PublishedLibrary& library() const { return library_; }

  // Those of these sources that the library has, as they were and as they are. Throws
  // `needs_own_build` for one that it has in another form.
  Found proved(const std::vector<fs::path>& files);
  // The same, and also those that it lacks, as objects to be added.
  Found proved_or_added(const std::vector<fs::path>& files);

  // The sources that may have a command: the database's, or else the checkouts' and those that
  // stand beside these headers. Tests and device code are left out.
  std::vector<fs::path> candidates(const std::vector<fs::path>& headers) const;
  // Whether the checkouts have several sources of its name, which a library does not tell apart.
  bool has_namesakes(const fs::path& file);
  // A file's text in the base; "" if it has none.
  std::string base_text(const fs::path& file) const;

 private:
  bool is_of_another_build(const fs::path& file);
  void take(const std::vector<fs::path>& files);
  bool is_new(const fs::path& file) const {
    return originals_.contains(file) && !originals_.at(file);
  }
  // Of one file's twins, those that pass, or else the first.
  std::vector<LibrarySource> prove_each(std::vector<LibrarySource> twins) const;
  void compile_edits(const std::vector<LibrarySource*>& sources);

  const GraftContext& context_;
  const Originals& originals_;
  SourceObjects& objects_;
  PublishedLibrary& library_;
  Timings& timings_;
  std::map<fs::path, std::vector<LibrarySource>> sources_;
  std::deque<SourceObject> members_;
  std::multiset<std::string> names_;
};

// The C and C++ sources that git knows in the base's checkouts.
std::set<fs::path> tracked_sources(const Runner& runner, const PublishedBase& base);

// Whether it is a header of the C or C++ library, or of the compiler.
bool is_standard_header(const fs::path& header);

}  // namespace jaxstack
