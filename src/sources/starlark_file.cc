#include "sources/starlark_file.h"

#include <cctype>
#include <utility>

#include "util/error.h"

namespace jaxstack {
namespace {

bool in_name(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }

using KnownValue = std::optional<StarlarkValue>;
using StarlarkArguments = std::map<std::string, StarlarkArgument>;

// Far above any real file. They bound the stack, and constants that double one another.
constexpr int kDeepestBrackets = 32;
constexpr std::size_t kLargestValue = 1 << 16;

KnownValue within_size_limit(StarlarkValue value) {
  std::size_t size = 0;
  for (const std::string& item : value.items) size += item.size() + 1;
  return size > kLargestValue ? std::nullopt : KnownValue(std::move(value));
}

KnownValue concatenated(KnownValue left, const KnownValue& right) {
  if (!left || !right || left->is_list != right->is_list) return std::nullopt;
  left->is_list ? append(left->items, right->items) : void(left->items[0] += right->items[0]);
  left->literals.insert(right->literals.begin(), right->literals.end());
  left->own_list = right->own_list;
  return within_size_limit(std::move(*left));
}

KnownValue percent_formatted(KnownValue form, const KnownValue& values) {
  if (!form || !values || form->is_list) return std::nullopt;
  const std::string text = std::exchange(form->items[0], "");
  std::size_t used = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%' || text[++i] == '%') {
      form->items[0] += text[i];
    } else if ((text[i] == 's' || text[i] == 'd') && used < values->items.size()) {
      form->items[0] += values->items[used++];
    } else {
      return std::nullopt;
    }
  }
  form->literals.insert(values->literals.begin(), values->literals.end());
  return within_size_limit(std::move(*form));
}

KnownValue brace_formatted(KnownValue form, const StarlarkArguments& arguments) {
  if (!form || form->is_list) return std::nullopt;
  const std::string text = std::exchange(form->items[0], "");
  for (std::size_t i = 0, unnamed = 0; form && i < text.size(); ++i) {
    const bool is_doubled = (text[i] == '{' || text[i] == '}') && text[i + 1] == text[i];
    if (text[i] != '{' || is_doubled) {
      form->items[0] += text[i];
      i += is_doubled ? 1 : 0;
      continue;
    }
    const std::size_t end = text.find('}', i);
    if (end == std::string::npos) return std::nullopt;
    const auto found =
        arguments.find(end == i + 1 ? std::to_string(unnamed++) : text.substr(i + 1, end - i - 1));
    if (found == arguments.end()) return std::nullopt;
    form = concatenated(std::move(form), found->second.value);
    i = end;
  }
  return form;
}

// NOLINTBEGIN(misc-no-recursion): bounded by kDeepestBrackets
class StarlarkEvaluator {
 public:
  explicit StarlarkEvaluator(const StarlarkFile& file) : file_(file) {}

  std::vector<StarlarkCall> run() {
    std::vector<StarlarkCall> calls;
    const std::size_t count = file_.tokens().size();
    for (std::size_t at = 0, end = 0; at < count; at = end + (file_.is(end, ";") ? 1 : 0)) {
      end = after(at);
      while (end < count && !file_.starts_line(end) && !file_.is(end, ";")) end = after(end);
      const std::string& name = file_.tokens()[at].text;
      if (file_.is(at + 1, "(") && file_.closing(at + 1) + 1 == end) {
        calls.push_back({name, arguments(at + 1, end - 1, 0)});
      } else if (file_.is(at + 1, "=")) {
        constants_[name] = evaluate(at + 2, end, 0);
      } else if (!file_.is(at, ";")) {
        constants_.erase(name);  // Such as by `+=` or `.append`.
      }
    }
    return calls;
  }

 private:
  // The token after this one, or after the brackets that it opens.
  std::size_t after(std::size_t at) const {
    const bool opens = file_.is(at, "(") || file_.is(at, "[") || file_.is(at, "{");
    return std::min((opens ? file_.closing(at) : at) + 1, file_.tokens().size());
  }

  std::size_t find(std::size_t at, std::size_t end, std::string_view sign) const {
    while (at < end && !file_.is(at, sign)) at = after(at);
    return std::min(at, end);
  }

