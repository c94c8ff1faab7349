#include "hot/library_maker.h"

#include "binary/search_path_edit.h"
#include "graft/graft.h"
#include "graft/graft_folder.h"
#include "graft/replacement.h"
#include "hot/link_baseline.h"
#include "hot/replayed_link.h"

namespace jaxstack {
namespace {

StagedFile make_graft(const Runner& runner, const LinkJob& job, const GraftFolder& folder,
                      const SearchPath& search_path, const fs::path& result) {
  LinkBaseline::refuse_ungraftable(job);
  LinkIndex::ensure(job);
  LinkBaseline baseline(runner, job, folder.ensure_index());
  StagedFile staged = {
      result,
      folder.write(graft(baseline, {search_path, job.has_lines, job.merges_constants}), result)};
  job.outputs.require_unchanged(job.step.output);
  return staged;
}

StagedFile make_link(const Runner& runner, const LinkJob& job, const SearchPath& search_path,
                     const fs::path& result) {
  fs::rename(replay_link(runner, job), result);
  fs::remove_all(job.folder / "link");
  const File library = open_to_edit(result);
  write_edits(library, plan_search_path(ElfFile(result), search_path), library);
  return {result, sha256_of(library)};
}

}  // namespace

void prepare_graft(const LinkJob& job) {
  const GraftFolder folder(job.library(), job.folder);
  const FileLock lock = folder.lock();
  try {
    LinkBaseline::refuse_ungraftable(job);
    folder.ensure_index();
    LinkIndex::ensure(job);
    folder.ensure_spare();
  } catch (const CannotGraft&) {
    return;  // The graft will say why.
  }
}

bool is_prepared(const LinkJob& job) {
  try {
    LinkBaseline::refuse_ungraftable(job);
  } catch (const CannotGraft&) {
    return true;
  }
  return LinkIndex::exists(job) && GraftFolder(job.library(), job.folder).is_prepared();
}

MadeLibrary make_library(const Runner& runner, const LinkJob& job, const SearchPath& search_path,
                         const std::string& obstacle) {
  for (const auto& entry : job.replaced) {
    if (const ObjectFile object(entry.second.file); has_device_code(object))
      throw NeedsBazel(refused::kDeviceCode, std::string(object.source_name()));
  }
  const GraftFolder folder(job.library(), job.folder);
  const FileLock lock = folder.lock();
  const fs::path result = folder.new_name();
  std::string reason = obstacle;
  try {
    if (reason.empty())
      return {make_graft(runner, job, folder, search_path, result), Way::graft, ""};
  } catch (const CannotGraft& refusal) {
    reason = refusal.what();
  }
  try {
    return {make_link(runner, job, search_path, result), Way::link, reason};
  } catch (const CannotGraft& refusal) {
    throw NeedsBazel(refusal);
  }
}

}  // namespace jaxstack
