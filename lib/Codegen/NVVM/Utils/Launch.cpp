#include "Launch.h"

#include "../Host/HostValues.h"
#include "Dialects.h"
#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

void nvvm::launch(Emitter &e, const Grid &grid,
                  function_ref<void(const Thread &)> body) {
  Index blocks = grid.blocks.resolve(e), threads = grid.threads.resolve(e);
  SmallVector<Value> sizes = toValues({blocks, threads, e.index(1)});
  Value one = sizes[2];
  auto op =
      gpu::LaunchOp::create(e, sizes[0], one, one, sizes[1], one, one,
                            e.intConstant(e.getI32Type(), grid.sharedBytes));
  op.setFunctionAttr(FlatSymbolRefAttr::get(e.getContext(), grid.name));
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(&op.getBody().front());
  body({e.index(op.getBlockIds().x), e.index(op.getGridSize().x),
        e.index(op.getThreadIds().x),
        threads.getConstant() ? threads : e.index(op.getBlockSize().x)});
  gpu::TerminatorOp::create(e);
}

void nvvm::launchEach(Emitter &e, StringRef name, Index count,
                      function_ref<void(Index)> body) {
  constexpr int64_t kThreads = 128;
  // Enough to fill any device many times over.
  constexpr int64_t kBlocks = 1 << 20;
  // The host does not wait for a count, and launches what fills a device once.
  Index blocks = isKnownToHost(count) ? min(ceilDiv(count, kThreads), kBlocks)
                                      : e.index(2048);
  launch(e, {name, blocks, kThreads}, [&](const Thread &thread) {
    Index first = thread.block * kThreads + thread.id;
    e.loop(first, count, thread.numBlocks * kThreads, body);
  });
}

Value nvvm::toBits(Emitter &e, Value value) {
  return value.getType().isIndex() ? e.convertInteger(value, e.getI64Type())
                                   : Value(Bits(e, value));
}

Value nvvm::fromBits(Emitter &e, Value bits, Type type) {
  return type.isIndex() ? e.convertInteger(bits, type)
                        : e.bitcast(bits, getElementTypeOrSelf(type));
}

/// `value` in the lane that `kind` and `operand` name.
static Value exchange(Emitter &e, Value value, Shuffle kind,
                      IndexLike operand) {
  auto shuffle = [&](Bits word) {
    return Bits(e, shuffleWord(e, word, kind, operand));
  };
  Bits bits(e, toBits(e, value));
  unsigned width = Value(bits).getType().getIntOrFloatBitWidth();
  if (width <= 32)
    return fromBits(e, shuffle(bits.zeroExtend(32)).truncate(width),
                    value.getType());
  Bits whole = bits.constant(0);
  for (unsigned low = 0; low < width; low += 32)
    whole = whole | shuffle((bits >> low).truncate(32)).zeroExtend(width)
                        << low;
  return fromBits(e, whole, value.getType());
}

Value nvvm::getFromLane(Value value, Index lane) {
  return exchange(lane.getEmitter(), value, Shuffle::Index, lane);
}

Value nvvm::reduceOverLanes(Emitter &e, Value value,
                            function_ref<Value(Value, Value)> combine,
                            int64_t first) {
  for (int64_t distance = first; distance < kWarpSize; distance *= 2)
    value = combine(value, exchange(e, value, Shuffle::Butterfly, distance));
  return value;
}

// What would have been one lane's vector now lies in neighbouring lanes. Each
// step over those leaves a lane half of its elements, so the lanes' low bits
// end up numbering the stripes, which come last in the tree.
Value nvvm::reduceStripes(Index lane, Value vector,
                          function_ref<Value(Value, Value)> combine) {
  Emitter &e = lane.getEmitter();
  int64_t width = countLanes(vector);
  auto own = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) -> Value {
    return vector::ExtractOp::create(e, vector, i);
  });
  for (int64_t half = width / 2; half > 0; half /= 2) {
    Value isUpper = lane / half % 2 > 0;
    for (int64_t i = 0; i < half; ++i) {
      Value kept = e.where(isUpper, own[i + half], own[i]);
      Value sent = e.where(isUpper, own[i], own[i + half]);
      own[i] = combine(kept, exchange(e, sent, Shuffle::Butterfly, half));
    }
  }
  Value total = reduceOverLanes(e, own[0], combine, width);
  for (int64_t distance = 1; distance < width; distance *= 2)
    total = combine(total, exchange(e, total, Shuffle::Butterfly, distance));
  return total;
}

std::pair<Value, Value>
nvvm::scanOverLanes(Index lane, Value value, Value identity,
                    function_ref<Value(Value, Value)> combine) {
  Emitter &e = lane.getEmitter();
  Value before = identity;
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2) {
    Value other = exchange(e, value, Shuffle::Butterfly, distance);
    before = e.where(lane / distance % 2 > 0, combine(other, before), before);
    value = combine(value, other);
  }
  return {before, value};
}

Shared::Shared(Emitter &e) : e(e) {
  auto bytes = MemRefType::get(
      {ShapedType::kDynamic}, e.getI8Type(), MemRefLayoutAttrInterface(),
      gpu::AddressSpaceAttr::get(e.getContext(), gpu::AddressSpace::Workgroup));
  Type pointer = LLVM::LLVMPointerType::get(e.getContext(), kSharedSpace);
  // Outlining replaces both ops by the address of a global.
  Value memory = gpu::DynamicSharedMemoryOp::create(e, bytes);
  base = UnrealizedConversionCastOp::create(e, pointer, memory).getResult(0);
}

Value Shared::getPointer(Index offset) const {
  return LLVM::GEPOp::create(e, base.getType(), e.getI8Type(), base,
                             e.convertInteger(offset, e.getI32Type()));
}

static unsigned getAlignment(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return std::min(kVectorBytes, getByteSize(getElementTypeOrSelf(type)) *
                                    (vector ? vector.getNumElements() : 1));
}

Value Shared::load(Type type, Index offset) const {
  Type element = getElementTypeOrSelf(type);
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  Type bits = withElementType(type, e.getIntegerType(width));
  return fromBits(
      e, LLVM::LoadOp::create(e, bits, getPointer(offset), getAlignment(type)),
      type);
}

void Shared::store(Value value, Index offset) const {
  Value bits = toBits(e, value);
  LLVM::StoreOp::create(e, bits, getPointer(offset),
                        getAlignment(value.getType()));
}
