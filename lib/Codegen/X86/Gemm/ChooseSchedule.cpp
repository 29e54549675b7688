// The mp-choose-x86-schedule pass.

#include "mp/Codegen/X86/Passes.h"

#include "../Target/PassTarget.h"
#include "Convolution/Band.h"
#include "mp/Dialect/MP/IR/MP.h"

namespace mlir::mp {
#define GEN_PASS_DEF_CHOOSEX86SCHEDULEPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Sets `entry` unless the user has.
static void suggest(int64_t &entry, int64_t value, int64_t multiple = 1) {
  if (entry == 0)
    entry = std::max<int64_t>(value / multiple, 1) * multiple;
}

static void suggest(Blocking &blocking, Blocking values, int64_t granule) {
  suggest(blocking.blockK, values.blockK, kBlockMultiple);
  suggest(blocking.stripN, values.stripN, granule);
  suggest(blocking.blockN, values.blockN, blocking.stripN);
}

/// A tile loads a cache line in each cycle, which is more than L2 gives. So the
/// right operand of a column of tiles stays in 32 KB of L1, and the left block
/// and the sums that wait take a quarter and a half of L2.
static void suggestForAmx(Schedule &s, ContractOp op, const X86Target &target) {
  constexpr int64_t kDepth = 256, kWordBytes = 4;
  suggest(s.lanes, kAmxSide);
  suggest(s.dotK, getLargestDotK(op));
  suggest(s.tileN, kAmxMicrokernelSide);
  suggest(s.many, {kDepth, readsPanels(op, s.lanes) ? 64 : 128, 2 * kDepth},
          s.getLargeMGranule());
  suggest(s.blockM, target.getL2Bytes() / 4 / kWordBytes / s.many.blockK,
          kAmxMicrokernelSide);
  suggest(s.shallowBlockM, 2 * kAmxMicrokernelSide);
}

/// Each row of a tile takes a general register for its place in the band, so
/// tiles are wide. Nothing of the image is packed, so a strip runs through all
/// of K while its accumulators stay in the cache.
static void suggestForBand(Schedule &s, ContractOp op, int64_t registers) {
  constexpr int64_t kRows = 6;
  suggest(s.tileN, registers / 8 * s.lanes);
  suggest(s.tileM, kRows);
  int64_t strip = s.getRhsLayout(op) == RhsLayout::AlongN ? 128 : 64;
  suggest(s.many, {256, strip, strip}, s.getLargeMGranule());
  suggest(s.blockM, std::max<int64_t>(512, 2 * s.tileM), s.tileM);
  suggest(s.shallowBlockM, 16 * s.tileM);
}

static void complete(Schedule &s, ContractOp op, const X86Target &target) {
  bool hasUnit = target.hasAmx(op.isInteger());
  suggest(s.tileK, hasUnit && s.allowsAmx(op) ? kAmxSide : 1);
  if (s.usesAmx())
    suggestForAmx(s, op, target);

  // 16-bit accumulators are computed in lanes of f32.
  int64_t laneBytes = op.getAccType().getIntOrFloatBitWidth() == 64 ? 8 : 4;
  int64_t fastestDotK = target.hasBf16Dot() ? 2 : 1;
  if (op.isInteger())
    fastestDotK = target.hasVnni() ? 4 : 2;
  suggest(s.dotK, std::min(fastestDotK, getLargestDotK(op)));

  // Three quarters of the registers hold sums. Without a fused multiply-add,
  // products need registers too.
  suggest(s.lanes, target.getVectorBits() / 8 / laneBytes);
  int64_t registers = target.getNumVectorRegisters();
  if (readsBand(op))
    suggestForBand(s, op, registers);
  suggest(s.tileN, 2 * s.lanes);
  // Pairing the rows of panels, and searching them, takes registers too.
  if (s.takesFloatPairs(op))
    suggest(s.tileM, registers / 4);
  suggest(s.tileM, target.hasFma() ? registers * 3 / 8 : registers / 4);
  // A larger tile hides its loop in fewer steps, which compile faster.
  suggest(s.unroll, registers > 16 ? 2 : 4);

  // The block of the left operand stays in half of L2 while columns stream by.
  // Panels cost nothing to read again, so they get fewer rows and more of K.
  int64_t depthBytes = target.getL2Bytes() >= 1 << 20 ? 2048 : 1024;
  RhsLayout layout = s.getRhsLayout(op);
  // Pairs are used up twice as fast, so they are packed in longer runs and into
  // less of the cache.
  if (s.takesFloatPairs(op) && layout != RhsLayout::Panels)
    suggest(s.many, {256, 256, 1024}, s.getLargeMGranule());
  suggest(s.many,
          layout == RhsLayout::Panels
              ? Blocking{4096 / laneBytes, 64, 4096}
              : Blocking{depthBytes / laneBytes, 128, 1024},
          s.getLargeMGranule());
  suggest(s.blockM,
          std::max(target.getL2Bytes() / 2 / laneBytes / s.many.blockK,
                   2 * s.tileM),
          s.tileM);
  suggest(s.shallowK, 128);
  suggest(s.shallowBlockM, 4 * s.tileM);

  // With a small M the time goes into reading the right operand once, so the
  // blocks are long in the direction of its memory.
  suggest(s.few,
          layout == RhsLayout::AlongN ? Blocking{1024, 4096, 4096}
                                      : Blocking{4096, 256, 4096},
          s.getSmallMGranule());
}

namespace {
struct ChooseX86SchedulePass
    : WithX86Target<
          mp::impl::ChooseX86SchedulePassBase<ChooseX86SchedulePass>> {
  using WithX86Target::WithX86Target;

  void runOnOperation() override {
    getOperation().walk([&](ContractOp op) {
      Schedule schedule;
      if (failed(schedule.read(op, target.getCpu())))
        return signalPassFailure();
      complete(schedule, op, target);
      if (failed(schedule.verify(op)))
        return signalPassFailure();
      schedule.write(op);
    });
  }
};
} // namespace
