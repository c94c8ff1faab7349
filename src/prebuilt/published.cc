#include "prebuilt/published.h"

#include "util/hash.h"

namespace jaxstack {

// Beside the unpacked wheel, so that it goes with that, and is on the environment's file system.
PublishedLibrary::PublishedLibrary(const PublishedWheel& wheel, std::string path)
    : wheel_(wheel),
      path_(std::move(path)),
      folder_(wheel.folder / path_,
              wheel.folder.parent_path() / "grafts" / sha256(path_).substr(0, 12)) {}

const BaseLibrary& PublishedLibrary::base() {
  try {
    if (!base_)
      base_ = std::make_unique<BaseLibrary>(folder_.library(), folder_.index_for_reading());
    return *base_;
  } catch (const CannotGraft& refusal) {
    throw needs_own_build(
        fmt::format("{} takes no graft: {}", path_, refusal.what()),
        fmt::format("if it holds none of your sources, leave it out of the recipe's "
                    "`wheels.{}.payload`",
                    wheel_.recipe->name));
  }
}

std::deque<PublishedLibrary> libraries_of(const PublishedWheel& wheel) {
  std::deque<PublishedLibrary> libraries;
  for (const std::string& path : wheel.libraries) libraries.emplace_back(wheel, path);
  return libraries;
}

std::deque<PublishedLibrary> libraries_of(const PublishedBase& base) {
  std::deque<PublishedLibrary> libraries;
  for (const PublishedWheel& wheel : base.wheels) {
    for (const std::string& path : wheel.libraries) libraries.emplace_back(wheel, path);
  }
  return libraries;
}

}  // namespace jaxstack
