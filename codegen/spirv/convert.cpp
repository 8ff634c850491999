// Upstream converts arithmetic, control flow and calls. It reaches memory only through `memref`s in
// descriptor sets, so addresses, arguments and the workgroup's ops are rewritten here.
#include "spirv/convert.h"

#include <top/ir/diagnostics.h>
#include <top/runtime/image.h>

#include <mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h>
#include <mlir/Conversion/FuncToSPIRV/FuncToSPIRV.h>
#include <mlir/Conversion/MathToSPIRV/MathToSPIRV.h>
#include <mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h>
#include <mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVDialect.h>
#include <mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Target/SPIRV/Serialization.h>

namespace top::codegen::spirv {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace spv = mlir::spirv;
using mlir::Value;
using spv::Capability;
using spv::StorageClass;

constexpr auto capabilityOfFeature = std::to_array<std::pair<std::string_view, Capability>>({
    {"shaderInt8", Capability::Int8},
    {"shaderInt16", Capability::Int16},
    {"shaderInt64", Capability::Int64},
    {"shaderFloat64", Capability::Float64},
    {"storageBuffer8BitAccess", Capability::StorageBuffer8BitAccess},
    {"storageBuffer16BitAccess", Capability::StorageBuffer16BitAccess},
    {"shaderBufferInt64Atomics", Capability::Int64Atomics},
    {"shaderIntegerDotProduct", Capability::DotProduct},
    {"shaderIntegerDotProduct", Capability::DotProductInput4x8BitPacked},
    {"subgroupShuffle", Capability::GroupNonUniformShuffle},
    {"shaderSignedZeroInfNanPreserveFloat32", Capability::SignedZeroInfNanPreserve},
    {"shaderSignedZeroInfNanPreserveFloat64", Capability::SignedZeroInfNanPreserve},
    {"shaderRoundingModeRTEFloat32", Capability::RoundingModeRTE},
    {"shaderRoundingModeRTEFloat64", Capability::RoundingModeRTE},
    {"vulkanMemoryModel", Capability::VulkanMemoryModel},
    {"shaderDenormPreserveFloat32", Capability::DenormPreserve},
    {"shaderDenormPreserveFloat64", Capability::DenormPreserve},
});

/// SPIR-V 1.5 is that of Vulkan 1.2, and has all these but the dot product without extensions.
spv::VerCapExtAttr requirementsOf(const Features& features, mlir::MLIRContext* context) {
  llvm::SmallSetVector<Capability, 16> capabilities;
  capabilities.insert(Capability::Shader);
  capabilities.insert(Capability::PhysicalStorageBufferAddresses);
  for (const auto& [feature, capability] : capabilityOfFeature)
    if (features.contains(std::string(feature))) capabilities.insert(capability);
  llvm::SmallVector<spv::Extension, 1> extensions;
  if (capabilities.contains(Capability::DotProduct))
    extensions.push_back(spv::Extension::SPV_KHR_integer_dot_product);
  return spv::VerCapExtAttr::get(spv::Version::V_1_5, capabilities.getArrayRef(), extensions,
                                 context);
}

unsigned widthOf(mlir::Type type) {
  return mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

/// On arithmetic that a driver may fuse.
constexpr llvm::StringLiteral mayFuseAttribute = "top.may_fuse";

/// Whether a thread may pass a value to another through global memory. Only Vulkan's own memory
/// model lets a barrier order accesses by address.
bool sharesGlobalMemory(const gpu::DeviceFunction& device) {
  llvm::SmallPtrSet<void*, 8> stored, loaded;
  const auto note = [](Value pointer, auto& arrays) {
    while (auto element = pointer.getDefiningOp<LLVM::GEPOp>()) pointer = element.getBase();
    if (auto word = pointer.getDefiningOp<LLVM::IntToPtrOp>())
      arrays.insert(word.getArg().getAsOpaquePointer());
  };
  bool hasBarrier = false, isStoredBeforeBarrier = false;
  device.function->walk([&](mlir::Operation* op) {
    if (auto store = llvm::dyn_cast<LLVM::StoreOp>(op)) note(store.getAddr(), stored);
    if (auto load = llvm::dyn_cast<LLVM::LoadOp>(op)) note(load.getAddr(), loaded);
    hasBarrier |= llvm::isa<mlir::gpu::BarrierOp>(op);
    isStoredBeforeBarrier |= llvm::isa<mlir::gpu::BarrierOp>(op) && !stored.empty();
  });
  // In a loop, a store after the last barrier comes before the first.
  return isStoredBeforeBarrier ||
         (hasBarrier && llvm::any_of(stored, [&](void* array) { return loaded.contains(array); }));
}

/// Copies one device function, and what it calls, into the shader.
class EntryPoint {
public:
  EntryPoint(const gpu::DeviceFunction& device, const mlir::SymbolTable& source,
             const GpuTarget& target, spv::ModuleOp module, Features& features)
      : device_(device), function_(device.function), source_(source), target_(target),
        module_(module), features_(features), builder_(function_.getLoc(), module.getContext()) {}

  void build() {
    require("shaderInt64");
    if (sharesGlobalMemory(device_)) require("vulkanMemoryModel");
    builder_.setInsertionPointToEnd(module_.getBody());
    auto entry =
        spv::FuncOp::create(builder_, function_.getName(), builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToEnd(entry.addEntryBlock());
    mlir::IRMapping mapping;
    mapping.map(function_.getArguments(), loadWords());
    for (mlir::Operation& op : function_.front().without_terminator()) builder_.clone(op, mapping);
    if (hasLoops(function_)) watchLoops();
    spv::ReturnOp::create(builder_);
    entry.walk([&](mlir::gpu::ShuffleOp) { shuffles_ = true; });
    rewriteFunction(entry);

    builder_.setInsertionPointToEnd(module_.getBody());
    spv::EntryPointOp::create(builder_, spv::ExecutionModel::GLCompute, entry,
                              interface_.getArrayRef());
    const auto setMode = [&](spv::ExecutionMode mode, llvm::ArrayRef<int32_t> values) {
      spv::ExecutionModeOp::create(builder_, entry, mode, values);
    };
    setMode(spv::ExecutionMode::LocalSize, {static_cast<int32_t>(device_.threads), 1, 1});
    for (const int32_t width : floatWidths_) {
      // A driver that cannot make these promises may still keep them.
      if (use(fmt::format("shaderSignedZeroInfNanPreserveFloat{}", width)))
        setMode(spv::ExecutionMode::SignedZeroInfNanPreserve, width);
      if (use(fmt::format("shaderDenormPreserveFloat{}", width)))
        setMode(spv::ExecutionMode::DenormPreserve, width);
      if (use(fmt::format("shaderRoundingModeRTEFloat{}", width)))
        setMode(spv::ExecutionMode::RoundingModeRTE, width);
    }
  }

private:
  /// A byte's address in global memory, or an element's index in `array`.
  struct Address {
    Value array, offset;
  };

  bool use(const std::string& feature) {
    if (!llvm::is_contained(target_.features, feature)) return false;
    features_.insert(feature);
    return true;
  }

  void require(const std::string& feature) {
    if (use(feature)) return;
    const auto op = llvm::dyn_cast<mlir::NameLoc>(builder_.getLoc());
    ir::fail(function_.getLoc(), ErrorKind::unsupported,
             "{}the kernel ({}) needs the Vulkan feature {}, which the device lacks",
             op ? op.getName().str() + " in " : "", device_.description, feature);
  }

  void requireType(mlir::Type type) {
    type = mlir::getElementTypeOrSelf(type);
    if (type.isInteger(8)) require("shaderInt8");
    if (type.isInteger(16)) require("shaderInt16");
    if (type.isF64()) require("shaderFloat64");
    if (type.isFloat()) floatWidths_.insert(static_cast<int32_t>(widthOf(type)));
  }

  Value integer(int64_t value, unsigned bits) {
    return arith::ConstantIntOp::create(builder_, value, bits);
  }

  Value resized(Value value, unsigned bits) {
    const mlir::Type type = builder_.getIntegerType(bits);
    if (widthOf(value.getType()) > bits) return arith::TruncIOp::create(builder_, type, value);
    return value.getType() == type ? value : arith::ExtSIOp::create(builder_, type, value);
  }

  /// The address of a variable of the module's, which is declared if it is new.
  Value variable(llvm::StringRef name, mlir::Type type, StorageClass storage,
                 std::optional<spv::BuiltIn> builtIn = std::nullopt) {
    auto global = module_.lookupSymbol<spv::GlobalVariableOp>(name);
    if (!global) {
      mlir::ImplicitLocOpBuilder top(builder_.getLoc(), module_.getRegion());
      const mlir::Type pointer = spv::PointerType::get(type, storage);
      global = builtIn ? spv::GlobalVariableOp::create(top, pointer, name, *builtIn)
                       : spv::GlobalVariableOp::create(top, pointer, name);
    }
    interface_.insert(mlir::SymbolRefAttr::get(global));
    return spv::AddressOfOp::create(builder_, global);
  }

  Value builtIn(spv::BuiltIn which, std::optional<mlir::gpu::Dimension> axis = std::nullopt) {
    mlir::Type type = builder_.getI32Type();
    if (axis) type = mlir::VectorType::get(3, type);
    const Value value = spv::LoadOp::create(
        builder_, variable(spv::stringifyBuiltIn(which), type, StorageClass::Input, which));
    if (!axis) return value;
    return spv::CompositeExtractOp::create(builder_, value,
                                           llvm::ArrayRef<int32_t>{static_cast<int32_t>(*axis)});
  }

  llvm::SmallVector<Value> loadWords() {
    const unsigned count = function_.getNumArguments();
    if (count == 0) return {};
    const bool pushed = count <= GpuKernel::max_pushed_words;
    const mlir::Type word = builder_.getI64Type();
    const unsigned size = pushed ? count : 1;
    const auto block =
        spv::StructType::get({spv::ArrayType::get(word, size, sizeof(int64_t))}, {0});
    const Value constants =
        variable(fmt::format("words{}", size), block, StorageClass::PushConstant);
    const auto pushConstant = [&](unsigned number) -> Value {
      const Value zero =
          spv::ConstantOp::getZero(builder_.getI32Type(), builder_.getLoc(), builder_);
      const Value path[] = {zero, integer(number, 32)};
      return spv::LoadOp::create(builder_, spv::AccessChainOp::create(builder_, constants, path));
    };
    const Value table = pushed ? nullptr : pushConstant(0);
    llvm::SmallVector<Value> words;
    for (unsigned number = 0; number < count; ++number)
      words.push_back(pushed ? pushConstant(number)
                             : load(advanced({{}, table}, integer(number, 64), word), word, 0));
    return words;
  }

  bool hasLoops(mlir::Operation* function) const {
    const auto visit = [&](mlir::Operation* op) {
      auto call = llvm::dyn_cast<mlir::func::CallOp>(op);
      const bool loops = call ? hasLoops(source_.lookup(call.getCallee()))
                              : llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op);
      return loops ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    return function->walk(visit).wasInterrupted();
  }

  /// Once a driver's limit on iterations is used up, each loop ends after one. So a last loop of
  /// two shows whether any was cut. Its bound is the grid's depth plus 1, which no driver can fold.
  void watchLoops() {
    namespace scf = mlir::scf;
    constexpr llvm::StringLiteral name = "alarm";
    if (module_.lookupSymbol(name) == nullptr) {
      mlir::ImplicitLocOpBuilder top(builder_.getLoc(), module_.getRegion());
      spv::SpecConstantOp::create(top, name, top.getI64IntegerAttr(0))
          ->setAttr("spec_id", top.getI32IntegerAttr(GpuKernel::alarm_constant));
    }
    const Value alarm = spv::ReferenceOfOp::create(builder_, builder_.getI64Type(), name);
    const auto whenUnequal = [&](Value a, Value b) {
      const Value differ = arith::CmpIOp::create(builder_, arith::CmpIPredicate::ne, a, b);
      builder_.setInsertionPointToStart(scf::IfOp::create(builder_, differ, false).thenBlock());
    };
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    whenUnequal(alarm, integer(0, 64));
    const Value zero = integer(0, 32), one = integer(1, 32);
    const Value two = arith::AddIOp::create(
        builder_, builtIn(spv::BuiltIn::NumWorkgroups, mlir::gpu::Dimension::z), one);
    auto loop = scf::ForOp::create(
        builder_, zero, two, one, zero,
        [](mlir::OpBuilder& b, mlir::Location at, Value counter, mlir::ValueRange sum) {
          scf::YieldOp::create(b, at, arith::AddIOp::create(b, at, sum[0], counter).getResult());
        });
    whenUnequal(loop.getResult(0), one);
    store({{}, alarm}, one, 0);
  }

  // Memory.

  [[nodiscard]] bool hasMemoryModel() const {
    return spv::ModuleOp(module_).getMemoryModel() == spv::MemoryModel::Vulkan;
  }
  /// The widest that needs no further feature. Top has one queue.
  [[nodiscard]] spv::Scope deviceScope() const {
    return hasMemoryModel() ? spv::Scope::QueueFamily : spv::Scope::Device;
  }

  Address addressOf(LLVM::AllocaOp memory) {
    const auto count = memory.getArraySize().getDefiningOp<arith::ConstantIntOp>().value();
    const auto type = spv::PointerType::get(spv::ArrayType::get(memory.getElemType(), count),
                                            StorageClass::Function);
    requireType(memory.getElemType());
    return {spv::VariableOp::create(builder_, type, StorageClass::Function, nullptr),
            integer(0, 32)};
  }

  Address addressOf(LLVM::GlobalOp global) {
    const auto array = llvm::cast<LLVM::LLVMArrayType>(global.getGlobalType());
    const auto type = spv::ArrayType::get(array.getElementType(), array.getNumElements());
    if (global.getAddrSpace() == gpu::sharedSpace)
      return {variable(global.getName(), type, StorageClass::Workgroup), integer(0, 32)};
    const Value table = spv::ConstantOp::create(builder_, type, global.getValueAttr());
    return {spv::VariableOp::create(builder_, spv::PointerType::get(type, StorageClass::Function),
                                    StorageClass::Function, table),
            integer(0, 32)};
  }

  Address advanced(Address address, Value count, mlir::Type element) {
    count = resized(count, address.array ? 32 : 64);
    if (!address.array)
      count = arith::MulIOp::create(builder_, count, integer(widthOf(element) / 8, 64));
    return {address.array, arith::AddIOp::create(builder_, address.offset, count)};
  }

  Address addressOf(LLVM::GEPOp op) {
    const auto index = op.getIndices()[0];
    Value count = llvm::dyn_cast<Value>(index);
    if (!count) count = integer(llvm::cast<mlir::IntegerAttr>(index).getInt(), 32);
    return advanced(addresses_.at(op.getBase()), count, op.getElemType());
  }

  Value pointerTo(Address address, mlir::Type type) {
    if (address.array) return spv::AccessChainOp::create(builder_, address.array, address.offset);
    if (widthOf(type) < 32) require(fmt::format("storageBuffer{}BitAccess", widthOf(type)));
    return spv::ConvertUToPtrOp::create(
        builder_, spv::PointerType::get(type, StorageClass::PhysicalStorageBuffer), address.offset);
  }

  /// What an access must state. An `alignment` of 0 means the element's.
  std::pair<spv::MemoryAccessAttr, mlir::IntegerAttr> accessTo(Address address, mlir::Type type,
                                                               uint64_t alignment) {
    using enum spv::MemoryAccess;
    // Barriers order only the accesses that are marked as not private.
    const bool isOrdered =
        hasMemoryModel() && !(address.array && address.array.getDefiningOp<spv::VariableOp>());
    const spv::MemoryAccess access =
        (address.array ? None : Aligned) | (isOrdered ? NonPrivatePointer : None);
    return {access == None ? nullptr : builder_.getAttr<spv::MemoryAccessAttr>(access),
            address.array
                ? nullptr
                : builder_.getI32IntegerAttr(std::max<uint64_t>(alignment, widthOf(type) / 8))};
  }

  // An array in shared memory has one type, so a vector is its elements one by one.

  Value load(Address address, mlir::Type type, uint64_t alignment) {
    const auto vector = llvm::dyn_cast<mlir::VectorType>(type);
    if (!vector || !address.array) {
      const auto [access, bytes] = accessTo(address, type, alignment);
      return spv::LoadOp::create(builder_, pointerTo(address, type), access, bytes);
    }
    llvm::SmallVector<Value, 4> elements;
    for (const int64_t lane : llvm::seq(vector.getNumElements()))
      elements.push_back(
          load(advanced(address, integer(lane, 32), type), vector.getElementType(), 0));
    return mlir::vector::FromElementsOp::create(builder_, type, elements);
  }

  void store(Address address, Value value, uint64_t alignment) {
    const mlir::Type type = value.getType();
    const auto vector = llvm::dyn_cast<mlir::VectorType>(type);
    if (!vector || !address.array) {
      const auto [access, bytes] = accessTo(address, type, alignment);
      spv::StoreOp::create(builder_, pointerTo(address, type), value, access, bytes);
      return;
    }
    for (const int64_t lane : llvm::seq(vector.getNumElements())) {
      const Value element = mlir::vector::ExtractOp::create(builder_, value, lane);
      store(advanced(address, integer(lane, 32), type), element, 0);
    }
  }

  Value atomicPointer(Value pointer, mlir::Type type) {
    if (widthOf(type) == 64) require("shaderBufferInt64Atomics");
    return pointerTo(addresses_.at(pointer), type);
  }

  Value update(LLVM::AtomicRMWOp op) {
    const Value pointer = atomicPointer(op.getPtr(), op.getType());
    if (op.getBinOp() == LLVM::AtomicBinOp::add)
      return spv::AtomicIAddOp::create(builder_, pointer, deviceScope(), relaxed, op.getVal());
    if (op.getBinOp() == LLVM::AtomicBinOp::umax)
      return spv::AtomicUMaxOp::create(builder_, pointer, deviceScope(), relaxed, op.getVal());
    ir::fail(op.getLoc(), ErrorKind::internal, "no SPIR-V for the atomic {}",
             LLVM::stringifyAtomicBinOp(op.getBinOp()).str());
  }

  Value exchange(LLVM::AtomicCmpXchgOp op) {
    const mlir::Type type = op.getVal().getType();
    return spv::AtomicCompareExchangeOp::create(builder_, type, atomicPointer(op.getPtr(), type),
                                                deviceScope(), relaxed, relaxed, op.getVal(),
                                                op.getCmp());
  }

  /// The one intrinsic of Vulkan's kernels, whose operands are the sum and two words of bytes.
  Value byteDot(LLVM::CallIntrinsicOp op) {
    require("shaderIntegerDotProduct");
    const mlir::ValueRange operands = op.getArgs();
    const auto packed = builder_.getAttr<spv::PackedVectorFormatAttr>(
        spv::PackedVectorFormat::PackedVectorFormat4x8Bit);
    return arith::AddIOp::create(
        builder_, operands[0],
        spv::SDotOp::create(builder_, builder_.getI32Type(), operands[1], operands[2], packed));
  }

  // The workgroup.

  /// Vulkan does not say which threads form a subgroup, so they are numbered by where they are.
  Value threadId() {
    if (!shuffles_) return builtIn(spv::BuiltIn::LocalInvocationIndex);
    const Value subgroup = builtIn(spv::BuiltIn::SubgroupId);
    const Value first =
        arith::MulIOp::create(builder_, subgroup, builtIn(spv::BuiltIn::SubgroupSize));
    return arith::AddIOp::create(builder_, first, builtIn(spv::BuiltIn::SubgroupLocalInvocationId));
  }

  /// A shuffle stays within aligned groups of the target's size, so larger subgroups work too.
  Value shuffle(mlir::gpu::ShuffleOp op) {
    require("subgroupShuffle");
    if (op.getMode() == mlir::gpu::ShuffleMode::XOR)
      return spv::GroupNonUniformShuffleXorOp::create(builder_, spv::Scope::Subgroup, op.getValue(),
                                                      op.getOffset());
    const Value lane = builtIn(spv::BuiltIn::SubgroupLocalInvocationId);
    const Value below = arith::SubIOp::create(builder_, lane, op.getOffset());
    return spv::GroupNonUniformShuffleOp::create(
        builder_, spv::Scope::Subgroup, op.getValue(),
        arith::MaxSIOp::create(builder_, below, integer(0, 32)));
  }

  void barrier() {
    using enum spv::MemorySemantics;
    spv::ControlBarrierOp::create(builder_, spv::Scope::Workgroup, spv::Scope::Workgroup,
                                  AcquireRelease | WorkgroupMemory | UniformMemory |
                                      (hasMemoryModel() ? MakeAvailable | MakeVisible : None));
  }

  /// GLSL's own `Fma` need not keep a NaN.
  Value multiplyAdd(mlir::math::FmaOp op) {
    const Value product = spv::FMulOp::create(builder_, op.getA(), op.getB());
    const Value sum = spv::FAddOp::create(builder_, product, op.getC());
    for (const Value each : {product, sum})
      each.getDefiningOp()->setAttr(mayFuseAttribute, builder_.getUnitAttr());
    return sum;
  }

  /// Emits what replaces the op, and says whether there was anything to replace.
  bool rewrite(mlir::Operation* op) {
    const auto give = [&](Value value) { op->getResult(0).replaceAllUsesWith(value); };
    const auto giveId = [&](Value id) {
      give(arith::IndexCastUIOp::create(builder_, builder_.getIndexType(), id));
    };
    const auto giveAddress = [&](Address address) { addresses_[op->getResult(0)] = address; };
    bool replaced = true;
    llvm::TypeSwitch<mlir::Operation*>(op)
        .Case([&](LLVM::IntToPtrOp word) { giveAddress({{}, word.getArg()}); })
        .Case([&](LLVM::AddressOfOp array) {
          giveAddress(addressOf(source_.lookup<LLVM::GlobalOp>(array.getGlobalName())));
        })
        .Case([&](LLVM::AllocaOp memory) { giveAddress(addressOf(memory)); })
        .Case([&](mlir::math::FmaOp fused) { give(multiplyAdd(fused)); })
        .Case([&](LLVM::GEPOp element) { giveAddress(addressOf(element)); })
        .Case([&](LLVM::LoadOp x) {
          give(load(addresses_.at(x.getAddr()), x.getType(), x.getAlignment().value_or(0)));
        })
        .Case([&](LLVM::StoreOp x) {
          store(addresses_.at(x.getAddr()), x.getValue(), x.getAlignment().value_or(0));
        })
        .Case([&](LLVM::AtomicRMWOp atomic) { give(update(atomic)); })
        .Case([&](LLVM::AtomicCmpXchgOp atomic) { give(exchange(atomic)); })
        .Case([&](LLVM::ExtractValueOp old) { give(old->getOperand(0)); })
        .Case([&](mlir::gpu::ThreadIdOp) { giveId(threadId()); })
        .Case([&](mlir::gpu::BlockIdOp id) {
          giveId(builtIn(spv::BuiltIn::WorkgroupId, id.getDimension()));
        })
        .Case([&](mlir::gpu::GridDimOp size) {
          giveId(builtIn(spv::BuiltIn::NumWorkgroups, size.getDimension()));
        })
        .Case([&](LLVM::CallIntrinsicOp dot) { give(byteDot(dot)); })
        .Case([&](mlir::gpu::ShuffleOp exchange) { give(shuffle(exchange)); })
        .Case([&](mlir::gpu::BarrierOp) { barrier(); })
        .Case(
            [&](mlir::math::CtPopOp x) { give(spv::BitCountOp::create(builder_, x.getOperand())); })
        .Default([&](mlir::Operation*) { replaced = false; });
    return replaced;
  }

  void rewriteFunction(mlir::Operation* function) {
    llvm::SmallVector<mlir::Operation*> ops, replaced;
    function->walk([&](mlir::Operation* op) { ops.push_back(op); });
    for (mlir::Operation* op : ops) {
      builder_.setLoc(op->getLoc());
      for (const mlir::Type type : op->getResultTypes()) requireType(type);
      if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op)) include(call.getCallee());
      if (auto used = llvm::dyn_cast<spv::AddressOfOp>(op))
        interface_.insert(used.getVariableAttr());
      builder_.setInsertionPoint(op);
      if (rewrite(op)) replaced.push_back(op);
    }
    for (mlir::Operation* op : llvm::reverse(replaced)) op->erase();
  }

  void include(llvm::StringRef callee) {
    mlir::Operation* copy = module_.lookupSymbol(callee);
    if (copy == nullptr) module_.getBody()->push_back(copy = source_.lookup(callee)->clone());
    // Another entry point may have copied it already, but each must list the variables it uses.
    if (callees_.insert(copy).second) rewriteFunction(copy);
  }

  static constexpr spv::MemorySemantics relaxed = spv::MemorySemantics::None;

  const gpu::DeviceFunction& device_;
  LLVM::LLVMFuncOp function_;
  const mlir::SymbolTable& source_;
  const GpuTarget& target_;
  spv::ModuleOp module_;
  Features& features_;
  mlir::ImplicitLocOpBuilder builder_;
  bool shuffles_ = false;
  std::set<int32_t> floatWidths_;
  llvm::SetVector<mlir::Attribute> interface_;
  llvm::DenseSet<mlir::Operation*> callees_;
  llvm::DenseMap<Value, Address> addresses_;
};

mlir::LogicalResult convertTheRest(spv::ModuleOp module, spv::VerCapExtAttr requirements) {
  mlir::MLIRContext* context = module.getContext();
  const mlir::SPIRVTypeConverter types(
      spv::TargetEnvAttr::get(requirements, spv::getDefaultResourceLimits(context)));
  mlir::RewritePatternSet patterns(context);
  mlir::ScfToSPIRVContext loops;
  arith::populateArithToSPIRVPatterns(types, patterns);
  mlir::populateMathToSPIRVPatterns(types, patterns);
  mlir::populateVectorToSPIRVPatterns(types, patterns);
  mlir::populateSCFToSPIRVPatterns(types, loops, patterns);
  mlir::populateFuncToSPIRVPatterns(types, patterns);
  mlir::populateBuiltinFuncToSPIRVPatterns(types, patterns);
  mlir::ConversionTarget target(*context);
  // Each op has one pattern for OpenCL and one for Vulkan.
  const auto isVulkans = [](mlir::Operation* op) {
    return !op->getName().getStringRef().starts_with("spirv.CL.");
  };
  target.addDynamicallyLegalDialect<spv::SPIRVDialect>(isVulkans);
  return mlir::applyFullConversion(module, target, std::move(patterns));
}

/// A driver may otherwise fuse and reorder arithmetic, which the math functions do not survive.
void forbidContraction(spv::ModuleOp module) {
  module.walk([](mlir::Operation* op) {
    if (llvm::isa<spv::FAddOp, spv::FSubOp, spv::FMulOp, spv::FDivOp, spv::FNegateOp>(op) &&
        !op->removeAttr(mayFuseAttribute))
      op->setAttr("no_contraction", mlir::UnitAttr::get(op->getContext()));
  });
}

} // namespace

