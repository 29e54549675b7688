#include "Describe.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

Bound &Bound::add(const Formula &factor, const std::string &quantity) {
  auto same = llvm::find_if(
      result.terms, [&](const auto &term) { return term.second == quantity; });
  if (same != result.terms.end())
    same->first = same->first + factor;
  else if (!factor.is(0))
    result.terms.emplace_back(factor, quantity);
  return *this;
}

Bound &Bound::scale(const Formula &factor) {
  for (auto &term : result.terms)
    term.first = factor * term.first;
  return *this;
}

Bound &Bound::define(StringRef quantity, const Twine &meaning) {
  result.where.emplace_back(quantity, meaning.str());
  return *this;
}

Bound &Bound::require(const std::string &condition) {
  result.provided.push_back(condition);
  return *this;
}

Bound &Bound::requireAtMost(const std::string &quantity, long double limit) {
  result.limits.emplace_back(quantity, limit);
  return require(quantity + " <= " + formatRoundedDown(limit));
}

Bound &Bound::requireAtMost(const Formula &formula, long double limit) {
  if (op.length && formula.evaluate(*op.length) <= limit)
    return *this;
  return requireAtMost(formula.formatFactor(op.length), limit);
}

Bound &Bound::note(const Twine &text) {
  result.note += (result.note.empty() ? "" : " ") + text.str();
  return *this;
}

Bound &Bound::addSum(const Terms &sumTerms) {
  SumError error = SumError::get(sumTerms, op.orders);
  add(error.relative, "S").add(error.flushes ? 1 : 0, "F").add(error.absolute);
  define("F", "the part of S from products with a subnormal factor");
  if (error.tensorCoreOperand)
    note(llvm::formatv(
        "In S, a factor that is subnormal in {0} counts as {1}.",
        Type(error.tensorCoreOperand),
        formatRoundedUp(FloatFormat(error.tensorCoreOperand).smallestNormal)));
  // Sums of integers times the input come before the scales, which may be tiny.
  if (llvm::any_of(op.orders, std::mem_fn(&Summation::scalesParts)))
    define("X", "the sum of the magnitudes in the row of the input")
        .requireAtMost("X", sumTerms.acc.largest / 256);
  if (op.length && error.relative.evaluate(*op.length) >= 1)
    note("This bound is of no use: the accumulator is too narrow for so long "
         "a sum.");
  return requireAtMost("S + error", sumTerms.acc.largest);
}

Bound &Bound::narrow(Type from, Type to, StringRef mode) {
  if (holdsExactly(cast<FloatType>(to), cast<FloatType>(from)))
    return *this;
  FloatFormat source(from), target(to);
  Formula gaps = mode == "nearest_even" ? 1 : 2;
  if (target.precision < source.precision)
    scale(1 + gaps * target.unit).add(gaps * target.unit, "Y");
  if (target.smallest > source.smallest)
    add(gaps * target.underflow);
  op.roundings.push_back({name, to, mode.str()});
  return requireAtMost("Y + error", target.largest);
}

/// Whether `name` is a whole word of `formula`.
static bool mentions(StringRef formula, StringRef name) {
  SmallVector<StringRef> words;
  llvm::SplitString(formula, words, " ()*+-/,<=>");
  return llvm::is_contained(words, name);
}

void Bound::finish(bool ignoresBatch) {
  // The absolute error comes last.
  auto absolute = llvm::find_if(
      result.terms, [](const auto &term) { return term.second.empty(); });
  if (absolute != result.terms.end())
    std::rotate(absolute, absolute + 1, result.terms.end());
  SmallVector<std::string> texts;
  for (const auto &[factor, quantity] : result.terms) {
    std::string text = factor.formatFactor(op.length);
    if (text != "0")
      texts.push_back(quantity.empty() ? text
                      : text == "1" ? quantity
                                    : (text + Twine(" * ") + quantity).str());
  }
  result.name = name;
  result.error = texts.empty() ? "0" : llvm::join(texts, " + ");
  result.ignoresBatch =
      ignoresBatch && llvm::all_of(op.orders, [](const Summation &order) {
        return order.when == SumCondition::Always;
      });

  define("Y", "the magnitude of the exact result");
  std::string formulas = result.error + " " + llvm::join(result.provided, " ");
  llvm::erase_if(result.where, [&](const auto &definition) {
    return !mentions(formulas, definition.first);
  });
  op.results.push_back(std::move(result));
}

void numerics::addUnbounded(OpContract &op, StringRef result, StringRef reason,
                            bool ignoresBatch) {
  Bound(op, result).note(reason).finish(ignoresBatch);
  op.results.back().error.clear();
}

void numerics::addGradient(OpContract &op, StringRef result, Type type,
                           bool ignoresBatch) {
  if (!holdsExactly(cast<FloatType>(type), cast<FloatType>(op.accumulator)))
    op.roundings.push_back({result.str(), type});
  addUnbounded(op, result,
               "No bound is derived. The interpreter bounds it for given "
               "inputs.",
               ignoresBatch);
}

void numerics::addSumRoundings(OpContract &op, const Terms &terms) {
  auto any = [&](auto holds) { return llvm::any_of(op.orders, holds); };
  auto isIeee = [](const Summation &order) {
    return order.arithmetic != Arithmetic::TensorCores;
  };
  if ((terms.areRounded || terms.mayUnderflow) &&
      any([](const Summation &order) { return !order.fusesProducts; }))
    op.roundings.push_back({"each product", op.accumulator});
  if (any(isIeee))
    op.roundings.push_back({"each addition", op.accumulator});
  if (any(std::not_fn(isIeee)))
    op.roundings.push_back(
        {"each step of the tensor cores", op.accumulator, "hardware"});
  if (any(std::mem_fn(&Summation::scalesParts)))
    op.roundings.push_back({"each part times its scale", op.accumulator});
  if (terms.hasAddend)
    op.roundings.push_back({"the sum with its bias", op.accumulator});
}

std::optional<int64_t> numerics::getStaticLength(ArrayRef<int64_t> sizes) {
  std::optional<int64_t> count = 1;
  for (int64_t size : sizes)
    count = count && ShapedType::isStatic(size) ? llvm::checkedMul(*count, size)
                                                : std::nullopt;
  return count;
}
