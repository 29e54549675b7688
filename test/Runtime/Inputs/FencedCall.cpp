// Calls a kernel with each of its scratch buffers beside a page that faults. In
// a usual call they share one block, where a stray access would go unseen.

#include "mp-c/Compiler.h"
#include "mp/Runtime/Core/Interface.h"

#include <cstdlib>
#include <cstring>
#include <span>
#include <sys/mman.h>
#include <vector>

constexpr size_t kPage = 4096;

static const MpKernelImpl *original;
static bool endsAtFence;
static std::span<const int64_t> bufferBytes;

static size_t roundUp(size_t bytes, size_t step) {
  return (bytes + step - 1) / step * step;
}

static MpStatus plan(MpCall *call, const MpView *args, int64_t numThreads,
                     int64_t *sizes) {
  const int64_t *first = sizes;
  for (int32_t i = 0; i < original->kernel.num_results; ++i)
    first += original->kernel.results[i].ndim;
  bufferBytes = {first, first + original->numBuffers};
  return original->plan(call, args, numThreads, sizes);
}

static MpStatus run(MpCall *call, const MpView *views, int64_t numThreads,
                    void *const *) {
  size_t total = kPage;
  for (int64_t bytes : bufferBytes)
    total += roundUp(bytes, kPage) + kPage;
  void *mapping =
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return MP_ERROR_MEMORY;
  std::vector<void *> buffers;
  char *next = static_cast<char *>(mapping) + kPage;
  for (int64_t bytes : bufferBytes) {
    size_t room = roundUp(bytes, kPage);
    if (mprotect(next, room, PROT_READ | PROT_WRITE) != 0)
      abort();
    // NaNs, for a kernel that reads what it has not written.
    memset(next, 0xFF, room);
    buffers.push_back(
        endsAtFence ? next + room - roundUp(bytes, kMpBufferAlignment) : next);
    next += room + kPage;
  }
  MpStatus status = original->run(call, views, numThreads, buffers.data());
  munmap(mapping, total);
  return status;
}

/// Calls the first kernel of `source`, on one thread at a time. `data` and
/// `shapes` are those of its dense arguments, and then of its results.
extern "C" MpStatus callFenced(const char *source, const char *target,
                               void **data, int64_t **shapes, bool atEnd) {
  MpCompileOptions options = {};
  options.size = sizeof(options);
  options.target = target;
  MpModule *module = nullptr;
  if (MpStatus status = mpCompile(source, strlen(source), &options, &module))
    return status;
  const MpKernel *kernel = mpModuleKernels(module)->kernels[0];
  std::vector<MpTensor> tensors;
  for (auto specs : {std::span(kernel->args, kernel->num_args),
                     std::span(kernel->results, kernel->num_results)})
    for (const MpTensorSpec &spec : specs)
      tensors.push_back({*data++,
                         {MP_DEVICE_CPU, 0},
                         spec.ndim,
                         spec.dtype,
                         *shapes++,
                         nullptr,
                         0});

  original = reinterpret_cast<const MpKernelImpl *>(kernel);
  endsAtFence = atEnd;
  MpKernelImpl fenced = *original;
  fenced.plan = plan;
  fenced.run = run;
  MpStatus status = mp_rt_call(&fenced, nullptr, tensors.data(),
                               tensors.data() + kernel->num_args);
  mpModuleDestroy(module);
  return status;
}
