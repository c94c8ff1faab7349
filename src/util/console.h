#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/error.h"

namespace jaxstack {

enum class Verbosity : std::uint8_t { quiet, normal, verbose };
enum class Style : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

// Results go to stdout; everything else goes to stderr.
class Console {
 public:
  explicit Console(Verbosity verbosity = Verbosity::normal) : verbosity_(verbosity) {}

  bool quiet() const { return verbosity_ == Verbosity::quiet; }
  bool verbose() const { return verbosity_ == Verbosity::verbose; }
  // Whether children may draw their own progress on stderr.
  bool interactive() const;
  static bool colored(int descriptor);

  static void result(std::string_view line);
  // Styles a part of a result, if stdout takes colour.
  static std::string styled(Style style, std::string_view text);

  void note(std::string_view line) const;
  // Replaces the last such line, on a terminal only. An empty one clears it.
  void transient(std::string_view line) const;
  static void warn(std::string_view message, std::string_view hint = "");
  static void report(const Error& error);
  // One line on stderr, whatever the verbosity.
  static void relay(std::string_view line);

 private:
  Verbosity verbosity_;
};

}  // namespace jaxstack
