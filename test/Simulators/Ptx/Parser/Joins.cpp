// Post-dominators, by the iteration of Cooper, Harvey and Kennedy.

#include "Parser/Program.h"

namespace ptxsim {

void findJoins(std::vector<Instruction> &instructions) {
  constexpr uint32_t kNone = ~0u;
  uint32_t end = instructions.size();
  std::vector<std::vector<uint32_t>> successors(end), predecessors(end + 1);
  for (uint32_t at = 0; at < end; ++at) {
    const Instruction &instruction = instructions[at];
    successors[at] = instruction.targets;
    if (instruction.flow == Instruction::Exit && !instruction.guard)
      successors[at].push_back(end);
    else if (instruction.guard || instruction.flow == Instruction::Next ||
             instruction.flow == Instruction::Barrier)
      successors[at].push_back(at + 1);
    for (uint32_t successor : successors[at])
      predecessors[successor].push_back(at);
  }

  // A post-order of the reversed graph.
  std::vector<uint32_t> order, rank(end + 1, kNone), stack{end};
  rank[end] = 0;
  while (!stack.empty()) {
    std::vector<uint32_t> &unvisited = predecessors[stack.back()];
    if (unvisited.empty()) {
      rank[stack.back()] = order.size();
      order.push_back(stack.back());
      stack.pop_back();
      continue;
    }
    uint32_t next = unvisited.back();
    unvisited.pop_back();
    if (rank[next] == kNone) {
      rank[next] = 0;
      stack.push_back(next);
    }
  }

  std::vector<uint32_t> parent(end + 1, kNone);
  parent[end] = end;
  for (bool changed = true; changed;) {
    changed = false;
    for (auto at = order.rbegin() + 1; at != order.rend(); ++at) {
      uint32_t common = kNone;
      for (uint32_t other : successors[*at]) {
        if (parent[other] == kNone)
          continue;
        if (common == kNone)
          common = other;
        while (common != other) {
          uint32_t &lower = rank[common] < rank[other] ? common : other;
          lower = parent[lower];
        }
      }
      changed |= parent[*at] != common;
      parent[*at] = common;
    }
  }
  for (uint32_t at = 0; at < end; ++at)
    instructions[at].join = std::min(parent[at], end);
}

} // namespace ptxsim
