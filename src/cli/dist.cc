#include "cli/command.h"
#include "dist/container.h"
#include "dist/release.h"
#include "dist/runtime_image.h"

namespace jaxstack {
namespace {

Exit dist_wheels(const Invocation& call) {
  SettingValues flags = call.pairs("--source", "sources.{}.path");
  flags.insert(call.settings().begin(), call.settings().end());
  if (call.has("--gpu-targets")) {
    const std::string key =
        (call.workspace().settings.builds_for(kNvidia) ? kNvidia : kAmd).targets_setting;
    flags[key] = parse_setting(key, call.one("--gpu-targets"), Origin::flag("--gpu-targets"), {});
  }
  const Workspace workspace = release_workspace(fs::current_path(), flags);
  refuse_retired(workspace);
  const ReleaseRequest request = {
      workspace.wheelhouse(),
      call.all("wheel"),
      parse_python_versions(call.has("--python-versions") ? call.one("--python-versions") : "3.12"),
      RocmChoice::of(workspace),
      call.one("--plat"),
      call.all("--exclude"),
      false,
      call.one("--compare")};
  const Manifest manifest = build_release(engine_of(call.runner(), workspace), workspace, request);
  call.runner().perform([&] {
    Strings files;
    for (const ReleasedWheel& wheel : manifest.wheels)
      files.push_back(relative_inside(request.folder / wheel.file, fs::current_path()));
    Console::result(call.has("--json") ? to_text(manifest.stored()) : join(files, "\n"));
  });
  return Exit::done;
}

Exit dist_image(const Invocation& call) {
  const Workspace workspace = call.workspace();
  const RuntimeRequest request = {call.one("--dockerfile"), call.one("--image-tag"),
                                  split(call.one("--filter"), ", "), RocmChoice::of(workspace),
                                  call.has("--no-cache") ? Strings{"--no-cache"} : Strings()};
  runtime_dockerfiles(workspace, request);
  const Strings names =
      build_runtime_images(engine_of(call.runner(), workspace), workspace, request);
  call.runner().result(call.has("--json") ? to_text({{"images", names}}) : join(names, "\n"));
  return Exit::done;
}

Exit dist_test(const Invocation& call) {
  if (!call.has("image"))
    throw usage_error("`dist test` needs one image",
                      "name the one that `jaxstack dist image` printed");
  const Workspace workspace = call.workspace();
  return static_cast<Exit>(test_image(engine_of(call.runner(), workspace), workspace,
                                      call.one("image"), call.one("--test-cmd"), false));
}

Options dist_wheels_options() {
  return {
      wheels_operand(),
      {"--python-versions", "LIST", "Such as 3.11,3.12; by default, 3.12"},
      {"--builder-image", "IMAGE", "Build in this image", "container.builder_image"},
      {"--xla-dir", "DIR", "Build this XLA; empty for the pinned one", "sources.xla.path"},
      {"--jax-dir", "DIR", "Build this JAX; empty for the pinned one", "sources.jax.path"},
      {.name = "--source", .value = "NAME=DIR", .help = "The same for any source", .many = true},
      {"--gpu-targets", "LIST", "In place of the full list"},
      {"--version-suffix", "TEXT", "Add to the version, as in +rocm7.2.0", "dist.version_suffix"},
      {"--compare", "DIR", "Say what differs from the wheels of another build"},
      {"--plat", "TAG", "Retag them for this platform"},
      {.name = "--exclude", .value = "LIB", .help = "Let this library stay external", .many = true},
      json_option()};
}

Options dist_image_options() {
  return {{"--dockerfile", "FILE", "By default the checkout's own, else an embedded one"},
          {"--base-image", "IMAGE", "Start from this one", "container.base_image"},
          {"--image-tag", "NAME", "Its name"},
          {"--filter", "LIST", "Only the Dockerfiles with one of these in their name"},
          {"--no-cache", "", "Take every step again"},
          json_option()};
}

Options dist_test_options() {
  return {{"image", "IMAGE", "The one that `dist image` printed"},
          {"--test-cmd", "TEXT", "A bash command in place of `jaxstack test`"},
          {"--xla-dir", "DIR", "Mount this XLA; empty for none", "sources.xla.path"},
          {"--jax-dir", "DIR", "Mount this JAX; empty for none", "sources.jax.path"}};
}

}  // namespace

Subcommand dist_command() {
  const Options common = {rocm_version_option(), engine_option(), dry_run_option()};
  return {"dist",
          "Build release wheels and runtime images in containers, and test them",
          {},
          nullptr,
          {{"wheels", "Build the release wheels in a container",
            all_options({dist_wheels_options(), common}), dist_wheels},
           {"image", "Build a runtime image with those wheels",
            all_options({dist_image_options(), common}), dist_image},
           {"test", "Run the tests in such an image", all_options({dist_test_options(), common}),
            dist_test}}};
}

}  // namespace jaxstack
