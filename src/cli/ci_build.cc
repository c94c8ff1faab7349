#include "cli/command.h"
#include "dist/container.h"
#include "dist/images.h"
#include "dist/release.h"
#include "dist/runtime_image.h"
#include "host/gpu_vendor.h"

namespace jaxstack {
namespace {

// What the flags and variables of `ci_build` and `ci_build.sh` stand for.
struct CiBuild {
  Workspace workspace;
  ReleaseRequest release;

  // `as_script` is for `ci_build.sh`, which has other defaults.
  static CiBuild read(const Invocation& call, bool as_script);
};

fs::path script_workspace(const Inherited& variables) {
  if (const std::string named = variables.get("WORKSPACE"); !named.empty()) {
    if (fs::is_directory(named)) return resolve_path(fs::current_path(), named);
    throw usage_error(fmt::format("WORKSPACE: {} is not a folder", named),
                      "correct or unset that variable");
  }
  for (fs::path folder = fs::current_path(); folder != folder.root_path();
       folder = folder.parent_path()) {
    if (fs::is_regular_file(folder / "WORKSPACE") || fs::is_regular_file(folder / "MODULE.bazel"))
      return folder;
  }
  return fs::current_path();
}

RocmChoice ci_rocm(const Invocation& call, const Workspace& workspace) {
  RocmChoice rocm = RocmChoice::of(workspace);
  rocm.job = call.one("--rocm-build-job");
  rocm.number = call.one("--rocm-build-num");
  rocm.therock_path = call.one("--therock-path");
  if (!rocm.number.empty() && rocm.job.empty())
    throw usage_error("a build's number needs its job", "give --rocm-build-job too");
  if (!rocm.therock_path.empty() && !rocm.job.empty())
    throw usage_error("--therock-path excludes a build's job and number", "give one or the other");
  if (!rocm.therock_path.empty() && !contains(rocm.therock_path, "://") &&
      !fs::is_directory(rocm.therock_path)) {
    throw usage_error(
        fmt::format("--therock-path: {} is neither a URL nor a folder", rocm.therock_path),
        "check the path");
  }
  return rocm;
}

bool uses_gcc(const Invocation& call, bool as_script) {
  if (call.has("--compiler") || !as_script) return call.one("--compiler") == "gcc";
  return contains(Strings{"", "0", "false", "no"}, lower(call.one("--use-clang")));
}

// On top of what the workspace has set.
void add_words(SettingValues& flags, const Workspace& workspace, const std::string& key,
               const Strings& more) {
  Strings words = value_of<Strings>(workspace.settings.values, key);
  append(words, more);
  if (!more.empty()) flags[key] = {words, {Origin::Kind::command, "`jaxstack ci-build`"}};
}

CiBuild CiBuild::read(const Invocation& call, bool as_script) {
  const fs::path start =
      as_script ? script_workspace(call.runner().variables()) : fs::current_path();
  SettingValues flags = call.settings();
  const Workspace plain = Workspace::find(start, flags);
  const Recipe& recipe = plain.recipe;
  const auto set = [&](const std::string& key, const std::string& value, const std::string& flag) {
    flags[key] = parse_setting(key, value, Origin::flag(flag), fs::current_path());
  };
  if (!recipe.markers.empty())
    flags["backend"] = {kAmd.backend, {Origin::Kind::command, "`jaxstack ci-build`"}};
  if (as_script && !call.has("--rocm-version")) set("rocm.version", "6.1.3", "--rocm-version");
  // A job's checkout of JAX is there for the tests, and is built only if it is named.
  const std::string xla = call.has("--xla-source-dir") || !as_script
                              ? call.one("--xla-source-dir")
                              : call.runner().variables().get("XLA_CLONE_DIR");
  for (const auto& [source, folder] :
       Variables{{"xla", xla}, {"jax", call.one("--jax-source-dir")}}) {
    if (!folder.empty() || plain.settings.sources.contains(source))
      set("sources." + source + ".path", folder, "--" + source + "-source-dir");
  }
  if (plain.settings.sources.contains("test-jax")) {
    set("sources.test-jax.path",
        fs::exists(plain.settings.sources.at("test-jax").path)
            ? plain.settings.sources.at("test-jax").path
            : "",
        "--ci-build");
  }
  Strings arguments;
  if (uses_gcc(call, as_script)) arguments.emplace_back("--use_clang=false");
  if (call.has("--rbe") && plain.bazel_workspace() == plain.root)
    throw usage_error("only the build.py of rocm-jax takes --rbe",
                      "leave it out, and name the remote service in .bazelrc.user");
  if (call.has("--rbe")) arguments.emplace_back("--rbe");
  add_words(flags, plain, "build_py.arguments", arguments);
  Strings variables;
  if (recipe.env.contains("ROCM_VERSION_EXTRA") && call.has("--rocm-version") &&
      !call.has("--no-rocm-version-extra")) {
    variables.push_back("ROCM_VERSION_EXTRA=" + replace_all(call.one("--rocm-version"), "+", "."));
  }
  if (!call.one("--wheel-post-release").empty())
    variables.push_back(
        fmt::format("WHEEL_POST_RELEASE={}", call.count("--wheel-post-release", 0, 0)));
  add_words(flags, plain, "bazel.env", variables);

  CiBuild build = {release_workspace(start, flags), {}};
  const Workspace& workspace = build.workspace;
  // rocm-jax's script has the later defaults, and leaves its wheels in the plugin's folder.
  const bool is_meta = workspace.bazel_workspace() != workspace.root;
  const std::string usual = as_script ? "3.10" : is_meta ? "3.11,3.12,3.13,3.14" : "3.12";
  build.release = {
      workspace.bazel_workspace() / "wheelhouse",
      {},
      parse_python_versions(call.has("--python-versions") ? call.one("--python-versions") : usual),
      ci_rocm(call, workspace)};
  if (!is_meta && !recipe.markers.empty() && workspace.settings.container.rocm_version.empty())
    build.release.rocm.version = "6.1.1";
  build.release.keep_containers = call.has("--keep-container");
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (wheel.is_default || (wheel.group == "jaxlib" && !workspace.bazel_workspace(wheel).empty()))
      build.release.wheels.push_back(wheel.name);
  }
  return build;
}

// The name that `ci_build.sh` gives its image.
std::string script_image_name(const Inherited& variables) {
  const std::string tag = variables.get("BUILD_TAG");
  return lower(replace_all(replace_all(tag.empty() ? "jax" : tag, "=", "_"), ",", "-")) + ".rocm";
}

Strings ci_build_options(const Invocation& call) {
  Strings options;
  if (call.has("--no-cache")) options.emplace_back("--no-cache");
  if (call.has("--keep-image")) options.emplace_back("--rm=false");
  return options;
}

Strings wheels_then_image(const Invocation& call, CiBuild& build, const std::string& usual_tag) {
  const Workspace& workspace = build.workspace;
  const RuntimeRequest request = {call.has("--dockerfile")
                                      ? fs::path(call.one("--dockerfile"))
                                      : workspace.bazel_workspace() / "build/rocm/Dockerfile.ms",
                                  call.has("--image-tag") ? call.one("--image-tag") : usual_tag,
                                  {},
                                  build.release.rocm,
                                  ci_build_options(call),
                                  build.release.pythons};
  // Before the hours that the wheels take.
  runtime_dockerfiles(workspace, request);
  const ContainerEngine engine = engine_of(call.runner(), workspace);
  build.release.folder = workspace.wheelhouse();
  build_release(engine, workspace, build.release);
  return build_runtime_images(engine, workspace, request);
}

Strings build_ci_images(const Invocation& call, const std::string& action,
                        const ContainerEngine& engine, const CiBuild& build) {
  const Workspace& workspace = build.workspace;
  const RocmChoice& rocm = build.release.rocm;
  const Strings filters = split(call.one("--filter"), ", ");
  const Strings options = ci_build_options(call);
  if (action == "build_dockers")
    return build_runtime_images(engine, workspace, {{}, "", filters, rocm, options});
  const BaseRequest base = {
      rocm, filters,
      call.has("--install-llvm") ? std::to_string(call.count("--llvm-version", 18)) : "", options};
  const TheRockPackages therock = {call.one("--therock-index-url"), call.one("--therock-version")};
  if (action == "build_base_dockers") return build_base_images(engine, workspace, base);
  if (action == "build_base_therock_dockers")
    return build_base_images(engine, workspace, base, therock);
  if (action == "build_manylinux_therock_dockers")
    return build_therock_builders(engine, workspace, therock, options);
  std::optional<ImageBuild> own = own_builder_build(call.runner(), workspace, rocm);
  ImageBuild builder = own ? *own : embedded_build(engine, workspace, "builder", rocm, "");
  builder.tag =
      call.has("--image-tag") ? call.one("--image-tag") : published_builder_name(workspace, rocm);
  append(builder.options, options);
  return {engine.build(builder).name};
}

// `action` is empty for `ci_build.sh`.
Exit run_ci_build(const Invocation& call, const std::string& action) {
  CiBuild build = CiBuild::read(call, action.empty());
  if (action.empty() || action.starts_with("dist_")) refuse_retired(build.workspace);
  Strings made;
  if (action.empty() || action == "dist_docker") {
    made = wheels_then_image(
        call, build,
        action.empty() ? script_image_name(call.runner().variables()) : "rocm/jax-dev");
  } else {
    const ContainerEngine engine = engine_of(call.runner(), build.workspace);
    if (action == "test")
      return static_cast<Exit>(
          test_image(engine, build.workspace, call.one("image"), call.one("--test-cmd"), true));
    if (action == "dist_wheels") {
      build_release(engine, build.workspace, build.release);
      made = {build.release.folder};
    } else {
      made = build_ci_images(call, action, engine, build);
    }
  }
  call.runner().result(join(made, "\n"));
  return Exit::done;
}

// What `ci_build` takes before any of its subcommands.
Options ci_global_options() {
  return {
      {.name = "--python-versions",
       .value = "LIST",
       .help = "The Pythons to build for",
       .aliases = "--py-version"},
      rocm_version_option(),
      {.name = "--rocm-build-job",
       .value = "JOB",
       .help = "One of AMD's internal builds",
       .aliases = "--rocm-job"},
      {.name = "--rocm-build-num", .value = "N", .help = "Its number", .aliases = "--rocm-build"},
      {"--therock-path", "PLACE", "A URL or a folder with TheRock"},
      {"--xla-source-dir", "DIR", "Build this XLA"},
      {"--jax-source-dir", "DIR", "Build this JAX, and its jaxlib"},
      {.name = "--compiler", .value = "NAME", .help = "gcc or clang", .choices = {"gcc", "clang"}},
      {"--base-docker", "IMAGE", "Start the runtime image from this one", "container.base_image"},
      {"--wheel-post-release", "N", "Add .postN to the version"},
      {"--no-rocm-version-extra", "", "Do not add +rocmVERSION"},
      engine_option(),
      dry_run_option()};
}

Subaction ci_action(const std::string& name, const std::string& help,
                    std::initializer_list<Options> own) {
  return {name, help, all_options({all_options(own), ci_global_options()}),
          [name](const Invocation& call) { return run_ci_build(call, name); }};
}

}  // namespace

