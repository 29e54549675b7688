// The entries of each back end's schedule, and the attribute that holds them.
// The passes that choose schedules describe each entry.

#ifndef MP_DIALECT_MP_IR_SCHEDULE_H
#define MP_DIALECT_MP_IR_SCHEDULE_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

#include <variant>

namespace mlir::mp {

/// Whether a GPU multiplies on tensor cores, or with multiply-adds.
enum class TileKind : uint8_t { Mma, Fma };

struct ScheduleEntry {
  StringRef name;
  std::variant<int64_t *, TileKind *> field;
  int64_t least = 0, most = INT64_MAX;
};

struct Blocking {
  int64_t blockK = 0, stripN = 0, blockN = 0;
};

/// An entry that is not set is 0.
struct X86Schedule {
  static constexpr StringLiteral kBackEnd = "x86";
  SmallVector<ScheduleEntry> getEntries();

  int64_t lanes = 0, dotK = 0, tileM = 0, tileN = 0, tileK = 0;
  int64_t unroll = 0, blockM = 0, shallowK = 0, shallowBlockM = 0;
  Blocking many, few;
};

struct NVVMSchedule {
  static constexpr StringLiteral kBackEnd = "nvvm";
  SmallVector<ScheduleEntry> getEntries();

  TileKind tile = TileKind::Fma;
  int64_t blockM = 0, blockN = 0, warpM = 0, warpN = 0, stages = 0;
  int64_t minBlocks = 0, fewRows = 0;
};

} // namespace mlir::mp

#define GET_ATTRDEF_CLASSES
#include "mp/Dialect/MP/IR/Schedule.h.inc"

namespace mlir::mp {

/// Starts an error about the `mp.schedule` of `op`.
InFlightDiagnostic refuseSchedule(Operation *op);

LogicalResult verifySchedules(Operation *op, Attribute schedules);

/// The schedule of `op` for `processor`, a CPU or a chip of `backEnd`, or null.
/// Fails if that is a dictionary without a target, and for another back end.
FailureOr<ScheduleAttr> findSchedule(Operation *op, StringRef backEnd,
                                     StringRef processor = "");

/// The value of an `mp.schedule`, spelled with builtin attributes alone.
Attribute makePortable(Attribute schedules);

} // namespace mlir::mp

#endif // MP_DIALECT_MP_IR_SCHEDULE_H
