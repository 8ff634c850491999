/* All that the firmware needs of a Cortex-M, with no C library. It prints and ends through the
 * debugger's semihosting calls, which QEMU answers. */
#include "filter.h"

#include <stddef.h>

int main(void);
void reset(void);
extern char zeros_begin[], zeros_end[];

/* The filter's part is in its header. The rest is for `main` and for `reset`. */
__attribute__((section(".stack"))) static uint64_t stack[(FILTER_MAIN_STACK_BYTES + 128) / 8];

enum { write_text = 0x04, end_program = 0x18, ended_well = 0x20026, ended_badly = 0x20023 };

static void ask_debugger(uintptr_t request, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = request, r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

int puts(const char* text) {
  ask_debugger(write_text, (uintptr_t)text);
  ask_debugger(write_text, (uintptr_t)"\n");
  return 0;
}

void* memmove(void* to, const void* from, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const size_t at = (uintptr_t)to < (uintptr_t)from ? i : count - 1 - i;
    ((char*)to)[at] = ((const char*)from)[at];
  }
  return to;
}

void* memcpy(void* to, const void* from, size_t count) { return memmove(to, from, count); }

void* memset(void* to, int value, size_t count) {
  for (size_t i = 0; i < count; ++i) ((char*)to)[i] = (char)value;
  return to;
}

static void fault(void) {
  puts("The processor has faulted.");
  ask_debugger(end_program, ended_badly);
}

void reset(void) {
  /* The floating-point unit is off until its access register allows it. */
  *(volatile uint32_t*)0xe000ed88 |= 0xfu << 20;
  __asm__ volatile("dsb\nisb" ::: "memory");
  memset(zeros_begin, 0, (size_t)(zeros_end - zeros_begin));
  ask_debugger(end_program, main() == 0 ? ended_well : ended_badly);
}

__attribute__((section(".vectors"), used)) static const struct {
  void* top_of_stack;
  void (*handlers[3])(void);
} vectors = {&stack + 1, {reset, fault, fault}};
