// Two dumps of one program differ in names, which carry a counter or the name of a Python variable,
// and in metadata. One scanner serves the three languages: it copies a line, and replaces each name
// that has been defined by that of its operation and a count. Quoted text is left alone.

#include "triage/normal_text.h"

#include <map>

#include "patch/line_diff.h"

namespace jaxstack {
namespace {

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-$";
// Goes around a count, until the line is finished.
constexpr char kCountMark = '\1';

std::size_t end_of_name(std::string_view text, std::size_t at) {
  return std::min(text.find_first_not_of(kNameLetters, at), text.size());
}

// Past the quoted text or the brackets that open here.
std::size_t end_of_group(std::string_view text, std::size_t at) {
  int depth = 0;
  for (bool is_quoted = false; at < text.size(); ++at) {
    if (is_quoted && text[at] == '\\')
      ++at;
    else if (text[at] == '"')
      is_quoted = !is_quoted;
    else if (!is_quoted && contains("({[", text.substr(at, 1)))
      ++depth;
    else if (!is_quoted && contains(")}]", text.substr(at, 1)))
      --depth;
    if (depth <= 0 && !is_quoted) break;
  }
  return std::min(at + 1, text.size());
}

// Without each `key` and the group that opens at its last letter.
std::string without_groups(std::string_view line, std::string_view key) {
  std::string kept;
  for (std::size_t at = 0; (at = line.find(key)) != std::string_view::npos;) {
    kept += line.substr(0, at);
    line.remove_prefix(end_of_group(line, at + key.size() - 1));
  }
  return kept += line;
}

// A callback's address, or its number in the process, is written out in decimal.
std::string without_callback_addresses(std::string line) {
  if (!contains(line, "callback")) return line;
  constexpr const char* kDigits = "0123456789";
  for (std::size_t at = 0; (at = line.find_first_of(kDigits, at)) != std::string::npos;) {
    const std::size_t end = std::min(line.find_first_not_of(kDigits, at), line.size());
    if (end - at >= 12)
      std::fill(line.begin() + std::ptrdiff_t(at), line.begin() + std::ptrdiff_t(end), '0');
    at = end;
  }
  return line;
}

class Renamer {
 public:
  // `bare_names`: whether a name may lack its sigil, as in HLO.
  explicit Renamer(bool bare_names) : bare_names_(bare_names) {}

  void start_function() {
    values_.clear();
    counts_.clear();
  }
  void define_function(const std::string& name) {
    functions_.try_emplace(name, fmt::format("@function{0}.{1}{0}", kCountMark, functions_.size()));
  }
  std::string define(const std::string& name, const std::string& operation) {
    return values_[name] =
               fmt::format("%{1}{0}.{2}{0}", kCountMark, operation, counts_[operation]++);
  }

  std::string rename(std::string_view line) {
    std::string result;
    for (std::size_t at = 0; at < line.size();) {
      const char sigil = line[at] == '%' || line[at] == '@' ? line[at] : '\0';
      const std::size_t start = at + (sigil == '\0' ? 0 : 1);
      const std::size_t end =
          line[at] == '"' ? end_of_group(line, at) : std::max(end_of_name(line, start), at + 1);
      const std::string name(line.substr(start, end - start));
      // An operation, a type or a key may be spelt like a value.
      const bool may_be_bare = bare_names_ && line.substr(end, 1).find_first_of("([=") != 0;
      if ((sigil == '%' || may_be_bare) && values_.contains(name))
        result += values_.at(name);
      else if ((sigil == '@' || may_be_bare) && functions_.contains(name))
        result += functions_.at(name);
      else if (sigil == '%')
        result += define(name, "v");
      else
        result += line.substr(at, end - at);
      at = end;
    }
    return result;
  }

