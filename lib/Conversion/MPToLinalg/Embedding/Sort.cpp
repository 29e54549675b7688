#include "Sort.h"

#include "RowLoops.h"
#include "mp/Dialect/MP/IR/Attributes.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kDigitBits = 8;

Index mp::getLowBits(Index entry, Index bits) {
  return entry & ((entry.getEmitter().index(1) << bits) - 1);
}

/// The portable body: a radix sort on one thread, from the lowest digit up.
static SmallVector<Value> emitRadixSort(Emitter &e, ValueRange arguments) {
  Value entries = arguments[0], spare = arguments[1];
  Index size = e.dim(entries, 0), high = e.index(arguments[3]);
  Index numDigits = e.index(1 << kDigitBits);
  Value counters = e.allocate(e.getIndexType(), numDigits);
  e.loop(e.index(arguments[2]), high, kDigitBits, [&](Index shift) {
    // Returns what the entry's counter held.
    auto count = [&](Index entry) {
      Index digit = getLowBits(entry >> shift, min(high - shift, kDigitBits));
      Index before = loadIndex(e, counters, digit);
      storeElement(e, before + 1, counters, digit);
      return before;
    };
    e.loop(0, numDigits, 1,
           [&](Index digit) { storeElement(e, e.index(0), counters, digit); });
    e.loop(0, size, 1, [&](Index i) {
      Index entry = loadIndex(e, entries, i);
      storeElement(e, entry, spare, i);
      count(entry);
    });
    e.carry(0, numDigits, 1, 0, [&](Index digit, Index place) {
      Index next = place + loadIndex(e, counters, digit);
      storeElement(e, place, counters, digit);
      return next;
    });
    e.loop(0, size, 1, [&](Index i) {
      Index entry = loadIndex(e, spare, i);
      storeElement(e, entry, entries, count(entry));
    });
  });
  return {};
}

void mp::emitSort(Emitter &e, Value entries, Index low, Index high) {
  Value spare = e.allocate(e.getI64Type(), e.dim(entries, 0));
  e.callMarked(kRuntimeAttr, kSortService, {},
               {entries, spare, Value(low), Value(high)}, emitRadixSort);
}
