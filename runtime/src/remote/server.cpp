// `toprun --serve`: holds arrays and modules on one device of this machine, for one client.
#include "src/descriptor.h"
#include "src/module/entry.h"
#include "src/module/host_cpu.h"
#include "src/remote/protocol.h"

#include <top/format.h>
#include <top/host_function.h>
#include <top/runtime/command_line.h>

#include <csignal>
#include <fcntl.h>
#include <map>
#include <poll.h>
#include <thread>

namespace top {
namespace remote {
namespace {

class Server {
public:
  Server(int in, int out) : channel_(in, out) {}

  void run() {
    channel_.greet();
    while (channel_.has_more()) {
      const std::string message = channel_.receive_message();
      Decoder request{ByteReader(message)};
      Encoder answer;
      Buffer bulk;
      const std::optional<Failure> failure = attempt(request, answer, bulk);
      channel_.send_message(encoded(std::optional<Callback>(), failure) +
                            (failure ? "" : answer.bytes));
      if (bulk) channel_.send(bytes_of(bulk));
    }
  }

private:
  /// A malformed request leaves the stream at an unknown position, so it ends the connection.
  template <class T>
  static T read(Decoder& request) {
    try {
      return request.read<T>();
    } catch (const Error& error) {
      throw Broken("a request is malformed: " + error.message());
    }
  }

  std::optional<Failure> attempt(Decoder& request, Encoder& answer, Buffer& bulk) {
    try {
      handle(request, answer, bulk);
      return std::nullopt;
    } catch (const Error& error) {
      constexpr std::size_t longest = 1 << 16;
      const SourceLocation& where = error.where();
      return Failure{static_cast<std::int64_t>(error.kind()), error.message().substr(0, longest),
                     where.file.substr(0, longest), where.line, where.column};
    }
  }

  void handle(Decoder& request, Encoder& answer, Buffer& bulk) {
    const auto verb = read<std::int64_t>(request);
    if (verb < 0 || verb > static_cast<std::int64_t>(Verb::synchronize))
      throw Broken(fmt::format("there is no request {}", verb));
    for (const Handle dropped : read<std::vector<Handle>>(request)) {
      arrays_.erase(dropped);
      modules_.erase(dropped);
    }
    switch (static_cast<Verb>(verb)) {
    case Verb::open: return answer(open(read<std::string>(request)));
    case Verb::refusal: return answer(refusal(read<ModuleImage>(request), device_));
    case Verb::load: {
      const auto module = read<Handle>(request);
      return load(module, receive(spec(u8, {read<std::int64_t>(request)})));
    }
    case Verb::upload: {
      const auto array = read<ArrayRef>(request);
      arrays_[array.handle] = receive(array.spec).to(device_);
      return;
    }
    case Verb::download: {
      const Buffer& array = find(arrays_, read<Handle>(request))->second;
      bulk = array.view(spec(u8, {read<std::int64_t>(request)})).to({});
      return;
    }
    case Verb::call: return call(read<CallRequest>(request), answer);
    case Verb::synchronize: return device_.synchronize();
    }
  }

  DeviceTarget open(const std::string& name) {
    const Device device(name);
    if (device.backend() == Backend::remote || device.backend() == Backend::interp)
      throw Error(ErrorKind::invalid_argument, fmt::format("{} cannot be served", device));
    DeviceTarget target = target_of(device);
    target.cpu_arch = host_arch();
    device_ = device;
    return target;
  }

  /// The bytes that follow the request are taken even if there is no room for them.
  Buffer receive(const Spec& spec) {
    std::size_t bytes = 0;
    try {
      bytes = byte_size(spec);
    } catch (const Error& error) {
      throw Broken("a request is malformed: " + error.message());
    }
    Buffer array;
    try {
      array = Buffer::allocate(spec);
    } catch (const Error&) {
      channel_.receive(nullptr, bytes);
      throw;
    }
    channel_.receive(array.data(), bytes);
    return array;
  }

