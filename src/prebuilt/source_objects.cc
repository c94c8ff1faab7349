#include "prebuilt/source_objects.h"

#include "bazel/spoilt_outputs.h"
#include "host/memory.h"
#include "hot/background.h"
#include "hot/folders.h"
#include "hot/quick_compile.h"
#include "hot/way.h"
#include "prebuilt/published.h"
#include "prebuilt/shadow_tree.h"
#include "tools/bazel_messages.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/parallel.h"

namespace jaxstack {
namespace {

constexpr int kSourceObjectVersion = 1;

// A file that a compile has read.
struct ReadFile {
  std::string spelling;  // Absolute.
  std::string real;
  std::string signature = {};  // Empty for a changed file's original.
  std::uint64_t checksum = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadFile, spelling, real, signature, checksum)

struct ObjectRecord {
  std::string key;
  std::string digest;
  std::vector<ReadFile> files;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ObjectRecord, key, digest, files)

// A real file of XLA has dozens of warnings, which JAX's own build hides too.
std::string without_warnings(const std::string& messages) {
  Strings kept;
  Strings context;
  bool is_in_warning = false;
  for (const std::string& line : split(messages, "\n")) {
    if (matches_any({"In file included from *", "  * from *[,:]", "*: In *:", "*:   required *"},
                    line)) {
      context.push_back(line);
      continue;
    }
    if (contains(line, "error: ") || contains(line, ": warning: "))
      is_in_warning = !contains(line, "error: ");
    if (!is_in_warning) {
      append(kept, context);
      kept.push_back(line);
    }
    context.clear();
  }
  return join(kept, "\n");
}

}  // namespace

// Makes one object in a folder of its own, or finds it there.
class SourceObjects::Maker {
 public:
  Maker(const SourceObjects& all, CompileJob job, Version version)
      : all_(all),
        job_(version == Version::twin ? std::move(job)
                                      : for_edit(job, all.workspace_.settings.hot)),
        is_twin_(version == Version::twin),
        folder_(HotFolders(all.workspace_).objects() /
                (job_.key() + (is_twin_ ? "-twin" : "-edit"))),
        name_(fs::path(job_.source).filename()) {}

  SourceObject make() const {
    std::optional<ObjectRecord> record =
        load_state_as<ObjectRecord>(record_file(), kSourceObjectVersion);
    if (!record || record->key != key() || !still_holds(*record)) record = compile();
    SourceObject made = {std::make_unique<ObjectFile>(object_file()), record->digest, {}};
    for (const ReadFile& file : record->files) {
      made.reads.emplace_back(file.real);
      if (is_in_checkout(file.real) && !is_original(file)) require_older(file, all_.started_);
    }
    std::sort(made.reads.begin(), made.reads.end());
    if (!is_twin_ && is_edited_itself())
      make_headers_later(all_.runner_, all_.workspace_, job_, "");
    return made;
  }

 private:
  static CompileJob for_edit(const CompileJob& job, const HotSettings& settings) {
    return job.for_graft(settings.optimize || !settings.debug, settings.debug);
  }
  bool is_edited_itself() const {
    return all_.originals_.contains(fs::weakly_canonical(job_.execution_root / job_.source));
  }

  fs::path object_file() const { return folder_ / "object.o"; }
  fs::path dependency_file() const { return folder_ / "object.d"; }
  fs::path record_file() const { return folder_ / "object.json"; }
  bool is_original(const ReadFile& file) const {
    return is_twin_ && all_.originals_.contains(file.real);
  }
  bool is_in_checkout(const std::string& real) const {
    return std::any_of(all_.base_.sources.begin(), all_.base_.sources.end(), [&](const auto& each) {
      return real.starts_with(each.source.path.native() + "/");
    });
  }
  static void require_older(const ReadFile& file, std::int64_t time) {
    if (struct stat info{}; stat(file.spelling.c_str(), &info) != 0 || change_time(info) > time)
      throw SavedMeanwhile();
  }

  // A file that comes or goes may change which header an `#include` finds.
  std::string key() const {
    Json parts = {JAXSTACK_VERSION, job_.signature_of({}), file_signature(object_file())};
    for (const auto& [file, original] : all_.originals_) {
      if (!is_twin_ && (!original || !fs::exists(file))) parts.push_back(file);
    }
    return sha256(to_line(parts));
  }

  bool still_holds(const ObjectRecord& record) const {
    return std::all_of(record.files.begin(), record.files.end(), [&](const ReadFile& file) {
      if (!is_original(file) && !file.signature.empty() &&
          file_signature(file.spelling) == file.signature)
        return true;
      const std::optional<std::string> text =
          is_original(file) ? all_.originals_.at(file.real) : read_file_if_present(file.spelling);
      return text && crc64(*text) == file.checksum;
    });
  }

  // Both streams come back as `err`.
  Outcome run(const CompileJob& job) const {
    Outcome outcome =
        all_.runner_.query(job.command({"-fdiagnostics-color=never", "-MD", "-MF",
                                        dependency_file(), "-c", job.source, "-o", object_file()}));
    throw_if_interrupted();
    outcome.err = worth_showing(trim(outcome.out + outcome.err), outcome.ok());
    return outcome;
  }

  std::string worth_showing(const std::string& messages, bool is_ok) const {
    return all_.runner_.console().verbose() ? messages : is_ok ? "" : without_warnings(messages);
  }

