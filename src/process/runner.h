#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "process/effects.h"
#include "util/console.h"
#include "util/file.h"
#include "util/inherited.h"
#include "util/lock.h"
#include "util/text.h"

namespace jaxstack {

// The start hook of an environment looks there, where a command has cleared its variables.
inline constexpr int kKeptDescriptor = 191;

// A process to start.
struct Command {
  Strings argv;
  fs::path cwd = {};   // Empty: the current folder.
  Variables env = {};  // Set on top of this process's; an empty value removes the variable.

  fs::path out = {};  // If set, the file that takes its stdout.
  fs::path in = {};   // If set, the file that is its stdin.

  fs::path kept_open = {};  // If set, a folder that it gets as the descriptor kKeptDescriptor.

  // As a line to paste into a shell, which names each secret and does not show it.
  std::string display() const;
};

// How a process ended, and what it printed.
struct Outcome {
  int status = 0;  // 128 + N after signal N.
  std::string out = {};
  std::string err = {};

  bool ok() const { return status == 0; }
};

// "it ended with status 3", or "it was killed by SIGSEGV".
std::string describe_status(int status);

using LineHandler = std::function<void(std::string_view)>;

// The one place that starts processes. Children die with this process unless they are detached,
// and a daemon that one of them leaves behind is not waited for.
class Runner {
 public:
  // By default it follows the -v or -q of this process, and gives children its variables.
  explicit Runner(Console console = Console(),
                  std::shared_ptr<const Effects> effects = std::make_shared<RealEffects>(),
                  Inherited variables = Inherited::of_process())
      : console_(console), effects_(std::move(effects)), variables_(std::move(variables)) {}
  static Runner rehearsal() {
    return Runner(Console(Verbosity::quiet), std::make_shared<Rehearsal>());
  }

  const Console& console() const { return console_; }
  const Inherited& variables() const { return variables_; }

  // An effect that a dry run tells of, as in "remove FILE".
  void perform(std::string_view what, const std::function<void()>& action) const;
  // One that is not worth a line, or a look at what earlier effects have made.
  void perform(const std::function<void()>& action) const;
  // The same for one with a result, of which a dry run assumes this.
  template <typename T, typename Action>
  T obtain(T assumed, const Action& action) const {
    perform([&] { assumed = action(); });
    return assumed;
  }
  // Only for work whose dry run has a plan of its own, since it cannot know what a build will give.
  bool dry_run() const {
    return obtain(true, [] { return false; });
  }

  // A command that changes nothing, so a dry run runs it too. Captures both streams.
  // `on_out`, which must not throw, gets its stdout instead, in pieces as they come.
  Outcome query(const Command& command, const LineHandler& on_out = {}) const;
  // Its stdout, or an Error that says "<failure>: <its stderr>".
  std::string query_or_throw(const Command& command, std::string_view failure,
                             std::string hint = "", const LineHandler& on_out = {}) const;

  // A command that changes something; a dry run prints it instead. Its output goes to `on_line`,
  // or without one straight to stderr.
  int run(const Command& command, const LineHandler& on_line = {}) const;
  // The same, with its output in pieces as they come, control characters and all.
  int stream(const Command& command, const LineHandler& on_text) const;
  // The same, with its output shown only under -v or as part of the Error.
  void run_or_throw(const Command& command, std::string_view failure, std::string hint = "") const;

  // The same with this process's own three streams.
  int attach(const Command& command) const;
  // The same, and it alone decides what a signal to this process means meanwhile.
  int stand_in_for(const Command& command) const;
  // Starts it with this process's own three streams, and returns its id for the caller to reap.
  pid_t start_attached(const Command& command) const;
  // Starts it under a subreaper, in a session of its own, and returns the subreaper's id for the
  // caller to reap. Its output goes to `log`, and `channel` becomes its descriptor 3.
  pid_t start_under_subreaper(const Command& command, const File& log, const File& channel) const;
  // Starts it in a session of its own, with no output, and lets it outlive this process. Of this
  // process's files it gets only `input`, as its stdin, and `kept`.
  void detach(const Command& command, const File& input, const File& kept) const;
  // Undoes something, quietly, even after an interrupt. Never throws.
  void clean_up(const Command& command) const;

  // Becomes the command. Returns only in a dry run.
  void exec(const Command& command) const;

  // True in a dry run, after saying what would have been done.
  bool skips(std::string_view action) const;
  // The same for a command that the caller will run as a query, though it changes something.
  bool skips(const Command& command) const;
  // Tells the user what the next effects are for. A dry run prints it as a comment above them.
  void begin(std::string_view line) const {
    perform(line, [&] { console_.note(line); });
  }
  // Tells the user what has been done, so a dry run says nothing.
  void done(std::string_view line) const;
  // The same for a result, which goes to stdout.
  void result(std::string_view line) const;

  // jaxstack's own files, which are not worth a line in a dry run. It leaves them as they are.
  void write_file(const fs::path& path, std::string_view content) const;
  void create_folder(const fs::path& folder) const;
  void remove_all(const fs::path& path) const;
  // Waits for the lock, and makes its folder first. A dry run takes none.
  std::optional<FileLock> lock(const fs::path& path) const;

 private:
  bool announce(const Command& command) const;

  Console console_;
  std::shared_ptr<const Effects> effects_;
  Inherited variables_;
};

}  // namespace jaxstack
