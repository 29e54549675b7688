// The entry points of every kernel: check, plan, allocate, run.

#include "Call.h"

#include "../CUDA/CudaCall.h"
#include "../CUDA/CudaStaging.h"
#include "../Threads/Threads.h"
#include "Descriptors.h"
#include "FloatMode.h"
#include "Message.h"
#include "Scratch.h"

#include <algorithm>
#include <alloca.h>
#include <cstring>

using namespace mp::runtime;

/// A context that claims to be larger was never initialized.
constexpr size_t kMaxContextSize = 4096;

MpStatus mp::runtime::readContext(MpCall &call, const MpContext *given) {
  MpContext &context = call.context;
  if (given) {
    size_t size = given->size;
    // With such a size, not even the report can be trusted.
    if (size == 0 || size % alignof(MpContext) != 0 || size > kMaxContextSize)
      return MP_ERROR_VALUE;
    if (size >= sizeof(MpContext))
      context = *given;
    else
      memcpy(&context, given, size);
    if (MpReport *report = context.report) {
      memset(report->warnings, 0, sizeof(report->warnings));
      report->message[0] = '\0';
    }
    for (size_t i = sizeof(MpContext); i < size; ++i)
      if (reinterpret_cast<const char *>(given)[i] != 0)
        return Failure(call, MP_ERROR_UNSUPPORTED)
               << "the context sets a field at byte " << i
               << ", but this runtime knows only the first "
               << sizeof(MpContext);
  }
  if (!context.allocate != !context.deallocate)
    return Failure(call, MP_ERROR_VALUE)
           << "the context must set both allocate and deallocate, or neither";
  if (!context.workspace && context.workspace_size != 0)
    return Failure(call, MP_ERROR_VALUE)
           << "the context has a workspace_size of " << context.workspace_size
           << ", but its workspace is null";
  if (context.num_threads < 0)
    return Failure(call, MP_ERROR_VALUE)
           << "the context's num_threads must be 0 or more, but is "
           << context.num_threads;
  context.num_threads = resolveNumThreads(context.num_threads);
  return MP_OK;
}

static int64_t sumRanks(const MpTensorSpec *specs, int32_t count) {
  int64_t sum = 0;
  for (int32_t i = 0; i < count; ++i)
    sum += specs[i].ndim;
  return sum;
}

static uint64_t padBuffer(uint64_t bytes) {
  return (bytes + kMpBufferAlignment - 1) & ~(kMpBufferAlignment - 1);
}

namespace {
/// The steps of a call. Its arrays lie on the entry point's stack, and their
/// size depends on the kernel's signature alone.
class Frame {
public:
  explicit Frame(const MpKernelImpl &impl)
      : impl(impl), kernel(impl.kernel), call{impl.kernel},
        numViews(kernel.num_args + kernel.num_results),
        numArgSizes(sumRanks(kernel.args, kernel.num_args)),
        numResultSizes(sumRanks(kernel.results, kernel.num_results)) {}

  size_t getStackBytes() const {
    return numViews * (sizeof(MpView) + sizeof(Extent)) +
           (numArgSizes + 2 * numResultSizes) * sizeof(int64_t) +
           impl.numBuffers * (sizeof(int64_t) + sizeof(void *));
  }

  /// Checks the context and the arguments, and runs the kernel's plan.
  MpStatus prepare(void *stack, const MpContext *context, const MpTensor *args,
                   bool needsData);

  // Each of these follows `prepare`.
  template <bool IsCuda>
  MpStatus run(const MpTensor *args, const MpTensor *results);
  MpStatus getResultShapes(int64_t *sizes);
  MpStatus getWorkspaceBytes(size_t *bytes);

private:
  MpStatus checkState();
  MpStatus checkResults(const MpTensor *results);
  MpStatus sumBuffers(size_t &bytes);
  MpStatus checkWorkspaceIsDisjoint(size_t bytes);
  MpStatus runWithScratch(size_t bytes);
  MpStatus runOnDevice(const MpTensor *args, const MpTensor *results,
                       size_t bytes);

