#include "util/console.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "util/text.h"

namespace jaxstack {
namespace {

std::string paint(int descriptor, Style style, std::string_view text) {
  if (!Console::colored(descriptor)) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

// One write per line keeps the lines of several threads whole.
void put_line(std::FILE* stream, std::string_view line) {
  const std::string text = std::string(line) + "\n";
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void put_problem(Style style, std::string_view kind, std::string_view message,
                 std::string_view hint) {
  std::string text = fmt::format("{} {}", paint(STDERR_FILENO, style, kind), message);
  if (!hint.empty())
    text += fmt::format("\n  {} {}", paint(STDERR_FILENO, Style::bold, "hint:"), hint);
  put_line(stderr, text);
}

}  // namespace

bool Console::interactive() const { return !quiet() && isatty(STDERR_FILENO) != 0; }

bool Console::colored(int descriptor) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (no_color == nullptr || *no_color == 0) &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void Console::result(std::string_view line) { put_line(stdout, line); }

std::string Console::styled(Style style, std::string_view text) {
  return paint(STDOUT_FILENO, style, text);
}

void Console::note(std::string_view line) const {
  if (!quiet()) put_line(stderr, line);
}

void Console::transient(std::string_view line) const {
  const int width = static_cast<int>(std::min<std::size_t>(line.size(), 79));
  if (interactive()) std::fprintf(stderr, "\r%.*s\x1b[K", width, line.data());
}

void Console::warn(std::string_view message, std::string_view hint) {
  put_problem(Style::yellow, "warning:", message, hint);
}

void Console::report(const Error& error) {
  put_problem(Style::red, "error:", error.what(), error.hint());
}

void Console::relay(std::string_view line) { put_line(stderr, line); }

}  // namespace jaxstack
