// What a client and `toprun --serve` say to each other. docs/remote.md describes it.
//
// Each side first sends a greeting. Then the client sends requests, and the server answers each in
// turn. A message is its length and a few records; the bytes of an array or a module follow it.
#pragma once

#include "src/module/archive.h"

#include <tuple>

namespace top::remote {

inline constexpr std::string_view greeting = "TOPSERVE";
inline constexpr std::uint32_t protocol_version = 2;
inline constexpr std::size_t max_message_bytes = 16 << 20;

/// The client numbers the arrays and modules that the server holds for it.
using Handle = std::int64_t;

/// A request is one of these, the handles to drop first, and what is listed here.
enum class Verb : std::uint8_t {
  open,        ///< device name -> `DeviceTarget`
  refusal,     ///< `ModuleImage` without code -> text
  load,        ///< handle, size, and then a `.topx` file
  upload,      ///< `ArrayRef`, and then its bytes
  download,    ///< handle, size -> the bytes follow
  call,        ///< `CallRequest` -> results' specs, kernels' times
  synchronize, ///< nothing
};

struct ArrayRef {
  Handle handle = 0;
  Spec spec;
  bool given_up = false;
  static auto fields(auto& self) { return std::tie(self.handle, self.spec, self.given_up); }
};

struct CallRequest {
  Handle module = 0;
  std::string entry;
  std::vector<ArrayRef> arguments;
  Handle first_result = 0;
  bool profile = false;
  static auto fields(auto& self) {
    return std::tie(self.module, self.entry, self.arguments, self.first_result, self.profile);
  }
};

/// A call of one of the client's host functions. The bytes of its inputs follow it. The client
/// replies with whether it worked, and if so the bytes of the outputs follow.
using Callback = HostCallInfo;

/// An answer starts with an optional `Callback`, after which another answer comes. If there is
/// none, an optional one of these is next, and ends the answer if it is present.
struct Failure {
  std::int64_t kind = 0;
  std::string message, file;
  std::int64_t line = 0, column = 0;
  static auto fields(auto& self) {
    return std::tie(self.kind, self.message, self.file, self.line, self.column);
  }
};

std::string encoded(const auto&... records) {
  Encoder encoder;
  (encoder(records), ...);
  return std::move(encoder.bytes);
}

/// The stream has ended or makes no sense, so nothing more can be said on it.
struct Broken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Two file descriptors, which it does not own. Its functions throw `Broken`.
class Channel {
public:
  Channel(int in, int out) : in_(in), out_(out) {}

  /// Sends a greeting, and checks the other side's.
  void greet();
  void send_message(std::string_view message);
  std::string receive_message();
  /// Waits for more bytes. False if the stream has ended instead.
  bool has_more();

  void send(std::string_view bytes);
  /// A null `to` discards the bytes.
  void receive(void* to, std::size_t bytes);

private:
  std::size_t receive_some(char* to, std::size_t most);

  int in_, out_;
  std::optional<char> peeked_;
};

} // namespace top::remote