  const MpKernelImpl &impl;
  const MpKernel &kernel;
  MpCall call;
  DefaultFloatMode floatMode;
  int64_t numViews, numArgSizes, numResultSizes;

  Extent *extents = nullptr;
  int64_t *strides = nullptr;
  int64_t *plan = nullptr;
  void **buffers = nullptr;
  bool isIdle = false;
};
} // namespace

MpStatus Frame::prepare(void *stack, const MpContext *context,
                        const MpTensor *args, bool needsData) {
  call.views = static_cast<MpView *>(stack);
  extents = reinterpret_cast<Extent *>(call.views + numViews);
  strides = reinterpret_cast<int64_t *>(extents + numViews);
  plan = strides + numArgSizes + numResultSizes;
  buffers = reinterpret_cast<void **>(plan + numResultSizes + impl.numBuffers);

  if (MpStatus status = readContext(call, context))
    return status;
  if (!args && kernel.num_args > 0)
    return Failure(call, MP_ERROR_VALUE) << "the array of arguments is null";
  int64_t *nextStrides = strides;
  for (int32_t i = 0; i < kernel.num_args; ++i) {
    const MpTensorSpec &spec = kernel.args[i];
    if (MpStatus status = makeView(call, i, args[i], spec.shape,
                                   needsData || (spec.flags & MP_SPEC_SCALAR),
                                   nextStrides, extents[i]))
      return status;
    nextStrides += spec.ndim;
  }

  if (MpStatus status =
          impl.plan(&call, call.views, call.context.num_threads, plan))
    return status;
  isIdle = impl.onlyWritesResults != 0;
  int64_t *sizes = plan;
  for (int32_t i = 0; i < kernel.num_results; ++i) {
    if (MpStatus status = checkSizes(call, kernel.num_args + i, sizes))
      return status;
    int64_t *end = sizes + kernel.results[i].ndim;
    isIdle = isIdle && std::find(sizes, end, 0) != end;
    sizes = end;
  }
  if (isIdle)
    std::fill_n(plan + numResultSizes, impl.numBuffers, 0);
  return MP_OK;
}

MpStatus Frame::checkState() {
  for (int32_t i = 0; i < kernel.num_args; ++i)
    if (call.isWritten(i))
      if (MpStatus status = checkDisjoint(call, i, extents))
        return status;
  return MP_OK;
}

MpStatus Frame::checkResults(const MpTensor *results) {
  if (!results && kernel.num_results > 0)
    return Failure(call, MP_ERROR_VALUE) << "the array of results is null";
  int64_t offset = 0;
  for (int32_t i = 0; i < kernel.num_results; ++i) {
    int64_t position = kernel.num_args + i;
    if (MpStatus status = makeView(
            call, position, results[i], plan + offset, /*needsData=*/true,
            strides + numArgSizes + offset, extents[position]))
      return status;
    if (MpStatus status = checkDisjoint(call, position, extents))
      return status;
    offset += results[i].ndim;
  }
  return MP_OK;
}

MpStatus Frame::sumBuffers(size_t &bytes) {
  // Low enough that padding cannot wrap, here or in the allocator.
  constexpr uint64_t kLimit = uint64_t{1} << 62;
  bytes = 0;
  for (int64_t i = 0; i < impl.numBuffers; ++i) {
    bytes += padBuffer(std::min<uint64_t>(plan[numResultSizes + i], kLimit));
    if (bytes >= kLimit)
      return Failure(call, MP_ERROR_OVERFLOW)
             << "the scratch memory for these sizes is too large to address";
  }
  return MP_OK;
}

MpStatus Frame::checkWorkspaceIsDisjoint(size_t bytes) {
  auto begin = reinterpret_cast<uintptr_t>(call.context.workspace);
  Extent workspace{begin, begin + getWorkspaceSize(bytes)};
  for (int64_t i = 0; i < numViews; ++i)
    if (workspace.overlaps(extents[i]))
      return Failure(call, MP_ERROR_VALUE)
             << "the workspace must not overlap " << Operand{i};
  return MP_OK;
}

