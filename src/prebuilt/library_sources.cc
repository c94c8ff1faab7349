#include "prebuilt/library_sources.h"

#include <set>

#include "graft/replacement.h"
#include "prebuilt/file_kinds.h"
#include "prebuilt/published.h"

namespace jaxstack {
namespace {

// "18.1.8" of "clang version 18.1.8 (...)", or of "GCC: (Debian 12.2.0-14) 12.2.0".
std::string compiler_version(std::string_view comment) {
  for (const std::string& word : split(comment, std::string_view(" \0", 2))) {
    if (const std::vector<int> numbers = version_numbers(word); numbers.size() == 3)
      return dotted(numbers);
  }
  return "";
}

// Why a twin may differ from what the library has, where the difference itself does not say.
std::string likely_cause(const BaseLibrary& library, const ObjectFile& object) {
  const std::string_view comment = object.comment();
  const std::string version = compiler_version(comment);
  const std::string_view theirs = library.elf().comment();
  // Any library has GCC's start-up files.
  if (!version.empty() && !compiler_version(theirs).empty() &&
      (!contains(theirs, version) || contains(theirs, "clang") != contains(comment, "clang"))) {
    return fmt::format("the compiler is version {}, and the library was made by {}", version,
                       summarize(split(theirs, std::string_view("\0", 1))));
  }
  const bool uses_libcxx =
      std::any_of(object.symbols().begin(), object.symbols().end(),
                  [](const ObjectSymbol& symbol) { return contains(symbol.name, "St3__1"); });
  if (uses_libcxx && contains(library.elf().dynamic_strings(DT_NEEDED), "libstdc++.so.6"))
    return "the command uses libc++, and the library libstdc++";
  return "the release had other headers, such as another version of the C++ library or of a "
         "dependency, or other flags, or another commit";
}

}  // namespace

std::vector<LibrarySource> LibrarySources::prove_each(std::vector<LibrarySource> twins) const {
  std::vector<LibrarySource> proved;
  std::optional<Error> refusal;
  for (LibrarySource& source : twins) {
    if (has_device_code(*source.twin->object))
      throw needs_own_build(source.name() + " has device code");
    try {
      source.proof = prove(library_.base(), *source.twin->object);
      if (source.proof) proved.push_back(source);
    } catch (const Mismatch& mismatch) {
      if (refusal) continue;
      refusal = needs_own_build(
          fmt::format(
              "the unedited {} is not what {} was built from: {}. The likely cause is that {}",
              source.name(), library_.name(), mismatch.what(),
              mismatch.cause.empty() ? likely_cause(library_.base(), *source.twin->object)
                                     : mismatch.cause),
          "use the release's compiler, flags, headers and commit");
    }
  }
  if (!proved.empty()) return proved;
  if (refusal) throw Error(*refusal);
  return {twins.at(0)};
}

void LibrarySources::compile_edits(const std::vector<LibrarySource*>& sources) {
  std::vector<SourceObjects::Request> requests;
  requests.reserve(sources.size());
  for (const LibrarySource* source : sources)
    requests.emplace_back(source->job, SourceObjects::Version::edited);
  timings_.enter("compile");
  objects_.compile(requests);
  timings_.enter("link");
  for (LibrarySource* source : sources) {
    const SourceObject& edited = objects_.get(source->job, SourceObjects::Version::edited);
    if (has_device_code(*edited.object)) throw needs_own_build(source->name() + " has device code");
    if (!source->proof || edited.digest != source->twin->digest) source->edited = &edited;
  }
}

bool LibrarySources::has_namesakes(const fs::path& file) {
  if (names_.empty()) {
    for (const fs::path& each : tracked_sources(context_.runner, context_.base))
      names_.insert(each.filename());
  }
  return names_.count(file.filename()) > 1;
}

// Such as Windows' version of a file that the library has, for which Bazel has a command too.
bool LibrarySources::is_of_another_build(const fs::path& file) {
  return has_namesakes(file) && !context_.commands.builds(*library_.wheel().recipe, file);
}

void LibrarySources::take(const std::vector<fs::path>& files) {
  std::vector<fs::path> fresh;
  for (const fs::path& file : files) {
    if (!sources_.try_emplace(file).second) continue;
    if (file.extension() != ".o") {
      fresh.push_back(file);
      continue;
    }
    members_.push_back({std::make_unique<ObjectFile>(file), file.filename(), {}});
    sources_[file] = prove_each({{file, {}, &members_.back()}});
  }
  if (fresh.empty()) return;
  timings_.enter("bazel");
  const CompileCommands::Jobs jobs = context_.commands.jobs_for(*library_.wheel().recipe, fresh);
  std::vector<SourceObjects::Request> requests;
  for (const auto& [file, each] : jobs) {
    if (is_new(file)) continue;
    for (const CompileJob& job : each) requests.emplace_back(job, SourceObjects::Version::twin);
  }
  timings_.enter("compile");
  objects_.compile(requests);
  timings_.enter("link");
  std::vector<LibrarySource*> affected;
  for (const auto& [file, each] : jobs) {
    std::vector<LibrarySource> twins;
    for (const CompileJob& job : each) {
      if (is_new(file)) {
        twins.push_back({file, job});
      } else if (!objects_.has_failed(job, SourceObjects::Version::twin) ||
                 !is_of_another_build(file)) {
        twins.push_back({file, job, &objects_.get(job, SourceObjects::Version::twin)});
      }
    }
    if (twins.empty()) continue;
    for (LibrarySource& source :
         sources_[file] = is_new(file) ? std::vector{twins.at(0)} : prove_each(twins)) {
      if (source.proof && (objects_.has(source.job, SourceObjects::Version::edited) ||
                           objects_.is_affected(*source.twin)))
        affected.push_back(&source);
    }
  }
  compile_edits(affected);
}

LibrarySources::Found LibrarySources::proved(const std::vector<fs::path>& files) {
  take(files);
  Found found;
  for (const fs::path& file : files) {
    // Where several commands give the library's copy, they must agree on what replaces it.
    std::map<std::uint32_t, const LibrarySource*> by_place;
    for (const LibrarySource& source : sources_.at(file)) {
      if (!source.proof) continue;
      const auto [first, is_first] = by_place.emplace(source.proof->file_number, &source);
      const auto digest = [](const LibrarySource* each) {
        return each->edited == nullptr ? "" : each->edited->digest;
      };
      if (is_first) found.push_back(&source);
      if (digest(first->second) != digest(&source)) {
        throw needs_own_build(fmt::format(
            "{} has two commands that both fit {}, and the edit compiles differently with them",
            source.name(), library_.name()));
      }
    }
  }
  return found;
}

LibrarySources::Found LibrarySources::proved_or_added(const std::vector<fs::path>& files) {
  Found found = proved(files);
  std::vector<LibrarySource*> added;
  for (const fs::path& file : files) {
    for (LibrarySource& source : sources_.at(file)) {
      if (source.proof) continue;
      found.push_back(&source);
      // The twin will do, if each function in it can be placed by itself.
      const Strings& flags = source.job.action.arguments;
      const bool is_apart =
          contains(flags, "-ffunction-sections") && contains(flags, "-fdata-sections");
      if (flags.empty() ||
          (is_apart && source.twin != nullptr && !objects_.is_affected(*source.twin))) {
        source.edited = source.twin;
      } else {
        added.push_back(&source);
      }
    }
  }
  compile_edits(added);
  return found;
}

std::vector<fs::path> LibrarySources::candidates(const std::vector<fs::path>& headers) const {
  std::set<fs::path> files;
  if (context_.commands.is_listed()) {
    const std::vector<fs::path> listed = context_.commands.listed_sources();
    files.insert(listed.begin(), listed.end());
  } else {
    std::set<fs::path> folders;
    for (const fs::path& header : headers) folders.insert(header.parent_path());
    for (const fs::path& folder : folders) {
      const std::vector<fs::path> beside = list_directory(folder);
      files.insert(beside.begin(), beside.end());
    }
    files.merge(tracked_sources(context_.runner, context_.base));
  }
  std::erase_if(files, [](const fs::path& file) {
    return !is_compiled_source(file.native()) || is_device_source(file.native()) ||
           is_test_name(file.native());
  });
  return {files.begin(), files.end()};
}

std::string LibrarySources::base_text(const fs::path& file) const {
  return (originals_.contains(file) ? originals_.at(file) : read_file_if_present(file))
      .value_or("");
}

std::set<fs::path> tracked_sources(const Runner& runner, const PublishedBase& base) {
  std::set<fs::path> files;
  for (const SourceBase& each : base.sources) {
    const fs::path root = fs::weakly_canonical(each.source.path);
    const std::string listed =
        Git(runner, root).output({"ls-files", "-z", "*.c", "*.cc", "*.cpp", "*.cxx"});
    for (const std::string& path : split(listed, std::string_view("\0", 1)))
      files.insert(root / path);
  }
  return files;
}

bool is_standard_header(const fs::path& header) {
  if (matches_any({"*/include/c++/*", "*/include/*/c++/*", "*/lib*/clang/*/include/*",
                   "*/lib*/gcc/*/include*/*", "*/usr/include/linux/*", "*/usr/include/*asm*/*",
                   "*/usr/include/*bits/*", "*/usr/include/*sys/*", "*/usr/include/*gnu/stubs*"},
                  header))
    return true;
  constexpr std::size_t kLicenceBytes = 2048;
  return contains(header.native(), "/usr/include/") &&
         contains(read_text(header).substr(0, kLicenceBytes), "GNU C Library");
}

}  // namespace jaxstack
