#include "dist/images.h"

#include <regex>

#include "host/rocm.h"
#include "util/embedded.h"
#include "util/hash.h"
#include "util/toml_file.h"

namespace jaxstack {
namespace {

toml::table image_table() {
  return parse_toml(embedded_folder("runtime/containers").at("images.toml"), "images.toml");
}

std::string usual_base(const std::string& kind, const std::string& backend,
                       const RocmChoice& rocm) {
  const toml::table table = image_table();
  const bool is_therock = kAmd.has_backend(backend) && rocm.is_therock();
  std::string base = table["Dockerfile"][kind][backend].value_or("");
  if (is_therock) base = table["Dockerfile"][kind]["therock"].value_or(base);
  if (!contains(base, "{rocm}")) return base;
  // AMD's older tags drop the last zero of a series' first release, and TheRock's never do.
  const std::vector<int> numbers = version_numbers(rocm.required());
  std::string version = rocm.for_tags();
  if (!is_therock && numbers.size() == 3 && version.ends_with(".0"))
    version.resize(version.size() - 2);
  if (is_therock && numbers.size() == 2) version += ".0";
  return replace_all(replace_all(base, "{rocm}", version), "{ubuntu}",
                     numbers < std::vector{6, 2} ? "22.04" : "24.04");
}

std::vector<fs::path> required_dockerfiles(const Workspace& workspace, const std::string& pattern,
                                           const Strings& filters, bool for_therock) {
  std::vector<fs::path> files = find_dockerfiles(workspace, {pattern}, filters);
  std::erase_if(files, [&](const fs::path& file) {
    return contains(dockerfile_suffix(file), "therock") != for_therock;
  });
  if (files.empty()) {
    throw usage_error(fmt::format("{} has no {} for {}{}", workspace.root.string(), pattern,
                                  for_therock ? "TheRock" : "ROCm",
                                  filters.empty() ? "" : " that matches " + join(filters, ",")),
                      "this needs a checkout of rocm-jax that has one; check --filter");
  }
  for (const fs::path& file : files) check_dockerfile(file);
  return files;
}

std::string apply_therock(const TheRockPackages& therock, ImageBuild& build) {
  if (!therock.index_url.empty()) build.arguments["THEROCK_INDEX_URL"] = therock.index_url;
  build.arguments["THEROCK_VERSION"] = therock.version;
  return "therock-" +
         (therock.version.empty() ? "latest" : lower(RocmChoice{therock.version}.for_tags()));
}

ContainerImage choose_builder(const ContainerEngine& engine, const Workspace& workspace,
                              const RocmChoice& rocm) {
  const std::string& named = workspace.settings.container.builder_image;
  const bool needs_therock = workspace.settings.builds_for(kAmd) && rocm.is_therock() &&
                             rocm.job.empty() && rocm.therock_path.empty();
  if (needs_therock && named == "search") return engine.require_image(rocm.therock_builder());
  if (needs_therock && named.empty()) {
    throw usage_error(
        fmt::format("ROCm {} is not in the package repository that a builder is made from",
                    rocm.version),
        fmt::format("name an image that has it, such as AMD's: --builder-image {}",
                    rocm.therock_builder()));
  }
  if (!named.empty())
    return engine.require_image(named == "search" ? published_builder_name(workspace, rocm)
                                                  : named);
  // The engine's own cache tells whether the Dockerfile has changed.
  if (const std::optional<ImageBuild> own = own_builder_build(engine.runner(), workspace, rocm))
    return engine.build(*own);
  if (!rocm.job.empty() || !rocm.therock_path.empty()) {
    throw usage_error(
        "only a checkout's own Dockerfile can install that build of ROCm, and this one has none",
        "name an image that has it with --builder-image");
  }
  if (workspace.settings.builds_for(kAmd)) rocm.required();
  return build_once(engine, embedded_build(engine, workspace, "builder", rocm, ""));
}

Variables probe_image(const ContainerEngine& engine, const ContainerImage& image,
                      const Strings& pythons) {
  Strings arguments = {"run",
                       "--rm",
                       "--network=none",
                       "--entrypoint",
                       "sh",
                       image.name,
                       "-c",
                       std::string(embedded_folder("runtime/containers").at("probe.sh")),
                       "probe"};
  append(arguments, pythons);
  Variables found;
  const std::string answer = engine.runner().query_or_throw(
      engine.command(arguments), "cannot run a container of " + image.name,
      "the image needs a shell at /bin/sh");
  for (const std::string& line : split(answer, "\r\n"))
    found[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  return found;
}

}  // namespace

RocmChoice RocmChoice::of(const Workspace& workspace) {
  const std::string& given = workspace.settings.container.rocm_version;
  static const std::regex form(
      R"(\d{1,3}\.\d{1,3}(\.\d{1,3})?((a|rc|\.dev)\d{1,14})?(\+[a-zA-Z\d.]{1,48})?)");
  if (!given.empty() && !std::regex_match(given.substr(0, 64), form)) {
    throw usage_error(fmt::format("{}: `{}` is not a version of ROCm",
                                  workspace.settings.values.at("rocm.version").origin, given),
                      "write it like 7.2.0");
  }
  if (!given.empty() || !workspace.settings.builds_for(kAmd)) return {given};
  const std::string& root = value_of<std::string>(workspace.settings.values, "rocm.path");
  return {rocm_version(root.empty() ? find_system_rocm().value_or("/opt/rocm") : rocm_root(root))};
}

const std::string& RocmChoice::required() const {
  if (!version.empty()) return version;
  throw usage_error("there is no version of ROCm to use",
                    "give one, as in --rocm-version 7.2.0, or set `rocm.version`");
}

std::string RocmChoice::therock_builder() const {
  // A release's image is named after its series, and a nightly's after its whole version.
  const std::vector<int> numbers = version_numbers(required());
  const bool is_release = version.find_first_not_of("0123456789.") == std::string::npos;
  return replace_all(image_table()["published"]["therock_builder"].value_or(""), "{rocm}",
                     is_release ? fmt::format("{}.{}", numbers.at(0), numbers.at(1)) : for_tags());
}

void RocmChoice::apply_to(const Runner& runner, ImageBuild& build) const {
  build.arguments.insert(
      {{"ROCM_VERSION", version}, {"ROCM_BUILD_JOB", job}, {"ROCM_BUILD_NUM", number}});
  const bool is_local = fs::is_directory(therock_path);
  if (!therock_path.empty())
    build.arguments["THEROCK_PATH"] = is_local ? "/tmp/therock/" : therock_path;
  // A Dockerfile that mounts this context fails without it.
  if (!contains(read_text(build.dockerfile), "from=therock")) return;
  const fs::path empty = user_cache_folder() / "images/empty";
  if (!is_local) runner.create_folder(empty);
  build.options.push_back("--build-context=therock=" +
                          (is_local ? fs::absolute(therock_path) : empty).string());
}

ImageBuild embedded_build(const ContainerEngine& engine, const Workspace& workspace,
                          const std::string& kind, const RocmChoice& rocm, std::string base) {
  const std::string& backend = workspace.settings.backend;
  if (base.empty()) base = usual_base(kind, backend, rocm);
  const ContainerImage found = engine.require_image(base);
  Variables arguments = {{"BASE_DOCKER", base}};
  if (kind == "builder")
    arguments.insert(
        {{"BACKEND", backend}, {"ROCM_VERSION", kAmd.has_backend(backend) ? rocm.required() : ""}});
  if (kind == "bazel") {
    const bool has_workspace =
        !glob_paths(escape_pattern(workspace.bazel_workspace()) + "/WORKSPACE*").empty();
    arguments["BAZEL_VERSION"] =
        image_table()["bazel"][has_workspace ? "workspace" : "modules"].value_or("");
  }
  const std::string text(embedded_folder("runtime/containers").at("Dockerfile." + kind));
  const fs::path folder = user_cache_folder() / "images" / sha256(text).substr(0, 12);
  const auto lock = engine.runner().lock(folder / "lock");
  engine.runner().write_file(folder / ("Dockerfile." + kind), text);
  const std::string digest = sha256(text + found.id + Json(arguments).dump()).substr(0, 12);
  return {folder / ("Dockerfile." + kind), folder,
          fmt::format("localhost/jaxstack-{}:{}", kind, digest), arguments};
}

ContainerImage build_once(const ContainerEngine& engine, const ImageBuild& build) {
  const std::optional<ContainerImage> found = engine.find_image(build.tag);
  return found ? *found : engine.build(build);
}

std::vector<fs::path> find_dockerfiles(const Workspace& workspace, const Strings& patterns,
                                       const Strings& filters) {
  std::vector<fs::path> files;
  for (const std::string& pattern : patterns) {
    for (const fs::path& file : glob_paths(escape_pattern(workspace.root) + "/" + pattern)) {
      const std::string name = file.filename();
      const auto matches = [&](const std::string& filter) { return contains(name, filter); };
      const bool is_leftover = matches_any({"*~", "*.bak", "*.orig", "*.dockerignore"}, name);
      if (!is_leftover && (filters.empty() || std::any_of(filters.begin(), filters.end(), matches)))
        files.push_back(file);
    }
  }
  return files;
}

std::string dockerfile_suffix(const fs::path& file) {
  const std::string name = lower(file.filename().string());
  return name.starts_with("dockerfile.") ? name.substr(name.find('.') + 1) : "";
}

Strings build_base_images(const ContainerEngine& engine, const Workspace& workspace,
                          const BaseRequest& request,
                          const std::optional<TheRockPackages>& therock) {
  Strings names;
  for (const fs::path& file : required_dockerfiles(workspace, "docker/Dockerfile.base*",
                                                   request.filters, therock.has_value())) {
    ImageBuild build = {file, workspace.root, "", {}, {}, request.options};
    if (!therock) request.rocm.apply_to(engine.runner(), build);
    const std::string rocm =
        therock ? apply_therock(*therock, build) : "rocm" + request.rocm.digits();
    const bool has_llvm = !request.llvm_version.empty();
    if (has_llvm)
      build.arguments.insert({{"INSTALL_LLVM", "1"}, {"LLVM_VERSION", request.llvm_version}});
    const std::string system = replace_all(dockerfile_suffix(file), "-therock", "")
                                   .substr(std::string_view("base").size());
    build.tag = fmt::format("jax-{}{}.{}", has_llvm ? "dev" : "base", system, rocm);
    names.push_back(engine.build(build).name);
  }
  return names;
}

Strings build_therock_builders(const ContainerEngine& engine, const Workspace& workspace,
                               const TheRockPackages& therock, const Strings& options) {
  Strings names;
  for (const fs::path& file :
       required_dockerfiles(workspace, "docker/manylinux/Dockerfile.*", {}, true)) {
    ImageBuild build = {file, workspace.root, "", {}, {}, options};
    build.tag = replace_all(dockerfile_suffix(file), "therock", apply_therock(therock, build));
    names.push_back(engine.build(build).name);
  }
  return names;
}

void ensure_base_image(const ContainerEngine& engine, const Workspace& workspace,
                       const fs::path& dockerfile, const RocmChoice& rocm) {
  const std::string suffix = dockerfile_suffix(dockerfile);
  if (!suffix.starts_with("jax-") || workspace.recipe.dist.registry.empty()) return;
  const std::string base = "base-" + suffix.substr(std::string_view("jax-").size());
  const std::string local = fmt::format("jax-{}.rocm{}", base, rocm.digits());
  const std::string published = workspace.recipe.dist.registry + local;
  if (!engine.find_image(local)) {
    std::string why;
    if (engine.fetch_image(published, why)) return;
    engine.runner().console().note(
        fmt::format("Cannot pull {}, so it is built here: {}", published, why));
    build_base_images(engine, workspace, {rocm, {base}});
  }
  engine.runner().run_or_throw(engine.command({"tag", local, published}),
                               "cannot name the image " + published);
}

std::string published_builder_name(const Workspace& workspace, const RocmChoice& rocm) {
  Strings parts = {"jax-manylinux_2_28", rocm.therock_path.empty() ? "rocm" : "therock",
                   rocm.for_tags(), rocm.job, rocm.number};
  std::erase(parts, "");
  return workspace.recipe.dist.registry + lower(join(parts, "-"));
}

std::optional<ImageBuild> own_builder_build(const Runner& runner, const Workspace& workspace,
                                            const RocmChoice& rocm) {
  const std::vector<fs::path> files = find_dockerfiles(workspace, workspace.recipe.dist.builders);
  const bool is_rocm = workspace.settings.builds_for(kAmd);
  if (files.empty() || (!is_rocm && files[0].string().ends_with("rocm"))) return std::nullopt;
  // Each is built from the nearest folder that has what it copies: the Bazel workspace, or the
  // root.
  const bool is_inner = lies_in(files[0], workspace.bazel_workspace());
  ImageBuild build = {files[0], is_inner ? workspace.bazel_workspace() : workspace.root,
                      is_rocm ? published_builder_name(workspace, rocm)
                              : lower(workspace.recipe.name) + "-builder"};
  const fs::path for_therock = replace_all(files[0], "_2_28-rocm", "_2_28-therock");
  if (!rocm.therock_path.empty() && fs::exists(for_therock)) build.dockerfile = for_therock;
  check_dockerfile(build.dockerfile);
  if (is_rocm) rocm.apply_to(runner, build);
  return build;
}

BuilderImage prepare_builder(const ContainerEngine& engine, const Workspace& workspace,
                             const RocmChoice& rocm, const Strings& pythons) {
  BuilderImage builder = {choose_builder(engine, workspace, rocm), {}};
  if (engine.runner().skips(
          "check the Pythons and the ROCm of that image, and add Bazelisk if it has no Bazel")) {
    for (const std::string& python : pythons) builder.pythons[python] = "python" + python;
    return builder;
  }
  Variables found = probe_image(engine, builder.image, pythons);
  for (const std::string& python : pythons) {
    builder.pythons[python] = found[python];
    if (!found[python].empty()) continue;
    throw usage_error(
        fmt::format("{} has no Python {}, in /opt/python or on PATH", builder.image.name, python),
        "leave it out of --python-versions, or name another --builder-image");
  }
  builder.rocm_version = found["rocm"].substr(0, found["rocm"].find('-'));
  std::vector<int> wanted = version_numbers(workspace.settings.container.rocm_version);
  std::vector<int> present = version_numbers(builder.rocm_version);
  if (present.size() > wanted.size()) present.resize(wanted.size());
  if (workspace.settings.builds_for(kAmd) && !present.empty() && present != wanted) {
    throw usage_error(fmt::format("{} has ROCm {}, not {}", builder.image.name,
                                  builder.rocm_version, rocm.version),
                      "correct --rocm-version, or name another --builder-image");
  }
  if (found["bazel"].empty())
    builder.image =
        build_once(engine, embedded_build(engine, workspace, "bazel", rocm, builder.image.name));
  return builder;
}

}  // namespace jaxstack
