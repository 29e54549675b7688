#include "Amx.h"

#include "../../Generic/Layout.h"
#include "mp/Codegen/Utils/Access.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kElementBytes = 4;

SmallVector<Value> Square::getRow(IndexLike row) const {
  SmallVector<Index, 3> position = corner;
  position.end()[-2] = position.end()[-2] + row;
  return toValues(position);
}

static Value loadRow(Emitter &e, const Square &square, Index row) {
  auto type = VectorType::get(kMatrixSide, getElementTypeOrSelf(square.memref));
  return vector::LoadOp::create(e, type, square.memref, square.getRow(row));
}

static void storeRow(Emitter &e, Value vector, const Square &square,
                     Index row) {
  vector::StoreOp::create(
      e, e.bitcast(vector, getElementTypeOrSelf(square.memref)), square.memref,
      square.getRow(row));
}

void MatrixUnit::call(const Twine &name, ArrayRef<int64_t> tiles,
                      ValueRange others) {
  SmallVector<Value> operands;
  for (int64_t tile : tiles)
    operands.push_back(e.intConstant(e.getI8Type(), tile));
  llvm::append_range(operands, others);
  LLVM::CallIntrinsicOp::create(e, e.getStringAttr("llvm.x86." + name),
                                operands);
}

SmallVector<Value> MatrixUnit::getAddress(const Square &square) {
  Layout layout(e, square.memref);
  Index offset = layout.getOffset(toValues(square.corner));
  Index base = e.index(
      memref::ExtractAlignedPointerAsIndexOp::create(e, layout.getBase())
          .getResult());
  Index stride = layout.getStride(layout.getRank() - 2);
  return {LLVM::IntToPtrOp::create(
              e, LLVM::LLVMPointerType::get(e.getContext()),
              e.convertInteger(base + offset * kElementBytes, e.getI64Type())),
          e.convertInteger(stride * kElementBytes, e.getI64Type())};
}

Square MatrixUnit::getStandIn(int64_t tile) {
  return {scratch, {e.index(tile * kMatrixSide), e.index(0)}};
}

void MatrixUnit::copy(const Square &from, const Square &to) {
  e.loop(0, kMatrixSide, 1,
         [&](Index row) { storeRow(e, loadRow(e, from, row), to, row); });
}

void MatrixUnit::configure() {
  if (!isNative)
    return;
  // Palette 1, then the bytes of a row of each register as 16 bits, and their
  // rows. All else is reserved.
  constexpr int64_t kWidths = 16, kHeights = 48;
  std::array<int8_t, kMatrixSide * kElementBytes> bytes = {1};
  for (int64_t tile = 0; tile < kRegisters; ++tile) {
    bytes[kWidths + 2 * tile] = kMatrixSide * kElementBytes;
    bytes[kHeights + tile] = kMatrixSide;
  }
  Value configuration = arith::ConstantOp::create(
      e, DenseElementsAttr::get(VectorType::get(bytes.size(), e.getI8Type()),
                                ArrayRef(bytes)));
  Square place = getStandIn(0);
  storeRow(
      e,
      vector::BitCastOp::create(e, multiplier.getOperandType(), configuration),
      place, e.index(0));
  call("ldtilecfg", {}, getAddress(place).front());
}

void MatrixUnit::release() {
  if (isNative)
    call("tilerelease", {});
}

void MatrixUnit::zero(int64_t tile) {
  if (isNative)
    return call("tilezero", tile);
  e.loop(0, kMatrixSide, 1, [&](Index row) {
    storeRow(e, e.intConstant(multiplier.getOperandType(), 0), getStandIn(tile),
             row);
  });
}

void MatrixUnit::load(int64_t tile, const Square &from, bool passesThrough) {
  if (isNative)
    return call(passesThrough ? "tileloaddt164" : "tileloadd64", tile,
                getAddress(from));
  copy(from, getStandIn(tile));
}

void MatrixUnit::store(int64_t tile, const Square &to) {
  if (isNative)
    return call("tilestored64", tile, getAddress(to));
  copy(getStandIn(tile), to);
}

void MatrixUnit::multiply(int64_t sums, int64_t lhs, int64_t rhs) {
  VectorType sumType = multiplier.getSumType();
  bool isInteger = sumType.getElementType().isInteger();
  auto spell = [&](Multiplier::Side side) {
    return multiplier.hasUnsignedFields(side) ? "u" : "s";
  };
  if (isNative)
    return call(isInteger ? std::string("tdpb") + spell(ContractOp::kLhs) +
                                spell(ContractOp::kRhs) + "d"
                          : "tdpbf16ps",
                {sums, lhs, rhs});

  SmallVector<Value> zeros(multiplier.getGroup(), buildZero(e, sumType));
  e.loop(0, kMatrixSide, 1, [&](Index m) {
    SmallVector<Value> chains =
        e.loop(0, kMatrixSide, 1, zeros, [&](Index k, ValueRange before) {
          Value word = memref::LoadOp::create(
              e, scratch, toValues({m + lhs * kMatrixSide, k}));
          Value left = broadcast(e, word, kMatrixSide);
          Value right = loadRow(e, getStandIn(rhs), k);
          SmallVector<Value> after;
          for (auto [field, chain] : llvm::enumerate(before))
            after.push_back(multiplier.multiplyField(
                e, left, right, static_cast<int64_t>(field), chain));
          return after;
        });
    chains.push_back(
        e.bitcast(loadRow(e, getStandIn(sums), m), sumType.getElementType()));
    Value total = chains.front();
    for (Value chain : llvm::drop_begin(chains))
      total = add(e, total, chain);
    storeRow(e, total, getStandIn(sums), m);
  });
}
