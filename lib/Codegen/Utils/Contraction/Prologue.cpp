#include "mp/Codegen/Utils/Contraction/Prologue.h"

using namespace mlir;
using namespace mlir::mp;

std::optional<Repetition> Repetition::match(AffineMap map, unsigned loop) {
  auto uses = [&](AffineExpr expr) { return expr.isFunctionOfDim(loop); };
  ArrayRef<AffineExpr> position = map.getResults();
  if (llvm::count_if(position, uses) != 1)
    return std::nullopt;
  const AffineExpr *expr = llvm::find_if(position, uses);
  Repetition run = {static_cast<unsigned>(expr - position.begin())};
  if (isa<AffineDimExpr>(*expr))
    return run;
  auto binary = cast<AffineBinaryOpExpr>(*expr);
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!divisor || !isa<AffineDimExpr>(binary.getLHS()))
    return std::nullopt;
  if (expr->getKind() == AffineExprKind::FloorDiv)
    run.repeats = divisor.getValue();
  else if (expr->getKind() == AffineExprKind::Mod)
    run.period = divisor.getValue();
  else
    return std::nullopt;
  return run;
}

bool mp::isUniform(const Access &access, unsigned loop, int64_t count) {
  std::optional<Repetition> run = Repetition::match(access.getMap(), loop);
  return !access.variesAlong(loop) || (run && run->repeats % count == 0);
}

Value mp::loadAligned(Emitter &e, const Access &access, const Point &point,
                      const Lanes &lanes) {
  std::optional<Repetition> run =
      Repetition::match(access.getMap(), lanes.loop);
  int64_t divisor = run ? std::max(run->repeats, run->period) : 1;
  if (divisor == 1 ||
      (divisor % lanes.width != 0 && lanes.width % divisor != 0))
    return access.load(e, point, lanes);

  int64_t distinct = run->period > 0
                         ? std::min(run->period, lanes.width)
                         : llvm::divideCeilSigned(lanes.width, run->repeats);
  if (distinct == 1 && !lanes.count)
    return broadcast(e, access.loadScalar(e, point), lanes.width);
  Lanes along = {run->dim, distinct};
  if (lanes.count)
    along.count = min(ceilDiv(*lanes.count, run->repeats), distinct);
  Point position;
  for (Value index : access.getIndices(e, point))
    position.push_back(e.index(index));
  Value loaded =
      Access(access.getMemRef(), e.getMultiDimIdentityMap(position.size()))
          .load(e, position, along);
  return pickLanes(e, loaded, loaded, lanes.width, [&](int64_t lane) {
    return lane / run->repeats % distinct;
  });
}

Prologue::Prologue(ContractOp op, ContractOp::InputPosition side)
    : body(op.getPrologue(side)) {
  for (unsigned i = 1; body && i < body->getNumArguments(); ++i) {
    unsigned input = op.getFirstSideInput(side) + i - 1;
    sideInputs.emplace_back(op.getInputs()[input], op.getMap(input),
                            op.getSymbols());
  }
}

Value Prologue::apply(Emitter &e, Value elements,
                      function_ref<Value(const Access &)> load) const {
  if (!body)
    return elements;
  SmallVector<Value> arguments = {elements};
  for (const Access &input : sideInputs)
    arguments.push_back(load(input));
  return emitOnVectors(e, *body, arguments, countLanes(elements));
}
