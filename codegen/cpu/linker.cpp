#include "cpu/linker.h"

#include <top/error.h>

#include <fmt/format.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Signals.h>

#include <mutex>
#include <pthread.h>

LLD_HAS_DRIVER(elf)

namespace top::codegen::cpu {
namespace {

void check(std::error_code error) {
  if (!error) return;
  throw Error(ErrorKind::file_error,
              fmt::format("cannot use a temporary file to link the compiled code: {}; set TMPDIR "
                          "to a writable folder",
                          error.message()));
}

/// A new folder, removed with its contents. lld needs real files.
class TemporaryFolder {
public:
  TemporaryFolder() { check(llvm::sys::fs::createUniqueDirectory("top", path_)); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path_); }

  [[nodiscard]] std::string file(llvm::StringRef name) const { return (path_ + "/" + name).str(); }

private:
  llvm::SmallString<128> path_;
};

void writeFile(const std::string& path, std::string_view bytes) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  check(error);
  stream << bytes;
  stream.close();
  error = stream.error();
  stream.clear_error(); // Or the destructor aborts.
  check(error);
}

void runLld(llvm::ArrayRef<const char*> arguments) {
  // lld keeps its state in globals, which a forked child must not inherit in the middle of a link.
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  static bool usable = true;
  const std::scoped_lock lock(mutex);
  if (!usable) throw Error(ErrorKind::internal, "the linker cannot run again after its failure");

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  // lld takes over SIGINT, SIGUSR1 and more, to remove its output. They belong to the application.
  llvm::sys::unregisterHandlers();
  usable = result.canRunAgain;
  if (result.retCode != 0)
    throw Error(ErrorKind::internal, "cannot link the compiled code: " + messages);
}

} // namespace

std::string linkSharedObject(llvm::ArrayRef<std::string> objects) {
  const TemporaryFolder folder;
  const std::string output = folder.file("module.so");
  // Binding at load time keeps the dynamic linker out of real-time calls.
  std::vector<std::string> arguments{"ld.lld", "-shared",     "-Bsymbolic", "-z",
                                     "now",    "--threads=1", "-o",         output};
  for (auto [number, object] : llvm::enumerate(objects))
    writeFile(arguments.emplace_back(folder.file(fmt::format("{}.o", number))), object);
  runLld(llvm::map_to_vector(arguments, [](const std::string& each) { return each.c_str(); }));
  auto library = llvm::MemoryBuffer::getFile(output);
  check(library.getError());
  return (*library)->getBuffer().str();
}

} // namespace top::codegen::cpu
