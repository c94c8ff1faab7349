#include "tools/bazel_messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cctype>
#include <chrono>
#include <cstdio>

#include "util/secrets.h"

namespace jaxstack {
namespace {

bool is_progress(std::string_view line) {
  static const Strings prefixes = {"Computing main repo mapping", "Loading:", "Analyzing:",
                                   "    currently loading:", "    Fetching "};
  const bool counts_actions = line.starts_with('[') && contains(line.substr(0, 24), " / ");
  return counts_actions || std::any_of(prefixes.begin(), prefixes.end(),
                                       [&](const std::string& p) { return line.starts_with(p); });
}

// Where the path that ends at `end` starts: after a space, a quote or a colour's escape sequence.
std::size_t start_of_path(std::string_view text, std::size_t end) {
  const std::size_t before = text.find_last_of(" \t\r\n'\"`(:\x1b", end - 1);
  if (before == std::string_view::npos) return 0;
  return text[before] == '\x1b' ? std::min(text.find_first_of("mK", before), end - 1) + 1
                                : before + 1;
}

std::string real_location(const std::string& path, const MessageRoots& roots) {
  const std::string below = relative_inside(path, roots.output_base);
  if (path.empty() || below.starts_with('/')) return path;
  std::error_code absent;
  const fs::path file =
      below.starts_with("external/")    ? fs::canonical(roots.output_base / below, absent)
      : below.starts_with("bazel-out/") ? fs::path()
                                        : (roots.workspace / below).lexically_normal();
  return fs::is_regular_file(file, absent) ? relative_inside(file, roots.current_folder) : path;
}

void keep_end(std::string& said, std::string_view text) {
  constexpr std::size_t kKept = 256 << 10;
  said += text;
  if (said.size() > 2 * kKept) said.erase(0, said.size() - kKept);
}

// Bazel draws its progress as it would on the terminal, and each piece of that ends a line.
int run_on_terminal(const Runner& runner, Command command, const MessageRoots& roots,
                    std::string& said) {
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    command.env["COLUMNS"] = std::to_string(size.ws_col);
  std::string unfinished;
  const auto show = [&](std::size_t count) {
    std::fputs(hide_secrets(with_real_locations(unfinished.substr(0, count), roots)).c_str(),
               stderr);
    unfinished.erase(0, count);
  };
  const int status = runner.stream(command, [&](std::string_view text) {
    keep_end(said, text);
    unfinished += text;
    show(unfinished.rfind('\n') + 1);
  });
  show(unfinished.size());
  return status;
}

int run_logged(const Runner& runner, const Command& command, const MessageRoots& roots,
               std::string& said) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_progress = Clock::now();
  Strings held;
  const int status = runner.run(command, [&](std::string_view line) {
    keep_end(said, std::string(line) + "\n");
    if (trim(line) == "INFO:") return;
    if (is_progress(line)) {
      if (Clock::now() - last_progress < std::chrono::seconds(10)) return;
      last_progress = Clock::now();
      runner.console().note(line);
    } else if (runner.console().quiet()) {
      held.emplace_back(line);
    } else {
      Console::relay(with_real_locations(line, roots));
    }
  });
  if (status != 0 && !held.empty()) Console::relay(with_real_locations(join(held, "\n"), roots));
  return status;
}

}  // namespace

std::string with_real_locations(std::string_view text, const MessageRoots& roots) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t colon = 0; (colon = text.find(':', colon + 1)) < text.size() - 1;) {
    if (std::isdigit(static_cast<unsigned char>(text[colon + 1])) == 0) continue;
    const std::size_t start = start_of_path(text, colon);
    result += text.substr(copied, start - copied);
    result += real_location(std::string(text.substr(start, colon - start)), roots);
    copied = colon;
  }
  return result += text.substr(copied);
}

int run_relayed(const Runner& runner, Command command, const MessageRoots& roots,
                std::string& said) {
  return runner.console().interactive() ? run_on_terminal(runner, std::move(command), roots, said)
                                        : run_logged(runner, command, roots, said);
}

}  // namespace jaxstack
