#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "util/file.h"

namespace jaxstack {

using Json = nlohmann::json;

// Indented; bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);
// The same on one line.
std::string to_line(const Json& value);

// State files are JSON objects with a "version". One that is absent or damaged reads as empty,
// because all of them can be made again; one from a later release is an Error. A secret is stored
// as its digest, and comes back if the process still knows it.
std::optional<Json> load_state(const fs::path& path, int version);
// Whether a loaded value lacks a secret, and so cannot be used for a command.
bool lacks_secret(const Json& value);

// What `save_state` writes.
std::string state_text(int version, Json content);
void save_state(const fs::path& path, int version, Json content);

template <typename T>
std::optional<T> load_state_as(const fs::path& path, int version) {
  const std::optional<Json> content = load_state(path, version);
  if (!content) return std::nullopt;
  try {
    return content->get<T>();
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

// Keeps answers that are slow to get, each with the key that decides it.
class AnswerCache {
 public:
  // Only the holder of the folder's lock may write. Without a folder, nothing is kept.
  AnswerCache(fs::path directory, bool writable)
      : directory_(std::move(directory)), writable_(writable) {}

  Json get(const std::string& name, const Json& key, const std::function<Json()>& compute) const;

 private:
  fs::path directory_;
  bool writable_;
};

}  // namespace jaxstack
