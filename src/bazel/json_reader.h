#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

namespace jaxstack {

// Reads a large JSON text value by value, in constant memory. Throws std::invalid_argument for
// what is not the JSON that the caller expects.
//
// A string's bytes are kept as they are, whatever their encoding. nlohmann's parser insists on
// UTF-8, and Bazel 7 writes names as they are on disk, but the text of a template in Latin-1.
class JsonReader {
 public:
  explicit JsonReader(std::istream& stream) : stream_(stream) {}

  // `on_member` gets each key, and must read or skip its value.
  template <typename OnMember>
  void object(const OnMember& on_member) {
    expect('{');
    if (take('}')) return;
    do {
      const std::string key = string();
      expect(':');
      on_member(std::string_view(key));
    } while (take(','));
    expect('}');
  }

  // `on_item` must read or skip one value.
  template <typename OnItem>
  void array(const OnItem& on_item) {
    expect('[');
    if (take(']')) return;
    do {
      on_item();
    } while (take(','));
    expect(']');
  }

  std::string string();
  std::uint32_t number();
  // Passes over a value of any kind, of which only the brackets and the strings are checked.
  void skip();
  // Throws unless only white space is left.
  void end();

 private:
  // Whether a byte is left.
  bool fill();
  char next();
  // The next byte that is not white space, without taking it; zero at the end.
  char peek();
  bool take(char wanted);
  void expect(char wanted);
  void append_escape(std::string& text);

  std::istream& stream_;
  std::string buffer_;
  std::string_view rest_;  // Of the buffer.
};

}  // namespace jaxstack