 private:
  bool bare_names_;
  std::map<std::string, std::string> values_, functions_;
  std::map<std::string, int> counts_;
};

void add_line(NormalText& listing, const std::string& marked) {
  std::string& numbered = listing.lines.emplace_back();
  std::string& bare = listing.bare.emplace_back();
  bool is_count = false;
  for (const char letter : marked) {
    is_count = is_count != (letter == kCountMark);
    if (letter != kCountMark) numbered += letter;
    if (letter != kCountMark && !is_count) bare += letter;
  }
}

// For MLIR and LLVM, where a line may start with `%name = operation`.
std::string renamed_statement(Renamer& names, std::string_view line) {
  const std::size_t start = std::min(line.find_first_not_of(' '), line.size());
  const std::size_t equals = line.find(" = ");
  if (!line.substr(start).starts_with('%') || equals == std::string_view::npos)
    return names.rename(line);
  const std::size_t end = end_of_name(line, start + 1);
  const std::string rest = names.rename(line.substr(equals));
  const std::size_t word = std::min(line.find_first_not_of(" =\"", equals), line.size());
  std::string operation(line.substr(word, end_of_name(line, word) - word));
  operation.erase(0, operation.rfind('.') + 1);
  const std::string name =
      names.define(std::string(line.substr(start + 1, end - start - 1)), operation);
  return std::string(start, ' ') + name +
         names.rename(line.substr(end, equals - std::min(end, equals))) + rest;
}

// Some releases print each operand's shape before its name.
std::string without_operand_shapes(std::string_view operands) {
  Strings names;
  for (std::size_t at = 0, start = 0; at <= operands.size();) {
    if (at == operands.size() || operands[at] == ',') {
      const std::string operand = trim(operands.substr(start, at - start));
      names.push_back(operand.substr(operand.rfind(' ') + 1));
      start = ++at;
    } else {
      at = end_of_group(operands, at);
    }
  }
  return join(names, ", ");
}

std::string renamed_instruction(Renamer& names, std::string line) {
  for (std::size_t at = 0; (at = line.find("/*index=", at)) != std::string::npos;)
    line.erase(at, line.find('/', at + 1) + 1 - at);
  const std::size_t equals = line.find(" = ");
  if (equals == std::string::npos) return line;
  std::string name = line.substr(0, equals);
  name.erase(0, name.find_last_of(" %") + 1);
  std::size_t word = equals + 3;
  while (word < line.size() && line[word] != ' ') word = end_of_group(line, word);
  const std::size_t open = line.find('(', word);
  if (open == std::string::npos) return line;
  const std::size_t close = end_of_group(line, open);
  const std::string operation = trim(line.substr(word, open - word));
  std::string operands = line.substr(open + 1, close - open - 2);
  if (operation != "constant") operands = names.rename(without_operand_shapes(operands));
  const std::string attributes = names.rename(replace_all(line.substr(close), "=%", "="));
  return fmt::format("  {}{}{}({}){}", contains(line.substr(0, equals), "ROOT ") ? "ROOT " : "",
                     names.define(name, operation), line.substr(equals, open - equals), operands,
                     attributes);
}

// Without `!name !12`, `#3` and comments, which number what stands elsewhere.
std::string without_llvm_notes(const std::string& line) {
  Strings words = split(line.substr(0, contains(line, "\"") ? line.size() : line.find(';')), " ");
  std::erase_if(words, [](const std::string& word) { return word[0] == '!' || word[0] == '#'; });
  for (std::string& word : words) {
    // A kernel is named after its fusion, with that one's number.
    const std::size_t at = word.find('@');
    if (at == std::string::npos || contains(word, "@llvm.")) continue;
    const std::size_t end = end_of_name(word, at + 1);
    const std::size_t stem = word.find_last_not_of("0123456789._", end - 1) + 1;
    if (stem < end && !std::isdigit(static_cast<unsigned char>(word[stem])))
      word.erase(stem, end - stem);
  }
  std::string text = join(words, " ");
  if (text.ends_with(',')) text.pop_back();
  return (line.starts_with(' ') && !text.empty() ? "  " : "") + text;
}

}  // namespace

NormalText NormalText::of_stablehlo(std::string_view text) {
  NormalText listing;
  Renamer names(false);
  const Strings lines = split(text, "\r\n");
  for (const std::string& line : lines) {
    if (const std::size_t at = line.find('@');
        contains(line, "func.func ") && at != std::string::npos)
      names.define_function(line.substr(at + 1, end_of_name(line, at + 1) - at - 1));
  }
  for (std::string line : lines) {
    if (line.starts_with("#loc") || line.starts_with("module ") || line.starts_with('}')) continue;
    line = without_groups(line, " loc(");
    if (contains(line, "func.func ")) {
      names.start_function();
      for (const char* key : {"jax.result_info = \"", "jax.arg_info = \"", "mhlo.layout_mode = \""})
        line = without_groups(line, key);
      for (const char* left : {" {, }", " {}"}) line = replace_all(line, left, "");
      line = replace_all(replace_all(line, "{, ", "{"), ", }", "}");
    }
    add_line(listing, renamed_statement(names, without_callback_addresses(line)));
  }
  return listing;
}

NormalText NormalText::of_hlo(std::string_view text) {
  NormalText listing;
  Renamer names(true);
  bool is_inside = false;
  for (const std::string& line : split(text, "\r\n")) {
    if (const std::size_t at = line.find("input_output_alias={"); line.starts_with("HloModule")) {
      if (at != std::string::npos)
        add_line(listing, line.substr(at, end_of_group(line, line.find('{', at)) - at));
    } else if (line.starts_with('}')) {
      is_inside = false;
      add_line(listing, "}");
    } else if (is_inside) {
      add_line(listing, renamed_instruction(names, without_callback_addresses(
                                                       without_groups(line, ", metadata={"))));
    } else if (line.ends_with('{')) {
      const bool is_entry = line.starts_with("ENTRY ");
      const std::size_t start = line.find_first_not_of('%', is_entry ? 6 : 0);
      const std::string name = line.substr(start, end_of_name(line, start) - start);
      is_inside = true;
      names.start_function();
      names.define_function(name);
      add_line(listing, (is_entry ? "ENTRY" : names.rename("@" + name)) + " {");
    }
  }
  return listing;
}

NormalText NormalText::of_llvm(const Strings& texts) {
  std::map<Strings, Strings> parts;
  Renamer names(false);
  for (const std::string& text : texts) {
    NormalText part;
    for (const std::string& whole : split(text, "\r\n")) {
      const std::string line = without_llvm_notes(whole);
      if (line.empty() || whole.starts_with('!') ||
          matches_any({"source_filename *", "declare *", "attributes *"}, line))
        continue;
      if (line.starts_with("define ")) names.start_function();
      const bool is_label = line.ends_with(':') && !line.starts_with(' ');
      add_line(part, is_label ? names.rename("%" + line) : renamed_statement(names, line));
      if (part.lines[0].starts_with("define ") && line != "}") continue;
      parts[part.lines] = part.bare;
      part = {};
    }
  }
  NormalText listing;
  for (const auto& [lines, bare] : parts) {
    append(listing.lines, lines);
    append(listing.bare, bare);
  }
  return listing;
}

std::string diff_texts(const NormalText& before, const NormalText& after) {
  const bool is_rewired = before.bare == after.bare;
  const auto text_of = [&](const NormalText& listing) {
    return join(is_rewired ? listing.lines : listing.bare, "\n") +
           (listing.lines.empty() ? "" : "\n");
  };
  std::string diff;
  for (Hunk& hunk : diff_lines(text_of(before), text_of(after))) {
    std::size_t old_at = hunk.old_index;
    std::size_t new_at = hunk.new_index;
    for (HunkLine& line : hunk.lines) {
      line.text = line.kind == '-' ? before.lines.at(old_at) : after.lines.at(new_at);
      old_at += line.kind == '+' ? 0 : 1;
      new_at += line.kind == '-' ? 0 : 1;
    }
    diff += hunk.header() + "\n" + hunk.text();
  }
  return diff;
}

}  // namespace jaxstack
