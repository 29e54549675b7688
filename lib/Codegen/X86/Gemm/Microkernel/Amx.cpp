#include "Amx.h"

#include "../../Generic/Layout.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kElementBytes = 4;

Value AmxTile::loadRow(Index row) const {
  return loadVector(row.getEmitter(), memref, getRow(row), kAmxSide);
}

void AmxTile::storeRow(Value vector, Index row) const {
  Emitter &e = row.getEmitter();
  e.store(e.bitcast(vector, getElementTypeOrSelf(memref)), memref, getRow(row));
}

void AmxUnit::call(const Twine &name, ArrayRef<int64_t> registers,
                   ValueRange others) {
  SmallVector<Value> operands;
  for (int64_t tmm : registers)
    operands.push_back(e.intConstant(e.getI8Type(), tmm));
  llvm::append_range(operands, others);
  LLVM::CallIntrinsicOp::create(e, e.getStringAttr("llvm.x86." + name),
                                operands);
}

SmallVector<Value> AmxUnit::getAddress(const AmxTile &tile) {
  Layout layout(e, tile.memref);
  Index offset = layout.getOffset(tile.corner);
  Index base = e.index(
      memref::ExtractAlignedPointerAsIndexOp::create(e, layout.getBase())
          .getResult());
  Index stride = layout.getStride(layout.getRank() - 2);
  return {LLVM::IntToPtrOp::create(
              e, LLVM::LLVMPointerType::get(e.getContext()),
              e.convertInteger(base + offset * kElementBytes, e.getI64Type())),
          e.convertInteger(stride * kElementBytes, e.getI64Type())};
}

AmxTile AmxUnit::getStandIn(int64_t tmm) {
  return {scratch, {e.index(tmm * kAmxSide), e.index(0)}};
}

void AmxUnit::copy(const AmxTile &from, const AmxTile &to) {
  e.loop(0, kAmxSide, 1,
         [&](Index row) { to.storeRow(from.loadRow(row), row); });
}

void AmxUnit::configure() {
  if (!isNative)
    return;
  // Palette 1, then the bytes of a row of each register as 16 bits, and their
  // rows. All else is reserved.
  constexpr int64_t kWidths = 16, kHeights = 48;
  std::array<int8_t, kAmxSide * kElementBytes> bytes = {1};
  for (int64_t tmm = 0; tmm < kRegisters; ++tmm) {
    bytes[kWidths + 2 * tmm] = kAmxSide * kElementBytes;
    bytes[kHeights + tmm] = kAmxSide;
  }
  Value configuration = arith::ConstantOp::create(
      e, DenseElementsAttr::get(VectorType::get(bytes.size(), e.getI8Type()),
                                ArrayRef(bytes)));
  AmxTile place = getStandIn(0);
  place.storeRow(bitcastLanes(e, configuration, e.getI32Type()), e.index(0));
  call("ldtilecfg", {}, getAddress(place).front());
}

void AmxUnit::release() {
  if (isNative)
    call("tilerelease", {});
}

void AmxUnit::zero(int64_t tmm) {
  if (isNative)
    return call("tilezero", tmm);
  e.loop(0, kAmxSide, 1, [&](Index row) {
    getStandIn(tmm).storeRow(e.intConstant(dot.getOperandType(), 0), row);
  });
}

void AmxUnit::load(int64_t tmm, const AmxTile &from, bool passesThrough) {
  if (isNative)
    return call(passesThrough ? "tileloaddt164" : "tileloadd64", tmm,
                getAddress(from));
  copy(from, getStandIn(tmm));
}

void AmxUnit::store(int64_t tmm, const AmxTile &to) {
  if (isNative)
    return call("tilestored64", tmm, getAddress(to));
  copy(getStandIn(tmm), to);
}

void AmxUnit::multiply(int64_t accs, int64_t lhs, int64_t rhs) {
  VectorType accType = dot.getAccType();
  bool isInteger = accType.getElementType().isInteger();
  auto spell = [&](DotInstruction::Side side) {
    return dot.hasUnsignedBytes(side) ? "u" : "s";
  };
  if (isNative)
    return call(isInteger ? std::string("tdpb") + spell(ContractOp::kLhs) +
                                spell(ContractOp::kRhs) + "d"
                          : "tdpbf16ps",
                {accs, lhs, rhs});

  SmallVector<Value> zeros(dot.getDotK(), e.zero(accType));
  e.loop(0, kAmxSide, 1, [&](Index m) {
    SmallVector<Value> chains =
        e.loop(0, kAmxSide, 1, zeros, [&](Index k, ValueRange before) {
          Value packed = e.load(scratch, {m + lhs * kAmxSide, k});
          Value left = broadcast(e, packed, kAmxSide);
          Value right = getStandIn(rhs).loadRow(k);
          SmallVector<Value> after;
          for (auto [element, chain] : llvm::enumerate(before))
            after.push_back(dot.multiplyElement(
                e, left, right, static_cast<int64_t>(element), chain));
          return after;
        });
    chains.push_back(
        e.bitcast(getStandIn(accs).loadRow(m), accType.getElementType()));
    Value total = chains.front();
    for (Value chain : llvm::drop_begin(chains))
      total = add(e, total, chain);
    getStandIn(accs).storeRow(total, m);
  });
}
