/* Preloaded, this kills the process halfway through writing its third file. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
  static int count = 0;
  if (++count == 3 && ftruncate(file, lseek(file, 0, SEEK_CUR) / 2) == 0) raise(SIGKILL);
  return (int)syscall(SYS_fdatasync, file);
}
