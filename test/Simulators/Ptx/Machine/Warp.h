// The state of a running launch.

#ifndef PTXSIM_WARP_H
#define PTXSIM_WARP_H

#include "Parser/Program.h"

#include <bit>

namespace ptxsim {

/// One register of a warp. Bits above its declared width are arbitrary.
using Lanes = std::array<uint64_t, 32>;

/// What a register holds where PTX leaves it undefined: a NaN in f16, bf16,
/// f32 and f64, and no valid address.
constexpr uint64_t kPoison = 0x7ffd'7ffd'7ffd'7ffd;

void forEachLane(Mask mask, auto &&visit) {
  if (mask == kAllLanes) {
    for (int lane = 0; lane < 32; ++lane)
      visit(lane);
    return;
  }
  for (; mask; mask &= mask - 1)
    visit(std::countr_zero(mask));
}

struct Launch {
  Kernel &kernel;
  Heap &heap;
  Clock &clock;
  Dim3 grid, block;
  size_t dynamicSharedBytes;
  std::vector<std::byte> parameters;
  /// Runs the last block and warp first.
  bool reversed;
};

/// Fails with the place of the first fault.
void run(Launch &launch);

bool isSpecialRegister(std::string_view name);

struct Warp {
  /// Lanes that are at one instruction.
  struct Group {
    uint32_t at;
    Mask lanes;
  };
  /// A cp.async that its thread has not waited for.
  struct Copy {
    uint32_t offset, size;
    /// How many groups the thread had committed before.
    uint32_t group;
  };

  Lanes &operator[](Register reg) const { return registers[reg]; }
  int getThread(int lane) const { return index * 32 + lane; }

  Launch &launch;
  Memory &shared, &local;
  Lanes *registers;
  int index;

  Mask alive = 0;
  std::vector<Group> groups = {};
  /// Where lanes that a branch has parted wait for each other.
  std::vector<Group> joins = {};
  std::array<std::vector<Copy>, 32> copies = {};
  std::array<uint32_t, 32> committedGroups = {};
  std::array<bool, 32> carries = {};

  Instruction *instruction = nullptr;
  /// The lane to name if the instruction fails.
  int lane = 0;
};

} // namespace ptxsim

#endif // PTXSIM_WARP_H
