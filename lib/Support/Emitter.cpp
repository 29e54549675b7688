#include "mp/Support/Emitter.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;
using arith::CmpIPredicate;

Index::operator Value() const {
  return getValueOrCreateConstantIndexOp(*emitter, emitter->getLoc(), value);
}

std::optional<int64_t> Index::getConstant() const {
  return getConstantIntValue(value);
}

Index IndexLike::resolve(Emitter &emitter) const {
  if (const auto *number = std::get_if<int64_t>(&value))
    return emitter.index(*number);
  return std::get<Index>(value);
}

template <typename Op, typename... Attributes>
static Value binary(Index a, IndexLike b, Attributes... attributes) {
  Emitter &e = a.getEmitter();
  Value left = a;
  Value right = b.resolve(e);
  return e.createOrFold<Op>(attributes..., left, right);
}

template <typename Op>
static Index arithmetic(Index a, IndexLike b) {
  return a.getEmitter().index(binary<Op>(a, b));
}

namespace mlir::mp {
Index operator+(Index a, IndexLike b) {
  return arithmetic<arith::AddIOp>(a, b);
}
Index operator-(Index a, IndexLike b) {
  return arithmetic<arith::SubIOp>(a, b);
}
Index operator*(Index a, IndexLike b) {
  return arithmetic<arith::MulIOp>(a, b);
}
Index operator/(Index a, IndexLike b) {
  return arithmetic<arith::DivUIOp>(a, b);
}
Index operator%(Index a, IndexLike b) {
  return arithmetic<arith::RemUIOp>(a, b);
}
Index operator<<(Index a, IndexLike b) {
  return arithmetic<arith::ShLIOp>(a, b);
}
Index operator>>(Index a, IndexLike b) {
  return arithmetic<arith::ShRUIOp>(a, b);
}
Index operator&(Index a, IndexLike b) {
  return arithmetic<arith::AndIOp>(a, b);
}
Index operator^(Index a, IndexLike b) {
  return arithmetic<arith::XOrIOp>(a, b);
}
Index min(Index a, IndexLike b) { return arithmetic<arith::MinSIOp>(a, b); }
Index max(Index a, IndexLike b) { return arithmetic<arith::MaxSIOp>(a, b); }

Index ceilDiv(Index a, IndexLike b) {
  return (a + (b.resolve(a.getEmitter()) - 1)) / b;
}
Index roundUp(Index a, IndexLike multiple) {
  return ceilDiv(a, multiple) * multiple;
}
Index roundDown(Index a, IndexLike multiple) { return a / multiple * multiple; }

Value operator<(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::slt);
}
Value operator<=(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::sle);
}
Value operator>(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::sgt);
}
Value operator>=(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::sge);
}
Value equal(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::eq);
}
Value isBelowUnsigned(Index a, IndexLike b) {
  return binary<arith::CmpIOp>(a, b, CmpIPredicate::ult);
}
} // namespace mlir::mp

SmallVector<Value> mp::toValues(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices, [](Index i) -> Value { return i; });
}

void mp::replaceOp(Operation *op, ValueRange results) {
  op->replaceAllUsesWith(results);
  op->erase();
}

Index Emitter::toIndex(Value integer) {
  return index(convertInteger(integer, getIndexType()));
}

SmallVector<Index> Emitter::indices(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector(values,
                             [&](OpFoldResult value) { return index(value); });
}

Index Emitter::dim(Value shaped, int64_t dimension) {
  if (isa<MemRefType>(shaped.getType()))
    return index(memref::getMixedSize(*this, getLoc(), shaped, dimension));
  return index(tensor::getMixedSize(*this, getLoc(), shaped, dimension));
}

SmallVector<Index> Emitter::dims(Value shaped) {
  return llvm::map_to_vector(
      llvm::seq(cast<ShapedType>(shaped.getType()).getRank()),
      [&](int64_t dimension) { return dim(shaped, dimension); });
}

Index Emitter::loopIndex(int64_t loop) {
  return index(linalg::IndexOp::create(*this, loop).getResult());
}

