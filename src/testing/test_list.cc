#include "testing/test_list.h"

#include "util/shell.h"

namespace jaxstack {
namespace {

// Upstream's lists start at rocm-jax's root, but the checkout of JAX may be anywhere.
std::string without_checkout(const std::string& entry) {
  return entry.starts_with("jax/") ? entry.substr(4) : entry;
}

void add_options(TestList& list, const std::string& line, const std::string& place) {
  const std::optional<Strings> words = shell_split(line);
  if (!words) throw usage_error(place + ": a quote is left open", "close it");
  for (auto word = words->begin(); word != words->end() && !word->starts_with('#'); ++word) {
    const std::size_t equals = word->find('=');
    const std::string option = lower(word->substr(0, equals));
    if (!contains(Strings{"--ignore", "--ignore-glob", "--deselect"}, option)) {
      throw usage_error(fmt::format("{}: a list cannot hold `{}`", place, *word),
                        "it takes --ignore, --ignore-glob and --deselect; give pytest's other "
                        "options after `--`");
    }
    const std::string value = equals != std::string::npos ? word->substr(equals + 1)
                              : word + 1 != words->end()  ? *++word
                                                          : "";
    if (value.empty())
      throw usage_error(fmt::format("{}: {} names nothing", place, option),
                        "give it a path, or remove it");
    if (option == "--deselect") {
      list.prefixes.push_back(value);
    } else {
      list.files.push_back(option == "--ignore" ? escape_pattern(value) : value);
    }
  }
}

}  // namespace

void TestList::add(std::string_view text, const std::string& file_name) {
  if (contains(text, {"\0", 1}))
    throw usage_error(file_name + " is not UTF-8 text", "save it as UTF-8");
  const std::string lines = replace_all(plain_text(text), "\n", " \n");
  bool in_other_key = false;
  int number = 0;
  for (const std::string& raw : split(lines, "\r\n")) {
    ++number;
    // Lists that were joined by `cat` have a mark where each began.
    std::string line = trim(without_bom(raw));
    if (line.ends_with('\\')) line = trim(line.substr(0, line.size() - 1));
    if (line.empty() || line[0] == '#' || line[0] == ';' || line[0] == '[') continue;
    const std::size_t equals = line.find('=');
    if (line[0] != '-' && equals < line.find_first_of("/:.") && raw[0] != ' ' && raw[0] != '\t') {
      in_other_key = lower(trim(line.substr(0, equals))) != "addopts";
      line = trim(line.substr(equals + 1));
      if (in_other_key || line.empty() || line[0] == '#') continue;
    }
    if (line[0] == '-') {
      add_options(*this, line, fmt::format("{}:{}", file_name, number));
    } else if (!in_other_key) {
      // A comment follows white space, and a parameter in brackets may hold either.
      for (std::size_t at = line.find('#'); at != std::string::npos; at = line.find('#', at + 1)) {
        const auto before = line.begin() + static_cast<std::ptrdiff_t>(at);
        if (contains(" \t", {&line[at - 1], 1}) &&
            std::count(line.begin(), before, '[') <= std::count(line.begin(), before, ']'))
          line = trim(line.substr(0, at));
      }
      (contains(line, "::") ? prefixes : files).push_back(line);
    }
  }
}

bool TestList::has_file(const TestFile& file) const {
  return std::any_of(files.begin(), files.end(), [&](const std::string& entry) {
    const std::string pattern =
        (entry.starts_with('/') ? "/" : "") +
        join(split(entry.starts_with("./") ? entry.substr(2) : entry, "/"), "/");
    const std::string inner = without_checkout(pattern);
    return matches_any({pattern, pattern + "/*", inner, inner + "/*"}, file.name) ||
           matches_any({pattern, pattern + "/*"}, relative_inside(file.path, fs::current_path())) ||
           matches_any({pattern, pattern + "/*"}, file.path);
  });
}

bool TestList::has_test(const std::string& id) const {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](std::string_view prefix) {
    return id.starts_with(prefix) ||
           (prefix.starts_with("jax/") && id.starts_with(prefix.substr(4)));
  });
}

}  // namespace jaxstack
