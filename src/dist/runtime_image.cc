#include "dist/runtime_image.h"

#include <unistd.h>

#include "config/recipe.h"
#include "dist/container.h"
#include "dist/wheelhouse.h"
#include "host/rocm.h"
#include "sources/workspace_sources.h"
#include "tools/git.h"
#include "util/embedded.h"
#include "util/hash.h"
#include "util/timestamp.h"
#include "wheel/archive.h"
#include "wheel/audit.h"
#include "wheel/installed.h"
#include "wheel/requirement.h"
#include "wheel/wheel_file.h"
#include "workspace/facts.h"

namespace jaxstack {
namespace {

// What an image is to say about the wheels in it.
struct ImageFacts {
  std::vector<WheelAudit> wheels;
  Strings pythons;
  std::string version;
  std::string rocm_version;
  Variables commits;  // By source.
  std::string built_at;

  // From the manifest, or where there is none from the wheels and the checkouts. A dry run gets
  // by without wheels.
  static ImageFacts read(const Runner& runner, const Workspace& workspace);

  // Upstream's build arguments, and its labels with those of the OCI.
  void apply_to(const Runner& runner, const Workspace& workspace, ImageBuild& build) const;
};

// rocm-jax's wheels hold a dict of their commits, with keys like "ROCm/xla".
Variables recorded_commits(const fs::path& wheel) {
  Variables commits;
  const Archive archive(wheel);
  for (const Member& member : archive.members()) {
    if (!member.name.ends_with("/commit_info.py")) continue;
    const Strings words = split(MemberReader(archive, member).text(), "\"' :,{}\r\n");
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i + 1].size() >= 7 &&
          words[i + 1].find_first_not_of("0123456789abcdef") == std::string::npos) {
        commits[fs::path(words[i]).filename()] = words[i + 1];
      }
    }
  }
  return commits;
}

// A remote's URL may hold a token.
std::string public_origin(const Runner& runner, const Workspace& workspace) {
  std::string url = trim(Git(runner, workspace.root).query({"config", "remote.origin.url"}).out);
  if (!url.starts_with("https://")) return workspace.recipe.url;
  const std::size_t at = url.rfind('@');
  return at == std::string::npos ? url : "https://" + url.substr(at + 1);
}

ImageFacts ImageFacts::read(const Runner& runner, const Workspace& workspace) {
  const fs::path folder = workspace.wheelhouse();
  const auto checked = [&] { return checked_manifest(folder); };
  Manifest manifest =
      (wheels_in(folder).empty() ? runner.obtain(std::optional<Manifest>(), checked) : checked())
          .value_or(Manifest());
  ImageFacts facts = {audit_release(workspace, folder, manifest.excluded_libraries),
                      manifest.python_versions,
                      "",
                      manifest.rocm_version,
                      manifest.commits(),
                      manifest.built_at.empty() ? timestamp() : manifest.built_at};
  for (const WheelAudit& wheel : facts.wheels) {
    for (const std::string& python : wheel.contents.name.exact_pythons()) {
      if (!contains(facts.pythons, python)) facts.pythons.push_back(python);
    }
    if (facts.version.empty() || wheel.contents.info.distribution == "jax")
      facts.version = wheel.contents.info.version;
    facts.commits.merge(recorded_commits(wheel.contents.file));
  }
  if (facts.pythons.empty()) facts.pythons = {"3.12"};
  if (!facts.wheels.empty()) return facts;
  // What `dist wheels` would record.
  manifest.sources =
      describe_sources(runner, workspace, read_sources(runner, sources_of(workspace)));
  facts.commits = manifest.commits();
  facts.version = Facts(workspace, {}).get("version");
  return facts;
}

void ImageFacts::apply_to(const Runner& runner, const Workspace& workspace,
                          ImageBuild& build) const {
  const auto commit = [&](const std::string& source) {
    return commits.contains(source) ? commits.at(source) : "";
  };
  const std::string jax_version =
      workspace.recipe.editable.module == "jax" ? version.substr(0, version.find('+')) : "";
  const Variables upstream = {
      {"rocm_version", rocm_version},          {"python_version", pythons[0]},
      {"python_versions", join(pythons, ",")}, {"jax_version", jax_version},
      {"jax_commit", commit("jax")},           {"xla_commit", commit("xla")},
      {"rocm_jax_commit", commit("rocm-jax")}};
  for (const auto& [name, value] : upstream) {
    if (!value.empty()) build.arguments[upper(name)] = value;
    build.labels["com.amdgpu." + name] = value;
  }
  if (!rocm_version.empty()) {
    build.arguments.insert({{"ROCM_VERSION_TAG", RocmChoice{rocm_version}.digits()},
                            {"PLUGIN_NAMESPACE", rocm_namespace(rocm_version)}});
  }
  const Variables oci = {{"title", workspace.recipe.name},
                         {"version", version},
                         {"created", built_at},
                         {"revision", commit(workspace.recipe.name)},
                         {"source", public_origin(runner, workspace)}};
  for (const auto& [name, value] : oci) build.labels["org.opencontainers.image." + name] = value;
}

