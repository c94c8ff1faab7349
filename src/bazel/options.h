#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// A profile's options, with debug information everywhere unless it is `limited` to some paths.
Strings profile_options(const Profile& profile, bool limited);

// Debug information for the files below these paths.
Strings debug_path_options(const Profile& profile, const Strings& paths, const Workspace& workspace,
                           bool has_modules);

// What must follow these options, those of the rc files included, for the edit loop to work.
Strings corrective_options(const Strings& effective);

// Whether the options give Bazel a disk cache or a remote one.
bool has_cache(const Strings& options);

// What has a cache put every object on the disk, with its list of headers, where the hot path needs
// them. Plain builds get these too, since it starts from those. Nothing where the user has chosen
// to leave outputs on a server, unless every refresh is hot.
Strings hot_cache_options(const Strings& effective, bool is_hot_by_default);

// Keeps an output whose input has changed since Bazel took its digest out of such a cache.
std::string cache_guard_option(const std::string& bazel_version);

// Jobs and remote services, which change how fast things are built and not what.
Strings resource_options(const Settings& settings);

}  // namespace jaxstack
