// Runs `main` of a module with one target, as docs/files.md and abi.h describe it, for a machine
// that the runtime was not built for. It takes an f32[n] and returns one.
//   run_image MODULE VALUE...
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { room = 1 << 20 };
static _Alignas(64) char file[room], arena[room], scratch[room];

typedef void Task(const void* closure, int64_t index, void* scratch);

static void parallel_for(void* call, Task* task, const void* closure, int64_t count) {
  (void)call;
  for (int64_t i = 0; i < count; ++i) task(closure, i, scratch);
}

static int64_t word_at(const char* bytes) {
  int64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

int main(int argc, char** argv) {
  FILE* stream = argc > 2 ? fopen(argv[1], "rb") : NULL;
  const size_t size = stream != NULL ? fread(file, 1, room, stream) : 0;
  const char* library = memmem(file, size, "\177ELF", 4);
  if (library == NULL) return 1;
  const int64_t library_size = word_at(library - 8);
  // After the library: no GPU code, the constants' offset, and their size.
  const char* constants = file + size - word_at(library + library_size + 1 + 8);

  const int memory = memfd_create("code", 0);
  if (write(memory, library, library_size) != library_size) return 1;
  char path[64];
  snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
  void* code = dlopen(path, RTLD_NOW);
  if (code == NULL) return puts(dlerror()), 1;

  const int64_t n = argc - 2;
  float x[n], y[n];
  for (int64_t i = 0; i < n; ++i) x[i] = strtof(argv[2 + i], NULL);
  const void *services[] = {parallel_for}, *arguments[] = {x}, *results[] = {y};
  const void* call[] = {services, arguments, results, &n, constants, arena, scratch, NULL};
  ((void (*)(const void**))dlsym(code, "top_entry0"))(call);
  for (int64_t i = 0; i < n; ++i) printf("%.6f%c", y[i], i + 1 < n ? ' ' : '\n');
  return 0;
}
