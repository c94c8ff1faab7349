#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "bazel/build_events.h"
#include "bazel/configuration.h"
#include "binary/elf_file.h"
#include "sources/source_state.h"

namespace jaxstack {

// Bazel's digest of everything that goes into a wheel, by path from the execution root.
using Inputs = std::map<std::string, std::string>;

// The texts that go into a wheel without Bazel's knowledge, by their name among the inputs.
using Stamps = std::map<std::string, std::string>;

// The stamp of a packing program's arguments.
inline constexpr const char* kRunArgumentsStamp = "arguments.jaxstack_command";

// The state of each listed patch, by source and file name.
using PatchStates = std::map<std::string, std::map<std::string, std::string>>;

// A library that the hot path has made from Bazel's.
struct HotLibrary {
  bool is_grafted = false;  // Otherwise its link was replayed.
  Strings files;            // The sources that were compiled again.
  bool is_optimized = false;

  // "grafted with a.cc at -O0".
  std::string describe() const;
  bool operator==(const HotLibrary&) const = default;
};

// What a wheel was built from.
struct Provenance {
  Variant variant;
  Configuration configuration;
  PatchStates patches;
  SourceStates sources;
  // False if a source was touched while Bazel ran, so that no state says what was built.
  bool settled = true;
  std::string command;
  // Where debug information expects the sources.
  std::string bazel_workspace;
  std::string execution_root;
  std::map<std::string, HotLibrary> hot = {};  // By path from site-packages.
  // The commits that a published wheel started from, by source; empty for one that was built here.
  std::map<std::string, std::string> published_base = {};

  // The id of its BuildReads; empty if nothing is known of those.
  std::string reads = {};

  bool is_published() const { return !published_base.empty(); }
  // "a/b.so is grafted with c.cc", and whether that spoils a benchmark.
  std::string describe_hot(const std::string& path) const;
  bool operator==(const Provenance&) const = default;
};

void to_json(Json& json, const Provenance& provenance);
void from_json(const Json& json, Provenance& provenance);

// The hot libraries as every report gives them.
Json hot_libraries_json(const Provenance& provenance);

// The same for a published wheel's base; null for a wheel that was built here.
Json published_base_json(const Provenance& provenance);

// How much is known of a wheel's inputs.
enum class Knowledge : std::uint8_t {
  built,    // Bazel has built and listed them.
  hidden,   // build.py does not say what it runs, so only a whole wheel can be had.
  unbuilt,  // A dry run has not called Bazel.
  unasked,  // A dry run has not even asked build.py.
};

// A library that the hot path has finished, with the search path that the wheel gives it.
struct FinishedLibrary {
  fs::path file;  // To be renamed into the environment; empty if that has it already.
  std::string sha256;
  HotLibrary note;
};

// Everything that goes into one wheel, as Bazel or the hot path has just made it.
struct Artifacts {
  Knowledge knowledge = Knowledge::built;
  Provenance provenance = {};
  BuiltFiles files = {};
  Inputs digests = {};  // Of the files and the stamps.
  Stamps stamps = {};
  bool digests_are_sha256 = true;
  std::int64_t built_at = 0;
  // How the libraries that Bazel has changed are linked, by input. Any other file has no entry.
  std::map<std::string, SearchPath> search_paths = {};
  // These stand in for `files`, by input. Each one's entry in `digests` is its own SHA-256.
  std::map<std::string, FinishedLibrary> finished = {};
  // Libraries that an edit reaches and that were not made, so that their digests are from before
  // it. Only a dry run leaves one of the payload so.
  std::set<std::string> unmade = {};
};

// The stamps as they stand among the inputs.
Inputs digests_of(Stamps stamps);

// The inputs that are not as `before` has them, in order.
Strings changed_inputs(const Inputs& before, const Artifacts& artifacts);

// Whether an input stands for the packing command itself.
bool is_packing_command(const std::string& input);

// Whether an input is named like a shared library.
bool could_be_library(const std::string& input);

}  // namespace jaxstack