  // Plain assembly has no dependency file.
  static std::vector<ReadFile> files_read(const CompileJob& job, Strings paths) {
    if (paths.empty()) paths.push_back(job.source);
    std::vector<ReadFile> files;
    std::map<fs::path, fs::path> folders;  // Resolving each of a thousand paths takes long.
    for (const std::string& path : std::set<std::string>(paths.begin(), paths.end())) {
      const fs::path spelling = job.execution_root / path;
      fs::path& folder = folders[spelling.parent_path()];
      if (folder.empty()) folder = fs::weakly_canonical(spelling.parent_path());
      const fs::path file = folder / spelling.filename();
      files.push_back({spelling, fs::is_symlink(file) ? fs::weakly_canonical(file) : file});
    }
    return files;
  }

  std::vector<ReadFile> compile_edited() const {
    const HotFolders folders(all_.workspace_);
    const Compiled compiled =
        QuickCompiler(all_.runner_, job_, folders.headers(), folders.specimens())
            .compile(object_file(), change_time(File::open(dependency_file()).info()),
                     {"-fdiagnostics-color=never"});
    throw_if_interrupted();
    std::string messages =
        with_real_locations(worth_showing(compiled.messages, compiled.is_ok),
                            {job_.execution_root, job_.execution_root, fs::current_path()});
    // Any other may turn out to be no part of the wheel.
    if (!messages.empty() && is_edited_itself()) Console::relay(std::exchange(messages, ""));
    if (compiled.is_ok) return files_read(job_, compiled.files);
    throw Error(
        trim(fmt::format("compiling {} failed; nothing was installed\n{}", name_, messages)),
        "mend what the compiler reports above, then run the command again");
  }

  // The dependency file tells whether a link has led out of the view, to a file as it is now.
  std::vector<ReadFile> compile_twin() const {
    for (std::set<fs::path> spellings;;) {
      const ShadowTree tree(all_.originals_, job_, spellings);
      const CompileJob& job = tree.job();
      const Outcome outcome = run(job);
      if (!outcome.ok())
        all_.runner_.query(job.command({"-M", "-MG", "-MF", dependency_file(), job.source}));
      std::vector<ReadFile> files = files_read(
          job, parse_dependency_file(read_file_if_present(dependency_file()).value_or("")));
      bool has_escaped = false;
      for (ReadFile& file : files) {
        const bool is_present = all_.originals_.contains(file.real);
        file = {tree.outside(file.spelling), tree.outside(file.real)};
        if (is_present && !spellings.insert(file.spelling).second)
          throw needs_own_build(
              fmt::format("{} reaches {} by a path that no argument gives, so it "
                          "cannot be compiled as it was",
                          name_, file.spelling));
        has_escaped = has_escaped || is_present;
      }
      if (has_escaped) continue;
      if (outcome.ok()) return files;
      throw needs_own_build(
          fmt::format("the unedited {} does not compile:\n{}", name_, outcome.err),
          "mend its command");
    }
  }

  ObjectRecord compile() const {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    // Bazel may have generated headers since the sources were read.
    const std::int64_t begun = change_time(File::create(dependency_file(), 0644).info());
    ObjectRecord record = {"", "", is_twin_ ? compile_twin() : compile_edited()};
    for (ReadFile& file : record.files) {
      if (is_original(file)) {
        file.checksum = crc64(all_.originals_.at(file.real).value_or(""));
        continue;
      }
      file.signature = file_signature(file.spelling);
      file.checksum = crc64(read_file_if_present(file.spelling).value_or(""));
      require_older(file, is_in_checkout(file.real) ? all_.started_ : begun);
    }
    record.key = key();
    record.digest = sha256_of(File::open(object_file()));
    save_state(record_file(), kSourceObjectVersion, record);
    return record;
  }

  const SourceObjects& all_;
  CompileJob job_;
  bool is_twin_;
  fs::path folder_;
  std::string name_;
};

void SourceObjects::compile(const std::vector<Request>& requests) {
  std::vector<std::pair<const Request*, std::variant<SourceObject, Error>*>> work;
  for (const Request& request : requests) {
    const auto [entry, is_new] = objects_.try_emplace({request.first.key(), request.second});
    if (is_new) work.emplace_back(&request, &entry->second);
  }
  const std::int64_t jobs = workspace_.settings.jobs;
  in_parallel(work.size(), static_cast<std::size_t>(jobs > 0 ? jobs : usable_cores()),
              [&](std::size_t i, std::size_t) {
                try {
                  *work[i].second =
                      Maker(*this, work[i].first->first, work[i].first->second).make();
                } catch (const Error& error) {
                  if (error.status() == Exit::interrupted) throw;
                  *work[i].second = error;
                }
              });
}

const SourceObject& SourceObjects::get(const CompileJob& job, Version version) const {
  const auto& result = objects_.at({job.key(), version});
  if (const Error* failure = std::get_if<Error>(&result)) throw *failure;
  return std::get<SourceObject>(result);
}

std::set<std::string> SourceObjects::read_by_edits() const {
  std::set<std::string> files;
  for (const auto& [key, result] : objects_) {
    const auto* object = std::get_if<SourceObject>(&result);
    if (key.second == Version::edited && object != nullptr)
      files.insert(object->reads.begin(), object->reads.end());
  }
  return files;
}

bool SourceObjects::is_affected(const SourceObject& object) const {
  return std::any_of(originals_.begin(), originals_.end(),
                     [&](const auto& entry) { return object.has_read(entry.first); });
}

}  // namespace jaxstack
