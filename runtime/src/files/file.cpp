#include "src/block.h"
#include "src/descriptor.h"
#include "src/files/bytes.h"
#include "src/machine.h"

#include <top/error.h>
#include <top/runtime/file.h>
#include <top/runtime/mapping.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace top {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_system(std::string_view verb, const std::string& name) {
  const std::string reason = system_message();
  throw Error(ErrorKind::file_error, fmt::format("cannot {}: {}", verb, reason), {name});
}

FileContents read_stream(int descriptor, const std::string& name) {
  const std::size_t limit = std::min(usable_memory() / 4, std::size_t{4} << 30);
  const auto bytes = std::make_shared<std::string>();
  std::array<char, 1 << 16> chunk;
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail_system("read", name);
    if (count < 0) continue;
    if (bytes->size() + count > limit) {
      throw Error(ErrorKind::out_of_memory,
                  fmt::format("a stream may have at most {} bytes; use a regular file", limit),
                  {name});
    }
    bytes->append(chunk.data(), count);
  }
  return {name, *bytes, bytes};
}

/// Reads a regular file into memory. `before` is its status from when it was opened.
FileContents read_whole(int descriptor, const struct stat& before, const std::string& name) {
  const std::size_t size = before.st_size;
  std::shared_ptr<Block> block;
  try {
    block = std::make_shared<Block>(size);
  } catch (const Error& error) {
    throw Error(error.kind(), error.message() + "; map the file, with {.map = true} or --map",
                {name});
  }
  std::size_t filled = 0;
  while (const ssize_t count = read(descriptor, block->data() + filled, size - filled)) {
    if (count < 0 && errno != EINTR) fail_system("read", name);
    if (count > 0) filled += count;
  }
  // If the file changed during the read, the mix of old and new contents might still parse.
  struct stat after = {};
  if (fstat(descriptor, &after) != 0) fail_system("read", name);
  if (after.st_size != before.st_size || after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec) {
    throw Error(ErrorKind::file_error,
                "the file changed while it was read; load it once its writer has finished", {name});
  }
  return {name, std::string_view(reinterpret_cast<const char*>(block->data()), filled), block};
}

void write_pieces(const Descriptor& file, std::span<const std::string_view> pieces,
                  const std::string& name) {
  if (!file) fail_system("write", name);
  for (const std::string_view piece : pieces)
    pass_over(piece, [&](std::string_view some) {
      if (!file.write_all(some)) fail_system("write", name);
    });
}

/// Writing past the process's limit on file sizes would end it with a signal.
void check_size_limit(std::span<const std::string_view> pieces, const std::string& name) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return;
  errno = EFBIG;
  fail_system("write", name);
}

/// Renaming onto a link would replace the link, and not the file that it names.
fs::path follow_links(fs::path path) {
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

/// Gives `create` new names in `folder` until one is free, and sets `path` to that.
template <class Create>
int create_in(const fs::path& folder, fs::path& path, Create create) {
  static std::atomic<unsigned> serial = 0;
  for (;;) {
    const fs::path name = folder / fmt::format(".top-{}-{}.tmp", getpid(), serial++);
    const int result = create(name.c_str());
    if (result >= 0) path = name;
    if (result >= 0 || errno != EEXIST) return result;
  }
}

/// Where the file system allows, the file has no name yet, so that a process that is killed while
/// it writes leaves nothing behind.
int create_temporary(const fs::path& folder, fs::path& path) {
  constexpr int flags = O_WRONLY | O_CLOEXEC;
  if (access("/proc/self/fd", X_OK) == 0) {
    if (const int number = open(folder.c_str(), flags | O_TMPFILE, 0666); number >= 0)
      return number;
  }
  return create_in(folder, path,
                   [](const char* name) { return open(name, flags | O_CREAT | O_EXCL, 0666); });
}

bool give_name(const Descriptor& file, const fs::path& folder, fs::path& path) {
  const std::string self = fmt::format("/proc/self/fd/{}", file.number());
  return !path.empty() ||
         create_in(folder, path, [&](const char* name) {
           return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
         }) == 0;
}

} // namespace

FileContents read_file(const fs::path& path, const ReadOptions& options) {
  if (path == "-") {
    static std::atomic_flag used;
    if (used.test_and_set())
      throw Error(ErrorKind::invalid_argument, "standard input ('-') can be read only once");
    return read_stream(STDIN_FILENO, std::string(standard_input));
  }
  const std::string name = path.empty() ? "''" : path.string();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(file.number(), &status) != 0) fail_system("open", name);
  const std::size_t size = status.st_size;
  if (!S_ISREG(status.st_mode) || size == 0) return read_stream(file.number(), name);
  const std::shared_ptr<void> mapping =
      options.map ? map_file(file.number(), size, /*is_writable=*/false) : nullptr;
  if (!mapping) return read_whole(file.number(), status, name);
  return {name, std::string_view(static_cast<const char*>(mapping.get()), size), mapping, options};
}

std::string decode_text(const FileContents& file) {
  std::string_view rest = file.bytes;
  if (rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff"))
    throw Error(ErrorKind::file_error, "the text is UTF-16; save it as UTF-8", {file.name});
  if (rest.size() > usable_memory() / 4) {
    throw Error(ErrorKind::out_of_memory,
                fmt::format("{} bytes of text are too many for this machine", rest.size()),
                {file.name});
  }
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::string text;
  text.reserve(rest.size());
  for (std::size_t end = 0; (end = rest.find("\r\n")) != std::string_view::npos;) {
    text += rest.substr(0, end);
    rest.remove_prefix(end + 1);
  }
  text += rest;
  return text;
}

void write_file(const fs::path& path, std::span<const std::string_view> pieces) {
  if (path == "-") {
    std::fflush(stdout);
    write_pieces(Descriptor(dup(STDOUT_FILENO)), pieces, "<stdout>");
    return;
  }
  const std::string name = path.empty() ? "''" : path.string();
  struct stat status = {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    write_pieces(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)), pieces, name);
    return;
  }
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) fail_system("write", name);

  const fs::path target = follow_links(path);
  const fs::path folder = target.parent_path() / ".";
  fs::path temporary;
  const Descriptor file(create_temporary(folder, temporary));
  try {
    if (file && exists) fchmod(file.number(), status.st_mode & ACCESSPERMS);
    check_size_limit(pieces, name);
    write_pieces(file, pieces, name);
    if (fdatasync(file.number()) != 0 || !give_name(file, folder, temporary) ||
        std::rename(temporary.c_str(), target.c_str()) != 0)
      fail_system("write", name);
  } catch (...) {
    if (!temporary.empty()) unlink(temporary.c_str());
    throw;
  }
}

void write_file(const fs::path& path, std::string_view bytes) {
  write_file(path, std::span(&bytes, 1));
}

} // namespace top
