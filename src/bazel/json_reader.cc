#include "bazel/json_reader.h"

#include <limits>
#include <stdexcept>

#include "util/interrupt.h"
#include "util/json.h"
#include "util/text.h"

namespace jaxstack {

bool JsonReader::fill() {
  if (!rest_.empty()) return true;
  throw_if_interrupted();
  buffer_.resize(std::size_t{1} << 16);
  stream_.read(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
  rest_ = {buffer_.data(), static_cast<std::size_t>(stream_.gcount())};
  return !rest_.empty();
}

char JsonReader::next() {
  if (!fill()) throw std::invalid_argument("it ends early");
  const char byte = rest_.front();
  rest_.remove_prefix(1);
  return byte;
}

char JsonReader::peek() {
  for (; fill(); rest_.remove_prefix(1)) {
    const char byte = rest_.front();
    if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t') return byte;
  }
  return 0;
}

bool JsonReader::take(char wanted) { return peek() == wanted && next() == wanted; }

void JsonReader::expect(char wanted) {
  peek();
  if (next() != wanted) throw std::invalid_argument(fmt::format("a `{}` is missing", wanted));
}

// The backslash has been taken.
void JsonReader::append_escape(std::string& text) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  const char letter = next();
  if (const std::size_t place = kLetters.find(letter); place != std::string_view::npos) {
    text += kMeanings[place];
    return;
  }
  std::string escape = {'\\', letter, next(), next(), next(), next()};
  // Bazel writes every `=` so.
  if (escape == "\\u003d") {
    text += '=';
    return;
  }
  const bool starts_pair = matches_any({"?u[dD][89abAB]??"}, escape);
  while (starts_pair && escape.size() < 12) escape += next();
  const Json decoded = Json::parse('"' + escape + '"', nullptr, false);
  if (!decoded.is_string()) throw std::invalid_argument("a string has an unknown escape");
  text += decoded.get_ref<const std::string&>();
}

std::string JsonReader::string() {
  expect('"');
  std::string text;
  while (true) {
    std::string_view plain = rest_.substr(0, rest_.find('"'));
    plain = plain.substr(0, plain.find('\\'));
    text += plain;
    rest_.remove_prefix(plain.size());
    const char byte = next();
    if (byte == '"') return text;
    if (byte == '\\') {
      append_escape(text);
    } else {
      text += byte;
    }
  }
}

std::uint32_t JsonReader::number() {
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  if (!is_digit(peek())) throw std::invalid_argument("a number is missing");
  std::uint64_t value = 0;
  while (fill() && is_digit(rest_.front())) {
    value = 10 * value + static_cast<std::uint64_t>(next() - '0');
    if (value > std::numeric_limits<std::uint32_t>::max())
      throw std::invalid_argument("a number is too large");
  }
  return static_cast<std::uint32_t>(value);
}

void JsonReader::skip() {
  std::string closers;
  for (char byte = peek(); !closers.empty() || (byte != ',' && byte != '}' && byte != ']');
       byte = peek()) {
    if (byte == '"') {
      string();
    } else if (byte == '{' || byte == '[') {
      closers += next() == '{' ? '}' : ']';
    } else if (byte == '}' || byte == ']') {
      expect(closers.back());
      closers.pop_back();
    } else {
      next();
    }
  }
}

void JsonReader::end() {
  peek();
  if (fill()) throw std::invalid_argument("text follows its end");
}

}  // namespace jaxstack
