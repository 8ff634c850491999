// lld refers to every target and extension that LLVM was built with. These empty definitions keep
// the linker from taking the ones that Top never uses out of LLVM's archives.
#include <llvm/Plugins/PassPlugin.h>

#define TOP_OMIT_TARGET(name)                                                                      \
  extern "C" void LLVMInitialize##name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##name##Target() {}                                                \
  extern "C" void LLVMInitialize##name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##name##AsmParser() {}
#include <omitted_targets.def>

#define HANDLE_EXTENSION(name)                                                                     \
  llvm::PassPluginLibraryInfo get##name##PluginInfo() {                                            \
    return {LLVM_PLUGIN_API_VERSION, #name, "", [](llvm::PassBuilder&) {}};                        \
  }
#include <llvm/Support/Extension.def>
