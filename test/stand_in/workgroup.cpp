// Each thread is a fiber that runs until it must wait for others. A subgroup runs ahead as far as
// it can, and the order reverses from one workgroup to the next, so that a missing barrier gives a
// wrong answer.
#include "stand_in/workgroup.h"

#include <top/dtype.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <ucontext.h>
#include <utility>

namespace top::stand_in {
namespace {

using Lanes = std::span<Operands* const>;
using Scope = Instruction::Scope;

struct Thread {
  std::jmp_buf context;
  bool has_stack = false;
  const Instruction* waits_at = nullptr; ///< Null once the kernel has returned.
  std::int64_t site = 0;
  Operands* operands = nullptr;
};

struct {
  const Launch* launch;
  std::uint32_t x, y, thread;
  std::array<std::uint32_t, 64> implicit_arguments;
  std::span<std::byte> last_allocation;
  /// A phase ends at each barrier, and with its workgroup.
  std::uint32_t phase, workgroup_start, launch_start;
  std::string fault;
  std::jmp_buf scheduler, escape;
  std::array<Thread, 1024> threads;
} now;

/// The last uses of an element. Elements that lie far apart evict each other's.
struct History {
  struct Stamp {
    static constexpr std::uint32_t several = UINT32_MAX;
    std::uint32_t phase, thread;
  };
  std::uint64_t address;
  Stamp read, write;
  bool was_reset;
};
std::array<History, 1 << 18> histories;

// swapcontext would make a system call for each switch.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
[[gnu::noinline]] void transfer(std::jmp_buf from, std::jmp_buf to) {
  if (_setjmp(from) == 0) _longjmp(to, 1);
}

[[noreturn]] void fault(std::string_view what) {
  now.fault = fmt::format("{}, in thread {} of workgroup ({}, {}) of {}", what, now.thread, now.x,
                          now.y, now.launch->kernel->name);
  for (Thread& thread : now.threads) thread.has_stack = false;
  _longjmp(now.escape, 1);
}

[[noreturn]] void thread_main() {
  for (;;) {
    now.launch->kernel->function(now.launch->words.data());
    Thread& self = now.threads[now.thread];
    self.waits_at = nullptr;
    self.site = -1;
    transfer(self.context, now.scheduler);
  }
}

void resume(std::uint32_t index) {
  now.thread = index;
  if (std::exchange(now.threads[index].has_stack, true))
    return transfer(now.scheduler, now.threads[index].context);
  // An odd size spreads the tops of the stacks over the cache.
  constexpr std::size_t stack_bytes = (1 << 20) + 4096 + 320;
  static void* const stacks =
      mmap(nullptr, stack_bytes * now.threads.size(), PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  static ucontext_t start;
  if (stacks == MAP_FAILED || getcontext(&start) != 0) fault("there is no room for a stack");
  start.uc_stack = {static_cast<std::byte*>(stacks) + now.thread * stack_bytes, 0, stack_bytes};
  makecontext(&start, thread_main, 0);
  if (_setjmp(now.scheduler) == 0) setcontext(&start);
}

bool survives(void (*work)()) {
  if (_setjmp(now.escape) != 0) return false;
  work();
  return true;
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

/// Runs a subgroup until it reaches a barrier or the end.
void advance(std::uint32_t first, std::uint32_t count, bool backwards) {
  const std::span threads(&now.threads[first], count);
  for (;;) {
    for (std::uint32_t i = 0; i < count; ++i) resume(first + (backwards ? count - 1 - i : i));
    std::array<Operands*, 64> lanes{};
    for (std::uint32_t i = 0; i < count; ++i) {
      if (threads[i].site != threads[0].site) fault("a subgroup diverged where it must not");
      lanes[i] = threads[i].operands;
    }
    const Instruction* instruction = threads[0].waits_at;
    if (instruction == nullptr || instruction->scope == Scope::workgroup) return;
    if (count != now.launch->subgroup_size) fault("a subgroup is not full");
    instruction->run({lanes.data(), count});
  }
}

void run_workgroup(bool backwards) {
  const Kernel& kernel = *now.launch->kernel;
  now.workgroup_start = ++now.phase;
  // Floats that nobody wrote are NaN.
  for (const std::span<std::byte> variable : kernel.shared)
    std::memset(variable.data(), 0xff, variable.size());
  if (!kernel.cooperates) {
    for (std::uint32_t i = 0; i < kernel.threads; ++i) {
      now.thread = backwards ? kernel.threads - 1 - i : i;
      kernel.function(now.launch->words.data());
    }
    return;
  }
  const std::uint32_t size = now.launch->subgroup_size;
  const std::uint32_t subgroups = (kernel.threads + size - 1) / size;
  do {
    for (std::uint32_t i = 0; i < subgroups; ++i) {
      const std::uint32_t first = size * (backwards ? subgroups - 1 - i : i);
      advance(first, std::min(size, kernel.threads - first), backwards);
    }
    for (std::uint32_t first = 0; first < kernel.threads; first += size)
      if (now.threads[first].site != now.threads[0].site) fault("some threads missed a barrier");
    ++now.phase;
  } while (now.threads[0].waits_at != nullptr);
}

void run_grid() {
  now.launch_start = ++now.phase;
  // The last workgroup goes first, since a device promises no order.
  for (now.y = now.launch->height; now.y-- > 0;)
    for (now.x = now.launch->width; now.x-- > 0;) run_workgroup((now.x + now.y) % 2 != 0);
}

// Instructions

template <class T = std::uint32_t>
T argument(const Operands* lane, std::size_t index, std::size_t element = 0) {
  T value;
  std::memcpy(&value, lane->arguments[index] + element * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void give(Operands* lane, T value, std::size_t element = 0) {
  std::memcpy(lane->result + element * sizeof(T), &value, sizeof(T));
}

template <auto Value>
void read(Lanes lanes) {
  give(lanes[0], Value());
}

std::uint32_t zero() { return 0; }
std::uint32_t thread_id() { return now.thread; }
std::uint32_t lane_id() { return now.thread % now.launch->subgroup_size; }
std::uint32_t thread_count() { return now.launch->kernel->threads; }
std::uint32_t subgroup_size() { return now.launch->subgroup_size; }
std::uint32_t block_x() { return now.x; }
std::uint32_t block_y() { return now.y; }
std::uint32_t grid_width() { return now.launch->width; }
std::uint32_t grid_height() { return now.launch->height; }
std::uint64_t implicit_arguments() { return std::bit_cast<std::uint64_t>(&now.implicit_arguments); }

enum class Shuffle : std::uint8_t { up, down, butterfly, index };

/// shfl.sync: members, value, offset, and the clamp with the mask of segments above it.
template <Shuffle Mode>
void shuffle(Lanes lanes) {
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    if (argument(lanes[lane], 0) != UINT32_MAX) fault("a shuffle leaves out lanes that run it");
    const int offset = argument<int>(lanes[lane], 2) & 31, control = argument<int>(lanes[lane], 3);
    const int segment = control >> 8 & 31, bound = (lane & segment) | (control & 31 & ~segment);
    const int sources[] = {lane - offset, lane + offset, lane ^ offset,
                           (lane & segment) | (offset & ~segment)};
    const int source = sources[static_cast<int>(Mode)];
    const bool valid = Mode == Shuffle::up ? source >= bound : source <= bound;
    give(lanes[lane], argument(lanes[valid ? source : lane], 1));
    give<std::uint32_t>(lanes[lane], valid, 1);
  }
}

/// ds_bpermute: the byte address of the lane to read, and the value.
void permute(Lanes lanes) {
  for (Operands* lane : lanes) give(lane, argument(lanes[argument(lane, 0) / 4 % lanes.size()], 1));
}

void read_lane(Lanes lanes) {
  for (Operands* lane : lanes)
    give(lane, argument<std::uint64_t>(lanes[argument(lane, 1) % lanes.size()], 0));
}

void read_first_lane(Lanes lanes) {
  for (Operands* lane : lanes) give(lane, argument<std::uint64_t>(lanes[0], 0));
}

/// mbcnt: adds the bits of one half of a mask that lie below this lane.
template <int Shift>
void count_lanes_below(Lanes lanes) {
  const auto below = static_cast<std::uint32_t>(((std::uint64_t{1} << lane_id()) - 1) >> Shift);
  give(lanes[0], argument(lanes[0], 1) + std::popcount(argument(lanes[0], 0) & below));
}

void dot_bytes(Operands* lane, std::size_t a, bool a_signed, std::size_t b, bool b_signed) {
  const auto byte = [&](std::size_t index, bool is_signed, std::size_t i) -> int {
    return is_signed ? argument<std::int8_t>(lane, index, i)
                     : argument<std::uint8_t>(lane, index, i);
  };
  std::uint32_t sum = argument(lane, b + 1);
  for (std::size_t i = 0; i < 4; ++i) sum += byte(a, a_signed, i) * byte(b, b_signed, i);
  give(lane, sum);
}

template <bool SignedA, bool SignedB>
void dot4(Lanes lanes) {
  dot_bytes(lanes[0], 0, SignedA, 1, SignedB);
}

/// Each operand follows its sign.
void mixed_dot4(Lanes lanes) {
  const auto flag = [&](std::size_t index) { return argument<std::uint8_t>(lanes[0], index) & 1; };
  dot_bytes(lanes[0], 1, flag(0), 3, flag(2));
}

using Tile = std::array<std::array<float, 16>, 16>;

float half(DType type, const Operands* lane, std::size_t index, std::size_t element) {
  return half_to_float(type, argument<std::uint16_t>(lane, index, element));
}

/// `b` is indexed by column, then K.
float accumulate(const Tile& a, const Tile& b, std::size_t row, std::size_t column, float start) {
  double sum = start;
  for (std::size_t k = 0; k < 16; ++k) sum += double{a[row][k]} * b[column][k];
  return static_cast<float>(sum);
}

/// mma.m16n8k16: four registers of A, two of B and four of C. Each four lanes hold a row.
template <DType Type>
void mma(Lanes lanes) {
  Tile a{}, b{};
  for (std::size_t lane = 0; lane < 32; ++lane) {
    const std::size_t group = lane / 4, pair = lane % 4 * 2;
    for (std::size_t i = 0; i < 8; ++i)
      a[group + (i & 2) * 4][pair + i % 2 + i / 4 * 8] = half(Type, lanes[lane], i / 2, i % 2);
    for (std::size_t i = 0; i < 4; ++i)
      b[group][pair + i % 2 + i / 2 * 8] = half(Type, lanes[lane], 4 + i / 2, i % 2);
  }
  for (std::size_t lane = 0; lane < 32; ++lane)
    for (std::size_t i = 0; i < 4; ++i)
      give(lanes[lane],
           accumulate(a, b, lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2,
                      argument<float>(lanes[lane], 6 + i)),
           i);
}

/// v_mfma_f32_16x16x16: each 16 lanes hold four steps of K, and four rows of the result.
template <DType Type>
void mfma(Lanes lanes) {
  if (lanes.size() != 64) fault("mfma needs 64 lanes");
  Tile a{}, b{};
  for (std::size_t lane = 0; lane < 64; ++lane) {
    for (std::size_t i = 0; i < 4; ++i) {
      a[lane % 16][lane / 16 * 4 + i] = half(Type, lanes[lane], 0, i);
      b[lane % 16][lane / 16 * 4 + i] = half(Type, lanes[lane], 1, i);
    }
  }
  for (std::size_t lane = 0; lane < 64; ++lane)
    for (std::size_t i = 0; i < 4; ++i)
      give(lanes[lane],
           accumulate(a, b, lane / 16 * 4 + i, lane % 16, argument<float>(lanes[lane], 2, i)), i);
}

/// v_wmma_f32_16x16x16 on gfx11: both halves of a wave hold all of A and B, and they take the rows
/// of the result in turn.
template <DType Type>
void wmma(Lanes lanes) {
  if (lanes.size() != 32) fault("this wmma needs 32 lanes");
  Tile a{}, b{};
  for (std::size_t lane = 0; lane < 16; ++lane) {
    if (std::memcmp(lanes[lane]->arguments, lanes[lane + 16]->arguments,
                    2 * Operands::slot_bytes) != 0)
      fault("the halves of a wave give wmma different matrices");
    for (std::size_t k = 0; k < 16; ++k) {
      a[lane][k] = half(Type, lanes[lane], 0, k);
      b[lane][k] = half(Type, lanes[lane], 1, k);
    }
  }
  for (std::size_t lane = 0; lane < 32; ++lane)
    for (std::size_t i = 0; i < 8; ++i)
      give(lanes[lane],
           accumulate(a, b, 2 * i + lane / 16, lane % 16, argument<float>(lanes[lane], 2, i)), i);
}

constexpr Instruction instructions[] = {
    {"llvm.nvvm.read.ptx.sreg.tid.x", Scope::thread, read<thread_id>},
    {"llvm.nvvm.read.ptx.sreg.tid.", Scope::thread, read<zero>},
    {"llvm.nvvm.read.ptx.sreg.ntid.x", Scope::thread, read<thread_count>},
    {"llvm.nvvm.read.ptx.sreg.laneid", Scope::thread, read<lane_id>},
    {"llvm.nvvm.read.ptx.sreg.ctaid.x", Scope::thread, read<block_x>},
    {"llvm.nvvm.read.ptx.sreg.ctaid.y", Scope::thread, read<block_y>},
    {"llvm.nvvm.read.ptx.sreg.nctaid.x", Scope::thread, read<grid_width>},
    {"llvm.nvvm.read.ptx.sreg.nctaid.y", Scope::thread, read<grid_height>},
    {"llvm.nvvm.barrier.cta.sync.aligned.all", Scope::workgroup, nullptr},
    {"llvm.nvvm.shfl.sync.up.", Scope::subgroup, shuffle<Shuffle::up>},
    {"llvm.nvvm.shfl.sync.down.", Scope::subgroup, shuffle<Shuffle::down>},
    {"llvm.nvvm.shfl.sync.bfly.", Scope::subgroup, shuffle<Shuffle::butterfly>},
    {"llvm.nvvm.shfl.sync.idx.", Scope::subgroup, shuffle<Shuffle::index>},
    {"llvm.nvvm.idp4a.s.s", Scope::thread, dot4<true, true>},
    {"llvm.nvvm.idp4a.s.u", Scope::thread, dot4<true, false>},
    {"llvm.nvvm.idp4a.u.s", Scope::thread, dot4<false, true>},
    {"llvm.nvvm.idp4a.u.u", Scope::thread, dot4<false, false>},
    {"llvm.nvvm.mma.m16n8k16.row.col.f32.f32", Scope::subgroup, mma<f16>},
    {"llvm.nvvm.mma.m16n8k16.row.col.bf16", Scope::subgroup, mma<bf16>},

    {"llvm.amdgcn.workitem.id.x", Scope::thread, read<thread_id>},
    {"llvm.amdgcn.workitem.id.", Scope::thread, read<zero>},
    {"llvm.amdgcn.workgroup.id.x", Scope::thread, read<block_x>},
    {"llvm.amdgcn.workgroup.id.y", Scope::thread, read<block_y>},
    {"llvm.amdgcn.wavefrontsize", Scope::thread, read<subgroup_size>},
    {"llvm.amdgcn.implicitarg.ptr", Scope::thread, read<implicit_arguments>},
    {"llvm.amdgcn.s.barrier", Scope::workgroup, nullptr},
    {"llvm.amdgcn.mbcnt.lo", Scope::thread, count_lanes_below<0>},
    {"llvm.amdgcn.mbcnt.hi", Scope::thread, count_lanes_below<32>},
    {"llvm.amdgcn.ds.bpermute", Scope::subgroup, permute},
    {"llvm.amdgcn.readlane", Scope::subgroup, read_lane},
    {"llvm.amdgcn.readfirstlane", Scope::subgroup, read_first_lane},
    {"llvm.amdgcn.sdot4", Scope::thread, dot4<true, true>},
    {"llvm.amdgcn.udot4", Scope::thread, dot4<false, false>},
    {"llvm.amdgcn.sudot4", Scope::thread, mixed_dot4},
    {"llvm.amdgcn.mfma.f32.16x16x16f16", Scope::subgroup, mfma<f16>},
    {"llvm.amdgcn.mfma.f32.16x16x16bf16.1k", Scope::subgroup, mfma<bf16>},
    {"llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16", Scope::subgroup, wmma<f16>},
    {"llvm.amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16", Scope::subgroup, wmma<bf16>},
};

} // namespace

const Instruction* find_instruction(std::string_view name) {
  for (const Instruction& instruction : instructions)
    if (name.starts_with(instruction.prefix)) return &instruction;
  return nullptr;
}

void execute(const Instruction* instruction, Operands* operands, std::int64_t site) {
  if (instruction->scope == Scope::thread) return instruction->run({&operands, 1});
  Thread& self = now.threads[now.thread];
  self.waits_at = instruction;
  self.site = site;
  self.operands = operands;
  transfer(self.context, now.scheduler);
}

void check_access(std::uint64_t address, std::uint64_t bytes, std::uint64_t alignment,
                  std::uint64_t object, std::uint64_t object_bytes) {
  if ((address & (alignment - 1)) != 0) fault("an address is misaligned");
  if (object == 0) {
    std::span<std::byte>& known = now.last_allocation;
    if (address - reinterpret_cast<std::uint64_t>(known.data()) >= known.size())
      known = now.launch->allocation_at(address);
    object = reinterpret_cast<std::uint64_t>(known.data());
    object_bytes = known.size();
  }
  if (address - object >= object_bytes || bytes > object_bytes - (address - object))
    fault("an address is out of bounds");
}

void check_order(std::uint64_t address, std::uint64_t count, std::uint64_t element_bytes, Use use,
                 bool is_shared) {
  const auto races = [&](History::Stamp last) {
    if (last.phase == now.phase) return last.thread != now.thread;
    return !is_shared && last.phase >= now.launch_start && last.phase < now.workgroup_start;
  };
  for (; count > 0; --count, address += element_bytes) {
    const std::uint64_t slot = address / 4 + (address >> 20) * 40'503 + (address % 4 << 16);
    History& history = histories[slot % histories.size()];
    if (history.address != address) history = {.address = address};
    if (races(history.write) && (use != Use::reset || !history.was_reset))
      fault("an access races with a write");
    if (use != Use::read) {
      if (races(history.read)) fault("a write races with a read");
      history.write = {now.phase, now.thread};
      history.was_reset = use == Use::reset;
    } else if (!races(history.read)) {
      history.read = {now.phase, now.thread};
    } else if (history.read.phase == now.phase) {
      history.read.thread = History::Stamp::several;
    }
  }
}

std::uint16_t round_to_bf16(double value) { return half_from_double(bf16, value); }

std::string run(const Launch& launch) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  now.launch = &launch;
  now.last_allocation = {};
  // The counts of workgroups, and then their sizes in 16 bits each.
  now.implicit_arguments = {launch.width, launch.height, 1, launch.kernel->threads | 1 << 16, 1};
  return survives(run_grid) ? "" : now.fault;
}

} // namespace top::stand_in
