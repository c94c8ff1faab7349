#include "prebuilt/include_graph.h"

#include "prebuilt/file_kinds.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// A scan is kept as lines: a file after "f", each name that it includes after "i", and each of
// Bazel's include prefixes after "p".
std::string scan_line(char kind, std::string_view text) {
  std::string line(1, kind);
  for (const char letter : text) {
    if (letter < ' ' || letter > '~' || letter == '%') {
      line += fmt::format("%{:02x}", static_cast<unsigned char>(letter));
    } else {
      line += letter;
    }
  }
  return line + '\n';
}

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

bool ends_with_path(std::string_view path, std::string_view end) {
  return path.ends_with(end) &&
         (path.size() == end.size() || path[path.size() - end.size() - 1] == '/');
}

// XLA has a math.h and a random.h of its own, which these never mean.
bool is_system_header(std::string_view name) {
  static const Strings kNames = split(
      "assert.h complex.h ctype.h errno.h fcntl.h fenv.h float.h limits.h locale.h malloc.h math.h "
      "memory.h sched.h semaphore.h signal.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h "
      "time.h unistd.h",
      " ");
  return !contains(name, ".") || contains(kNames, name);
}

// The name in `"NAME"`, `<NAME>` or `\"NAME\"`.
std::string delimited_name(std::string_view text) {
  text = without_leading(text, " \t(\\");
  if (!text.starts_with('"') && !text.starts_with('<')) return "";
  std::string_view name = text.substr(1, text.find_first_of("\">\\\r", 1) - 1);
  if (text[0] == '<' && is_system_header(name)) return "";
  return std::string(name);
}

std::string prefix_in(std::string_view line) {
  line = without_leading(line, " \t");
  const std::size_t at = line.find("include_prefix");
  if (at == std::string::npos || line.starts_with('#') || line.substr(0, at).ends_with("strip_"))
    return "";
  const std::string_view rest = without_leading(line.substr(at + 14), " \t");
  if (!rest.starts_with('=')) return "";
  const Strings words = split(rest.substr(1), " \t,)\r");
  const bool is_literal = !words.empty() && words[0].size() > 1 &&
                          contains("\"'", words[0].substr(0, 1)) && !contains(words[0], "{") &&
                          (words.size() == 1 || !contains("+%", words[1]));
  return is_literal ? words[0].substr(1, words[0].size() - 2) : std::string(kAnyName);
}

// The lines of a scan, for names of `.h` files and for the rest.
class IncludeLines {
 public:
  void add(std::string_view file, std::string_view name) {
    if (name.empty()) return;
    const std::size_t part = name.ends_with(".h") ? 0 : 1;
    if (last_[part] != file) parts[part] += scan_line('f', last_[part] = file);
    parts[part] += scan_line('i', name);
  }
  void add_prefix(std::string_view prefix) {
    if (!prefix.empty()) parts[1] += scan_line('p', prefix);
  }

  std::array<std::string, 2> parts;

 private:
  std::array<std::string, 2> last_;
};

// A link counts as a file that includes its target. One to a folder gives files any other name.
void scan_links(const Git& git, const SourceBase& checkout, IncludeLines& lines) {
  const std::string tree = git.output({"ls-tree", "-r", "-z", checkout.commit});
  for (std::string_view rest = tree; !rest.empty();) {
    std::string_view entry = take_until(rest, '\0');
    if (!take_until(entry, '\t').starts_with("120000")) continue;
    std::error_code missing;
    const fs::path target = fs::canonical(checkout.source.path / entry, missing);
    if (missing) continue;
    if (fs::is_directory(target)) {
      lines.add_prefix(kAnyName);
    } else {
      lines.add(entry, target.lexically_relative(fs::canonical(checkout.source.path)).string());
    }
  }
}

std::array<std::string, 2> scan_includes(const Runner& runner, const SourceBase& checkout) {
  if (checkout.commit.empty()) return {};
  const Git git(runner, checkout.source.path);
  const Outcome found = git.query(
      {"grep", "--text", "--null", "--no-color", "--no-line-number", "--no-column",
       "--no-full-name", "--recurse-submodules", "--extended-regexp", "-e",
       R"(inc(lude|bin)|# *(embed|import|define.*\.c[cpx]*[">]))", checkout.commit, "--", "."});
  if (found.status > 1) {
    throw Error(
        fmt::format("git cannot read {}: {}", checkout.source.path.string(), trim(found.err)),
        "mend what git reports");
  }
  IncludeLines lines;
  std::string_view file;
  bool is_cpp = false;
  bool is_bazels = false;
  for (std::string_view rest = found.out; !rest.empty();) {
    std::string_view name = take_until(rest, '\0');
    take_until(name, ':');
    if (name != std::exchange(file, name)) {
      is_cpp = is_source_or_header(file);
      is_bazels = is_build_file(file) || file.ends_with(".bzl");
    }
    const std::string_view line = take_until(rest, '\n');
    lines.add(file, included_name(line, is_cpp));
    if (is_bazels) lines.add_prefix(prefix_in(line));
  }
  scan_links(git, checkout, lines);
  return lines.parts;
}

}  // namespace

