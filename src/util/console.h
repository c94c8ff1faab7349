#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "util/error.h"

namespace jaxstack {

enum class Verbosity : std::uint8_t { quiet, normal, verbose };
enum class Style : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

// Results go to stdout; everything else goes to stderr. Secrets are hidden in both.
class Console {
 public:
  // With the verbosity of the process.
  Console();
  explicit Console(Verbosity verbosity) : verbosity_(verbosity) {}

  // Sets what -v and -q ask for, for each Console that is made without a verbosity.
  static void set_process_verbosity(Verbosity verbosity);
  // Occupies any of the three standard descriptors that is closed, so that no file takes its place.
  static void reserve_standard_streams();

  // While one lives, what would go to stderr goes to its function instead, a line at a time.
  struct Diversion {
    explicit Diversion(std::function<void(std::string_view)> take);
    Diversion(const Diversion&) = delete;
    Diversion& operator=(const Diversion&) = delete;
    ~Diversion();
  };
  static bool is_diverted();

  bool quiet() const { return verbosity_ == Verbosity::quiet; }
  bool verbose() const { return verbosity_ == Verbosity::verbose; }
  // Whether children may draw their own progress on stderr.
  bool interactive() const;
  // Whether that stream is a terminal that takes colour.
  static bool colored(int descriptor);

  // One line on stdout.
  static void result(std::string_view line);
  // The same with nothing hidden, for a shell to read. Throws if stdout is a terminal.
  static void secret_result(const std::string& secret);
  // Throws if stdout did not take every result.
  static void check_results_written();
  // Styles a part of a result, if stdout takes colour.
  static std::string styled(Style style, std::string_view text);

  // One line on stderr, unless -q was given.
  void note(std::string_view line) const;
  // Replaces the last such line, on a terminal only. An empty one clears it.
  void transient(std::string_view line) const;
  // A warning or an error on stderr, whatever the verbosity.
  static void warn(std::string_view message, std::string_view hint = "");
  static void report(const Error& error);
  // One line on stderr, whatever the verbosity.
  static void relay(std::string_view line);

 private:
  Verbosity verbosity_;
};

}  // namespace jaxstack
