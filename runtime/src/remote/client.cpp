#include "src/remote/client.h"

#include "src/builtins.h"
#include "src/descriptor.h"
#include "src/remote/protocol.h"

#include <top/format.h>
#include <top/host_function.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>
#include <functional>
#include <mutex>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>

namespace top::remote {
namespace {

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && text[0] != '-' && std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

/// ssh hands its command to the remote user's shell.
std::string for_shell(std::string_view word) {
  if (is_word(word, "._-/")) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

/// An ssh process, with a socket for its standard input and output.
class Ssh {
public:
  explicit Ssh(const Address& address) : socket_(start(address)) {}
  Ssh(const Ssh&) = delete;
  Ssh& operator=(const Ssh&) = delete;
  ~Ssh() { stop(); }

  [[nodiscard]] int socket() const { return socket_.number(); }

  /// Hangs up, and says how ssh ended.
  std::string stop() {
    if (process_ == 0 || getpid() != parent_) return {};
    shutdown(socket(), SHUT_RDWR);
    const pid_t process = std::exchange(process_, 0);
    int status = 0;
    for (int waited_ms = 0; waited_ms < 1000; waited_ms += 2) {
      const pid_t ended = waitpid(process, &status, WNOHANG);
      if (ended < 0 && errno != EINTR) return "ssh has ended";
      if (ended == process && WIFSIGNALED(status))
        return fmt::format("ssh was ended by signal {}", WTERMSIG(status));
      if (ended == process) {
        return fmt::format("ssh exited with status {}{}", WEXITSTATUS(status),
                           WEXITSTATUS(status) == 127
                               ? "; put toprun on the PATH there, or set TOP_REMOTE_TOPRUN"
                               : "");
      }
      usleep(2000);
    }
    kill(process, SIGKILL);
    waitpid(process, nullptr, 0);
    return "ssh closed its streams";
  }

  [[nodiscard]] bool is_ours() const { return getpid() == parent_; }

private:
  int start(const Address& address) {
    // Without ssh's keep-alives, a call to a machine that has left the network would never end.
    std::vector<std::string> words{setting("TOP_SSH", "ssh"), "-T", "-oServerAliveInterval=15"};
    if (!address.port.empty()) words.insert(words.end(), {"-p", address.port});
    words.insert(words.end(), {"--", address.destination,
                               for_shell(setting("TOP_REMOTE_TOPRUN", "toprun")), "--serve"});
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    int ends[2] = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      throw Error(ErrorKind::device_error, "cannot start ssh: " + system_message());
    const Descriptor theirs(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error =
        posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return ends[0];
    close(ends[0]);
    throw Error(ErrorKind::device_error, fmt::format("cannot start {}: {}", excerpt(words[0]),
                                                     std::generic_category().message(error)));
  }

  pid_t parent_ = getpid(), process_ = 0;
  Descriptor socket_;
};

/// A call in progress.
struct Caller {
  /// Host functions trust their arrays' specs, so those that the server sends must be checked.
  [[nodiscard]] bool makes(const Callback& callback) const {
    const auto size_fits = [&](Dim wanted, Dim given) {
      return !bindings.determines(wanted) || given == bindings.evaluate(wanted);
    };
    const auto fits = [&](const Spec& wanted, const Spec& given) {
      return wanted.dtype == given.dtype &&
             std::ranges::equal(wanted.shape, given.shape, size_fits);
    };
    return std::ranges::any_of(entry.host_calls, [&](const HostCallInfo& call) {
      return call.name == callback.name && call.config == callback.config &&
             std::ranges::equal(call.inputs, callback.inputs, fits) &&
             std::ranges::equal(call.outputs, callback.outputs, fits);
    });
  }

  const EntryInfo& entry;
  Bindings bindings;
};

class RemoteDevice final : public driver::Device {
public:
  explicit RemoteDevice(top::Device device)
      : device_(device), address_(parse_address(device.name())), ssh_(address_),
        channel_(ssh_.socket(), ssh_.socket()) {
    talk([&] { channel_.greet(); });
    request(Verb::open, encoded(address_.device), {}, [&](Decoder& answer) { answer(target_); });
    connected_ = true;
  }

  const DeviceTarget& target() override { return target_; }

  std::string refusal(const ModuleImage& image) override {
    ModuleImage bare{.triple = image.triple, .cpu = image.cpu, .features = image.features};
    if (image.gpu) bare.gpu = GpuCode{.target = image.gpu->target};
    std::string reason;
    request(Verb::refusal, encoded(bare), {}, [&](Decoder& answer) { answer(reason); });
    return reason.empty() ? reason : fmt::format("on {}: {}", device_, reason);
  }

  std::unique_ptr<driver::Program> load(const ModuleImage& image) override {
    auto program = std::make_unique<Program>(*this, image);
    const Pieces file = encode_images({&image, 1});
    request(Verb::load, encoded(program->handle, static_cast<std::int64_t>(file.size())),
            file.views());
    return program;
  }

  // Only reserves a handle. The server allocates the array when its elements are uploaded.
  std::shared_ptr<driver::Memory> allocate(const Spec& spec, MemorySpace /*space*/) override {
    return std::make_shared<Memory>(*this, next_handle_++, spec);
  }

  void upload(driver::Memory& to, const void* from, std::size_t bytes) override {
    const std::string_view elements(static_cast<const char*>(from), bytes);
    request(Verb::upload, encoded(ArrayRef{handle_of(to), static_cast<Memory&>(to).spec}),
            {&elements, 1});
  }

  void download(void* to, const driver::Memory& from, std::size_t bytes) override {
    request(Verb::download, encoded(handle_of(from), static_cast<std::int64_t>(bytes)), {},
            [&](Decoder&) { channel_.receive(to, bytes); });
  }

  void synchronize() override { request(Verb::synchronize, {}); }

  std::uint64_t mark() override {
    synchronize();
    return 0;
  }
  bool has_reached(std::uint64_t /*mark*/) override { return true; }

  void report(BackendReport& report) const {
    if (poisoned_) {
      report.status = BackendStatus::poisoned;
      report.reason = poison_;
    } else {
      report.devices.push_back({device_, target_.gpu ? target_.gpu->arch : target_.cpu_arch});
    }
  }

private:
  struct Memory : driver::Memory {
    Memory(RemoteDevice& device, Handle handle, Spec spec) : device(device), spec(std::move(spec)) {
      address = handle;
    }
    ~Memory() override { device.drop(handle_of(*this)); }

    RemoteDevice& device;
    Spec spec;
  };

  struct Program : driver::Program {
    Program(RemoteDevice& device, const ModuleImage& image)
        : device(device), image(image), handle(device.next_handle_++) {}
    ~Program() override { device.drop(handle); }

    std::vector<Buffer> call(std::size_t entry, std::span<const Buffer> arguments,
                             std::span<KernelTime> profile) override {
      return device.call(handle, image.entries[entry], arguments, profile);
    }

    RemoteDevice& device;
    const ModuleImage& image;
    Handle handle;
  };

  static Handle handle_of(const driver::Memory& memory) {
    return static_cast<Handle>(memory.address);
  }

  std::vector<Buffer> call(Handle module, const EntryInfo& info, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile) {
    const Caller caller{info, Bindings(info.signature, arguments)};
    const std::size_t count = info.signature.results.size();
    CallRequest call{.module = module,
                     .entry = info.name,
                     .first_result = next_handle_.fetch_add(static_cast<Handle>(count)),
                     .profile = !profile.empty()};
    for (const Buffer& argument : arguments)
      call.arguments.push_back({handle_of(*argument.memory()), argument.spec()});
    for (const Donation& donation : info.donations)
      call.arguments[donation.argument].given_up = arguments[donation.argument].is_unique();

    std::vector<Buffer> results;
    const auto read = [&](Decoder& answer) {
      const auto specs = answer.read<std::vector<Spec>>();
      const auto times = answer.read<std::vector<KernelTime>>();
      if (specs.size() != count || times.size() != profile.size())
        throw Broken("the server's answer does not fit the call");
      for (Handle handle = call.first_result; const Spec& spec : specs)
        results.push_back(Buffer::adopt(spec, device_, MemorySpace::remote,
                                        std::make_shared<Memory>(*this, handle++, spec)));
      for (std::size_t i = 0; i < times.size(); ++i) {
        profile[i].launches += times[i].launches;
        profile[i].seconds += times[i].seconds;
      }
    };
    try {
      request(Verb::call, encoded(call), {}, read, &caller);
    } catch (...) {
      note_failed_call(info);
      throw;
    }
    return results;
  }

  /// Runs a host function for the server, and returns what it threw.
  std::exception_ptr call_back(const Callback& callback) {
    std::vector<Buffer> inputs, outputs;
    for (const Spec& spec : callback.inputs) {
      const Buffer& input = inputs.emplace_back(Buffer::allocate(spec));
      channel_.receive(input.data(), input.byte_size());
    }
    std::exception_ptr thrown;
    calling_back_ = std::this_thread::get_id();
    try {
      for (const Spec& spec : callback.outputs) outputs.push_back(Buffer::zeros(spec));
      find_host_function(callback.name)(callback.config, inputs, outputs);
    } catch (...) {
      thrown = std::current_exception();
      outputs.clear();
    }
    calling_back_ = std::thread::id();
    channel_.send_message(encoded(thrown == nullptr));
    for (const Buffer& output : outputs) channel_.send(bytes_of(output));
    return thrown;
  }

  /// Queues the handle for release with the next request, so that a destructor never waits for the
  /// network.
  void drop(Handle handle) {
    const std::scoped_lock lock(dropping_);
    if (!poisoned_) dropped_.push_back(handle);
  }

  void request(Verb verb, const std::string& records, std::span<const std::string_view> bulk = {},
               const std::function<void(Decoder&)>& read = {}, const Caller* caller = nullptr) {
    if (records.size() > max_message_bytes / 2)
      throw Error(ErrorKind::unsupported, fmt::format("{}: the request is too long", device_));
    std::optional<Failure> failure;
    std::exception_ptr thrown;
    talk([&] {
      std::vector<Handle> dropped;
      {
        const std::scoped_lock lock(dropping_);
        const auto first = dropped_.end() - std::min<std::ptrdiff_t>(std::ssize(dropped_), 1 << 18);
        dropped.assign(first, dropped_.end());
        dropped_.erase(first, dropped_.end());
      }
      channel_.send_message(encoded(static_cast<std::int64_t>(verb), dropped) + records);
      for (const std::string_view piece : bulk) channel_.send(piece);
      std::string message = channel_.receive_message();
      Decoder answer{ByteReader(message)};
      while (const auto callback = answer.read<std::optional<Callback>>()) {
        if (caller == nullptr || !caller->makes(*callback))
          throw Broken("the server asked for a host function that the program does not call");
        thrown = call_back(*callback);
        message = channel_.receive_message();
        answer = {ByteReader(message)};
      }
      answer(failure);
      if (failure &&
          (failure->kind < 0 || failure->kind > static_cast<int>(ErrorKind::stride_error)))
        throw Broken("the server's answer makes no sense");
      if (!failure && read) read(answer);
    });
    if (thrown) std::rethrow_exception(thrown);
    if (!failure) return;
    throw Error(static_cast<ErrorKind>(failure->kind),
                fmt::format("on {}: {}", device_, failure->message),
                {failure->file, static_cast<std::uint32_t>(failure->line),
                 static_cast<std::uint32_t>(failure->column)});
  }

  /// A failure between a request and the end of its answer leaves the two sides out of step.
  void talk(const std::function<void()>& exchange) {
    if (!ssh_.is_ours()) {
      throw Error(ErrorKind::device_error,
                  fmt::format("{} was opened before this process forked", device_));
    }
    if (calling_back_ == std::this_thread::get_id()) {
      throw Error(ErrorKind::unsupported,
                  fmt::format("a host function cannot use {}, which is waiting for it", device_));
    }
    const std::scoped_lock lock(talking_);
    if (poisoned_) {
      throw Error(ErrorKind::device_error,
                  fmt::format("the device is poisoned, and its arrays are gone: {}", poison_));
    }
    try {
      exchange();
    } catch (const std::exception& error) {
      const std::string ending = ssh_.stop();
      poison_ =
          fmt::format("{} {}: {}", connected_ ? "lost the connection to" : "cannot connect to",
                      device_, *error.what() != '\0' ? error.what() : ending);
      poisoned_ = true;
      throw Error(ErrorKind::device_error, poison_);
    }
  }

  top::Device device_;
  Address address_;
  Ssh ssh_;
  DeviceTarget target_;
  bool connected_ = false;
  std::atomic<Handle> next_handle_ = 1;

  std::mutex talking_;
  Channel channel_;
  std::atomic<std::thread::id> calling_back_;
  std::string poison_; ///< Written once, before the flag.
  std::atomic<bool> poisoned_ = false;

  std::mutex dropping_;
  std::vector<Handle> dropped_;
};

struct Opened {
  std::mutex mutex;
  std::vector<RemoteDevice*> devices;
};

Opened& opened() {
  // Never destroyed: static arrays may live on these. ssh ends when this process closes its socket.
  static auto* const instance = new Opened;
  return *instance;
}

} // namespace

Address parse_address(std::string_view name) {
  constexpr auto none = std::string_view::npos;
  const std::string_view rest = name.substr(scheme.size());
  const std::size_t slash = rest.find('/');
  std::string_view host = rest.substr(0, slash);
  Address address{.authority = std::string(host), .device = "cpu"};
  if (slash != none && slash + 1 < rest.size()) address.device = rest.substr(slash + 1);

  bool valid = true;
  if (const std::size_t at = host.find('@'); at != none) {
    valid = is_word(host.substr(0, at), "._-");
    address.destination = host.substr(0, at + 1);
    host.remove_prefix(at + 1);
  }
  if (const std::size_t colon = host.rfind(':'); colon != none && !host.ends_with(']')) {
    std::uint16_t port = 0;
    const auto [stop, error] = std::from_chars(host.begin() + colon + 1, host.end(), port);
    valid &= error == std::errc() && stop == host.end() && port != 0;
    address.port = std::to_string(port);
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!valid || !is_word(host, bracketed ? ":." : "._-")) {
    throw Error(
        ErrorKind::invalid_argument,
        fmt::format("there is no device {}; a remote one is ssh://[USER@]HOST[:PORT]/DEVICE, "
                    "with names of letters, digits, '.', '_' and an inner '-'",
                    excerpt(name)));
  }
  address.destination += host;
  return address;
}

driver::Device& open(Device device) {
  auto connected = std::make_unique<RemoteDevice>(device);
  const std::scoped_lock lock(opened().mutex);
  opened().devices.push_back(connected.get());
  return *connected.release();
}

BackendReport status() {
  BackendReport report;
  const std::scoped_lock lock(opened().mutex);
  for (const RemoteDevice* device : opened().devices) device->report(report);
  return report;
}

} // namespace top::remote