  StarlarkArguments arguments(std::size_t open, std::size_t close, int depth) const {
    StarlarkArguments all;
    for (std::size_t at = open + 1, end = 0; at < close; at = end + 1) {
      end = find(at, close, ",");
      const bool is_named = file_.is(at + 1, "=");
      const std::string name = is_named ? file_.tokens()[at].text : std::to_string(all.size());
      all[name] = {at, end - 1, evaluate(at + (is_named ? 2 : 0), end, depth + 1)};
    }
    return all;
  }

  // A list, a tuple, or one value in parentheses.
  KnownValue bracketed(std::size_t open, std::size_t close, int depth) const {
    if (file_.is(open, "(") && find(open + 1, close, ",") == close)
      return evaluate(open + 1, close, depth + 1);
    KnownValue list = StarlarkValue{true, {}};
    for (std::size_t at = open + 1, end = 0; list && at < close; at = end + 1) {
      end = find(at, close, ",");
      KnownValue item = evaluate(at, end, depth + 1);
      if (!item || std::exchange(item->is_list, true)) return std::nullopt;
      list = concatenated(std::move(list), item);
    }
    if (list && file_.is(open, "[")) list->own_list = open;
    return list;
  }

  KnownValue constant(const std::string& name) const {
    const auto found = constants_.find(name);
    KnownValue value = found == constants_.end() ? std::nullopt : found->second;
    if (!value || !value->own_list) return value;
    int mentions = 0;
    for (std::size_t i = 0; i < file_.tokens().size(); ++i) mentions += file_.is(i, name) ? 1 : 0;
    if (mentions > 2) value->own_list.reset();
    return value;
  }

  KnownValue operand(std::size_t at, std::size_t end, int depth) const {
    if (file_.is(at, "Label") && file_.is(at + 1, "(")) ++at;
    if (at >= end || file_.is(at, "{")) return std::nullopt;
    const StarlarkFile::Token& token = file_.tokens()[at];
    std::size_t next = after(at);
    KnownValue value;
    if (token.is_string) {
      value = StarlarkValue{false, {token.text}, {at}};
    } else if (next > at + 1) {
      value = bracketed(at, next - 1, depth);
    } else if (!version_numbers(token.text).empty() || token.text == "None") {
      value = StarlarkValue{false, {token.text}};
    } else {
      value = constant(token.text);
    }
    if (next < end && file_.is(next, ".") && file_.is(next + 1, "format") &&
        file_.is(next + 2, "(")) {
      value = brace_formatted(std::move(value), arguments(next + 2, after(next + 2) - 1, depth));
      next = after(next + 2);
    }
    return next == end ? value : std::nullopt;
  }

  KnownValue evaluate(std::size_t begin, std::size_t end, int depth) const {
    if (depth > kDeepestBrackets) return std::nullopt;
    KnownValue sum;
    for (std::size_t at = begin, plus = 0; at <= end; at = plus + 1) {
      plus = find(at, end, "+");
      const std::size_t percent = find(at, plus, "%");
      KnownValue term = operand(at, percent, depth);
      if (percent < plus)
        term = percent_formatted(std::move(term), operand(percent + 1, plus, depth));
      sum = at == begin ? std::move(term) : concatenated(std::move(sum), term);
    }
    return sum;
  }

