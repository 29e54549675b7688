// A radix sort from the lowest digit up. Threads divide the words by position,
// so no distribution of keys can unbalance them.

#include "Call.h"

#include <algorithm>
#include <bit>
#include <cstring>

constexpr int64_t kMaxDigitBits = std::countr_zero(uint64_t{kMpSortCounters});
constexpr int64_t kMinWordsPerTask = 8192;

namespace {
/// One pass, which moves the words into the order of one digit.
struct Pass {
  uint64_t *from, *to;
  int64_t count, numTasks;
  int64_t *counters;
  int64_t shift = 0;
  uint64_t mask = 0;

  int64_t getBegin(int64_t task) const {
    return task * (count / numTasks) + std::min(task, count % numTasks);
  }
  int64_t *getCounters(int64_t task) const {
    return counters + task * kMpSortCounters;
  }
};
} // namespace

// Each task copies the pass, which its stores could otherwise alias.

static void countDigits(void *closure, int64_t task) {
  const Pass pass = *static_cast<Pass *>(closure);
  int64_t *counters = pass.getCounters(task);
  std::fill_n(counters, pass.mask + 1, 0);
  for (int64_t i = pass.getBegin(task), end = pass.getBegin(task + 1); i < end;
       ++i)
    ++counters[pass.from[i] >> pass.shift & pass.mask];
}

/// Turns each count into the position of that task's first such word.
static void placeDigits(const Pass &pass) {
  int64_t position = 0;
  for (uint64_t digit = 0; digit <= pass.mask; ++digit)
    for (int64_t task = 0; task < pass.numTasks; ++task) {
      int64_t count = pass.getCounters(task)[digit];
      pass.getCounters(task)[digit] = position;
      position += count;
    }
}

static void moveWords(void *closure, int64_t task) {
  const Pass pass = *static_cast<Pass *>(closure);
  int64_t *positions = pass.getCounters(task);
  for (int64_t i = pass.getBegin(task), end = pass.getBegin(task + 1); i < end;
       ++i) {
    uint64_t word = pass.from[i];
    pass.to[positions[word >> pass.shift & pass.mask]++] = word;
  }
}

static void copyWords(void *closure, int64_t task) {
  const Pass pass = *static_cast<Pass *>(closure);
  int64_t begin = pass.getBegin(task), end = pass.getBegin(task + 1);
  memcpy(pass.to + begin, pass.from + begin, (end - begin) * sizeof(uint64_t));
}

void mp_rt_sort(MpCall *call, uint64_t *words, uint64_t *spare, int64_t count,
                int64_t low, int64_t high, int64_t *counters) {
  if (count < 2)
    return;
  int64_t numTasks = std::clamp<int64_t>(count / kMinWordsPerTask, 1,
                                         call->context.num_threads);
  Pass pass{words, spare, count, numTasks, counters};
  // More counters than words would cost more than another pass.
  int64_t maxBits = std::clamp<int64_t>(
      std::bit_width(static_cast<uint64_t>(count)), 4, kMaxDigitBits);
  for (pass.shift = low; pass.shift < high;) {
    int64_t rest = high - pass.shift;
    int64_t numPasses = (rest + maxBits - 1) / maxBits;
    int64_t bits = (rest + numPasses - 1) / numPasses;
    pass.mask = (uint64_t{1} << bits) - 1;
    mp_rt_parallel_for(call, numTasks, countDigits, &pass);
    placeDigits(pass);
    mp_rt_parallel_for(call, numTasks, moveWords, &pass);
    std::swap(pass.from, pass.to);
    pass.shift += bits;
  }
  if (pass.from != words)
    mp_rt_parallel_for(call, numTasks, copyWords, &pass);
}
