#include "src/remote/protocol.h"

#include "src/descriptor.h"

#include <fmt/core.h>

#include <array>
#include <poll.h>
#include <sys/socket.h>

namespace top::remote {
namespace {

/// After a failed read or write: returns if it is worth another try.
void await(int descriptor, short event) {
  if (errno == EINTR) return;
  if (errno != EAGAIN) throw Broken(errno == EPIPE || errno == ECONNRESET ? "" : system_message());
  pollfd waiting{descriptor, event};
  poll(&waiting, 1, -1);
}

} // namespace

void Channel::greet() {
  std::string ours(greeting);
  append<std::uint32_t>(ours, protocol_version);
  send(ours);
  // What is not a greeting may be short, so each byte is checked as it comes.
  std::array<char, 60> theirs{};
  for (std::size_t i = 0; i < greeting.size(); ++i) {
    receive(&theirs[i], 1);
    if (theirs[i] == greeting[i]) continue;
    pollfd rest{in_, POLLIN};
    const std::size_t more =
        poll(&rest, 1, 0) > 0 ? receive_some(&theirs[i + 1], theirs.size() - i - 1) : 0;
    throw Broken(fmt::format("the other side is not Top, or its login script prints: {}",
                             excerpt({theirs.data(), i + 1 + more})));
  }
  std::uint32_t version = 0;
  receive(&version, sizeof version);
  if (version != protocol_version) {
    throw Broken(fmt::format("the other side speaks version {} of the protocol, and this side {}; "
                             "install the same Top on both",
                             version, protocol_version));
  }
}

void Channel::send_message(std::string_view message) {
  std::string framed;
  append<std::uint64_t>(framed, message.size());
  send(framed += message);
}

std::string Channel::receive_message() {
  std::uint64_t size = 0;
  receive(&size, sizeof size);
  if (size > max_message_bytes)
    throw Broken(
        fmt::format("a message has {} bytes, and the limit is {}", size, max_message_bytes));
  std::string message(size, '\0');
  receive(message.data(), size);
  return message;
}

bool Channel::has_more() {
  if (char next = 0; !peeked_ && receive_some(&next, 1) == 1) peeked_ = next;
  return peeked_.has_value();
}

void Channel::send(std::string_view bytes) {
  while (!bytes.empty()) {
    // A library must not end its process with SIGPIPE, so the client's end is a socket.
    ssize_t sent = ::send(out_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == ENOTSOCK) sent = write(out_, bytes.data(), bytes.size());
    if (sent < 0)
      await(out_, POLLOUT);
    else
      bytes.remove_prefix(sent);
  }
}

std::size_t Channel::receive_some(char* to, std::size_t most) {
  if (peeked_) {
    *to = *std::exchange(peeked_, std::nullopt);
    return 1;
  }
  for (;; await(in_, POLLIN))
    if (const ssize_t count = read(in_, to, most); count >= 0) return count;
}

void Channel::receive(void* to, std::size_t bytes) {
  std::array<char, 4096> discarded;
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t count =
        to != nullptr ? receive_some(static_cast<char*>(to) + done, bytes - done)
                      : receive_some(discarded.data(), std::min(bytes - done, discarded.size()));
    if (count == 0) throw Broken("");
    done += count;
  }
}

} // namespace top::remote