std::string usual_tag(const Workspace& workspace, const fs::path& dockerfile,
                      const ImageFacts& facts) {
  const std::string suffix = dockerfile_suffix(dockerfile);
  const std::string name =
      suffix.starts_with("jax") ? suffix : normalize_name(workspace.recipe.name + "-" + suffix);
  return facts.rocm_version.empty() ? name
                                    : name + ".rocm" + RocmChoice{facts.rocm_version}.digits();
}

ImageBuild embedded_runtime(const ContainerEngine& engine, const Workspace& workspace,
                            const RocmChoice& rocm, const ImageFacts& facts) {
  ImageBuild build =
      embedded_build(engine, workspace, "runtime", rocm, workspace.settings.container.base_image);
  build.context = workspace.wheelhouse();
  Strings names;
  Strings pinned;
  Strings requirements = workspace.recipe.test_requirements;
  std::string records;
  for (const WheelAudit& wheel : facts.wheels) {
    const WheelInfo& info = wheel.contents.info;
    records += format_record(wheel.contents.files);
    if (contains(names, info.distribution)) continue;
    names.push_back(info.distribution);
    pinned.push_back(info.distribution + "==" + info.version);
    if (info.extras.contains("with-cuda"))
      requirements.push_back(info.distribution + "[with-cuda]");
  }
  std::string release = dotted(version_numbers(facts.version));
  for (const std::string& line : expand_all(workspace.recipe.released_requirements,
                                            [&](const std::string&) { return release; })) {
    if (!contains(names, requirement_name(line)))
      requirements.push_back(replace_all(line, " ", ""));
  }
  build.arguments.insert({{"WHEELS", join(pinned, " ")},
                          {"WHEELS_DIGEST", sha256(records)},
                          {"REQUIREMENTS", join(requirements, " ")}});
  return build;
}

ImageBuild own_runtime(const ContainerEngine& engine, const Workspace& workspace,
                       const fs::path& dockerfile, const RocmChoice& rocm) {
  ImageBuild build = {dockerfile, workspace.root, ""};
  const std::string text = check_dockerfile(dockerfile);
  if (contains(text, "ROCM_VERSION") && workspace.settings.builds_for(kAmd)) rocm.required();
  if (!rocm.version.empty()) rocm.apply_to(engine.runner(), build);
  if (const std::string& base = workspace.settings.container.base_image; !base.empty())
    build.arguments["BASE_DOCKER"] = base;
  if (contains(lower(text), " as rt_build")) build.options.emplace_back("--target=rt_build");
  if (contains(text, "jax-base-")) ensure_base_image(engine, workspace, dockerfile, rocm);
  return build;
}

Json wheels_to_check(const ImageFacts& facts, const Strings& from_index) {
  Json wheels = Json::array();
  for (const WheelAudit& wheel : facts.wheels) {
    Strings paths;
    for (const RecordEntry& file : wheel.contents.files) paths.push_back(installed_path(file.path));
    Strings modules = keys_of(top_level_modules(paths));
    // A bare library in a namespace package is no module.
    std::erase_if(modules, [](const std::string& module) {
      return module.substr(module.rfind('.') + 1).starts_with("lib");
    });
    Strings pythons = facts.pythons;
    std::erase_if(pythons, [&](const std::string& python) {
      return !wheel.contents.name.supports_python(python);
    });
    wheels.push_back({{"file", wheel.contents.file.filename()},
                      {"distribution", wheel.contents.info.distribution},
                      {"from_index", contains(from_index, wheel.contents.info.distribution)},
                      {"pythons", pythons},
                      {"modules", modules}});
  }
  return wheels;
}

// With each of the wheels' Pythons that the image has.
void check_image(const ContainerEngine& engine, const Workspace& workspace,
                 const std::string& image, const ImageFacts& facts, const Strings& from_index) {
  const Runner& runner = engine.runner();
  if (runner.skips("check that the image holds exactly those wheels, and imports them")) return;
  Strings arguments = {
      "run",
      "--rm",
      "--network=none",
      "--security-opt=label=disable",
      "--workdir=/",
      mount_option(workspace.wheelhouse(), "/wheelhouse", true),
      "--entrypoint",
      "sh",
      image,
      "-c",
      R"(script=$1 wheels=$2; shift 2; for name; do ! "$name" -c '' 2>/dev/null || "$name" -c "$script" /wheelhouse "$wheels" || exit; done)",
      "check",
      std::string(embedded_folder("runtime/python").at("image_check.py")),
      wheels_to_check(facts, from_index).dump()};
  // An image with an environment leaves its other Pythons alone.
  const bool has_environment =
      engine.find_image(image).value_or(ContainerImage()).env.contains("VIRTUAL_ENV");
  for (const std::string& python : has_environment ? Strings{"3"} : facts.pythons)
    arguments.push_back("python" + python);
  const std::string hint =
      "the image was not named; mend the Dockerfile, or use `jaxstack doctor` in " + image;
  const std::string output =
      runner.query_or_throw(engine.command(arguments), "the image fails its import check", hint);
  for (const std::string& line : split(output, "\n")) {
    if (line.starts_with("note: ")) Console::warn(line.substr(line.find(' ') + 1));
  }
  if (!contains(output, "checked ")) {
    throw Error(
        fmt::format("the image has no Python {} with the wheels", join(facts.pythons, " or ")),
        hint);
  }
}

}  // namespace

