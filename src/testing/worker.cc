#include "testing/worker.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "host/memory.h"
#include "process/subreaper.h"
#include "testing/crash_report.h"

namespace jaxstack {
namespace {

std::pair<File, File> connected_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw file_error("create", "a socket");
  return {File(ends[0], "a socket"), File(ends[1], "a socket")};
}

// As valid UTF-8, and at most the last 64 KiB.
std::string text_from(const File& file, std::uint64_t offset) {
  constexpr std::uint64_t kMost = 64 << 10;
  const std::uint64_t size = file.size();
  std::string text(std::min(kMost, size - std::min(size, offset)), '\0');
  file.read_at(size - text.size(), text.data(), text.size());
  return Json::parse(to_line(text));
}

}  // namespace

Worker::Worker(const Runner& runner, const Command& command, const fs::path& log)
    : Worker(runner, command, log, connected_pair()) {}

Worker::Worker(const Runner& runner, const Command& command, const fs::path& log,
               std::pair<File, File> ends)
    : channel_(std::move(ends.first)),
      log_(log),
      pid_(runner.start_under_subreaper(command, log_, ends.second)),
      memory_kills_(memory_kills()) {}

Worker::~Worker() {
  if (has_ended()) return;
  kill();
  reap();
}

void Worker::reap() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Worker::send(const Json& order) const {
  const std::string line = to_line(order) + "\n";
  // If it has died, `receive` will say so.
  std::ignore = ::send(descriptor(), line.data(), line.size(), MSG_NOSIGNAL);
}

std::vector<Json> Worker::receive() {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): filled by read
  const ssize_t count = read(descriptor(), buffer.data(), buffer.size());
  // The subreaper holds the other end for as long as it lives.
  if (count <= 0) reap();
  std::vector<Json> events;
  for (std::string_view rest(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
       !rest.empty();) {
    const std::size_t end = rest.find('\n');
    unread_ += rest.substr(0, end);
    if (end == std::string_view::npos) break;
    rest.remove_prefix(end + 1);
    Json event = Json::parse(std::exchange(unread_, ""), nullptr, false);
    // A test may write to any descriptor.
    if (!event.is_object() || !event.contains("event")) continue;
    // What pytest printed as it ended may be the reason for its status.
    if (event.at("event") != "ended") log_offset_ = event.value("log", log_offset_);
    for (const Json& number : event.value("captures", Json::array())) {
      const std::string path =
          fmt::format("/proc/{}/fd/{}", event.value("pid", 0), number.get<int>());
      if (const int opened = open(path.c_str(), O_RDONLY | O_CLOEXEC); opened >= 0)
        captures_.emplace_back(opened, path);
    }
    events.push_back(std::move(event));
  }
  return events;
}

void Worker::ask_for_stack() const { ::kill(pid_, passed_signal()); }

void Worker::kill() const { ::kill(pid_, SIGTERM); }

TestResult Worker::describe_end() const {
  TestResult result = {.id = "",
                       .outcome = "crashed",
                       .message = "Python did not survive: " + describe_status(status_),
                       .details = readable_crash(text_from(log_, log_offset_))};
  if (status_ == 128 + SIGKILL && memory_kills() > memory_kills_)
    result.message = "the kernel killed Python for lack of memory";
  for (const File& capture : captures_) result.output += text_from(capture, 0);
  return result;
}

}  // namespace jaxstack