/// Whether `expr` is a position, or a quotient or a remainder of one.
static bool isPosition(AffineExpr expr) {
  if (expr.getKind() == AffineExprKind::FloorDiv ||
      expr.getKind() == AffineExprKind::Mod)
    return isPosition(cast<AffineBinaryOpExpr>(expr).getLHS());
  return isa<AffineDimExpr>(expr);
}

Index Emitter::evaluate(AffineExpr expr, ArrayRef<Index> dims,
                        ValueRange symbols) {
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return dims[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return index(symbols[symbol.getPosition()]);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return index(constant.getValue());

  auto operation = cast<AffineBinaryOpExpr>(expr);
  Index a = evaluate(operation.getLHS(), dims, symbols);
  Index b = evaluate(operation.getRHS(), dims, symbols);
  // Only a position is known not to be negative.
  bool isUnsigned = isPosition(operation.getLHS());
  auto floorDiv = [&] {
    return isUnsigned ? a / b : arithmetic<arith::FloorDivSIOp>(a, b);
  };
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::FloorDiv:
    return floorDiv();
  case AffineExprKind::Mod:
    return isUnsigned ? a % b : a - floorDiv() * b;
  default:
    return arithmetic<arith::CeilDivSIOp>(a, b);
  }
}

Value Emitter::splat(Type type, TypedAttr scalar) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    scalar = DenseElementsAttr::get(shaped, scalar);
  return arith::ConstantOp::create(*this, scalar);
}

Value Emitter::floatConstant(Type type, double value) {
  return splat(type, getFloatAttr(getElementTypeOrSelf(type), value));
}

Value Emitter::intConstant(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  // Beyond 64 bits, the builder would fill a signless integer with zeros.
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  APInt bits = APInt(64, value, /*isSigned=*/true).sextOrTrunc(width);
  return splat(type, getIntegerAttr(element, bits));
}

Type mp::withElementType(Type type, Type elementType) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(elementType) : elementType;
}