template <bool IsCuda>
MpStatus Frame::run(const MpTensor *args, const MpTensor *results) {
  size_t bytes;
  if (MpStatus status = checkState())
    return status;
  if (MpStatus status = checkResults(results))
    return status;
  if (MpStatus status = sumBuffers(bytes))
    return status;
  if constexpr (!IsCuda)
    return runWithScratch(bytes);
  else if (MpStatus status = runOnDevice(args, results, bytes))
    return status;
  // Giving back memory or the context may have failed.
  return call.failed ? MP_ERROR_DEVICE : MP_OK;
}

MpStatus Frame::runOnDevice(const MpTensor *args, const MpTensor *results,
                            size_t bytes) {
  cuda::DeviceScope device(call);
  if (MpStatus status = device.enter(*impl.deviceCode))
    return status;
  cuda::Staging staging(call, args, results, extents);
  if (MpStatus status = staging.upload())
    return status;
  if (MpStatus status = runWithScratch(bytes))
    return status;
  return staging.download();
}

MpStatus Frame::runWithScratch(size_t bytes) {
  if (isIdle)
    return MP_OK;
  Scratch scratch(call);
  if (MpStatus status = scratch.acquire(bytes))
    return status;
  if (call.context.workspace)
    if (MpStatus status = checkWorkspaceIsDisjoint(bytes))
      return status;

  char *next = scratch.getMemory();
  for (int64_t i = 0; i < impl.numBuffers; ++i) {
    buffers[i] = next;
    next += padBuffer(plan[numResultSizes + i]);
  }
  return impl.run(&call, call.views, call.context.num_threads, buffers);
}

MpStatus Frame::getResultShapes(int64_t *sizes) {
  if (!sizes && numResultSizes > 0)
    return Failure(call, MP_ERROR_VALUE) << "the array for the sizes is null";
  std::copy_n(plan, numResultSizes, sizes);
  return MP_OK;
}

MpStatus Frame::getWorkspaceBytes(size_t *bytes) {
  if (!bytes)
    return Failure(call, MP_ERROR_VALUE) << "the pointer for the size is null";
  size_t sum;
  if (MpStatus status = sumBuffers(sum))
    return status;
  *bytes = getWorkspaceSize(sum);
  return MP_OK;
}

/// A template, so that a library for the CPU links nothing of CUDA.
template <bool IsCuda>
static MpStatus callKernel(const MpKernelImpl *kernel, const MpContext *context,
                           const MpTensor *args, const MpTensor *results) {
  Frame frame(*kernel);
  void *stack = alloca(frame.getStackBytes());
  MpStatus status = frame.prepare(stack, context, args, /*needsData=*/true);
  return status ? status : frame.run<IsCuda>(args, results);
}

MpStatus mp_rt_call(const MpKernelImpl *kernel, const MpContext *context,
                    const MpTensor *args, const MpTensor *results) {
  return callKernel<false>(kernel, context, args, results);
}

MpStatus mp_rt_cuda_call(const MpKernelImpl *kernel, const MpContext *context,
                         const MpTensor *args, const MpTensor *results) {
  return callKernel<true>(kernel, context, args, results);
}

MpStatus mp_rt_result_shapes(const MpKernelImpl *kernel,
                             const MpContext *context, const MpTensor *args,
                             int64_t *sizes) {
  Frame frame(*kernel);
  void *stack = alloca(frame.getStackBytes());
  MpStatus status = frame.prepare(stack, context, args, /*needsData=*/false);
  return status ? status : frame.getResultShapes(sizes);
}

MpStatus mp_rt_workspace_size(const MpKernelImpl *kernel,
                              const MpContext *context, const MpTensor *args,
                              size_t *bytes) {
  Frame frame(*kernel);
  void *stack = alloca(frame.getStackBytes());
  MpStatus status = frame.prepare(stack, context, args, /*needsData=*/false);
  return status ? status : frame.getWorkspaceBytes(bytes);
}
