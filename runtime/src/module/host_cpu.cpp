#include "src/module/host_cpu.h"

#include "src/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace top {
namespace {

/// By LLVM's names.
using Features = std::set<std::string_view>;

#ifdef __x86_64__

constexpr std::string_view architecture = "x86_64";

Features detect_features() {
  enum Register : std::uint8_t { eax, ebx, ecx, edx };
  // The register files that the operating system must save, as bits of XCR0.
  enum Saved : std::uint8_t { none = 0, ymm = 0x06, zmm = 0xe6 };
  struct Flag {
    std::string_view name;
    unsigned leaf;
    Register word;
    unsigned mask;
    Saved saved;
    unsigned subleaf = 0;
  };
  static constexpr Flag flags[] = {
      {"sse", 1, edx, bit_SSE, none},          {"sse2", 1, edx, bit_SSE2, none},
      {"sse3", 1, ecx, bit_SSE3, none},        {"ssse3", 1, ecx, bit_SSSE3, none},
      {"sse4.1", 1, ecx, bit_SSE4_1, none},    {"sse4.2", 1, ecx, bit_SSE4_2, none},
      {"popcnt", 1, ecx, bit_POPCNT, none},    {"movbe", 1, ecx, bit_MOVBE, none},
      {"avx", 1, ecx, bit_AVX, ymm},           {"fma", 1, ecx, bit_FMA, ymm},
      {"f16c", 1, ecx, bit_F16C, ymm},         {"avx2", 7, ebx, bit_AVX2, ymm},
      {"bmi", 7, ebx, bit_BMI, none},          {"bmi2", 7, ebx, bit_BMI2, none},
      {"avx512f", 7, ebx, bit_AVX512F, zmm},   {"avx512bw", 7, ebx, bit_AVX512BW, zmm},
      {"avx512cd", 7, ebx, bit_AVX512CD, zmm}, {"avx512dq", 7, ebx, bit_AVX512DQ, zmm},
      {"avx512vl", 7, ebx, bit_AVX512VL, zmm}, {"avx512vnni", 7, ecx, bit_AVX512VNNI, zmm},
      {"avxvnni", 7, eax, 1U << 4, ymm, 1},    {"lzcnt", 0x80000001, ecx, bit_LZCNT, none}};

  // In a virtual machine each query traps, so each leaf is read once.
  const auto query = [](const Flag& flag) {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(flag.leaf, flag.subleaf, &words[eax], &words[ebx], &words[ecx], &words[edx]);
    return words;
  };
  const Flag* read = flags;
  std::array<unsigned, 4> words = query(*read);
  unsigned saved = 0;
  if ((words[ecx] & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  Features features;
  for (const Flag& flag : flags) {
    if (flag.leaf != read->leaf || flag.subleaf != read->subleaf) words = query(*(read = &flag));
    if ((words[flag.word] & flag.mask) != 0 && (saved & flag.saved) == flag.saved)
      features.insert(flag.name);
  }
  return features;
}

#elif defined(__aarch64__)

constexpr std::string_view architecture = "aarch64";

Features detect_features() {
  Features features;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0) features.insert("neon");
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) features.insert("dotprod");
  return features;
}

#else
#error "Top runs on x86-64 and AArch64"
#endif

const Features& host_features() {
  static const Features features = detect_features();
  return features;
}

} // namespace

std::string host_refusal(const ModuleImage& image) {
  const std::string_view triple = image.triple;
  if (triple.substr(0, triple.find('-')) != architecture ||
      triple.find("-linux") == std::string_view::npos) {
    return fmt::format("the module was compiled for {}, but this machine is {}-linux",
                       excerpt(triple), architecture);
  }
  std::string missing;
  for (const std::string& feature : image.features)
    if (!host_features().contains(feature))
      missing += (missing.empty() ? "" : ", ") + excerpt(feature);
  if (missing.empty()) return {};
  return fmt::format("the module was compiled for {}, and this CPU lacks {}; compile it with an "
                     "older --arch",
                     excerpt(image.cpu), missing);
}

std::string host_arch() {
  if (architecture != "x86_64") return std::string(architecture);
  const auto has = [](std::initializer_list<std::string_view> names) {
    return std::ranges::all_of(names, [](auto name) { return host_features().contains(name); });
  };
  if (!has({"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"})) return "x86-64";
  if (!has({"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"})) return "x86-64-v2";
  if (!has({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})) return "x86-64-v3";
  return "x86-64-v4";
}

} // namespace top
