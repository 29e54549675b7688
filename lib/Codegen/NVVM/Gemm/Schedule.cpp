// Schedules, and the mp-choose-nvvm-schedule pass.

#include "Schedule.h"

#include "../Utils/Launch.h"
#include "Problem.h"
#include "Tile.h"
#include "mp/Codegen/NVVM/Passes.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_CHOOSENVVMSCHEDULEPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// What a block can have on every chip from sm_80 on.
constexpr int64_t kMaxSharedBytes = 99 << 10;
/// A row of this length has a piece in every bank.
constexpr int64_t kMmaRowBytes = 128;
constexpr int64_t kMaxStages = 8, kLeastWarpM = 16;

TileTraits nvvm::getTraits(TileKind tile) {
  switch (tile) {
  case TileKind::Mma:
    return {.name = "mma",
            .create = createMmaTile,
            .usesTensorCores = true,
            .loadsMatrices = true,
            .leastWarpN = 16};
  case TileKind::Fma:
    return {.name = "fma",
            .create = createFmaTile,
            .usesTensorCores = false,
            .loadsMatrices = false,
            .leastWarpN = 32};
  }
  llvm_unreachable("unknown tile");
}

/// A type of the tensor cores that holds both operands exactly, or null.
static Type getMmaType(ContractOp op) {
  Builder b(op.getContext());
  Type acc = op.getAccType();
  std::array<Type, 2> types = {getOperandType(op, ContractOp::kLhs),
                               getOperandType(op, ContractOp::kRhs)};
  auto bothFit = [&](Type wide) {
    return llvm::all_of(types, [&](Type type) {
      return type == wide || type.getIntOrFloatBitWidth() <= 8;
    });
  };
  if (op.isInteger())
    return acc.isInteger(32) && bothFit(b.getI8Type()) ? b.getI8Type() : Type();
  if ((acc.isF32() || acc.isF16()) && bothFit(b.getF16Type()))
    return b.getF16Type();
  return acc.isF32() && bothFit(b.getBF16Type()) ? b.getBF16Type() : Type();
}

int64_t Schedule::getNumThreads() const {
  return blockM / warpM * (blockN / warpN) * kWarpSize;
}

Type Schedule::getStagedType(ContractOp op,
                             ContractOp::InputPosition side) const {
  if (getTraits(tile).usesTensorCores)
    return getMmaType(op);
  Type type = getOperandType(op, side);
  return type.isInteger()
             ? IntegerType::get(op.getContext(), 8 * getByteSize(type))
             : type;
}

int64_t Schedule::getBlockK(ContractOp op) const {
  return getTraits(tile).usesTensorCores
             ? kMmaRowBytes / getByteSize(getMmaType(op))
             : 16;
}

int64_t Schedule::getStageBytes(ContractOp op) const {
  return getBlockK(op) *
         (blockM * getByteSize(getStagedType(op, ContractOp::kLhs)) +
          blockN * getByteSize(getStagedType(op, ContractOp::kRhs)));
}

int64_t Schedule::getSharedBytes(ContractOp op) const {
  return std::max(stages * getStageBytes(op),
                  SharedAccs(op.getAccType(), blockM, blockN).getBytes());
}

Schedule Schedule::halve() const {
  Schedule half = *this;
  half.warpM = std::max(warpM / 2, kLeastWarpM);
  half.warpN = std::max(warpN / 2, getTraits(tile).leastWarpN);
  half.blockM = std::max(blockM / 2, half.warpM);
  half.blockN = std::max(blockN / 2, half.warpN);
  return half;
}

static bool isAllF32(ContractOp op) {
  return op.getAccType().isF32() &&
         getElementTypeOrSelf(op.getInputs()[ContractOp::kLhs]).isF32() &&
         getElementTypeOrSelf(op.getInputs()[ContractOp::kRhs]).isF32() &&
         !op.hasPrologue();
}

std::vector<Schedule> Schedule::getChoices(ContractOp op) const {
  if (minBlocks == 0)
    return {*this};
  Schedule small = halve();
  // A square part takes the fewest loads for its multiply-adds.
  if (!getTraits(tile).usesTensorCores && isAllF32(op))
    small.warpM = std::min({warpM, small.warpN, small.blockM});
  Schedule tiny = small.halve();
  // The swizzle cannot keep shorter rows off each other's banks.
  int64_t rowBytes =
      std::min(tiny.blockM * getByteSize(getStagedType(op, ContractOp::kLhs)),
               tiny.blockN * getByteSize(getStagedType(op, ContractOp::kRhs)));
  if (rowBytes < kMmaRowBytes / 2 ||
      2 * tiny.getStageBytes(op) > getStageBytes(op))
    return {*this, small};
  // Its steps are short, so the copies must run more of them ahead.
  tiny.stages = std::min(2 * stages, kMaxStages);
  return {*this, small, tiny};
}