Value Emitter::convertFloat(Value value, Type elementType) {
  Type from = getElementTypeOrSelf(value);
  if (from == elementType)
    return value;
  // Two types of one width meet in f32, which holds both.
  if (from.getIntOrFloatBitWidth() == elementType.getIntOrFloatBitWidth())
    return convertFloat(convertFloat(value, getF32Type()), elementType);
  Type type = withElementType(value.getType(), elementType);
  if (from.getIntOrFloatBitWidth() < elementType.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(*this, type, value);
  return arith::TruncFOp::create(*this, type, value);
}

Value Emitter::bitcast(Value value, Type elementType) {
  Type type = withElementType(value.getType(), elementType);
  if (type == value.getType())
    return value;
  return arith::BitcastOp::create(*this, type, value);
}

Value Emitter::convertInteger(Value value, Type type) {
  return getValueOrCreateCastToIndexLike(*this, getLoc(), type, value);
}

Index Emitter::select(Value condition, IndexLike a, IndexLike b) {
  Value left = a.resolve(*this);
  Value right = b.resolve(*this);
  return index(createOrFold<arith::SelectOp>(condition, left, right));
}

Value Emitter::isNonZero(Value integer) {
  return compare(CmpIPredicate::ne, integer, zero(integer.getType()));
}

Value Emitter::allocate(Type element, ArrayRef<Index> sizes,
                        ArrayRef<int64_t> staticSizes, IntegerAttr alignment) {
  SmallVector<int64_t> shape(sizes.size(), ShapedType::kDynamic);
  llvm::append_range(shape, staticSizes);
  return memref::AllocOp::create(*this, MemRefType::get(shape, element),
                                 toValues(sizes), alignment);
}

Value Emitter::load(Value array, ArrayRef<Index> at) {
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractOp::create(*this, array, toValues(at));
  return memref::LoadOp::create(*this, array, toValues(at));
}

void Emitter::store(Value value, Value memref, ArrayRef<Index> at) {
  if (isa<VectorType>(value.getType()))
    vector::StoreOp::create(*this, value, memref, toValues(at));
  else
    memref::StoreOp::create(*this, value, memref, toValues(at));
}

void Emitter::prefetch(Value memref, ArrayRef<Index> at, unsigned locality,
                       bool forWrite) {
  memref::PrefetchOp::create(*this, memref, toValues(at), forWrite, locality,
                             /*isDataCache=*/true);
}

void Emitter::guard(Value condition, const Twine &message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(*this, condition, getStringAttr(message));
}

void Emitter::guard(Value condition, MpStatus status,
                    ArrayRef<MessagePart> message) {
  if (matchPattern(condition, m_One()))
    return;
  SmallVector<std::string> texts(1);
  SmallVector<Value> operands = {condition};
  for (const MessagePart &part : message) {
    if (!part.value) {
      texts.back() += part.text;
    } else if (auto constant = getConstantIntValue(part.value)) {
      texts.back() += std::to_string(*constant);
    } else {
      operands.push_back(convertInteger(part.value, getI64Type()));
      texts.emplace_back();
    }
  }
  // cf.assert takes nothing but its condition, so the integers travel with it.
  if (operands.size() > 1)
    condition = callMarked(kRuntimeAttr, kDetailService, getI1Type(), operands,
                           [](Emitter &, ValueRange arguments) {
                             return SmallVector<Value>{arguments.front()};
                           })
                    .front();
  auto op = cf::AssertOp::create(*this, condition, llvm::join(texts, "?"));
  op->setDiscardableAttr(kStatusAttr, getI32IntegerAttr(status));
  if (operands.size() > 1)
    op->setDiscardableAttr(
        kMessageAttr, getStrArrayAttr(llvm::to_vector_of<StringRef>(texts)));
}

void Emitter::warn(int kind, Index count) {
  callMarked(kWarningAttr, kWarningKinds[kind], {},
             convertInteger(count, getI64Type()),
             [](Emitter &inside, ValueRange arguments) {
               // A host's passes would remove an argument that has no use.
               inside.guard(inside.toIndex(arguments[0]) >= 0,
                            "a count cannot be negative");
               return SmallVector<Value>();
             });
}

ValueRange Emitter::callMarked(
    StringRef key, StringRef name, TypeRange results, ValueRange arguments,
    function_ref<SmallVector<Value>(Emitter &, ValueRange)> body) {
  auto module = getBlock()->getParent()->getParentOfType<ModuleOp>();
  FunctionType type = getFunctionType(arguments.getTypes(), results);
  for (auto function : module.getOps<func::FuncOp>())
    if (function->getDiscardableAttr(key) == getStringAttr(name) &&
        function.getFunctionType() == type)
      return func::CallOp::create(*this, function, arguments).getResults();

  Emitter inside(getLoc(), getContext());
  auto function = func::FuncOp::create(getLoc(), ("mp_" + name).str(), type);
  function.setPrivate();
  // A host's inliner would put the portable body in place of the call.
  function.setNoInline(true);
  function->setDiscardableAttr(key, getStringAttr(name));
  SymbolTable(module).insert(function);
  inside.setInsertionPointToEnd(function.addEntryBlock());
  func::ReturnOp::create(inside, body(inside, function.getArguments()));
  return func::CallOp::create(*this, function, arguments).getResults();
}

void Emitter::loop(IndexLike begin, IndexLike end, IndexLike step,
                   function_ref<void(Index)> body) {
  loop(begin, end, step, {}, [&](Index i, ValueRange) {
    body(i);
    return SmallVector<Value>();
  });
}

SmallVector<Value>
Emitter::loop(IndexLike begin, IndexLike end, IndexLike step,
              ValueRange carried,
              function_ref<SmallVector<Value>(Index, ValueRange)> body) {
  SmallVector<Value> bounds =
      toValues({begin.resolve(*this), end.resolve(*this), step.resolve(*this)});
  auto op = scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(
      *this, body(index(op.getInductionVar()), op.getRegionIterArgs()));
  return op.getResults();
}

Value Emitter::carry(IndexLike begin, IndexLike end, IndexLike step,
                     Value initial, function_ref<Value(Index, Value)> body) {
  return loop(begin, end, step, initial, [&](Index i, ValueRange before) {
    return SmallVector<Value>{body(i, before[0])};
  })[0];
}

Index Emitter::carry(IndexLike begin, IndexLike end, IndexLike step,
                     IndexLike initial,
                     function_ref<Index(Index, Index)> body) {
  return index(
      carry(begin, end, step, Value(initial.resolve(*this)),
            [&](Index i, Value before) { return body(i, index(before)); }));
}

std::pair<Index, SmallVector<Value>>
Emitter::loopWithGaps(IndexLike end, IndexLike step, ValueRange carried,
                      function_ref<SmallVector<Value>(Index, ValueRange)> body,
                      function_ref<SmallVector<Value>(Index, ValueRange)> gap) {
  auto prepend = [](Index i, SmallVector<Value> values) {
    values.insert(values.begin(), i);
    return values;
  };
  auto enter = [&](Region &region, ValueRange like) {
    Block *block = createBlock(&region, {}, like.getTypes(),
                               SmallVector<Location>(like.size(), getLoc()));
    return std::pair(index(block->getArgument(0)),
                     ValueRange(block->getArguments()).drop_front());
  };
  // The loop's result types are known only once the body is built.
  SmallVector<Value> initial = prepend(index(0), carried), passed;
  Region before;
  {
    InsertionGuard guard(*this);
    auto [i, values] = enter(before, initial);
    passed = prepend(i, body(i, values));
    scf::ConditionOp::create(*this, i + step < end, passed);
  }
  auto op = scf::WhileOp::create(*this, ValueRange(passed).getTypes(), initial);
  op.getBefore().takeBody(before);
  InsertionGuard guard(*this);
  auto [i, values] = enter(op.getAfter(), passed);
  SmallVector<Value> next = gap(i, values);
  scf::YieldOp::create(*this, prepend(i + step, next));
  return {index(op.getResult(0)), op.getResults().drop_front()};
}

void Emitter::when(Value condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  auto yieldingNothing = [](function_ref<void()> branch) {
    return [branch] {
      if (branch)
        branch();
      return SmallVector<Value>();
    };
  };
  choose(condition, {}, yieldingNothing(then), yieldingNothing(otherwise));
}

SmallVector<Value>
Emitter::choose(Value condition, TypeRange types,
                function_ref<SmallVector<Value>()> then,
                function_ref<SmallVector<Value>()> otherwise) {
  if (matchPattern(condition, m_One()))
    return then();
  if (matchPattern(condition, m_Zero()))
    return otherwise();
  auto op = scf::IfOp::create(*this, types, condition, /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.thenBlock());
  scf::YieldOp::create(*this, then());
  setInsertionPointToEnd(op.elseBlock());
  scf::YieldOp::create(*this, otherwise());
  return op.getResults();
}

static auto yieldingOne(function_ref<Value()> branch) {
  return [branch] { return SmallVector<Value>{branch()}; };
}

Value Emitter::choose(Value condition, Type type, function_ref<Value()> then,
                      function_ref<Value()> otherwise) {
  return choose(condition, type, yieldingOne(then), yieldingOne(otherwise))[0];
}

SmallVector<Value>
Emitter::computeIf(Value condition, ValueRange fallback,
                   function_ref<SmallVector<Value>()> compute) {
  return choose(condition, fallback.getTypes(), compute,
                [&] { return SmallVector<Value>(fallback); });
}

Value Emitter::computeIf(Value condition, Value fallback,
                         function_ref<Value()> compute) {
  return computeIf(condition, fallback, yieldingOne(compute))[0];
}

void Emitter::dispatch(Index value, int64_t first, int64_t last,
                       function_ref<void(int64_t)> body) {
  if (first == last)
    return body(last);
  when(
      equal(value, last), [&] { body(last); },
      [&] { dispatch(value, first, last - 1, body); });
}

void Emitter::inlineBody(Block &body) {
  body.getTerminator()->erase();
  getBlock()->getOperations().splice(getInsertionPoint(), body.getOperations());
}
