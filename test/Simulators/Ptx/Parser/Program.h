// PTX, decoded once into closures that each act on a whole warp.

#ifndef PTXSIM_PROGRAM_H
#define PTXSIM_PROGRAM_H

#include "Machine/Memory.h"

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace ptxsim {

struct Warp;

/// A bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask(0);

/// An index into a warp's registers. Constants and special registers have one
/// too, so that an instruction has a single kind of operand.
using Register = uint32_t;

using Action = std::function<void(Warp &, Mask)>;
using Dim3 = std::array<uint32_t, 3>;

/// What one instruction did in a launch. A request is one warp's access.
struct Counters {
  uint64_t executions = 0;
  uint64_t sharedRequests = 0, bankConflicts = 0;
  uint64_t globalRequests = 0, globalSectors = 0, globalBytes = 0;
  uint64_t localRequests = 0;
  /// The bytes that each thread moves.
  uint64_t width = 0;
};

struct Instruction {
  enum Flow { Next, Branch, Barrier, Exit, Trap };

  Action run;
  Flow flow = Next;
  std::optional<Register> guard;
  bool guardNegated = false;
  /// The lanes that must all have come here before any goes on.
  std::optional<Register> members;
  /// Picks one of a branch's targets, or names a barrier.
  std::optional<Register> selector;
  std::vector<uint32_t> targets;
  /// Where lanes that part at this branch meet again.
  uint32_t join = 0;

  Counters counters;
  int line = 0;
  std::string text;
};

struct Variable {
  size_t offset, size;
};

struct Kernel {
  /// The first bytes of shared memory are the system's.
  static constexpr size_t kSharedStart = 1024;
  /// Static shared variables end before this, gaps included.
  static constexpr size_t kDynamicSharedStart = 64 << 10;

  Register getConstant(uint64_t value);

  std::string name;
  std::vector<Instruction> instructions;
  Register registerCount = 0;
  std::map<uint64_t, Register> constants;
  std::map<std::string, Register, std::less<>> specialRegisters;
  /// What float instructions write.
  std::set<Register> floatResults;
  std::vector<Variable> parameters, sharedVariables, localVariables;
  std::optional<Dim3> requiredBlock, largestBlock;
  size_t staticSharedBytes = 0;
  /// Set by cuFuncSetAttribute.
  std::optional<size_t> dynamicSharedLimit;
};

struct Module {
  explicit Module(Heap &heap) : heap(heap) {}
  Module(const Module &) = delete;
  ~Module();

  Heap &heap;
  /// Such as 80 for sm_80.
  int target = 0;
  std::map<std::string, Kernel, std::less<>> kernels;
  /// The offsets are addresses on the heap.
  std::map<std::string, Variable, std::less<>> globals;
};

std::unique_ptr<Module> parseModule(std::string_view text, Heap &heap);

/// Sets the `join` of each instruction to its immediate post-dominator.
void findJoins(std::vector<Instruction> &instructions);

} // namespace ptxsim

#endif // PTXSIM_PROGRAM_H
