#include "Schedule.h"

#include "Operand.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Contraction/GemmDims.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/bit.h"

#include <numeric>

using namespace mlir;
using namespace mlir::mp;

bool Schedule::allowsAmx(ContractOp op) const {
  return fitsAmx(op) && (lanes == 0 || lanes == kAmxSide) &&
         (dotK == 0 || dotK == getLargestDotK(op)) &&
         (tileN == 0 || tileN == kAmxMicrokernelSide);
}

// Vectors would sum floats in another order. For integers they need one signed
// and one unsigned operand, and correcting for that costs every tile a row.
bool Schedule::usesOnlyAmx(ContractOp op) const {
  return usesAmx() &&
         (!op.isInteger() || (getRhsLayout(op) == RhsLayout::Panels &&
                              op.getLhsUnsigned() == op.getRhsUnsigned() &&
                              !op.needsSumOf(ContractOp::kRhs)));
}

int64_t Schedule::getMaxSmallM(ContractOp op) const {
  if (usesOnlyAmx(op) || op.isConvolution())
    return 0;
  switch (getRhsLayout(op)) {
  case RhsLayout::Panels:
    return std::max<int64_t>(tileM / 2, 1);
  case RhsLayout::DensePanels:
  case RhsLayout::Codes:
    return std::max<int64_t>(tileM * 2 / 3, 1);
  case RhsLayout::AlongK:
    return 1;
  case RhsLayout::AlongKUnordered:
    return 4;
  case RhsLayout::AlongN:
    return 16;
  }
  llvm_unreachable("unknown layout");
}

int64_t Schedule::getMaxUnpairedM(ContractOp op) const {
  return std::min(getMaxSmallM(op), std::max<int64_t>(tileM / 2, 4));
}

int64_t Schedule::getSmallMWidth(int64_t rows, RhsLayout layout) const {
  // Unpacking takes registers too.
  int64_t accs = tileM * tileN * (layout == RhsLayout::DensePanels ? 2 : 3) / 3;
  auto fitting =
      static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(accs / rows)));
  return std::max(tileN, std::min(fitting, kMultiplyAddChains * lanes));
}

bool mp::isEmpty(ContractOp op) {
  return llvm::is_contained(cast<MemRefType>(op.getDest().getType()).getShape(),
                            0);
}

bool mp::maySpecialize(ContractOp op, StringRef cpu) {
  return !op.getResult() && !op.isConvolution() &&
         findSchedule(op, Schedule::kBackEnd, cpu) == ScheduleAttr() &&
         !op->getParentOfType<scf::ParallelOp>() && !isEmpty(op);
}

LogicalResult Schedule::read(ContractOp op, StringRef cpu) {
  FailureOr<ScheduleAttr> given = findSchedule(op, kBackEnd, cpu);
  if (succeeded(given) && *given)
    given->read(getEntries());
  return given;
}

void Schedule::write(ContractOp op) {
  op->setDiscardableAttr(
      kScheduleAttr,
      ScheduleAttr::get(op.getContext(), kBackEnd, getEntries()));
}

LogicalResult Schedule::verify(ContractOp op) {
  for (const ScheduleEntry &entry : getEntries())
    if (*std::get<int64_t *>(entry.field) == 0)
      return refuseSchedule(op)
             << "'" << entry.name << "' is missing: run mp-choose-x86-schedule";
  if (lanes < 2 || !llvm::isPowerOf2_64(lanes) || !llvm::isPowerOf2_64(tileN) ||
      tileN < lanes)
    return refuseSchedule(op)
           << "'lanes' and 'tile_n' must be powers of two, with "
              "2 <= lanes <= tile_n";
  if (getLargestDotK(op) % dotK != 0)
    return refuseSchedule(op) << "'dot_k' must divide " << getLargestDotK(op)
                              << " for these types";
  if (tileK != 1 && !(usesAmx() && allowsAmx(op)))
    return refuseSchedule(op)
           << "'tile_k' must be 1, or 16 for a product of bytes or "
              "of bf16 that may flush, with 16 'lanes', the largest "
              "'dot_k' and a 'tile_n' of 32";
  if (op.getFieldBits() && getRhsLayout(op) != RhsLayout::Panels &&
      getRhsLayout(op) != RhsLayout::DensePanels)
    return emitError(op.getLoc(), "the columns in a panel of packed weights, "
                                  "and of their scales, must be adjacent");
  for (auto [name, rows] : {std::pair("block_m", blockM),
                            std::pair("shallow_block_m", shallowBlockM)})
    if (rows < 2 * tileM)
      return refuseSchedule(op)
             << "'" << name << "' must be at least twice 'tile_m'";
  const std::tuple<StringRef, int64_t, int64_t> multiples[] = {
      {"block_k", many.blockK, kBlockMultiple},
      {"strip_n", many.stripN, getLargeMGranule()},
      {"block_n", many.blockN, many.stripN},
      {"few_block_k", few.blockK, kBlockMultiple},
      {"few_strip_n", few.stripN, getSmallMGranule()},
      {"few_block_n", few.blockN, few.stripN}};
  for (auto [name, value, multiple] : multiples)
    if (value % multiple != 0)
      return refuseSchedule(op)
             << "'" << name << "' must be a multiple of " << multiple;
  return success();
}

