#include "process/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "process/subreaper.h"
#include "util/interrupt.h"
#include "util/secrets.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// Everything exec needs, made before the fork because the child may not allocate.
class Image {
 public:
  Image(const Command& command, const Inherited& inherited)
      : arguments_(command.argv), cwd_(command.cwd), kept_open_(command.kept_open) {
    const auto path = command.env.find("PATH");
    const std::string& name = arguments_.at(0);
    const auto found =
        find_program(name, path == command.env.end() ? inherited.get("PATH") : path->second);
    if (!found) {
      throw Error(fmt::format("cannot run `{}`: no such program", name),
                  "install it, or put its folder on PATH");
    }
    program_ = *found;
    for (const auto& [key, value] : inherited.all()) {
      if (!command.env.contains(key)) variables_.push_back(fmt::format("{}={}", key, value));
    }
    for (const auto& [key, value] : command.env) {
      if (!value.empty()) variables_.push_back(fmt::format("{}={}", key, value));
    }
    argv_ = pointers(arguments_);
    envp_ = pointers(variables_);
  }

  // Returns errno on failure.
  int exec() const {
    unblock_interrupts();
    if (!kept_open_.empty()) dup2(open(kept_open_.c_str(), O_RDONLY | O_CLOEXEC), kKeptDescriptor);
    if (cwd_.empty() || chdir(cwd_.c_str()) == 0)
      execve(program_.c_str(), argv_.data(), envp_.data());
    return errno;
  }

  const fs::path& program() const { return program_; }

 private:
  static std::vector<char*> pointers(Strings& strings) {
    std::vector<char*> result;
    for (std::string& text : strings) result.push_back(text.data());
    result.push_back(nullptr);
    return result;
  }

  Strings arguments_;
  fs::path cwd_;
  fs::path kept_open_;
  fs::path program_;
  Strings variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw file_error("create", "a pipe");
    reader.emplace(ends[0], "a pipe");
    writer.emplace(ends[1], "a pipe");
  }
  std::optional<File> reader;
  std::optional<File> writer;
};

using Sink = std::function<void(std::string_view)>;

