#include "util/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "util/file.h"
#include "util/inherited.h"
#include "util/secrets.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// The streams belong to the whole process, so this state does too.
std::atomic<Verbosity> process_verbosity = Verbosity::normal;
std::atomic<int> stdout_errno = 0;
std::recursive_mutex diversion_mutex;
std::function<void(std::string_view)> diversion;

std::string paint(int descriptor, Style style, std::string_view text) {
  if (!Console::colored(descriptor)) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

// One write per line keeps the lines of several threads whole.
void put_line(std::FILE* stream, std::string_view line) {
  if (const std::lock_guard lock(diversion_mutex); diversion && stream == stderr)
    return diversion(line);
  const std::string text = hide_secrets(line) + "\n";
  const bool taken = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  if ((std::fflush(stream) != 0 || !taken) && stream == stdout) stdout_errno = errno;
}

void put_problem(Style style, std::string_view kind, std::string_view message,
                 std::string_view hint) {
  std::string text = fmt::format("{} {}", paint(STDERR_FILENO, style, kind), message);
  if (!hint.empty())
    text += fmt::format("\n  {} {}", paint(STDERR_FILENO, Style::bold, "hint:"), hint);
  put_line(stderr, text);
}

}  // namespace

Console::Console() : verbosity_(process_verbosity) {}

void Console::set_process_verbosity(Verbosity verbosity) { process_verbosity = verbosity; }

void Console::reserve_standard_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Read-only, so that writing still fails. `open` takes the lowest free descriptor.
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

Console::Diversion::Diversion(std::function<void(std::string_view)> take) {
  const std::lock_guard lock(diversion_mutex);
  diversion = std::move(take);
}

Console::Diversion::~Diversion() {
  const std::lock_guard lock(diversion_mutex);
  diversion = nullptr;
}

bool Console::is_diverted() {
  const std::lock_guard lock(diversion_mutex);
  return static_cast<bool>(diversion);
}

bool Console::interactive() const {
  return !quiet() && !is_diverted() && isatty(STDERR_FILENO) != 0;
}

bool Console::colored(int descriptor) {
  const Inherited& variables = Inherited::of_process();
  return isatty(descriptor) != 0 && !is_diverted() && variables.get("NO_COLOR").empty() &&
         variables.get("TERM") != "dumb";
}

void Console::result(std::string_view line) { put_line(stdout, line); }

void Console::secret_result(const std::string& secret) {
  if (isatty(STDOUT_FILENO) != 0)
    throw usage_error("a secret is never shown on a terminal", "use this within `$(...)`");
  if (std::puts(secret.c_str()) < 0 || std::fflush(stdout) != 0) stdout_errno = errno;
}

void Console::check_results_written() {
  if (stdout_errno != 0) throw file_error("write to", "stdout", stdout_errno);
}

std::string Console::styled(Style style, std::string_view text) {
  return paint(STDOUT_FILENO, style, text);
}

void Console::note(std::string_view line) const {
  if (!quiet()) put_line(stderr, line);
}

void Console::transient(std::string_view line) const {
  if (!quiet() && isatty(STDERR_FILENO) != 0)
    std::fprintf(stderr, "\r%.79s\x1b[K", hide_secrets(line).c_str());
}

void Console::warn(std::string_view message, std::string_view hint) {
  put_problem(Style::yellow, "warning:", message, hint);
}

void Console::report(const Error& error) {
  put_problem(Style::red, "error:", error.what(), error.hint());
}

void Console::relay(std::string_view line) { put_line(stderr, line); }

}  // namespace jaxstack
