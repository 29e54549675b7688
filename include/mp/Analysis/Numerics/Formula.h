// Arithmetic in K, the length of a sum, that can be both evaluated and printed.

#ifndef MP_ANALYSIS_NUMERICS_FORMULA_H
#define MP_ANALYSIS_NUMERICS_FORMULA_H

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace mlir::mp {

/// Its text is a Python expression over the names of the `math` module.
class Formula {
public:
  /// An integer, a power of two, or a decimal of a few digits.
  Formula(long double constant = 0);
  static Formula length();

  /// No formula is meant for an empty sum, so a length of 0 counts as 1.
  long double evaluate(int64_t length) const;
  const std::string &getText() const { return text; }
  bool isConstant() const { return !function; }
  bool is(long double constant) const {
    return isConstant() && value == constant;
  }

  /// A number that is no less than the value, if the formula is constant or the
  /// length is known. Otherwise its text, fit to be a factor.
  std::string formatFactor(std::optional<int64_t> length) const;

  friend Formula operator+(const Formula &a, const Formula &b);
  friend Formula operator-(const Formula &a, int64_t b) { return a + -b; }
  friend Formula operator*(const Formula &a, const Formula &b);
  friend Formula ceilDiv(const Formula &a, int64_t b);
  friend Formula min(const Formula &a, const Formula &b);
  friend Formula max(const Formula &a, const Formula &b);
  friend Formula exp(const Formula &a);
  friend Formula expm1(const Formula &a);
  friend Formula log(const Formula &a);
  friend Formula ceilLog2(const Formula &a);

private:
  using Binary = std::function<long double(long double, long double)>;
  static Formula combine(std::string text, const Formula &a, const Formula &b,
                         const Binary &operation);

  std::string getOperandText() const { return isSum ? "(" + text + ")" : text; }

  std::string text;
  bool isSum = false;
  /// The integer that a sum ends with, and the size of the text before it.
  int64_t offset = 0;
  size_t stemSize = 0;
  /// Null for a constant, which is `value`.
  std::function<long double(long double)> function;
  long double value = 0;
};

/// Spells a positive number exactly if that is short, else with four digits.
std::string formatRoundedUp(long double number);
std::string formatRoundedDown(long double number);

} // namespace mlir::mp

#endif // MP_ANALYSIS_NUMERICS_FORMULA_H