static Schedule getDefault(ContractOp op, TileKind tile) {
  Schedule s = {{tile, 128, 128, 64, 64, 3, /*minBlocks=*/96, /*fewRows=*/8}};
  // Each leaves a thread at most 128 registers of sums.
  switch (tile) {
  case TileKind::Fma:
    // The blocked order takes two sets of them, and conversions need registers
    // too.
    s.warpM = 32;
    // Smaller blocks lose little on f32, so they serve until each
    // multiprocessor has more than one.
    if (isAllF32(op))
      s.minBlocks = 160;
    break;
  case TileKind::Mma:
    // Finding windows and running prologues takes registers too.
    if (op.needsSumOf(ContractOp::kLhs) || op.needsSumOf(ContractOp::kRhs) ||
        op.isConvolution() || op.hasPrologue())
      s.warpN = 32;
    break;
  }
  // Sums that round after each step take several instructions, so get fewer
  // too.
  int64_t accBytes = getByteSize(op.getAccType());
  if (accBytes > 4 || (!getTraits(tile).usesTensorCores && accBytes < 4)) {
    s = s.halve();
    s.minBlocks = 0;
  }
  return s;
}

static LogicalResult verifySizes(const Schedule &s, ContractOp op) {
  auto refuse = [&] { return emitError(op.getLoc(), "the schedule's "); };
  for (auto [name, size, least, most] :
       {std::tuple("warp_m", s.warpM, kLeastWarpM, int64_t{64}),
        {"warp_n", s.warpN, getTraits(s.tile).leastWarpN, 64},
        {"block_m", s.blockM, s.warpM, 256},
        {"block_n", s.blockN, s.warpN, 256}})
    if (size < least || size > most || !llvm::isPowerOf2_64(size))
      return refuse() << name << " must be a power of 2 from " << least
                      << " to " << most << ", but is " << size;
  if (s.stages < 2 || s.stages > kMaxStages)
    return refuse() << "stages must be from 2 to " << kMaxStages << ", but is "
                    << s.stages;
  if (s.getNumThreads() > kMaxThreads)
    return refuse() << "block has " << s.getNumThreads() / kWarpSize
                    << " warps, but may have " << kMaxThreads / kWarpSize;
  if (s.getSharedBytes(op) > kMaxSharedBytes)
    return refuse() << "block needs " << s.getSharedBytes(op)
                    << " bytes of shared memory, but may have "
                    << kMaxSharedBytes;
  return success();
}

FailureOr<Schedule> Schedule::get(ContractOp op, StringRef chip) {
  FailureOr<ScheduleAttr> found = findSchedule(op, kBackEnd, chip);
  if (failed(found))
    return failure();
  ScheduleAttr given = *found;
  Schedule s;
  s.tile = getMmaType(op) ? TileKind::Mma : TileKind::Fma;
  if (!given)
    return getDefault(op, s.tile);
  // The tile decides the defaults of the other entries.
  given.read(s.getEntries());
  if (getTraits(s.tile).usesTensorCores && !getMmaType(op))
    return emitError(op.getLoc(), "the schedule asks for tensor cores, which "
                                  "cannot multiply these types exactly");
  s = getDefault(op, s.tile);
  given.read(s.getEntries());
  if (!given.getEntries().contains("warp_m")) {
    // A narrower warp has the registers to be taller.
    if (isAllF32(op) && s.warpN == 32)
      s.warpM = 64;
    if (s.blockM == s.warpM / 2)
      s.warpM = s.blockM;
  }
  if (failed(verifySizes(s, op)))
    return failure();
  return s;
}

namespace {
struct ChooseNVVMSchedulePass
    : mp::impl::ChooseNVVMSchedulePassBase<ChooseNVVMSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](ContractOp op) {
      FailureOr<Schedule> schedule = Schedule::get(op, chip);
      if (failed(schedule))
        return signalPassFailure();
      op->setDiscardableAttr(
          kScheduleAttr, ScheduleAttr::get(&getContext(), Schedule::kBackEnd,
                                           schedule->getEntries()));
    });
  }
};
} // namespace
