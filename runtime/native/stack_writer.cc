// A library that a test worker loads, to write its native stack when it gets a signal.
//
// jaxstack carries it ready-built, so that testing needs no compiler. It is linked with nothing,
// and so takes these few functions from whichever C library Python has. The handler allocates
// nothing, since the heap may be what is broken. jaxstack looks up the functions' names afterwards.

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

namespace {

constexpr int kMostFrames = 128;
int log_descriptor = -1;
int request_signal = 0;
char signal_stack[256 << 10];

struct Line {
  char text[4200];
  size_t size;

  void add(const char* more) {
    while (*more != '\0' && size < sizeof text - 1) text[size++] = *more++;
  }
  void add(uintptr_t number) {
    for (int shift = 60; shift >= 0; shift -= 4)
      text[size++] = "0123456789abcdef"[number >> shift & 15];
    text[size++] = ' ';
  }
};

void write_frame(uintptr_t address) {
  Dl_info place;
  const bool is_known = dladdr(reinterpret_cast<void*>(address), &place) != 0;
  Line line;
  line.size = 0;
  line.add("jaxstack-frame ");
  line.add(address);
  line.add(is_known ? reinterpret_cast<uintptr_t>(place.dli_fbase) : 0);
  if (is_known) line.add(place.dli_fname);
  line.text[line.size++] = '\n';
  if (write(log_descriptor, line.text, line.size) < 0) return;
}

void handle(int number) {
  void* frames[kMostFrames];
  const int count = backtrace(frames, kMostFrames);
  // faulthandler has run before, and passed the signal on. The program's own frames begin after the
  // last return from a handler.
  int first = 0;
  for (int i = 0; i < count && i < 12; ++i) {
    if (frames[i] == __builtin_return_address(0)) first = i + 1;
  }
  // All but the first are return addresses, which may lie in the next function.
  for (int i = first; i < count; ++i)
    write_frame(reinterpret_cast<uintptr_t>(frames[i]) - (i == first ? 0 : 1));
  if (number != request_signal) raise(number);
}

void catch_signal(int number, int flags) {
  static struct sigaction action;
  action.sa_handler = handle;
  action.sa_flags = SA_ONSTACK | SA_NODEFER | flags;
  sigaction(number, &action, nullptr);
}

}  // namespace

// Before faulthandler is enabled. After `request` the process goes on. A handler that is there
// already, such as a sanitizer's, says more than this one and stays.
extern "C" void jaxstack_watch_signals(int descriptor, int request) {
  log_descriptor = descriptor;
  request_signal = request;
  // Its first call loads the unwinder.
  void* frame = nullptr;
  backtrace(&frame, 1);
  static const int fatal[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL};
  for (const int number : fatal) {
    struct sigaction present;
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler == SIG_DFL)
      catch_signal(number, static_cast<int>(SA_RESETHAND));
  }
  catch_signal(request, SA_RESTART);
}

// After faulthandler is enabled, whose stack has no room for a second handler.
extern "C" void jaxstack_widen_signal_stack() {
  const stack_t stack = {signal_stack, 0, sizeof signal_stack};
  sigaltstack(&stack, nullptr);
}