Subcommand ci_build_command() {
  const Options wheels = {{"--rbe", "", "Build remotely"},
                          {.name = "--builder-image",
                           .value = "IMAGE",
                           .help = "Build in this image; `search` for the published one",
                           .setting = "container.builder_image",
                           .aliases = "-b"},
                          {"--keep-container", "", "Keep the containers that build the wheels"}};
  const Options image = {{"--no-cache", "", "Take every step of an image again"},
                         {"--keep-image", "", "Keep the containers of the image's steps"}};
  const Options dockerfile = {{"--dockerfile", "FILE", "By default, build/rocm/Dockerfile.ms"}};
  const Options tag = {
      {.name = "--image-tag", .value = "NAME", .help = "The image's name", .aliases = "-t,--tag"}};
  const Options filter = {{.name = "--filter",
                           .value = "LIST",
                           .help = "Only the Dockerfiles with one of these in their name",
                           .aliases = "-f"}};
  const Options llvm = {{"--install-llvm", "", "Add LLVM"},
                        {"--llvm-version", "N", "18 by default"}};
  const Options therock = {{"--therock-index-url", "URL", "The index of TheRock's packages"},
                           {"--therock-version", "VERSION", "By default, the latest"}};
  const Options script = {{"--use-clang", "VALUE", "Build with Clang"},
                          {"--runtime", "", "Accepted; the image is always the runtime one"}};
  const Options test = {{.name = "image", .value = "IMAGE", .help = "The image", .required = true},
                        {"--test-cmd", "TEXT", "A bash command in place of `jaxstack test`"}};
  return {
      .name = "ci-build",
      .help = "The same under the flags of ci_build, or with no subcommand of ci_build.sh",
      .options = all_options({script, wheels, dockerfile, tag, image, ci_global_options()}),
      .run = [](const Invocation& call) { return run_ci_build(call, ""); },
      .actions = {ci_action("dist_wheels", "Build the wheels", {wheels}),
                  ci_action("dist_docker", "Build the wheels, then an image with them",
                            {wheels, dockerfile, tag, image}),
                  ci_action("build_dockers", "Build the runtime images", {filter, image}),
                  ci_action("build_base_dockers", "Build the base images", {filter, llvm, image}),
                  ci_action("build_manylinux_dockers", "Build the builder image", {tag, image}),
                  ci_action("build_base_therock_dockers", "Build the base images from TheRock",
                            {therock, filter, llvm, image}),
                  ci_action("build_manylinux_therock_dockers",
                            "Build the builder image from TheRock", {therock, image}),
                  ci_action("test", "Run the tests in an image", {test})},
      .takes_underscores = true};
}

}  // namespace jaxstack
