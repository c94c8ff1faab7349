#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "xla/ffi/api/ffi.h"

namespace jaxkit {

namespace ffi = xla::ffi;

// Thrown by kernels and by the kit. A handler turns it into an FFI error, and a module into a
// Python exception.
class Error : public std::runtime_error {
 public:
  Error(ffi::ErrorCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  ffi::ErrorCode code() const { return code_; }

 private:
  ffi::ErrorCode code_;
};

// The parts, each as a stream would print it.
template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Refuses an argument unless the condition holds.
template <typename... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) throw Error(ffi::ErrorCode::kInvalidArgument, Concat(message...));
}

// Specialised for each library's status type, with `kSuccess` and `Describe`.
template <typename Status>
struct StatusTraits;

template <typename Status>
void CheckStatus(Status status, const char* call, const char* file, int line) {
  if (status == StatusTraits<Status>::kSuccess) return;
  throw Error(
      ffi::ErrorCode::kInternal,
      Concat(file, ":", line, ": ", call, " failed: ", StatusTraits<Status>::Describe(status)));
}

// Starts the message with the target's name, if there is one, which XLA would not add.
inline ffi::Error Failure(const char* target, ffi::ErrorCode code, const char* message) {
  return {code, target == nullptr ? message : Concat(target, ": ", message)};
}

// No exception may cross the FFI's C interface.
template <typename Body>
ffi::Error ToFfiError(Body&& body, const char* target = nullptr) {
  try {
    body();
    return ffi::Error::Success();
  } catch (const Error& error) {
    return Failure(target, error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return Failure(target, ffi::ErrorCode::kResourceExhausted, "out of host memory");
  } catch (const std::exception& error) {
    return Failure(target, ffi::ErrorCode::kInternal, error.what());
  } catch (...) {
    return Failure(target, ffi::ErrorCode::kUnknown,
                   "the kernel threw something that is not a std::exception");
  }
}

}  // namespace jaxkit

// Throws, with the call and its place, unless a runtime or a vendor library reports success.
#define JAXKIT_CHECK(...) ::jaxkit::CheckStatus((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
