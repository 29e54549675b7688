#include "mp/Analysis/Numerics/Formula.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

using namespace mlir::mp;
using Real = long double;

static bool isSmallInteger(Real number) {
  return number == std::trunc(number) && std::abs(number) < 1e7L;
}

static bool isPowerOfTwo(Real number) {
  int exponent = 0;
  return std::frexp(number, &exponent) == 0.5L;
}

static bool isShort(Real number) {
  return isSmallInteger(number) || isPowerOfTwo(number);
}

/// Not with `printf`, which follows the locale of the host process.
static std::string formatDigits(Real number, int digits) {
  if (isSmallInteger(number))
    return std::to_string(static_cast<int64_t>(number));
  if (isPowerOfTwo(number) && number != 0.5L)
    return "2**" + std::to_string(std::ilogb(number));
  std::array<char, 64> text;
  return {text.begin(), std::to_chars(text.begin(), text.end(), number,
                                      std::chars_format::general, digits)
                            .ptr};
}

static std::string formatRounded(Real number, bool up) {
  constexpr int kDigits = 4;
  // It covers the roundings of a formula's evaluation, and those here.
  constexpr Real kMargin = 1e-12L;
  if (isShort(number) || !std::isfinite(number))
    return formatDigits(number, kDigits);
  Real unit = std::pow(10.0L, std::floor(std::log10(number)) + 1 - kDigits);
  Real units = up ? std::ceil(number / unit * (1 + kMargin))
                  : std::floor(number / unit * (1 - kMargin));
  return formatDigits(units * unit, kDigits);
}

std::string mlir::mp::formatRoundedUp(Real number) {
  return formatRounded(number, /*up=*/true);
}

std::string mlir::mp::formatRoundedDown(Real number) {
  return formatRounded(number, /*up=*/false);
}

Formula::Formula(Real constant)
    : text(formatDigits(constant, /*digits=*/12)), value(constant) {}

Formula Formula::length() {
  Formula formula;
  formula.text = "K";
  formula.function = [](Real length) { return length; };
  return formula;
}

Real Formula::evaluate(int64_t length) const {
  return function ? function(static_cast<Real>(std::max<int64_t>(length, 1)))
                  : value;
}

std::string Formula::formatFactor(std::optional<int64_t> length) const {
  if (!isConstant() && !length)
    return getOperandText();
  return formatRoundedUp(evaluate(length.value_or(1)));
}

Formula Formula::combine(std::string text, const Formula &a, const Formula &b,
                         const Binary &operation) {
  Formula result;
  if (a.isConstant() && b.isConstant()) {
    result.value = operation(a.value, b.value);
    if (isShort(result.value))
      return result.value;
  } else {
    result.function = [operation, f = a.function, x = a.value, g = b.function,
                       y = b.value](Real length) {
      return operation(f ? f(length) : x, g ? g(length) : y);
    };
  }
  result.text = std::move(text);
  return result;
}

namespace mlir::mp {

Formula operator+(const Formula &a, const Formula &b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  // Integers gather at the end, so that `K - 1 + 1` reads `K`.
  auto split = [](const Formula &term) -> std::pair<std::string, int64_t> {
    if (term.isConstant() && isSmallInteger(term.value))
      return {"", static_cast<int64_t>(term.value)};
    return {term.offset ? term.text.substr(0, term.stemSize) : term.text,
            term.offset};
  };
  auto [left, leftOffset] = split(a);
  auto [right, rightOffset] = split(b);
  std::string stem =
      left + (left.empty() || right.empty() ? "" : " + ") + right;
  int64_t offset = leftOffset + rightOffset;
  std::string end =
      (offset < 0 ? " - " : " + ") + std::to_string(std::abs(offset));
  Formula sum = Formula::combine(stem + (offset ? end : ""), a, b, std::plus());
  if (sum.isConstant() && isShort(sum.value))
    return sum;
  sum.offset = offset;
  sum.stemSize = stem.size();
  sum.isSum = sum.text != "K";
  return sum;
}

Formula operator*(const Formula &a, const Formula &b) {
  if (a.is(0) || b.is(1))
    return a;
  if (b.is(0) || a.is(1))
    return b;
  return Formula::combine(a.getOperandText() + " * " + b.getOperandText(), a, b,
                          std::multiplies());
}

Formula ceilDiv(const Formula &a, int64_t b) {
  if (b == 1)
    return a;
  return Formula::combine(
      "ceil(" + a.getOperandText() + " / " + std::to_string(b) + ")", a, b,
      [](Real x, Real y) { return std::ceil(x / y); });
}

Formula min(const Formula &a, const Formula &b) {
  if (a.text == b.text)
    return a;
  return Formula::combine("min(" + a.text + ", " + b.text + ")", a, b,
                          [](Real x, Real y) { return std::min(x, y); });
}

Formula max(const Formula &a, const Formula &b) {
  if (a.text == b.text)
    return a;
  return Formula::combine("max(" + a.text + ", " + b.text + ")", a, b,
                          [](Real x, Real y) { return std::max(x, y); });
}

Formula exp(const Formula &a) {
  return Formula::combine("exp(" + a.text + ")", a, 0,
                          [](Real x, Real) { return std::exp(x); });
}

Formula expm1(const Formula &a) {
  return Formula::combine("expm1(" + a.text + ")", a, 0,
                          [](Real x, Real) { return std::expm1(x); });
}

Formula log(const Formula &a) {
  return Formula::combine("log(" + a.text + ")", a, 0,
                          [](Real x, Real) { return std::log(x); });
}

Formula ceilLog2(const Formula &a) {
  return Formula::combine("ceil(log2(" + a.text + "))", a, 0,
                          [](Real x, Real) { return std::ceil(std::log2(x)); });
}

} // namespace mlir::mp