bool child_has_ended(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

// Gives the sink what the pipe holds now. False if every writer has closed it, and it is empty.
bool forward_pending(int descriptor, const Sink& sink) {
  int pending = 0;
  if (ioctl(descriptor, FIONREAD, &pending) != 0 || pending == 0) return false;
  std::string text(static_cast<std::size_t>(pending), '\0');
  // A writer that fills the usual 64 KB would take turns with this process far too often.
  if (pending == 1 << 16) fcntl(descriptor, F_SETPIPE_SZ, 1 << 19);
  const ssize_t count = read(descriptor, text.data(), text.size());
  if (count > 0) sink({text.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

// Feeds the pipes to the sinks until they are closed, or until shortly after the child has ended.
// A daemon that it started may hold them for good, while a filter such as `tee` needs a moment.
void drain(pid_t child, const std::vector<Pipe>& pipes, const std::vector<Sink>& sinks) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTickMilliseconds = 50;
  constexpr std::chrono::milliseconds kGrace(250);
  std::vector<pollfd> polled;
  polled.reserve(pipes.size());
  for (const Pipe& pipe : pipes) polled.push_back({pipe.reader->descriptor(), POLLIN, 0});
  Clock::time_point deadline = Clock::time_point::max();
  for (std::size_t open = pipes.size(); open > 0 && Clock::now() < deadline;) {
    // Asked before reading, so that the last round takes all that the child wrote.
    if (child_has_ended(child)) deadline = std::min(deadline, Clock::now() + kGrace);
    if (poll(polled.data(), polled.size(), kTickMilliseconds) < 0) continue;
    for (std::size_t i = 0; i < polled.size(); ++i) {
      if (polled[i].revents == 0 || forward_pending(polled[i].fd, sinks[i])) continue;
      polled[i].fd = -1;
      --open;
    }
  }
}

enum class Spawn : std::uint8_t { usual, attached, standing_in, despite_interrupts };

// With no sink both streams go to our stderr; with one, to it; with two, one to each.
int spawn_and_wait(const Inherited& inherited, const Command& command,
                   const std::vector<Sink>& sinks, Spawn how = Spawn::usual) {
  if (how != Spawn::despite_interrupts) throw_if_interrupted();
  const Image image(command, inherited);
  std::vector<Pipe> pipes(sinks.size());
  const int out = pipes.empty() ? STDERR_FILENO : pipes.front().writer->descriptor();
  const int err = pipes.empty() ? STDERR_FILENO : pipes.back().writer->descriptor();
  const File input = File::open(command.in.empty() ? "/dev/null" : command.in);
  const File redirected = command.out.empty() ? File(-1, "") : File::create(command.out, 0644);
  Pipe failure;
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) throw file_error("start", image.program());
  if (pid == 0) {
    // An installer that outlived a killed run would race with the next one.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    if (how == Spawn::despite_interrupts) setsid();
    if (how != Spawn::attached && how != Spawn::standing_in) {
      dup2(input.descriptor(), STDIN_FILENO);
      dup2(command.out.empty() ? out : redirected.descriptor(), STDOUT_FILENO);
      dup2(err, STDERR_FILENO);
    }
    const int number = image.exec();
    _exit(write(failure.writer->descriptor(), &number, sizeof number) < 0 ? 126 : 127);
  }
  failure.writer.reset();
  for (Pipe& pipe : pipes) pipe.writer.reset();
  siginfo_t ended{};
  {
    // Not reaped until unwatched, so that the id cannot be another process's when signalled.
    std::optional<WatchedChild> watched;
    if (how != Spawn::despite_interrupts) watched.emplace(pid, how == Spawn::standing_in);
    drain(pid, pipes, sinks);
    while (waitid(P_PID, static_cast<id_t>(pid), &ended, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
  }
  waitpid(pid, nullptr, 0);
  if (how != Spawn::despite_interrupts) throw_if_interrupted();
  if (int number = 0; read(failure.reader->descriptor(), &number, sizeof number) > 0) {
    throw file_error("run", image.program(), number);
  }
  return ended.si_code == CLD_EXITED ? ended.si_status : 128 + ended.si_status;
}

Error command_error(std::string_view failure, const std::string& output, std::string hint) {
  return Error(fmt::format("{}:\n  {}", failure, replace_all(trim(output), "\n", "\n  ")),
               std::move(hint));
}

}  // namespace

std::string Command::display() const {
  std::string line;
  for (const auto& [name, value] : env) {
    if (value.empty() && Inherited::of_process().all().contains(name)) line += "-u " + name + " ";
  }
  if (!line.empty()) line = "env " + line;
  for (const auto& [name, value] : env) {
    learn_secrets({fmt::format("{}={}", name, value)}, name);
    if (!value.empty()) line += fmt::format("{}={} ", name, quote_without_secrets(value, name));
  }
  learn_secrets(argv, "this command");
  for (std::size_t i = 0; i < argv.size(); ++i)
    line += i == 0 ? shell_quote(argv[i]) : " " + quote_without_secrets(argv[i], argv[i - 1]);
  if (!in.empty()) line += " < " + shell_quote(in.string());
  if (!out.empty()) line += " > " + shell_quote(out.string());
  return cwd.empty() ? line : fmt::format("(cd {} && {})", shell_quote(cwd.string()), line);
}

std::string describe_status(int status) {
  const char* signal = status > 128 ? sigabbrev_np(status - 128) : nullptr;
  return signal == nullptr ? fmt::format("it ended with status {}", status)
                           : fmt::format("it was killed by SIG{}", signal);
}

void Runner::perform(std::string_view what, const std::function<void()>& action) const {
  effects_->perform([&] { return "# " + replace_all(std::string(what), "\n", " "); }, action);
}

void Runner::perform(const std::function<void()>& action) const {
  effects_->perform([] { return std::string(); }, action);
}

Outcome Runner::query(const Command& command, const LineHandler& on_out) const {
  if (console_.verbose()) Console::relay("+ " + command.display());
  Outcome outcome;
  const Sink keep_out = [&](std::string_view text) { outcome.out += text; };
  const Sink keep_err = [&](std::string_view text) { outcome.err += text; };
  outcome.status = spawn_and_wait(variables_, command, {on_out ? on_out : keep_out, keep_err});
  return outcome;
}

std::string Runner::query_or_throw(const Command& command, std::string_view failure,
                                   std::string hint, const LineHandler& on_out) const {
  Outcome outcome = query(command, on_out);
  if (!outcome.ok()) throw command_error(failure, outcome.err, std::move(hint));
  return std::move(outcome.out);
}

bool Runner::skips(const Command& command) const {
  bool is_skipped = true;
  effects_->perform([&] { return command.display(); }, [&] { is_skipped = false; });
  return is_skipped;
}

bool Runner::announce(const Command& command) const {
  if (skips(command)) return false;
  if (console_.verbose()) Console::relay("+ " + command.display());
  return true;
}

int Runner::run(const Command& command, const LineHandler& on_line) const {
  if (!announce(command)) return 0;
  if (!on_line && !Console::is_diverted()) return spawn_and_wait(variables_, command, {});
  const LineHandler handle = on_line ? on_line : Console::relay;
  std::string line;
  const int status = spawn_and_wait(variables_, command, {[&](std::string_view text) {
                                      for (const char c : text) {
                                        if (c != '\n' && c != '\r') {
                                          line += c;
                                        } else if (!line.empty()) {
                                          handle(std::exchange(line, ""));
                                        }
                                      }
                                    }});
  if (!line.empty()) handle(line);
  return status;
}

int Runner::stream(const Command& command, const LineHandler& on_text) const {
  return announce(command) ? spawn_and_wait(variables_, command, {on_text}) : 0;
}

void Runner::run_or_throw(const Command& command, std::string_view failure,
                          std::string hint) const {
  std::string output;
  const int status = run(command, [&](std::string_view line) {
    if (console_.verbose()) Console::relay(line);
    output += std::string(line) + "\n";
  });
  if (status == 0) return;
  if (output.empty()) output = fmt::format("{} ended with status {}", command.argv[0], status);
  if (contains(output, "No space left on device")) hint = file_error("", "", ENOSPC).hint();
  throw command_error(failure, output, std::move(hint));
}

int Runner::attach(const Command& command) const {
  return announce(command) ? spawn_and_wait(variables_, command, {}, Spawn::attached) : 0;
}

int Runner::stand_in_for(const Command& command) const {
  return announce(command) ? spawn_and_wait(variables_, command, {}, Spawn::standing_in) : 0;
}

pid_t Runner::start_attached(const Command& command) const {
  announce(command);
  const Image image(command, variables_);
  const pid_t pid = fork();
  if (pid < 0) throw file_error("start", command.argv[0]);
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  image.exec();
  _exit(127);
}

pid_t Runner::start_under_subreaper(const Command& command, const File& log,
                                    const File& channel) const {
  announce(command);
  Command wrapped = command;
  wrapped.argv.insert(wrapped.argv.begin(), {"/proc/self/exe", kSubreaperFlag});
  const Image image(wrapped, variables_);
  const File nothing = File::open("/dev/null");
  const pid_t pid = fork();
  if (pid < 0) throw file_error("start", command.argv[0]);
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setsid();
  dup2(nothing.descriptor(), STDIN_FILENO);
  dup2(log.descriptor(), STDOUT_FILENO);
  dup2(log.descriptor(), STDERR_FILENO);
  dup2(channel.descriptor(), 3);
  fcntl(3, F_SETFD, 0);
  image.exec();
  _exit(127);
}

void Runner::detach(const Command& command, const File& input, const File& kept) const {
  if (!announce(command)) return;
  const Image image(command, variables_);
  const File nothing(open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null");
  const pid_t pid = fork();
  if (pid < 0) throw file_error("start", command.argv[0]);
  if (pid == 0) {
    // The second fork leaves no child to reap, which a program that this becomes would not expect.
    if (setsid() < 0 || fork() != 0) _exit(0);
    dup2(input.descriptor(), STDIN_FILENO);
    dup2(nothing.descriptor(), STDOUT_FILENO);
    dup2(nothing.descriptor(), STDERR_FILENO);
    dup2(kept.descriptor(), 3);
    fcntl(3, F_SETFD, 0);
    syscall(SYS_close_range, 4, ~0U, 0);
    image.exec();
    _exit(127);
  }
  waitpid(pid, nullptr, 0);
}

void Runner::clean_up(const Command& command) const {
  try {
    perform([&] {
      announce(command);
      spawn_and_wait(variables_, command, {[](std::string_view) {}}, Spawn::despite_interrupts);
    });
  } catch (const std::exception& error) {
    Console::warn(error.what());
  }
}

void Runner::exec(const Command& command) const {
  if (!announce(command)) return;
  throw_if_interrupted();
  const Image image(command, variables_);
  const int number = image.exec();
  throw file_error("run", image.program(), number);
}

bool Runner::skips(std::string_view action) const {
  bool is_skipped = true;
  perform(action, [&] { is_skipped = false; });
  return is_skipped;
}

void Runner::done(std::string_view line) const {
  perform([&] { console_.note(line); });
}

void Runner::result(std::string_view line) const {
  perform([&] { Console::result(line); });
}

void Runner::write_file(const fs::path& path, std::string_view content) const {
  perform([&] { update_file(path, content); });
}

void Runner::create_folder(const fs::path& folder) const {
  perform([&] { fs::create_directories(folder); });
}

void Runner::remove_all(const fs::path& path) const {
  perform([&] { fs::remove_all(path); });
}

std::optional<FileLock> Runner::lock(const fs::path& path) const {
  std::optional<FileLock> held;
  perform([&] {
    fs::create_directories(path.parent_path());
    held.emplace(path, console_);
  });
  return held;
}

}  // namespace jaxstack
