// Runs blocks one after another, and each warp from barrier to barrier.

#include "Machine/Fault.h"
#include "Machine/Warp.h"

#include <algorithm>

namespace ptxsim {

/// A warp that executes this many instructions between barriers is taken to
/// hang. One that spins on another warp's flag does, since warps take turns.
constexpr uint64_t kInstructionLimit = 1 << 27;

namespace {
struct Position {
  Dim3 thread, block, blockIndex, grid;
  uint32_t lane, warp, dynamicSharedBytes;
};
} // namespace

static std::optional<uint32_t> readSpecialRegister(std::string_view name,
                                                   const Position &position) {
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    int axis = name.back() - 'x';
    name.remove_suffix(2);
    if (name == "%tid")
      return position.thread[axis];
    if (name == "%ntid")
      return position.block[axis];
    if (name == "%ctaid")
      return position.blockIndex[axis];
    if (name == "%nctaid")
      return position.grid[axis];
    return std::nullopt;
  }
  Mask own = 1u << position.lane, below = own - 1;
  const std::pair<std::string_view, uint32_t> values[] = {
      {"%laneid", position.lane},
      {"%warpid", position.warp},
      {"WARP_SZ", 32},
      {"%lanemask_eq", own},
      {"%lanemask_lt", below},
      {"%lanemask_le", below | own},
      {"%lanemask_ge", ~below},
      {"%lanemask_gt", ~(below | own)},
      {"%dynamic_smem_size", position.dynamicSharedBytes}};
  for (auto [spelling, value] : values)
    if (name == spelling)
      return value;
  return std::nullopt;
}

bool isSpecialRegister(std::string_view name) {
  return readSpecialRegister(name, {}).has_value();
}

static Dim3 delinearize(uint64_t index, Dim3 sizes) {
  return {uint32_t(index % sizes[0]), uint32_t(index / sizes[0] % sizes[1]),
          uint32_t(index / sizes[0] / sizes[1])};
}

/// Whether lanes that this group needs are still elsewhere.
static bool mustWait(const Warp &warp, const Warp::Group &group) {
  Mask needed = 0;
  for (const Warp::Group &join : warp.joins)
    if (join.at == group.at && join.lanes & group.lanes)
      needed |= join.lanes;
  if (auto members = warp.launch.kernel.instructions[group.at].members)
    forEachLane(group.lanes,
                [&](int lane) { needed |= Mask(warp[*members][lane]); });
  return needed & warp.alive & ~group.lanes;
}

/// Takes in the other lanes at this instruction, and says whether to go on.
static bool gather(Warp &warp, Warp::Group &group) {
  std::erase_if(warp.groups, [&](const Warp::Group &other) {
    group.lanes |= other.at == group.at ? other.lanes : 0;
    return other.at == group.at;
  });
  if (mustWait(warp, group))
    return false;
  std::erase_if(warp.joins, [&](const Warp::Group &join) {
    return join.at == group.at && join.lanes & group.lanes;
  });
  return true;
}

static void branch(Warp &warp, Warp::Group &group, Mask taken) {
  const Instruction &instruction = *warp.instruction;
  if (taken == group.lanes && !instruction.selector) {
    group.at = instruction.targets[0];
    return;
  }
  Warp::Group join{instruction.join, group.lanes};
  if (std::ranges::none_of(warp.joins, [&](const Warp::Group &outer) {
        return outer.at == join.at && !(join.lanes & ~outer.lanes);
      }))
    warp.joins.push_back(join);
  if (instruction.selector)
    forEachLane(taken, [&](int lane) {
      uint32_t index = warp[*instruction.selector][lane];
      if (index >= instruction.targets.size())
        fail(Status::LaunchFailed, "the branch has no target ", index);
      warp.groups.push_back({instruction.targets[index], 1u << lane});
    });
  else
    warp.groups.push_back({instruction.targets[0], taken});
  group.lanes &= ~taken;
}

/// Finds lanes that can go on. Joins only keep a warp together where they can,
/// so they give way to an instruction that needs the lanes waiting at one.
static Warp::Group takeRunnableGroup(Warp &warp) {
  for (;; warp.joins.pop_back()) {
    auto found = std::ranges::find_if(
        warp.groups, [&](const auto &group) { return !mustWait(warp, group); });
    if (found != warp.groups.end()) {
      Warp::Group group = *found;
      warp.groups.erase(found);
      return group;
    }
    if (warp.joins.empty())
      fail(Status::LaunchFailed, "deadlock: the lanes of this warp wait for ",
           "each other at different instructions");
  }
}

