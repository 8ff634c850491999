#include "cpu/target.h"

#include <top/error.h>

#include <fmt/format.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>
#include <array>

namespace top::codegen::cpu {
namespace {

using FeatureSet = llvm::StringMap<bool>;

// The features that generated code gains from, each of which the runtime can test for. Leaving out
// the rest lets a module run on more machines than the one that compiled it.
constexpr std::array x86Features{"sse3",     "ssse3",    "sse4.1",   "sse4.2",  "popcnt",
                                 "avx",      "avx2",     "fma",      "f16c",    "bmi",
                                 "bmi2",     "lzcnt",    "movbe",    "avx512f", "avx512bw",
                                 "avx512cd", "avx512dq", "avx512vl", "avxvnni", "avx512vnni"};

Target x86(llvm::StringRef cpu, const FeatureSet& has) {
  Target target{.triple = "x86_64-unknown-linux-gnu", .cpu = cpu.str()};
  std::ranges::copy_if(x86Features, std::back_inserter(target.features),
                       [&](const char* feature) { return has.lookup(feature); });
  if (has.lookup("avx2")) target.vectorBytes = 32;
  if (has.lookup("avx512bw")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
  }
  target.arithmetic = {.hasFma = has.lookup("fma"), .hasRounding = has.lookup("sse4.1")};
  return target;
}

Target aarch64(llvm::StringRef cpu, bool hasDot) {
  Target target{.triple = "aarch64-unknown-linux-gnu",
                .cpu = cpu.str(),
                .features = {"neon"},
                .vectorBytes = 16,
                .vectorRegisters = 32,
                .arithmetic = {.hasFma = true}};
  if (hasDot) target.features.emplace_back("dotprod");
  return target;
}

/// As Debian's armhf asks for: VFPv3 with 16 registers.
Target armv7() {
  return {.triple = "armv7a-unknown-linux-gnueabihf",
          .cpu = "generic",
          .features = {"vfp3d16"},
          .arithmetic = {.hasRounding = false, .hasMaximum = false},
          .pointerBits = 32};
}

Target cortexM(std::string_view cpu) {
  const bool isM7 = cpu == "cortex-m7";
  // With GNU's variant of the ABI, LLVM calls `memcpy` and not `__aeabi_memcpy`.
  return {.triple = "thumbv7em-unknown-none-gnueabihf",
          .cpu = std::string(cpu),
          .features = {isM7 ? "fp-armv8d16" : "vfp4d16sp"},
          .arithmetic = {.hasFma = true,
                         .hasRounding = isM7,
                         .hasMaximum = false,
                         .hasDouble = isM7,
                         .staysSingle = true},
          .pointerBits = 32,
          .isSmall = true};
}

Target host() {
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  const llvm::StringRef cpu = llvm::sys::getHostCPUName();
  // A hypervisor may hide features that the CPU's name implies.
  if (triple.getArch() == llvm::Triple::x86_64) return x86(cpu, llvm::sys::getHostCPUFeatures());
  if (triple.getArch() == llvm::Triple::aarch64)
    return aarch64(cpu, llvm::sys::getHostCPUFeatures().lookup("dotprod"));
  throw Error(ErrorKind::unsupported,
              fmt::format("cannot generate code for {}: only x86-64 and AArch64 are supported",
                          triple.getArchName().str()));
}

FeatureSet featuresOfX86(llvm::StringRef cpu) {
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  FeatureSet features;
  for (const llvm::StringRef name : names) {
    features[name] = true;
    llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, features);
  }
  return features;
}

} // namespace

Target Target::named(std::string_view arch) {
  if (arch == "native") {
    static const Target native = host();
    return native;
  }
  if (arch == "aarch64") return aarch64("generic", false);
  if (arch == "armv7-a") return armv7();
  if (arch == "cortex-m4" || arch == "cortex-m7") return cortexM(arch);
  if (llvm::X86::parseArchX86(arch, /*Only64Bit=*/true) != llvm::X86::CK_None)
    return x86(arch, featuresOfX86(arch));
  if (const auto cpu = llvm::AArch64::parseCpu(arch))
    return aarch64(arch, cpu->getImpliedExtensions().test(llvm::AArch64::AEK_DOTPROD));
  throw Error(
      ErrorKind::invalid_argument,
      fmt::format(
          "unknown CPU '{}': use native, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, "
          "a name such as znver4 or neoverse-n1, or for an object armv7-a, cortex-m4 or cortex-m7",
          arch));
}

} // namespace top::codegen::cpu
