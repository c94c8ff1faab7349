#include "hot/compiler.h"

#include "bazel/last_build.h"
#include "hot/background.h"
#include "hot/quick_compile.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

constexpr int kObjectVersion = 1;

}  // namespace

HotCompiler::HotCompiler(const Context& context, const PlannedCompile& planned)
    : context_(context),
      planned_(planned),
      job_(planned.job),
      step_(planned.step),
      outputs_(planned.outputs),
      folder_(HotFolders(context.workspace).objects() / job_.key()) {}

// All that it read must be as it was, or an edit that is known.
void HotCompiler::check_bazels_inputs() {
  if (step_.dependency_file.empty()) throw NeedsBazel(refused::kNoDependencyFile, name());
  outputs_.require_unchanged(step_.dependency_file);
  known_ = read_dependencies(job_.execution_root / step_.dependency_file, folder_);
  Strings files = known_;
  if (contains(job_.action.arguments[0], "/")) files.push_back(job_.action.arguments[0]);
  for (const std::string& file : files) {
    struct stat info {};
    if (stat((job_.execution_root / file).c_str(), &info) != 0)
      throw NeedsBazel(refused::kInputMoved, file);
    if (change_time(info) > context_.started) throw SavedMeanwhile();
    if (outputs_.is_newer(info) &&
        !context_.sources.accounts_for(fs::canonical(job_.execution_root / file)))
      throw NeedsBazel(refused::kChangedOutside, file);
  }
}

Strings HotCompiler::system_folders() const {
  const std::string listed =
      context_.runner
          .query(job_.command({"-E", "-v", "-x", job_.is_c() ? "c" : "c++", "/dev/null"}))
          .err;
  Strings folders;
  for (const std::string& line : split(listed, "\n")) {
    // Other such lines are the commands that the driver runs.
    if (std::error_code no; line.starts_with(" /") && fs::is_directory(line.substr(1), no))
      folders.push_back(line.substr(1) + "/");
  }
  return folders;
}

// Bazel refuses a header that no dependency of the rule declares, and only it knows which do.
void HotCompiler::check_new_includes(const Strings& files) const {
  Strings added;
  std::set_difference(files.begin(), files.end(), known_.begin(), known_.end(),
                      std::back_inserter(added));
  if (added.empty()) return;
  const Strings folders = system_folders();
  // A precompiled header may have another spelling of a path.
  std::set<fs::path> real;
  for (const std::string& file : known_)
    real.insert(fs::weakly_canonical(job_.execution_root / file));
  for (const std::string& file : added) {
    const auto holds_it = [&](const std::string& folder) { return file.starts_with(folder); };
    if (std::none_of(folders.begin(), folders.end(), holds_it) &&
        !real.contains(fs::weakly_canonical(job_.execution_root / file)))
      throw NeedsBazel(refused::kNewInclude, name(), fs::path(file).filename().string());
  }
}

// Bazel's own object is the first specimen, if only the source has changed since.
void HotCompiler::ensure_specimen(QuickCompiler& quick) const {
  Strings headers = known_;
  std::erase(headers, job_.source);
  if (!quick.has_specimen() && planned_.has_bazels_flags &&
      !job_.was_written_since(headers, outputs_.finished)) {
    outputs_.require_unchanged(step_.object);
    if (const std::optional<std::string> text =
            planned_.wheel_build->text_of(context_.runner, context_.workspace,
                                          fs::weakly_canonical(job_.execution_root / job_.source)))
      quick.keep_specimen(*text, job_.execution_root / step_.object, known_);
  }
}

void HotCompiler::start_headers() const {
  // One for a header's dependent would be out of date with the next edit of that.
  if (!planned_.is_edited) return;
  const std::string objects = job_.execution_root / step_.dependency_file;
  make_headers_later(context_.runner, context_.workspace, job_,
                     escape_pattern(objects.substr(0, objects.rfind("/_objs/"))) + "/_objs/*/*.d");
}

QuickCompiler HotCompiler::quick_compiler() const {
  const HotFolders folders(context_.workspace);
  return {context_.runner, job_, folders.headers(), folders.specimens()};
}

void HotCompiler::look_ahead() {
  check_bazels_inputs();
  QuickCompiler quick = quick_compiler();
  ensure_specimen(quick);
  start_headers();
}

HotObject HotCompiler::compile() {
  check_bazels_inputs();
  const fs::path object = folder_ / fs::path(step_.object).filename();
  const fs::path record_file = folder_ / "object.json";
  const auto signature = [&](const Strings& files) {
    return fmt::format("{} {} {}", outputs_.finished, job_.signature_of(files),
                       file_signature(object));
  };
  if (const std::optional<Json> kept = load_state(record_file, kObjectVersion);
      kept && kept->value("signature", "") == signature(kept->value("files", Strings())))
    return {object, kept->value("digest", "")};
  fs::remove_all(folder_);
  fs::create_directories(folder_);

  const std::string text = read_file(job_.execution_root / job_.source);
  // No dependency file tells what that reads.
  if (contains(text, "incbin")) throw NeedsBazel(refused::kEmbeds, name());
  QuickCompiler quick = quick_compiler();
  ensure_specimen(quick);
  // A plain compile leaves a core free. One through a neighbour's header has its proof there.
  const bool has_header = !quick.is_prepared() && quick.has_header();
  if (!has_header) start_headers();
  // That finds a new include in a fraction of the time that the compile would take.
  if (!quick.has_includes_of(text) &&
      context_.runner.query(job_.command({"-M", "-MF", folder_ / "includes.d", job_.source})).ok())
    check_new_includes(read_dependencies(folder_ / "includes.d", folder_));

  const auto [is_ok, messages, files] = quick.compile(object, context_.started);
  if (has_header) start_headers();
  if (job_.was_written_since(known_, context_.started)) throw SavedMeanwhile();
  if (!is_ok && may_be_spurious(messages, !context_.workspace.settings.hot.optimize))
    throw NeedsBazel(refused::kDoubtfulError, name());
  if (!messages.empty() && (!is_ok || !context_.runner.console().quiet()))
    Console::relay(with_real_locations(messages, planned_.roots));
  if (!is_ok) {
    throw MistakeInSource(fmt::format("compiling {} failed; nothing was installed", name()),
                          "mend what the compiler reports above, then run the command again");
  }
  check_new_includes(files);
  const std::string digest = crc64_of(File::open(object));
  const Json record = {{"signature", signature(files)}, {"files", files}, {"digest", digest}};
  if (job_.was_written_since(files, context_.started)) throw SavedMeanwhile();
  save_state(record_file, kObjectVersion, record);
  return {object, digest};
}

}  // namespace jaxstack