std::string included_name(std::string_view line, bool is_cpp) {
  line = without_leading(without_bom(line), " \t");
  if (is_cpp && line.starts_with("//")) return "";
  for (const std::string_view word : {"__has_include", ".incbin", ".include"}) {
    if (const std::size_t at = line.find(word); at != std::string::npos) {
      if (std::string name = delimited_name(line.substr(at + word.size())); !name.empty())
        return name;
    }
  }
  for (std::size_t at = line.find('#'); at != std::string::npos; at = line.find('#', at + 1)) {
    const std::string_view directive = without_leading(line.substr(at + 1), " \t");
    // What an `#include MACRO` may read. Any header is assumed, but a source only if it is named.
    if (is_cpp && directive.starts_with("define")) {
      const std::string name = delimited_name(
          directive.substr(std::min(directive.find_first_of("\"<"), directive.size())));
      return is_compiled_source(name) ? name : "";
    }
    for (const std::string_view word : {"include_next", "include", "import", "embed"}) {
      if (!directive.starts_with(word)) continue;
      const std::string_view rest = without_leading(directive.substr(word.size()), " \t");
      const bool is_macro = is_cpp && at == 0 && !rest.empty() && rest[0] != '"' && rest[0] != '<';
      return is_macro ? std::string(kAnyName) : delimited_name(rest);
    }
  }
  return "";
}

void IncludeGraph::prepare() {
  load(others);
  load(headers);
}

void IncludeGraph::load(Part part) {
  if (std::exchange(is_loaded_[part], true)) return;
  for (std::size_t i = 0; i < checkouts_.size(); ++i) {
    const SourceBase& checkout = checkouts_[i];
    const auto kept = [&](Part wanted) {
      return cache_.get(
          fmt::format("includes-{}-{}", sha256(checkout.source.path.string()).substr(0, 8),
                      wanted == headers ? "headers" : "others"),
          checkout.commit, [&] {
            if (!scans_[i]) scans_[i] = scan_includes(runner_, checkout);
            return scans_[i]->at(wanted);
          });
    };
    add_lines(i, kept(part).get<std::string>());
    // One scan gives both parts.
    if (scans_[i] && !is_loaded_[headers]) kept(headers);
  }
}

void IncludeGraph::add_lines(std::size_t checkout, std::string lines) {
  std::string_view includer;
  for (std::string_view rest = texts_.emplace_back(std::move(lines)); !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (line.empty()) continue;
    std::string_view text = line.substr(1);
    if (contains(text, "%")) text = texts_.emplace_back(percent_decode(text));
    if (line[0] == 'f') includer = text;
    if (line[0] == 'i') edges_[file_name_of(text)].push_back({checkout, includer, text});
    if (line[0] == 'p') prefixes_.insert(text);
  }
}

void IncludeGraph::add(const CheckoutFile& file, std::string_view text) {
  IncludeLines lines;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (contains(line, "#") || contains(line, ".inc"))
      lines.add(file.path, included_name(line, true));
  }
  add_lines(file.checkout, lines.parts[0] + lines.parts[1]);
}

bool IncludeGraph::may_mean(const Edge& edge, const CheckoutFile& file) const {
  if (edge.name == file.path) return true;
  const fs::path beside = (fs::path(edge.includer).parent_path() / edge.name).lexically_normal();
  if (edge.checkout == file.checkout && beside == file.path) return true;
  const std::string normal = fs::path(edge.name).lexically_normal();
  std::string_view name = normal;
  while (name.starts_with("../")) name.remove_prefix(3);
  if (ends_with_path(file.path, name) || ends_with_path(name, file.path)) return true;
  return std::any_of(prefixes_.begin(), prefixes_.end(), [&](std::string_view prefix) {
    return prefix == kAnyName ||
           (name.starts_with(prefix) &&
            ends_with_path(file.path, without_leading(name.substr(prefix.size()), "/")));
  });
}

std::set<CheckoutFile> IncludeGraph::includers_of(const CheckoutFile& file) {
  load(others);
  if (file.path.ends_with(".h")) load(headers);
  std::set<CheckoutFile> includers;
  for (const std::string_view name : {file_name_of(file.path), kAnyName}) {
    const auto found = edges_.find(name);
    if (found == edges_.end() || (name == kAnyName && !is_header_file(file.path))) continue;
    for (const Edge& edge : found->second) {
      if (name == kAnyName || may_mean(edge, file))
        includers.insert({edge.checkout, std::string(edge.includer)});
    }
  }
  includers.erase(file);
  return includers;
}

}  // namespace jaxstack
