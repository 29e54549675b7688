#include "Activation.h"

#include "mp/Analysis/Numerics/SumError.h"

#include <algorithm>
#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

/// The relative error that an approximation may have, in epsilons of its type.
static constexpr Real kBaseError = 32;
/// More for each unit of `z` in a tail `exp(-z)`, which turns the relative
/// error of the few roundings in `z` into one that is `z` times as large.
static constexpr Real kErrorPerExponent = 8;
/// Every gate has underflowed, even in f64, before x is this far below zero.
static constexpr Real kGateRange = 1024;

namespace {
/// Each smooth activation is `x * gate(x)`, with a gate that rises from 0 to 1.
struct Gate {
  Real value;
  /// The `z` of the gate's tail `exp(-z)`, for negative x.
  Real exponent;
};
} // namespace

static Gate getLogisticGate(Real t) { return {1 / (1 + std::exp(-t)), -t}; }

// `1 + erf` and `1 + tanh` cancel for negative x, and these forms do not.
static Gate getGate(Activation activation, Real x) {
  using std::numbers::pi_v, std::numbers::sqrt2_v;
  switch (activation) {
  case Activation::Gelu:
    return {std::erfc(-x / sqrt2_v<Real>) / 2, x * x / 2};
  case Activation::GeluTanh:
    return getLogisticGate(2 * std::sqrt(2 / pi_v<Real>) *
                           (x + 0.044715L * x * x * x));
  case Activation::Silu:
    return getLogisticGate(x);
  case Activation::Relu:
    break;
  }
  llvm_unreachable("not a smooth activation");
}

/// How far an approximation in `type` may be from the activation of `x`.
static Real boundApproximation(Activation activation, Real x,
                               const llvm::fltSemantics &type) {
  FloatLimits limits(type);
  Gate gate = getGate(activation, x);
  Real epsilons = kBaseError + (x < 0 ? kErrorPerExponent * gate.exponent : 0);
  // The gate, or the product, may become zero near the end of the normal range.
  Real underflow =
      4 * limits.smallestNormal * std::clamp(-x, Real(1), kGateRange);
  return epsilons * limits.epsilon * std::abs(x * gate.value) + underflow;
}

Element reference::activate(Activation activation, const Element &input) {
  if (activation == Activation::Relu)
    return applyMonotonic(input, [](const APFloat &x) {
      return llvm::maximum(x, APFloat::getZero(x.getSemantics()));
    });

  const llvm::fltSemantics &type =
      &input.value.getSemantics() == &APFloat::IEEEdouble()
          ? APFloat::IEEEdouble()
          : APFloat::IEEEsingle();
  Real x = toReal(input.value);
  auto y = static_cast<double>(x * getGate(activation, x).value);
  Element result{roundTo(type, APFloat(y))};
  if (input.allowance == kUnbounded) {
    result.allowance = kUnbounded;
  } else if (std::isfinite(x)) {
    // The kernel approximates the function at its own input. The second term
    // is the most that this adds to the error of the approximation.
    Real moved = kMaxActivationSlope * input.allowance;
    result.allowance = boundApproximation(activation, x, type) +
                       moved * (1 + 2 * kBaseError * FloatLimits(type).epsilon);
  }
  return result;
}