/// Runs until the warp has ended, or has passed a barrier, which it returns.
static std::optional<uint32_t> runToBarrier(Warp &warp) {
  Instruction *instructions = warp.launch.kernel.instructions.data();
  Warp::Group group{0, 0};
  for (uint64_t count = 0; warp.alive; ++count) {
    if (count == kInstructionLimit)
      fail(Status::LaunchTimeout, "the warp hangs");
    if (!group.lanes)
      group = takeRunnableGroup(warp);
    Instruction &instruction = instructions[group.at];
    warp.instruction = &instruction;
    warp.lane = std::countr_zero(group.lanes);
    if (warp.groups.empty()) {
      warp.joins.clear();
    } else if (!gather(warp, group)) {
      warp.groups.push_back(group);
      group.lanes = 0;
      continue;
    }

    ++group.at;
    Mask active = group.lanes;
    if (instruction.guard) {
      Mask holds = 0;
      for (int lane = 0; lane < 32; ++lane)
        holds |= Mask(warp[*instruction.guard][lane] & 1) << lane;
      active &= instruction.guardNegated ? ~holds : holds;
      if (!active)
        continue;
    }
    ++instruction.counters.executions;
    switch (instruction.flow) {
    case Instruction::Next:
      instruction.run(warp, active);
      break;
    case Instruction::Branch:
      branch(warp, group, active);
      break;
    case Instruction::Barrier:
      if (active != warp.alive)
        fail(Status::LaunchFailed, "only some lanes execute the barrier");
      warp.groups.push_back(group);
      return warp[*instruction.selector][warp.lane];
    case Instruction::Exit:
      warp.alive &= ~active;
      group.lanes &= ~active;
      break;
    case Instruction::Trap:
      fail(Status::LaunchFailed, "the kernel trapped");
    }
  }
  return std::nullopt;
}

static void startWarp(Warp &warp, Dim3 blockIndex) {
  const Launch &launch = warp.launch;
  int threads = launch.block[0] * launch.block[1] * launch.block[2];
  warp.alive = kAllLanes >> std::max(0, warp.getThread(32) - threads);
  warp.groups = {{0, warp.alive}};
  for (std::vector<Warp::Copy> &copies : warp.copies)
    copies.clear();
  for (uint32_t lane = 0; lane < 32; ++lane) {
    Position position{delinearize(warp.getThread(lane), launch.block),
                      launch.block,
                      blockIndex,
                      launch.grid,
                      lane,
                      uint32_t(warp.index),
                      uint32_t(launch.dynamicSharedBytes)};
    for (const auto &[name, reg] : launch.kernel.specialRegisters)
      warp[reg][lane] = *readSpecialRegister(name, position);
  }
}

static void runBlock(std::vector<Warp> &warps, Dim3 index) {
  for (Warp &warp : warps)
    startWarp(warp, index);
  for (bool running = true; running;) {
    std::optional<uint32_t> awaited;
    for (Warp &warp : warps) {
      try {
        std::optional<uint32_t> barrier = runToBarrier(warp);
        if (barrier && awaited && barrier != awaited)
          fail(Status::LaunchFailed,
               "deadlock: warps wait at different barriers");
        awaited = barrier ? barrier : awaited;
      } catch (const Fault &fault) {
        fail(fault.status, fault.message, " (", warp.launch.kernel.name,
             ", block ", index[0], ",", index[1], ",", index[2], ", thread ",
             warp.getThread(warp.lane), ", line ", warp.instruction->line, ": ",
             warp.instruction->text, ")");
      }
    }
    running = awaited.has_value();
    warps[0].launch.clock.synchronizeBlock();
  }
}

/// Makes the variables unwritten in each of `copies` equal parts of memory.
static void resetVariables(Memory &memory, size_t copies,
                           const std::vector<Variable> &variables) {
  for (auto [offset, size] : variables)
    for (size_t copy = 0; copy < copies; ++copy)
      std::fill_n(memory.getStates() + memory.size / copies * copy + offset,
                  size, Memory::Unwritten);
}

static size_t getEnd(const std::vector<Variable> &variables) {
  return variables.empty() ? 0
                           : variables.back().offset + variables.back().size;
}

void run(Launch &launch) {
  const Kernel &kernel = launch.kernel;
  size_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  std::vector<Variable> sharedVariables = kernel.sharedVariables;
  if (launch.dynamicSharedBytes)
    sharedVariables.push_back(
        {Kernel::kDynamicSharedStart, launch.dynamicSharedBytes});
  Memory shared(Memory::Shared, getEnd(sharedVariables));
  Memory local(Memory::Local, getEnd(kernel.localVariables) * threads);
  for (Memory *memory : {&shared, &local})
    std::fill_n(memory->getStates(), memory->size, Memory::Gap);

  // Kept between launches, since fresh pages cost more than a small kernel.
  static std::vector<Lanes> registers;
  Lanes poison;
  poison.fill(kPoison);
  int warpCount = (threads + 31) / 32;
  registers.assign(size_t(warpCount) * kernel.registerCount, poison);
  std::vector<Warp> warps;
  for (int i = 0; i < warpCount; ++i) {
    warps.push_back({launch, shared, local,
                     registers.data() + size_t(i) * kernel.registerCount,
                     launch.reversed ? warpCount - 1 - i : i});
    for (auto [value, reg] : kernel.constants)
      warps.back()[reg].fill(value);
  }

  launch.clock.startLaunch();
  uint64_t blocks = uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2];
  for (uint64_t i = 0; i < blocks; ++i) {
    launch.clock.startBlock();
    resetVariables(shared, 1, sharedVariables);
    resetVariables(local, threads, kernel.localVariables);
    runBlock(warps,
             delinearize(launch.reversed ? blocks - 1 - i : i, launch.grid));
  }
}

} // namespace ptxsim
