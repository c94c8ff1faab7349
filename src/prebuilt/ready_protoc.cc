#include "prebuilt/ready_protoc.h"

#include "bazel/aspect.h"
#include "bazel/repositories.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// From 22 on it leaves the first number out: "libprotoc 31.1" is 6.31.1.
bool is_protoc_of(const Runner& runner, const fs::path& program, const std::string& version) {
  if (!fs::exists(program)) return false;
  const std::string said = trim(runner.query({{program, "--version"}}).out);
  return said == "libprotoc " + version ||
         said == "libprotoc " + version.substr(version.find('.') + 1);
}

std::optional<fs::path> find_protoc(const Runner& runner, const std::string& version) {
  const fs::path prefix = user_cache_folder() / ("protoc-" + version);
  const fs::path own = prefix / "bin/protoc";
  Strings folders = split(runner.variables().get("PATH"), ":");
  folders.push_back(own.parent_path());
  for (const fs::path folder : folders) {
    if (is_protoc_of(runner, folder / "protoc", version)) return fs::absolute(folder / "protoc");
  }
  for (const char* name : {"micromamba", "mamba", "conda"}) {
    const std::optional<fs::path> client = runner.variables().find_program(name);
    if (!client) continue;
    const auto lock = runner.lock(prefix.string() + ".lock");
    if (is_protoc_of(runner, own, version)) return own;
    runner.console().note(fmt::format("Installing protoc {} from conda-forge", version));
    fs::remove_all(prefix);
    const Outcome outcome = runner.query(
        {{*client, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
          "--channel", "conda-forge", "libprotobuf=" + version}});
    throw_if_interrupted();
    if (!outcome.ok())
      Console::warn(fmt::format("{} cannot install it: {}", name, trim(outcome.err)));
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
    const std::string text = read_text(repository / "src/google/protobuf/stubs/common.h");
    for (const std::string& line : split(text, "\r\n")) {
      const Strings words = split(line, " ");
      if (words.size() != 3 || words[0] != "#define" || words[1] != "GOOGLE_PROTOBUF_VERSION")
        continue;
      if (const std::vector<int> number = version_numbers(words[2]); number.size() == 1)
        return dotted({number[0] / 1'000'000, number[0] / 1000 % 1000, number[0] % 1000});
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
