#include "Instructions.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

static_assert(kGlobalSpace == unsigned(NVVM::NVVMMemorySpace::Global) &&
              kSharedSpace == unsigned(NVVM::NVVMMemorySpace::Shared));

void nvvm::addNVVMDialect(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect>();
}

void nvvm::markKernel(Operation *function) {
  function->setDiscardableAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                               UnitAttr::get(function->getContext()));
}

Attribute nvvm::getTargetAttr(MLIRContext *context, StringRef chip,
                              StringRef features) {
  return NVVM::NVVMTargetAttr::get(context, /*optLevel=*/2,
                                   "nvptx64-nvidia-cuda", chip, features);
}

std::array<Value, 4> nvvm::readPosition(Emitter &e) {
  Type i32 = e.getI32Type();
  return {NVVM::BlockIdXOp::create(e, i32), NVVM::GridDimXOp::create(e, i32),
          NVVM::ThreadIdXOp::create(e, i32), NVVM::BlockDimXOp::create(e, i32)};
}

static Value getAllLanes(Emitter &e) {
  return e.intConstant(e.getI32Type(), -1);
}

void nvvm::syncBlock(Emitter &e) { NVVM::Barrier0Op::create(e); }

void nvvm::syncWarp(Emitter &e) { NVVM::SyncWarpOp::create(e, getAllLanes(e)); }

void nvvm::exitThread(Emitter &e) { NVVM::Exit::create(e); }

Value nvvm::shuffleWord(Emitter &e, Value word, Shuffle kind,
                        IndexLike operand) {
  Type i32 = e.getI32Type();
  return NVVM::ShflOp::create(
      e, i32, getAllLanes(e), word, e.convertInteger(operand.resolve(e), i32),
      e.intConstant(i32, kWarpSize - 1),
      kind == Shuffle::Index ? NVVM::ShflKind::idx : NVVM::ShflKind::bfly,
      nullptr);
}

Value nvvm::voteLanes(Emitter &e, Value condition) {
  return NVVM::VoteSyncOp::create(e, e.getI32Type(), getAllLanes(e), condition,
                                  NVVM::VoteSyncKind::ballot);
}

Value nvvm::matchLanes(Emitter &e, Value word) {
  return NVVM::MatchSyncOp::create(e, e.getI32Type(), getAllLanes(e), word,
                                   NVVM::MatchSyncKind::any);
}

Value nvvm::toPointer(Index address) {
  Emitter &e = address.getEmitter();
  return LLVM::IntToPtrOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), kGlobalSpace),
      e.convertInteger(address, e.getI64Type()));
}

void nvvm::startCopy(Emitter &e, Value sharedPointer, Index address,
                     Value bytes) {
  NVVM::CpAsyncOp::create(e, sharedPointer, toPointer(address), kVectorBytes,
                          NVVM::LoadCacheModifierKind::CG, bytes);
}

void nvvm::commitCopies(Emitter &e) { NVVM::CpAsyncCommitGroupOp::create(e); }

void nvvm::waitForCopies(Emitter &e, int64_t pending) {
  NVVM::CpAsyncWaitGroupOp::create(e, static_cast<uint32_t>(pending));
}

static Type getStructType(Type field, size_t count) {
  return LLVM::LLVMStructType::getLiteral(field.getContext(),
                                          SmallVector<Type>(count, field));
}

static void unpack(Emitter &e, Value record, MutableArrayRef<Value> fields) {
  for (auto [i, field] : llvm::enumerate(fields))
    field = LLVM::ExtractValueOp::create(e, record, static_cast<int64_t>(i));
}

std::array<Value, 4> nvvm::loadMatrices(Emitter &e, Value sharedPointer,
                                        bool transposes) {
  std::array<Value, 4> words;
  Value record = NVVM::LdMatrixOp::create(
      e, getStructType(e.getI32Type(), words.size()), sharedPointer,
      words.size(), transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
      NVVM::LdStMatrixEltType::B16);
  unpack(e, record, words);
  return words;
}

static NVVM::MMATypes getPtxType(const Fragment &fragment) {
  if (fragment.type.isInteger())
    return fragment.isUnsigned ? NVVM::MMATypes::u8 : NVVM::MMATypes::s8;
  return fragment.type.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
}

void nvvm::multiplyFragments(Emitter &e, const Fragment &a, const Fragment &b,
                             MutableArrayRef<Value> sums) {
  auto asOperands = [&](ArrayRef<Value> words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      if (!a.type.isF16())
        return word;
      return LLVM::BitcastOp::create(e, VectorType::get(2, a.type), word);
    });
  };
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (a.type.isInteger())
    overflow = NVVM::MMAIntOverflow::wrapped;
  SmallVector<Value> left = asOperands(a.words), right = asOperands(b.words);
  Value record = NVVM::MmaOp::create(
      e, getStructType(sums[0].getType(), sums.size()), left, right, sums,
      {16, 8, a.type.isInteger() ? 32 : 16}, /*b1Op=*/std::nullopt, overflow,
      std::array{getPtxType(a), getPtxType(b)},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  unpack(e, record, sums);
}
