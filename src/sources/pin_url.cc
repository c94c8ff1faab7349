#include "sources/pin_url.h"

#include "util/hash.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// Where an archive's ending starts; npos if it has none.
std::size_t archive_suffix_at(const std::string& url) {
  for (const std::string_view suffix :
       {".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".tgz", ".tar", ".zip"}) {
    if (url.ends_with(suffix)) return url.size() - suffix.size();
  }
  return std::string::npos;
}

std::string repository_identity(std::string url) {
  url = lower(url);
  if (contains(url, "://")) url.erase(0, url.find("://") + 3);
  if (url.find('@') < url.find('/')) url.erase(0, url.find('@') + 1);
  url = join(split(url, ":/"), "/");
  return url.ends_with(".git") ? url.substr(0, url.size() - 4) : url;
}

}  // namespace

std::string repository_of(const std::string& url) {
  std::string plain = replace_all(replace_all(url, "://api.github.com/repos/", "://github.com/"),
                                  "://codeload.github.com/", "://github.com/");
  for (const char* mark : {"/-/archive/", "/archive/", "/tarball/", "/zipball/", "/tar.gz/"}) {
    if (!contains(plain, mark)) continue;
    plain.resize(plain.rfind(mark));
    break;
  }
  const bool is_template = contains(plain, "{") || contains(plain, "%s");
  return is_template || archive_suffix_at(plain) != std::string::npos ? "" : plain;
}

bool is_archive_url(const std::string& url) {
  return !contains(url, "{") && !contains(url, "%s") &&
         (archive_suffix_at(url) != std::string::npos ||
          matches_any({"*/tarball/?*", "*/tar.gz/?*"}, url));
}

std::string pinned_sha256(const std::string& value) {
  if (!value.starts_with("sha256-")) return value.size() == 64 ? lower(value) : "";
  return digest_from_base64(
      replace_all(replace_all(replace_all(value.substr(7), "+", "-"), "/", "_"), "=", ""));
}

bool same_repository(const std::string& left, const std::string& right) {
  return !left.empty() && repository_identity(left) == repository_identity(right);
}

std::string commit_in(const std::string& text) {
  constexpr const char* kDigits = "0123456789abcdef";
  std::string commit;
  for (std::size_t at = 0; (at = text.find_first_of(kDigits, at)) != std::string::npos;) {
    const std::size_t end = std::min(text.find_first_not_of(kDigits, at), text.size());
    if (end - at == 40) commit = text.substr(at, 40);
    at = end;
  }
  return commit;
}

std::string revision_of(const std::string& url) {
  if (std::string commit = commit_in(url); !commit.empty()) return commit;
  const std::string stem = url.substr(0, archive_suffix_at(url));
  constexpr std::string_view kTags = "/refs/tags/";
  return contains(stem, kTags) ? stem.substr(stem.rfind(kTags) + kTags.size()) : "";
}

}  // namespace jaxstack
