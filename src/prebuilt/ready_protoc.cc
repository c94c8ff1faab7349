#include "prebuilt/ready_protoc.h"

#include "bazel/aspect.h"
#include "bazel/repositories.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// "libprotoc 31.1", or up to 21 "libprotoc 3.21.9".
bool is_protoc_of(const Runner& runner, const fs::path& program, const std::string& version) {
  if (!fs::exists(program)) return false;
  const std::string said = trim(runner.query({{program, "--version"}}).out);
  return said == "libprotoc " + version || said == "libprotoc 3." + version;
}

std::optional<fs::path> find_protoc(const Runner& runner, const std::string& version) {
  const fs::path prefix = user_cache_folder() / ("protoc-" + version);
  const fs::path own = prefix / "bin/protoc";
  Strings folders = split(environment_variable("PATH"), ":");
  folders.push_back(own.parent_path());
  for (const fs::path folder : folders) {
    if (is_protoc_of(runner, folder / "protoc", version)) return fs::absolute(folder / "protoc");
  }
  for (const char* name : {"micromamba", "mamba", "conda"}) {
    const std::optional<fs::path> client = find_program(name);
    if (!client) continue;
    const auto lock = runner.lock(prefix.string() + ".lock");
    if (is_protoc_of(runner, own, version)) return own;
    runner.console().note(fmt::format("Installing protoc {} from conda-forge", version));
    fs::remove_all(prefix);
    // The package's version has one more number in front.
    runner.query({{*client, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
                   "--channel", "conda-forge", "libprotobuf=*." + version}});
    throw_if_interrupted();
    break;
  }
  return is_protoc_of(runner, own, version) ? std::optional(own) : std::nullopt;
}

}  // namespace

std::string pinned_protoc_version(const fs::path& output_base) {
  for (const fs::path& repository : list_directory(output_base / "external")) {
    if (!names_repository(repository.filename(), "com_google_protobuf") &&
        !names_repository(repository.filename(), "protobuf"))
      continue;
    const std::string text = read_file_if_present(repository / "protobuf_version.bzl").value_or("");
    for (const std::string& line : split(text, "\r\n")) {
      const Strings words = split(line, " =\"'");
      if (words.size() == 2 && words[0] == "PROTOC_VERSION")
        return dotted(version_numbers(words[1]));
    }
  }
  return "";
}

std::optional<std::string> ready_protoc_option(const Runner& runner, const BuildSpec& spec,
                                               const std::string& version) {
  const std::optional<fs::path> program = find_protoc(runner, version);
  if (!program) return std::nullopt;
  write_aspect(spec.bazel.workspace);
  const std::string package = fmt::format("{}/protoc-{}", kAspectFolder, version);
  const fs::path link = spec.bazel.workspace / package / "protoc";
  update_file(link.parent_path() / "BUILD.bazel", "exports_files([\"protoc\"])\n");
  if (std::error_code absent; fs::read_symlink(link, absent) != *program) {
    fs::remove(link);
    fs::create_symlink(*program, link);
  }
  return fmt::format("--proto_compiler=//{}:protoc", package);
}

}  // namespace jaxstack
