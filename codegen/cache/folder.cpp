// LLVM's own tools for caches do not suit a library that keeps native code. `writeToOutput`
// installs signal handlers and lets the umask decide who may write, `pruneCache` aborts if the
// folder is removed meanwhile, and all go by path, which another user could redirect after it was
// checked.
#include "cache/folder.h"

#include <top/error.h>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>

#include <dirent.h>
#include <fcntl.h>
#include <random>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace top::codegen::cache {
namespace {

constexpr llvm::StringLiteral extension = ".topc";
/// On average, the folder is scanned this often while as much is written as it can hold.
constexpr uint64_t scansPerCapacity = 64;

//===--- Settings ---===//

uint64_t capacity() {
  const llvm::StringRef setting = secure_getenv("TOP_CACHE_SIZE");
  if (setting.empty()) return uint64_t{1} << 30;
  const size_t unit = llvm::StringRef("KMG").find_insensitive(setting.back());
  uint32_t count = 0;
  if (unit == llvm::StringRef::npos || !llvm::to_integer(setting.drop_back(), count, 10))
    throw Error(ErrorKind::invalid_argument,
                fmt::format("TOP_CACHE_SIZE must be a whole number with K, M or G, such as 500M, "
                            "not '{}'",
                            setting.str()));
  return uint64_t{count} << (10 * (unit + 1));
}

/// The folder that holds each user's own, or nothing.
std::string parentFolder() {
  if (const char* chosen = secure_getenv("TOP_CACHE_DIR")) return chosen;
  const llvm::StringRef caches = secure_getenv("XDG_CACHE_HOME");
  if (caches.starts_with("/")) return (caches + "/top").str();
  const llvm::StringRef home = secure_getenv("HOME");
  struct stat status = {};
  if (!home.starts_with("/") || stat(home.str().c_str(), &status) != 0) return "";
  // Under sudo, this would leave folders that the home's owner cannot enter.
  if (geteuid() == 0 && status.st_uid != 0) return "";
  return (home + "/.cache/top").str();
}

//===--- Files ---===//

bool isPrivate(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::string nameOf(const Key& key) {
  return llvm::toHex(key, /*LowerCase=*/true) + extension.str();
}

/// True of an entry, and of one that is unfinished, which has a number after its name.
bool isOwnName(llvm::StringRef name) {
  const llvm::StringRef digits = name.take_while(llvm::isHexDigit);
  name = name.drop_front(digits.size());
  return digits.size() == 2 * sizeof(Key) && name.consume_front(extension) &&
         llvm::all_of(name, llvm::isDigit);
}

/// What a file takes on a typical disk.
uint64_t footprint(uint64_t size) { return llvm::alignTo(std::max<uint64_t>(size, 1), 4096); }

/// Closes `file`.
std::error_code fill(int file, llvm::StringRef bytes) {
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/true);
  // Writing past this limit would end the process with a signal.
  if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur)
    return std::make_error_code(std::errc::file_too_large);
  stream << bytes;
  stream.close();
  const std::error_code error = stream.error();
  stream.clear_error(); // Or the destructor aborts.
  return error;
}

} // namespace

Folder::Folder() {
  const std::string parent = parentFolder();
  if (parent.empty()) {
    refusal_ = "TOP_CACHE_DIR names no folder";
    return;
  }
  capacity_ = capacity();
  const std::string path = fmt::format("{}/compiled-{}", parent, geteuid());
  const auto openFolder = [&] {
    descriptor_ = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return descriptor_ < 0 ? llvm::errnoAsErrorCode() : std::error_code();
  };
  std::error_code error = openFolder();
  if (error == std::errc::no_such_file_or_directory) {
    error = llvm::sys::fs::create_directories(path, true, llvm::sys::fs::owner_all);
    if (!error) error = openFolder();
  }
  if (error)
    refusal_ = fmt::format("cannot open {}: {}", path, error.message());
  else if (struct stat status = {}; fstat(descriptor_, &status) != 0 || !isPrivate(status))
    refusal_ = fmt::format("other users can write to {}", path);
}

Folder::~Folder() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::unique_ptr<llvm::MemoryBuffer> Folder::read(const Key& key) const {
  const std::string name = nameOf(key);
  // Opening a pipe would wait for its writer.
  const int file =
      openat(descriptor_, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return nullptr;
  const llvm::scope_exit closing([&] { close(file); });
  struct stat status = {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || !isPrivate(status) ||
      std::cmp_greater(status.st_size, largestEntry()))
    return nullptr;
  // Eviction goes by this time, since many systems do not keep that of the last access.
  futimens(file, nullptr);
  // A volatile file is copied. Mapped, it would end the process if it were cut short.
  auto bytes = llvm::MemoryBuffer::getOpenFile(file, name, status.st_size, true, true);
  return bytes ? std::move(*bytes) : nullptr;
}

// Nothing waits for the disk: what a crash leaves of an entry fails its checksum.
std::error_code Folder::write(const Key& key, llvm::StringRef bytes) const {
  const std::string name = nameOf(key);
  const std::string unfinished = name + std::to_string(std::random_device()());
  const int file = openat(descriptor_, unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
  if (file < 0) return llvm::errnoAsErrorCode();
  std::error_code error = fill(file, bytes);
  if (!error && renameat(descriptor_, unfinished.c_str(), descriptor_, name.c_str()) != 0)
    error = llvm::errnoAsErrorCode();
  if (error) unlinkat(descriptor_, unfinished.c_str(), 0);

  // A scan after each write would cost more than compiling. So a write starts one with a chance
  // that is in proportion to its size, drawn from its key, and processes need share no counter.
  const uint64_t draw = llvm::support::endian::read64le(key.data());
  if (draw % (capacity_ / scansPerCapacity + 1) < footprint(bytes.size())) evict();
  return error;
}

/// Removes the entries that were used longest ago, until there is room for the largest entry.
void Folder::evict() const {
  struct File {
    std::pair<time_t, long> used;
    uint64_t bytes;
    std::string name;
  };
  std::vector<File> files;
  uint64_t total = 0;
  DIR* listing = fdopendir(openat(descriptor_, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return;
  const llvm::scope_exit closing([&] { closedir(listing); });
  while (const dirent* item = readdir(listing)) { // NOLINT(concurrency-mt-unsafe): not shared.
    struct stat status = {};
    if (!isOwnName(item->d_name) ||
        fstatat(descriptor_, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    files.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, footprint(status.st_size), item->d_name});
    total += files.back().bytes;
  }
  std::ranges::sort(files, {}, &File::used);
  for (const File& file : files) {
    if (total <= capacity_ - largestEntry()) break;
    unlinkat(descriptor_, file.name.c_str(), 0);
    total -= file.bytes;
  }
}

} // namespace top::codegen::cache