  void load(Handle handle, const Buffer& file) {
    const Module module(read_images({"", bytes_of(file), std::make_shared<Buffer>(file)}), device_);
    for (const EntryInfo& entry : module.images().front().entries) {
      modules_[handle].insert_or_assign(entry.name, module.entry(entry.name));
      for (const HostCallInfo& call : entry.host_calls)
        if (!call.name.starts_with("top.") || call.name.starts_with("top.mpi.")) forward(call.name);
    }
  }

  /// A function that is not the runtime's own can only be the client's. Collectives are the
  /// client's too: it is the replica, and this process is alone.
  void forward(const std::string& name) {
    register_host_function(name,
                           [this, name](std::string_view config, std::span<const Buffer> inputs,
                                        std::span<const Buffer> outputs) {
                             std::optional callback = Callback{name, std::string(config)};
                             for (const Buffer& input : inputs)
                               callback->inputs.push_back(input.spec());
                             for (const Buffer& output : outputs)
                               callback->outputs.push_back(output.spec());
                             channel_.send_message(encoded(callback));
                             for (const Buffer& input : inputs) channel_.send(bytes_of(input));
                             const std::string message = channel_.receive_message();
                             Decoder reply{ByteReader(message)};
                             if (!read<bool>(reply))
                               throw Error(ErrorKind::check_failed, "a host function failed");
                             for (const Buffer& output : outputs)
                               channel_.receive(output.data(), output.byte_size());
                           });
  }

  void call(const CallRequest& request, Encoder& answer) {
    const Entry& entry = find(find(modules_, request.module)->second, request.entry)->second;
    std::vector<Buffer> arguments;
    for (const ArrayRef& argument : request.arguments) {
      const auto held = find(arrays_, argument.handle);
      arguments.push_back(held->second.view(argument.spec));
      if (argument.given_up) arrays_.erase(held);
    }
    std::vector<KernelTime> times;
    if (request.profile) times = entry.profile(arguments);
    std::vector<Spec> specs;
    for (auto handle = static_cast<std::uint64_t>(request.first_result);
         Buffer& result : entry.consume(arguments)) {
      specs.push_back(result.spec());
      arrays_[static_cast<Handle>(handle++)] = std::move(result);
    }
    answer(specs);
    answer(times);
  }

  template <class Map>
  static Map::iterator find(Map& map, const Map::key_type& key) {
    const auto found = map.find(key);
    if (found != map.end()) return found;
    throw Error(ErrorKind::invalid_argument,
                "the server has no such array or entry: it was never filled, or was given up");
  }

  Channel channel_;
  Device device_;
  std::map<Handle, Buffer> arrays_;
  std::map<Handle, std::map<std::string, Entry>> modules_;
};

/// Ends the process when the client disconnects, even during a call, which may run for hours.
void exit_when_nobody_listens(int out) {
  std::thread([out] {
    for (pollfd client{out, 0}; poll(&client, 1, -1) < 0 && errno == EINTR;) {
    }
    _exit(0);
  }).detach();
}

} // namespace
} // namespace remote

void serve() {
  if (isatty(STDIN_FILENO) != 0) {
    throw Error(ErrorKind::invalid_argument,
                "--serve is for Top to start through ssh; see --device ssh://HOST/DEVICE");
  }
  std::signal(SIGPIPE, SIG_IGN);
  // What programs and drivers print must stay out of the stream. ssh carries it to the user.
  const int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (out < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    throw Error(ErrorKind::file_error, "cannot serve: " + system_message());
  remote::exit_when_nobody_listens(out);
  try {
    remote::Server(STDIN_FILENO, out).run();
  } catch (const remote::Broken& error) {
    throw Error(ErrorKind::device_error,
                *error.what() != '\0' ? error.what() : "the client hung up within a message");
  }
}

} // namespace top
