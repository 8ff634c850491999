// Counts the allocations, locks and system calls of a module's `main`, through the C API.
//   count_real_time MODULE SYMBOL VALUE [RUNS]
// Arguments and results must be f32. An argument starts with 0.5, and goes on with scattered values
// below 1. An ordinary call shows that the counters count, and gives the answers. It is made in a
// process of its own, so that it warms nothing up for the prepared one.
#define _GNU_SOURCE
#include <top/runtime_c.h>

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { most_arrays = 8, most_bytes = 1 << 26 };

typedef struct {
  long allocations, locks, system_calls;
} Counts;

typedef struct {
  Counts ordinary, prepared, control;
  int same, finished;
  size_t sizes[most_arrays];
  char answers[most_bytes];
} Report;

static Counts ignored;
static volatile Counts* volatile counts = &ignored;

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* memory);

void* malloc(size_t size) { return ++counts->allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) {
  return ++counts->allocations, __libc_calloc(count, size);
}
void* realloc(void* memory, size_t size) {
  return ++counts->allocations, __libc_realloc(memory, size);
}
void* aligned_alloc(size_t alignment, size_t size) {
  return ++counts->allocations, __libc_memalign(alignment, size);
}
int posix_memalign(void** memory, size_t alignment, size_t size) {
  return (*memory = aligned_alloc(alignment, size)) == NULL;
}
void free(void* memory) { counts->allocations += memory != NULL, __libc_free(memory); }

#define COUNT_LOCK(name, Lock)                                                                     \
  int name(Lock* lock) {                                                                           \
    static int (*real)(Lock*);                                                                     \
    if (real == NULL) real = (int (*)(Lock*))dlsym(RTLD_NEXT, #name);                              \
    return ++counts->locks, real(lock);                                                            \
  }
COUNT_LOCK(pthread_mutex_lock, pthread_mutex_t)
COUNT_LOCK(pthread_mutex_trylock, pthread_mutex_t)
COUNT_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t)
COUNT_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t)
COUNT_LOCK(pthread_spin_lock, pthread_spinlock_t)

static void on_system_call(int signal) { (void)signal, ++counts->system_calls; }

// From here on each system call of this thread is a signal instead, but for those that end things.
static void trap_system_calls(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  signal(SIGSYS, on_system_call);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    perror("seccomp");
    exit(1);
  }
}

static void require(top_status status) {
  if (status == TOP_OK) return;
  fprintf(stderr, "%s: %s\n", top_status_name(status), top_last_error());
  _exit(1);
}

static float scattered(uint32_t index) {
  uint32_t bits = index * 0x9e3779b9U;
  bits = (bits ^ bits >> 15) * 0x85ebca6bU;
  return (float)((bits ^ bits >> 13 ^ 1U << 31) >> 8) / (1 << 24);
}

static void measure(const char* path, top_size size, int prepared, int runs, Report* report) {
  top_module* module;
  top_entry* entry;
  require(top_module_load(path, NULL, &module));
  require(top_module_entry(module, NULL, &entry));
  top_module_free(module);
  const size_t input_count = top_entry_argument_count(entry);
  const size_t output_count = top_entry_result_count(entry);
  if (input_count > most_arrays || output_count > most_arrays) _exit(1);

  top_input inputs[most_arrays];
  top_buffer *arguments[most_arrays], *expected[most_arrays];
  for (size_t i = 0; i < input_count; ++i) {
    top_parameter parameter;
    require(top_entry_argument(entry, i, &parameter));
    int64_t shape[64];
    size_t count = 1;
    for (size_t axis = 0; axis < parameter.rank; ++axis)
      count *= shape[axis] = parameter.shape[axis] < 0 ? size.value : parameter.shape[axis];
    float* elements = malloc(count * sizeof(float));
    for (size_t j = 0; j < count; ++j) elements[j] = scattered(j);
    inputs[i] = (top_input){elements, TOP_F32, count};
    require(top_buffer_borrow(TOP_F32, parameter.rank, shape, elements, &arguments[i]));
  }
  // Neither call may depend on other prepared calls, whether those are alive or gone.
  top_call *other, *call;
  require(top_entry_prepare(entry, &size, 1, 0, &other));
  top_call_free(other);
  require(top_entry_prepare(entry, &size, 1, 0, &other));

  char* answer = report->answers;
  if (!prepared) {
    counts = &report->ordinary;
    require(top_entry_call(entry, arguments, input_count, expected, output_count));
    counts = &ignored;
    for (size_t i = 0; i < output_count; answer += report->sizes[i++]) {
      report->sizes[i] = top_buffer_byte_size(expected[i]);
      if (report->sizes[i] > most_bytes / most_arrays) _exit(1);
      memcpy(answer, top_buffer_data(expected[i]), report->sizes[i]);
    }
    ++report->finished;
    _exit(0);
  }

  top_output outputs[most_arrays];
  for (size_t i = 0; i < output_count; ++i)
    outputs[i] =
        (top_output){calloc(1, report->sizes[i]), TOP_F32, report->sizes[i] / sizeof(float)};
  require(top_entry_prepare(entry, &size, 1, 1 << 16, &call));
  top_call_free(other);
  trap_system_calls();
  counts = &report->prepared;
  for (int i = 0; i < runs; ++i)
    require(top_call_run(call, inputs, input_count, outputs, output_count));
  // Refusing a view is as cheap.
  ++outputs[0].count;
  if (top_call_run(call, inputs, input_count, outputs, output_count) != TOP_SHAPE_MISMATCH)
    _exit(1);
  counts = &report->control;
  syscall(SYS_getppid);
  counts = &ignored;

  report->same = 1;
  for (size_t i = 0; i < output_count; answer += report->sizes[i++])
    report->same &= memcmp(outputs[i].data, answer, report->sizes[i]) == 0;
  ++report->finished;
  _exit(0);
}

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return 2;
  const int runs = argc == 5 ? atoi(argv[4]) : 100;
  Report* report =
      mmap(NULL, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (report == MAP_FAILED) return 1;
  for (int prepared = 0; prepared < 2; ++prepared) {
    const pid_t child = fork();
    if (child == 0) measure(argv[1], (top_size){argv[2], atol(argv[3])}, prepared, runs, report);
    waitpid(child, NULL, 0);
    if (report->finished == prepared) return 1;
  }
  printf("ordinary: %ld allocations, %ld locks\n", report->ordinary.allocations,
         report->ordinary.locks);
  printf("prepared: %ld allocations, %ld locks, %ld system calls\n", report->prepared.allocations,
         report->prepared.locks, report->prepared.system_calls);
  printf("control: %ld system calls\n", report->control.system_calls);
  printf("answers: %s\n", report->same ? "the same" : "different");
  return 0;
}
