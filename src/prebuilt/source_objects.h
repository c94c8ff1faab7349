#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "binary/object_file.h"
#include "hot/compile_job.h"
#include "prebuilt/changes.h"
#include "workspace/workspace.h"

namespace jaxstack {

// One source, compiled with the release's own flags.
struct SourceObject {
  std::unique_ptr<ObjectFile> object;
  std::string digest;
  std::vector<fs::path> reads;  // The real paths of the source and its headers, in order.

  bool has_read(const fs::path& file) const {
    return std::binary_search(reads.begin(), reads.end(), file);
  }
};

// Compiles sources as they are and as the base has them. An object is kept for as long as the
// files that it was made from have the same content. The caller holds the workspace's lock.
class SourceObjects {
 public:
  enum class Version : std::uint8_t { edited, twin };
  using Request = std::pair<CompileJob, Version>;

  // A file of the checkouts that is written after `started` gives SavedMeanwhile.
  SourceObjects(const Runner& runner, const Workspace& workspace, const PublishedBase& base,
                const Originals& originals, std::int64_t started)
      : runner_(runner),
        workspace_(workspace),
        base_(base),
        originals_(originals),
        started_(started) {}

  // Side by side. The messages about an edited source are shown at once.
  void compile(const std::vector<Request>& requests);
  // Whether `compile` has been asked for it.
  bool has(const CompileJob& job, Version version) const {
    return objects_.contains({job.key(), version});
  }
  bool has_failed(const CompileJob& job, Version version) const {
    return std::holds_alternative<Error>(objects_.at({job.key(), version}));
  }
  // Throws the Error of one that has failed.
  const SourceObject& get(const CompileJob& job, Version version) const;
  // The real paths of all that the objects of edited sources were made from.
  std::set<std::string> read_by_edits() const;
  // Whether it was made from a changed file.
  bool is_affected(const SourceObject& object) const;

 private:
  class Maker;

  const Runner& runner_;
  const Workspace& workspace_;
  const PublishedBase& base_;
  const Originals& originals_;
  std::int64_t started_;
  std::map<std::pair<std::string, Version>, std::variant<SourceObject, Error>> objects_;
};

}  // namespace jaxstack
