#include "util/json.h"

#include "util/hash.h"
#include "util/secrets.h"
#include "util/text.h"

namespace jaxstack {

namespace {

// `change` gets each text, and the key or the word before it.
void change_texts(Json& root, const std::function<void(std::string&, const std::string&)>& change) {
  for (std::vector<Json*> waiting = {&root}; !waiting.empty();) {
    Json& holder = *waiting.back();
    waiting.pop_back();
    std::string before;
    for (auto item = holder.begin(); item != holder.end(); ++item) {
      if (item->is_structured()) waiting.push_back(&*item);
      if (!item->is_string()) continue;
      change(item->get_ref<std::string&>(), holder.is_object() ? item.key() : before);
      if (holder.is_array()) before = *item;
    }
  }
}

}  // namespace

std::string to_text(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace);
}

std::string to_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<Json> load_state(const fs::path& path, int version) {
  const std::string text = read_file_if_present(path).value_or("");
  Json content = Json::parse(text, nullptr, false);
  if (!content.is_object() || !content["version"].is_number_integer()) return std::nullopt;
  if (content["version"] > version) {
    throw usage_error(fmt::format("{} has format version {}, and this release reads up to {}",
                                  path.string(), content["version"].dump(), version),
                      "upgrade jaxstack");
  }
  if (has_seal(text))
    change_texts(content,
                 [](std::string& each, const std::string&) { each = unseal_secrets(each); });
  return content;
}

bool lacks_secret(const Json& value) { return has_seal(to_line(value)); }

std::string state_text(int version, Json content) {
  if (knows_secrets())
    change_texts(content, [](std::string& text, const std::string& name) {
      text = seal_secrets(text, name);
    });
  content["version"] = version;
  return to_text(content) + "\n";
}

void save_state(const fs::path& path, int version, Json content) {
  write_file(path, state_text(version, std::move(content)));
}

Json AnswerCache::get(const std::string& name, const Json& key,
                      const std::function<Json()>& compute) const {
  constexpr int kVersion = 1;
  const fs::path path = directory_ / (name + ".json");
  // Another release may give the answer another shape.
  const std::string digest = sha256(JAXSTACK_VERSION + to_text(key));
  if (std::optional<Json> kept = directory_.empty() ? std::nullopt : load_state(path, kVersion);
      kept && (*kept)["key"] == digest && !lacks_secret(*kept)) {
    return (*kept)["answer"];
  }
  Json answer = compute();
  if (writable_) save_state(path, kVersion, {{"key", digest}, {"answer", answer}});
  return answer;
}

}  // namespace jaxstack
