// What the x86 back end knows of a CPU.

#ifndef MP_CODEGEN_X86_TARGET_H
#define MP_CODEGEN_X86_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace mlir::mp {

class X86Target {
public:
  /// Describes "host" or an LLVM x86-64 CPU name. Each ":-feature" after that
  /// takes away a feature of AVX-512, VNNI or AMX, and those that build on it.
  static llvm::Expected<X86Target> get(llvm::StringRef name);

  /// The name of the target `name` without `feature`.
  static std::string without(llvm::StringRef name, llvm::StringRef feature);
  /// `name`, with the name of this machine's CPU in place of "host".
  llvm::StringRef getName() const { return name; }

  /// The CPU name and the feature string that LLVM takes.
  llvm::StringRef getCpu() const { return cpu; }
  std::string getFeatureString() const;

  bool has(llvm::StringRef feature) const;

  /// The features that code for this target may use and this machine lacks.
  std::vector<std::string> getFeaturesMissingOnHost() const;

  /// Whether a contraction fuses its f32 and f64 multiply-adds.
  bool hasFma() const { return has("fma"); }

  /// Whether vectors of `getVectorBits` have `vpdpbusd` and `vpdpwssd`.
  bool hasVnni() const {
    return has(has("avx512bw") ? "avx512vnni" : "avxvnni");
  }
  /// Whether `vdpbf16ps` is there and beats two multiply-adds.
  bool hasBf16Dot() const;
  /// Whether AMX multiplies bytes, or else bf16.
  bool hasAmx(bool ofBytes) const {
    return has(ofBytes ? "amx-int8" : "amx-bf16");
  }

  int64_t getVectorBits() const;
  int64_t getNumVectorRegisters() const;
  int64_t getL2Bytes() const;

private:
  std::string name, cpu;
  /// Sorted, without a sign.
  std::vector<std::string> enabled, disabled;
};

} // namespace mlir::mp

#endif // MP_CODEGEN_X86_TARGET_H
