#pragma once

#include <set>

#include "hot/compile_job.h"
#include "prebuilt/changes.h"
#include "util/scratch.h"

namespace jaxstack {

// A view of the whole file system in which the changed files are as the base has them, so that any
// compiler can make a source's unedited twin while the checkout stays as it is. Only the folders on
// the way to those files are real. All else is a link.
class ShadowTree {
 public:
  // `spellings` are further absolute paths by which the job reaches a changed file.
  ShadowTree(const Originals& originals, CompileJob job, const std::set<fs::path>& spellings);

  // The same compile in the view, with the same `__FILE__` everywhere.
  const CompileJob& job() const { return job_; }
  // What an absolute path in the view stands for. Any other is given back.
  fs::path outside(const fs::path& path) const;

 private:
  fs::path inside(const fs::path& path) const { return folder_.path().string() + path.string(); }
  void open_ancestors(const fs::path& real);
  void open_along(const fs::path& spelling);
  std::string redirect(const std::string& path);
  void redirect_arguments(const std::set<fs::path>& spellings);
  void fill(const fs::path& folder) const;

  const Originals& originals_;
  CompileJob job_;
  ScratchFolder folder_;
  std::set<fs::path> opened_;  // The real folders that are real in the view too.
};

}  // namespace jaxstack
