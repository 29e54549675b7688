#include "mp/Runtime/Core/Probe.h"

#include <alloca.h>
#include <bit>
#include <cstdio>
#include <cstring>
#include <random>
#include <span>
#include <sys/mman.h>

using namespace mp;

static uint64_t draw(MpDataType type, std::mt19937_64 &bits) {
  if (type.code != MP_TYPE_BFLOAT)
    return bits();
  return std::bit_cast<uint32_t>(static_cast<float>(bits() % 15) - 7) >> 16;
}

static size_t countBytes(const MpTensor &tensor) {
  size_t bytes = tensor.dtype.bits / 8;
  for (int64_t size : std::span(tensor.shape, tensor.ndim))
    bytes *= size;
  return bytes;
}

/// Keeps the next tensor aligned for any element.
static size_t pad(size_t bytes) { return (bytes + 7) & ~size_t{7}; }

/// Lays `tensors` out from `memory` on, and draws their elements.
static void fill(std::span<MpTensor> tensors, char *memory) {
  // Every target must draw alike.
  // NOLINTNEXTLINE(bugprone-random-generator-seed)
  std::mt19937_64 bits;
  for (MpTensor &tensor : tensors) {
    size_t width = tensor.dtype.bits / 8, bytes = countBytes(tensor);
    for (size_t i = 0; i < bytes / width; ++i) {
      uint64_t element = draw(tensor.dtype, bits);
      memcpy(memory + i * width, &element, width);
    }
    tensor.data = memory;
    memory += pad(bytes);
  }
}

static MpStatus runKernel(const MpKernel &kernel, uint64_t &digest,
                          MpReport *report) {
  int32_t count = kernel.num_args + kernel.num_results;
  auto *tensors = static_cast<MpTensor *>(alloca(count * sizeof(MpTensor)));
  size_t bytes = 0;
  for (int32_t i = 0; i < count; ++i) {
    const MpTensorSpec &spec = i < kernel.num_args
                                   ? kernel.args[i]
                                   : kernel.results[i - kernel.num_args];
    tensors[i] = {.data = nullptr,
                  .device = {MP_DEVICE_CPU, 0},
                  .ndim = spec.ndim,
                  .dtype = spec.dtype,
                  .shape = const_cast<int64_t *>(spec.shape),
                  .strides = nullptr,
                  .byte_offset = 0};
    bytes += pad(countBytes(tensors[i]));
  }

  MpContext context = {};
  context.size = sizeof(context);
  context.num_threads = 1;
  context.report = report;
  size_t scratch = 0;
  if (MpStatus status = kernel.workspace_size(&context, tensors, &scratch))
    return status;
  // With a workspace, the thread keeps no block afterwards.
  void *mapping = mmap(nullptr, bytes + scratch, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return MP_ERROR_MEMORY;
  auto *memory = static_cast<char *>(mapping);
  context.workspace = memory + bytes;
  context.workspace_size = scratch;

  fill(std::span(tensors, count), memory);
  MpStatus status = kernel.call(&context, tensors, tensors + kernel.num_args);
  // FNV-1a.
  for (char byte : std::span(memory, bytes))
    digest = (digest ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  munmap(mapping, bytes + scratch);
  return status;
}

MpStatus runtime::runProbe(const MpKernelTable &kernels, uint64_t &digest,
                           MpReport *report) {
  digest = 0xCBF29CE484222325;
  for (const MpKernel *kernel : std::span(kernels.kernels, kernels.num_kernels))
    if (MpStatus status = runKernel(*kernel, digest, report))
      return status;
  return MP_OK;
}

MpStatus mp_rt_self_check(MpSelfCheck *check, const char **reason) {
  const MpProbe *end = check->probes + check->numProbes;
  // No lock, which a fork could leave behind: threads that come at once may all
  // run the probes, and the first verdict stands.
  if (!check->verdict) {
    const MpProbe *probe = check->probes;
    for (; probe != end; ++probe) {
      uint64_t digest = 0;
      MpStatus status = runtime::runProbe(*probe->kernels, digest, nullptr);
      if (status == MP_ERROR_MEMORY) {
        *reason = "there is no memory for its self-check";
        return status;
      }
      if (status != MP_OK || digest != probe->digest)
        break;
    }
    const MpProbe *none = nullptr;
    if (check->verdict.compare_exchange_strong(none, probe) && probe != end)
      fputs(probe->warning, stderr);
  }
  const MpProbe *verdict = check->verdict;
  if (verdict == end)
    return MP_OK;
  *reason = verdict->objection;
  return MP_ERROR_UNSUPPORTED;
}
