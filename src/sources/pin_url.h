#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jaxstack {

// The git repository that an archive's URL is served from, or the URL itself if it is a
// repository's; "" if it does not tell.
std::string repository_of(const std::string& url);

// Whether two URLs name one repository, whatever their protocol, letter case or `.git`.
bool same_repository(const std::string& left, const std::string& right);

// The last run of exactly 40 hexadecimal digits; "" if there is none.
std::string commit_in(const std::string& text);

// The commit that an archive's URL names, or else its tag; "" if it names neither.
std::string revision_of(const std::string& url);

// What Bazel downloads for a pin, as far as its file says so plainly.
struct PinFetch {
  std::vector<std::string> urls = {};            // Of its archive; none if git fetches it.
  std::string sha256 = {};                       // In hexadecimal; empty if there is none.
  std::optional<std::string> strip_prefix = {};  // Nothing if it is computed.
};

// Whether the URL is that of an archive, whole.
bool is_archive_url(const std::string& url);

// The hexadecimal form of a `sha256` or an `integrity`; "" for another algorithm.
std::string pinned_sha256(const std::string& value);

}  // namespace jaxstack