  const StarlarkFile& file_;
  std::map<std::string, KnownValue> constants_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

StarlarkFile::StarlarkFile(std::string text, std::string file_name)
    : text_(std::move(text)), file_name_(std::move(file_name)) {
  for (std::size_t at = text_.size() - without_bom(text_).size(), end = 0; at < text_.size();
       at = end) {
    const char c = text_[at];
    end = at + 1;
    if (c == '#') {
      end = std::min(text_.find('\n', at), text_.size());
    } else if (c == '"' || c == '\'') {
      const std::string quote(text_.compare(at, 3, std::string(3, c)) == 0 ? 3 : 1, c);
      const std::size_t first = at + quote.size();
      for (end = first; end < text_.size() && text_.compare(end, quote.size(), quote) != 0;) {
        end += text_[end] == '\\' ? 2 : 1;
      }
      if (end >= text_.size())
        throw Error(file_name_ + " has a string that never ends", "close its quote");
      tokens_.push_back({true, text_.substr(first, end - first), at, end + quote.size()});
      end += quote.size();
    } else if (c != '\\' && std::isspace(static_cast<unsigned char>(c)) == 0) {
      while (in_name(c) && end < text_.size() && in_name(text_[end])) ++end;
      tokens_.push_back({false, text_.substr(at, end - at), at, end});
    }
  }
}

bool StarlarkFile::is(std::size_t index, std::string_view text) const {
  return index < tokens_.size() && !tokens_[index].is_string && tokens_[index].text == text;
}

bool StarlarkFile::starts_line(std::size_t index) const {
  if (index == 0) return true;
  const std::size_t from = tokens_[index - 1].end;
  const std::string gap = trim(text_.substr(from, tokens_[index].begin - from));
  return text_.find('\n', from) < tokens_[index].begin && gap != "\\";
}

std::size_t StarlarkFile::closing(std::size_t open) const {
  int depth = 0;
  for (std::size_t i = open; i < tokens_.size(); ++i) {
    if (is(i, "(") || is(i, "[") || is(i, "{")) ++depth;
    if ((is(i, ")") || is(i, "]") || is(i, "}")) && --depth == 0) return i;
  }
  return tokens_.size();
}

std::string StarlarkFile::indent_of(std::size_t index) const {
  const std::size_t start = text_.rfind('\n', tokens_[index].begin) + 1;
  return text_.substr(start, text_.find_first_not_of(" \t", start) - start);
}

std::string StarlarkFile::with_strings(const std::map<std::size_t, std::string>& contents) const {
  std::string text = text_;
  for (auto entry = contents.rbegin(); entry != contents.rend(); ++entry) {
    const Token& token = tokens_[entry->first];
    text.replace(token.begin + (token.end - token.begin - token.text.size()) / 2, token.text.size(),
                 entry->second);
  }
  return text;
}

std::string StarlarkFile::without_items(const std::set<std::size_t>& strings) const {
  std::string text = text_;
  for (auto item = strings.rbegin(); item != strings.rend(); ++item) {
    const std::size_t i = *item;
    const bool is_wrapped = is(i - 1, "(") && is(i - 2, "Label");
    const std::size_t last = i + (is_wrapped ? 1 : 0);
    std::size_t begin = tokens_[is_wrapped ? i - 2 : i].begin;
    std::size_t end = tokens_[is(last + 1, ",") ? last + 1 : last].end;
    // An item on a line of its own takes that line, and the comment on it, along.
    const std::size_t line = text.rfind('\n', begin) + 1;
    const std::size_t next = text.find_first_not_of(" \t", end);
    if (trim(text.substr(line, begin - line)).empty() && contains("#\r\n", text.substr(next, 1))) {
      begin = line;
      end = text.find('\n', end) + 1;
    }
    text.erase(begin, end - begin);
  }
  return text;
}

std::string StarlarkFile::with_item(std::size_t open, std::size_t close,
                                    const std::string& item) const {
  std::string text = text_;
  const std::size_t bracket = tokens_[close].begin;
  const std::size_t end_of_content = text_.find_last_not_of(" \t\r\n", bracket - 1) + 1;
  const std::string outer = indent_of(open);
  const std::string inner =
      close > open + 1 && starts_line(open + 1) ? indent_of(open + 1) : outer + "    ";
  text.replace(end_of_content, bracket - end_of_content,
               fmt::format("{0}{1}\"{2}\",{0}{3}", newline(), inner, item, outer));
  if (close > open + 1 && !is(close - 1, ",")) text.insert(tokens_[close - 1].end, ",");
  return text;
}

std::string StarlarkFile::with_arguments(std::size_t name, std::size_t last,
                                         const Strings& arguments) const {
  std::string text = text_;
  const bool has_comma = is(last + 1, ",");
  const std::size_t next = last + (has_comma ? 2 : 1);
  if (!starts_line(name) || !starts_line(next))
    return text.insert(tokens_[last].end, ", " + join(arguments, ", "));
  std::string lines;
  for (const std::string& argument : arguments)
    lines += fmt::format("{}{},{}", indent_of(name), argument, newline());
  // After the comment that the line may have.
  text.insert(text.find('\n', tokens_[next - 1].end) + 1, lines);
  return has_comma ? text : text.insert(tokens_[last].end, ",");
}

Strings StarlarkCall::strings(const std::string& name) const {
  const auto found = arguments.find(name);
  if (found == arguments.end()) return {};
  return found->second.value.value_or(StarlarkValue()).items;
}

std::string StarlarkCall::string(const std::string& name) const {
  const Strings all = strings(name);
  return all.empty() ? "" : all[0];
}

std::vector<StarlarkCall> top_level_calls(const StarlarkFile& file) {
  return StarlarkEvaluator(file).run();
}

}  // namespace jaxstack