static unsigned getOperandBits(ContractOp op, ContractOp::InputPosition side) {
  unsigned stored = op.getOperandType(side).getIntOrFloatBitWidth();
  return side == ContractOp::kRhs ? op.getFieldBits().value_or(stored) : stored;
}

bool mp::readsPanels(ContractOp op, int64_t lanes) {
  ArrayRef<AffineExpr> position = op.getMap(ContractOp::kRhs).getResults();
  unsigned rank = op.getRank();
  if (rank == 0 || position.size() < 3 || !hasColumns(op) ||
      op.getPrologue(ContractOp::kRhs))
    return false;
  Type type = op.getInputs()[ContractOp::kRhs].getType();
  int64_t width = cast<ShapedType>(type).getShape().back();
  auto hasGaps = [](Value input) {
    auto memref = dyn_cast<MemRefType>(input.getType());
    return memref && !memref.isLastDimUnitStride();
  };
  if (width < lanes || kBlockMultiple % width != 0 ||
      llvm::any_of(op.getInputs()
                       .take_front(op.getFirstSideInput(ContractOp::kLhs))
                       .drop_front(),
                   hasGaps))
    return false;

  AffineExpr n = getAffineDimExpr(rank - 1, op.getContext());
  AffineExpr k = getAffineDimExpr(rank, op.getContext());
  bool outerIsBatch = llvm::none_of(position.drop_back(3), [&](AffineExpr e) {
    return e.isFunctionOfDim(rank - 1) || e.isFunctionOfDim(rank);
  });
  AffineExpr row = k.floorDiv(32 / op.getFieldBits().value_or(32));
  return outerIsBatch &&
         position.take_back(3).equals({n.floorDiv(width), row, n % width});
}

bool mp::operandsFitSigned(ContractOp op, unsigned bits) {
  return llvm::all_of(std::array{ContractOp::kLhs, ContractOp::kRhs},
                      [&](ContractOp::InputPosition side) {
                        return op.isInteger() &&
                               getOperandBits(op, side) + op.isUnsigned(side) <=
                                   bits;
                      });
}

int64_t Schedule::getSegment(ContractOp op) const {
  constexpr uint64_t kLongestScaled = 128;
  if (op.hasScales())
    return std::gcd(op.getScaleGroup().value_or(0), kLongestScaled);
  return sumsInBlocks(op.getAccType()) ? kBlockTerms / dotK : 1;
}

std::optional<int64_t> Schedule::getGroupSteps(ContractOp op) const {
  if (!sumsInBlocks(op.getAccType()))
    return std::nullopt;
  return kGroupTerms / dotK;
}

Schedule Schedule::fitToOrder(ContractOp op) const {
  Schedule fitted = *this;
  if (getSegment(op) > 1)
    fitted.unroll = int64_t{1} << llvm::Log2_64(unroll);
  std::optional<int64_t> group = getGroupSteps(op);
  for (Blocking *blocking : {&fitted.many, &fitted.few})
    blocking->blockK = std::min<int64_t>(
        llvm::alignToPowerOf2(blocking->blockK, getSegment(op)),
        group.value_or(INT64_MAX));
  // Memory serves longer runs of a column faster.
  if (group && getRhsLayout(op) == RhsLayout::AlongK &&
      few.blockK >= 2 * *group)
    fitted.few.blockK = 2 * *group;
  return fitted;
}

int64_t mp::getLargestDotK(ContractOp op) {
  if (op.isDepthwise() ||
      (op.isInteger() && !op.getFieldBits() && readsPanels(op, 1)))
    return 1;
  if (op.getAccType().isF32())
    return op.getOperandType(ContractOp::kLhs).isBF16() &&
                   op.getOperandType(ContractOp::kRhs).isBF16()
               ? 2
               : 1;
  if (!op.getAccType().isInteger(32) || !operandsFitSigned(op, 16))
    return 1;
  return 32 / std::max(getOperandBits(op, ContractOp::kLhs),
                       getOperandBits(op, ContractOp::kRhs));
}

bool mp::fitsAmx(ContractOp op) {
  return getLargestDotK(op) == (op.isInteger() ? 4 : 2) &&
         (op.isInteger() ||
          (op->hasAttr(kFlushSubnormalsAttr) && !op.isConvolution())) &&
         op.getFieldBits().value_or(8) == 8;
}

RhsLayout Schedule::getRhsLayout(ContractOp op) const {
  if (readsPanels(op, lanes) &&
      (op.getFieldBits() || dotK == 1 || takesFloatPairs(op)))
    return 32 / op.getFieldBits().value_or(32) > static_cast<uint64_t>(dotK)
               ? RhsLayout::DensePanels
               : RhsLayout::Panels;
  Access rhs(op.getInputs()[ContractOp::kRhs], op.getMap(ContractOp::kRhs));
  if (!runsAlong(rhs, op.getRank(), op.getPrologue(ContractOp::kRhs)))
    return RhsLayout::AlongN;
  if (op.isInteger() || op.getReassociate())
    return RhsLayout::AlongKUnordered;
  return lanes >= 4 && lanes <= kBlockMultiple && countCodesPerWord(op) > 0
             ? RhsLayout::Codes
             : RhsLayout::AlongK;
}
