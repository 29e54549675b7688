#include "Realign.h"

#include "Launch.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kWordBytes = 4;

VectorType nvvm::getUnitType(Emitter &e, int64_t bytes) {
  return VectorType::get(bytes / kWordBytes, e.getI32Type());
}

// Registers cannot be indexed, so each bit of the address moves all words.
Value nvvm::realign(ValueRange units, Index address, VectorType type) {
  Emitter &e = address.getEmitter();
  int64_t unitWords = countLanes(units[0]);
  int64_t elementBytes = getByteSize(type.getElementType());
  SmallVector<Value> words;
  for (Value unit : units)
    for (int64_t i = 0; i < unitWords; ++i)
      words.push_back(vector::ExtractOp::create(e, unit, i));

  Bits low(address, 32);
  for (int64_t step = unitWords / 2; step * kWordBytes >= elementBytes;
       step /= 2) {
    Value stays = (low & (step * kWordBytes)) < 1;
    for (int64_t i = 0; i + step < std::ssize(words); ++i)
      words[i] = Bits(e, words[i]).where(stays, Bits(e, words[i + step]));
  }
  int64_t bytes = type.getNumElements() * elementBytes;
  if (elementBytes < kWordBytes)
    for (int64_t i = 0; i < bytes / kWordBytes; ++i)
      words[i] = LLVM::FshrOp::create(e, words[i + 1], words[i], low * 8);
  words.truncate(bytes / kWordBytes);
  Value bits = vector::BitCastOp::create(
      e, type.clone(e.getIntegerType(8 * elementBytes)),
      vector::FromElementsOp::create(e, getUnitType(e, bytes), words));
  return fromBits(e, bits, type);
}

/// Reads units an element at a time, and nothing outside the extent.
static SmallVector<Value> loadAtEdge(Emitter &e, ArrayRef<Index> starts,
                                     int64_t unitBytes, int64_t elementBytes,
                                     std::pair<Index, Index> extent) {
  SmallVector<Value> units(starts.size(),
                           e.intConstant(e.getIntegerType(8 * unitBytes), 0));
  auto append = [&](Index done, ValueRange before) {
    SmallVector<Value> after;
    for (auto [start, unit] : llvm::zip_equal(starts, before)) {
      Index end = min(start + unitBytes - done, extent.second);
      Bits element(e, LLVM::LoadOp::create(
                          e, e.getIntegerType(8 * elementBytes),
                          toPointer(max(end - elementBytes, extent.first)),
                          elementBytes));
      after.push_back(Bits(e, unit) << (8 * elementBytes) |
                      element.zeroExtend(8 * unitBytes));
    }
    return after;
  };
  units = e.loop(0, unitBytes, elementBytes, units, append);
  for (Value &unit : units)
    unit = LLVM::BitcastOp::create(e, getUnitType(e, unitBytes), unit);
  return units;
}

UnalignedLoad::UnalignedLoad(Emitter &e, const GlobalAccess &access,
                             const Point &point, const Lanes &lanes)
    : type(VectorType::get(lanes.width, access.getElementType())) {
  int64_t bytes = lanes.width * access.getElementBytes();
  if (lanes.width == 1 || bytes < kWordBytes ||
      !access.hasVectors(lanes.loop, lanes.width)) {
    Index count = lanes.count.value_or(e.index(lanes.width));
    loaded = {access.load(e, point, {lanes.loop, lanes.width, count})};
    return;
  }
  address = access.getAddress(e, point);
  int64_t unitBytes = access.getAlignment(lanes.width);
  SmallVector<Index> starts;
  for (int64_t byte = 0; byte < bytes; byte += unitBytes)
    starts.push_back(roundDown(*address, unitBytes) + byte);
  // An aligned vector has no further unit, and reads its last one again.
  starts.push_back(roundDown(*address + (bytes - 1), unitBytes));

  std::pair<Index, Index> extent = access.getExtent(e);
  SmallVector<Type> types(starts.size(), getUnitType(e, unitBytes));
  loaded = e.choose(
      e.both(starts.front() >= extent.first,
             starts.back() + unitBytes <= extent.second),
      types,
      [&] {
        return llvm::map_to_vector(starts, [&](Index start) -> Value {
          return LLVM::LoadOp::create(e, types[0], toPointer(start), unitBytes);
        });
      },
      [&] {
        return loadAtEdge(e, starts, unitBytes, access.getElementBytes(),
                          extent);
      });
}

Value UnalignedLoad::get() const {
  return address ? realign(loaded, *address, type) : loaded.front();
}