Shader convert(llvm::ArrayRef<gpu::DeviceFunction> functions, const mlir::SymbolTable& symbols,
               const GpuTarget& target) {
  mlir::MLIRContext* context = symbols.getOp()->getContext();
  context->loadDialect<spv::SPIRVDialect>();
  mlir::OpBuilder builder(context);
  auto module = spv::ModuleOp::create(
      builder, symbols.getOp()->getLoc(), spv::AddressingModel::PhysicalStorageBuffer64,
      llvm::any_of(functions, sharesGlobalMemory) ? spv::MemoryModel::Vulkan
                                                  : spv::MemoryModel::GLSL450);
  Shader shader{.module = module.getOperation()};
  for (const gpu::DeviceFunction& function : functions)
    EntryPoint(function, symbols, target, module, shader.features).build();
  const spv::VerCapExtAttr requirements = requirementsOf(shader.features, context);
  module.setVceTripleAttr(requirements);
  ir::throwOnFailure(context, ErrorKind::internal,
                     [&] { return convertTheRest(module, requirements); });
  forbidContraction(module);
  return shader;
}

std::vector<uint32_t> serialize(const Shader& shader) {
  auto module = llvm::cast<spv::ModuleOp>(shader.module.get());
  llvm::SmallVector<uint32_t> words;
  ir::throwOnFailure(module.getContext(), ErrorKind::internal,
                     [&] { return spv::serialize(module, words); });
  return {words.begin(), words.end()};
}

} // namespace top::codegen::spirv