std::vector<fs::path> runtime_dockerfiles(const Workspace& workspace,
                                          const RuntimeRequest& request) {
  if (!request.tag.empty()) check_image_name(request.tag);
  const Strings& patterns = workspace.recipe.dist.dockerfiles;
  std::vector<fs::path> files = {
      fs::absolute(request.dockerfile.empty() ? "/" : request.dockerfile)};
  if (request.dockerfile.empty()) {
    files = find_dockerfiles(workspace, patterns, request.filters);
    if (!workspace.settings.builds_for(kAmd)) {
      std::erase_if(files, [&](const fs::path& file) {
        return contains(relative_inside(file, workspace.root), "rocm/");
      });
    }
  }
  if (files.empty() && !request.filters.empty()) {
    throw usage_error(fmt::format("no Dockerfile of {} has `{}` in its name", join(patterns, ", "),
                                  join(request.filters, "` or `")),
                      "correct --filter");
  }
  if (files.size() > 1 && !request.tag.empty()) {
    throw usage_error(fmt::format("one name cannot serve the {} Dockerfiles of {}", files.size(),
                                  join(patterns, ", ")),
                      "choose one with --filter or --dockerfile");
  }
  for (const fs::path& file : files) check_dockerfile(file);
  return files;
}

Strings build_runtime_images(const ContainerEngine& engine, const Workspace& workspace,
                             RuntimeRequest request) {
  const Runner& runner = engine.runner();
  std::vector<fs::path> files = runtime_dockerfiles(workspace, request);
  if (files.empty()) files.emplace_back();
  // No `dist wheels` may swap the folder meanwhile.
  const auto lock = lock_wheelhouse(runner, workspace);
  ImageFacts facts = ImageFacts::read(runner, workspace);
  if (!request.pythons.empty()) facts.pythons = request.pythons;
  const bool is_given =
      !workspace.settings.container.rocm_version.empty() &&
      workspace.settings.values.at("rocm.version").origin.kind != Origin::Kind::detected;
  if (is_given || facts.rocm_version.empty()) facts.rocm_version = request.rocm.version;
  request.rocm.version = facts.rocm_version;
  Strings names;
  for (const fs::path& file : files) {
    const std::string& name =
        names.emplace_back(request.tag.empty() ? usual_tag(workspace, file, facts) : request.tag);
    check_image_name(name);
    ImageBuild build = file.empty() ? embedded_runtime(engine, workspace, request.rocm, facts)
                                    : own_runtime(engine, workspace, file, request.rocm);
    facts.apply_to(runner, workspace, build);
    append(build.options, request.options);
    build.tag =
        "localhost/jaxstack-unchecked:" + sha256(workspace.root.string() + name).substr(0, 12);
    engine.build(build);
    check_image(engine, workspace, build.tag, facts,
                file.empty() ? Strings() : workspace.recipe.dist.from_index);
    runner.run_or_throw(engine.command({"tag", build.tag, name}), "cannot name the image " + name);
    runner.run_or_throw(engine.command({"rmi", build.tag}), "cannot remove the name " + build.tag);
  }
  return names;
}

int test_image(const ContainerEngine& engine, const Workspace& workspace, const std::string& image,
               const std::string& command, bool as_ci_build) {
  const Container container(engine, workspace, engine.require_image(image), Purpose::testing);
  Container::Call call = {{"jaxstack", "test", "--python", "python3"}, true, {}, workspace.root};
  if (!command.empty()) call.argv = {"bash", "-c", command};
  if (workspace.settings.backend != "cpu" &&
      gpu_options(engine.is_podman(), engine.is_rootless()).empty()) {
    Console::warn("this machine has no GPU to give to the container");
  }
  if (as_ci_build && !command.empty()) {
    call.as_caller = false;
    call.cwd = "/" + normalize_name(workspace.recipe.name);
    call.options = {mount_option(workspace.root, call.cwd)};
  }
  // AMD's shared runners say here which GPUs a job may use.
  if (const fs::path isolation = "/etc/podinfo/gha-gpu-isolation-settings"; fs::exists(isolation)) {
    call.options.push_back("--env-file=" + isolation.string());
  }
  return container.run(call);
}

}  // namespace jaxstack
