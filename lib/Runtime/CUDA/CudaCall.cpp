#include "CudaCall.h"

#include "../Core/Message.h"
#include "CudaDriver.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <pthread.h>

using namespace mp::runtime;
using namespace mp::runtime::cuda;

/// An `MpDeviceCode` on one device. `MpDeviceCode::loaded` heads a list of
/// them.
struct MpDeviceModule {
  MpDeviceModule *next;
  const MpDeviceCode *code;
  int32_t deviceId;
  Handle context, module;

  // The two arrays follow the record.
  Handle *getFunctions() { return reinterpret_cast<Handle *>(this + 1); }
  void **getConstants() { return getFunctions() + code->numFunctions; }
};

/// Held while a list of modules changes.
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static MpDeviceModule *findModule(const MpDeviceCode &code, int32_t deviceId) {
  auto *module = static_cast<MpDeviceModule *>(
      __atomic_load_n(code.loaded, __ATOMIC_ACQUIRE));
  while (module && module->deviceId != deviceId)
    module = module->next;
  return module;
}

static MpStatus popContext(MpCall &call) {
  Handle context;
  return check(call, &Driver::popContext, &context);
}

/// The context is never released, as the CUDA runtime's is not: that could
/// destroy it under memory of the caller's.
static void destroyModule(MpCall &call, MpDeviceModule *module) {
  if (module->module &&
      check(call, &Driver::pushContext, module->context) == MP_OK) {
    check(call, &Driver::synchronizeContext);
    for (int64_t i = 0; i < module->code->numConstants; ++i)
      if (void *constant = module->getConstants()[i])
        check(call, &Driver::free, constant);
    check(call, &Driver::unloadModule, module->module);
    popContext(call);
  }
  free(module);
}

static MpStatus loadFunctions(MpCall &call, MpDeviceModule &module) {
  constexpr int kMaxDynamicSharedBytes = 8;
  const MpDeviceCode &code = *module.code;
  // A cubin fits one family of devices, and needs a driver as new as its ptxas.
  if (!code.cubin ||
      getDriver().loadModule.function(&module.module, code.cubin) != kSuccess) {
    module.module = nullptr;
    if (MpStatus status =
            check(call, &Driver::loadModule, &module.module, code.ptx))
      return status;
  }
  for (int64_t i = 0; i < code.numFunctions; ++i) {
    Handle &function = module.getFunctions()[i];
    if (MpStatus status = check(call, &Driver::getFunction, &function,
                                module.module, code.functions[i].name))
      return status;
    if (MpStatus status =
            check(call, &Driver::setFunctionAttribute, function,
                  kMaxDynamicSharedBytes,
                  static_cast<int>(code.functions[i].sharedBytes)))
      return status;
  }
  return MP_OK;
}

static MpStatus loadConstants(MpCall &call, MpDeviceModule &module) {
  const MpDeviceCode &code = *module.code;
  Handle stream = call.context.cuda_stream;
  for (int64_t i = 0; i < code.numConstants; ++i) {
    auto [data, bytes] = code.constants[i];
    void *&constant = module.getConstants()[i];
    if (bytes == 0)
      continue;
    if (MpStatus status = check(call, &Driver::allocate, &constant, bytes))
      return status;
    if (MpStatus status =
            check(call, &Driver::copyToDevice, constant, data, bytes, stream))
      return status;
  }
  // The next call may be on another stream.
  return code.numConstants ? check(call, &Driver::synchronizeStream, stream)
                           : MP_OK;
}

static MpStatus load(MpCall &call, MpDeviceModule &module) {
  int device;
  int64_t capability;
  if (MpStatus status = findDevice(call, module.deviceId, device, capability))
    return status;
  if (capability < module.code->capability)
    return Failure(call, MP_ERROR_UNSUPPORTED)
           << "this kernel was compiled for sm_" << module.code->capability
           << ", but CUDA device " << module.deviceId << " is sm_"
           << capability;
  if (MpStatus status =
          check(call, &Driver::retainContext, &module.context, device))
    return status;
  if (MpStatus status = check(call, &Driver::pushContext, module.context))
    return status;
  MpStatus status = loadFunctions(call, module);
  if (!status)
    status = loadConstants(call, module);
  MpStatus popped = popContext(call);
  return status ? status : popped;
}

static MpStatus addModule(MpCall &call, const MpDeviceCode &code,
                          int32_t deviceId) {
  auto *module = static_cast<MpDeviceModule *>(
      calloc(1, sizeof(MpDeviceModule) +
                    (code.numFunctions + code.numConstants) * sizeof(Handle)));
  if (!module)
    return Failure(call, MP_ERROR_MEMORY) << "no memory to load the kernel";
  *module = {static_cast<MpDeviceModule *>(*code.loaded), &code, deviceId,
             nullptr, nullptr};
  if (MpStatus status = load(call, *module)) {
    destroyModule(call, module);
    return status;
  }
  __atomic_store_n(code.loaded, module, __ATOMIC_RELEASE);
  return MP_OK;
}

static void *allocateOnStream(void *allocator, size_t bytes, size_t) {
  auto &call = *static_cast<MpCall *>(allocator);
  void *memory = nullptr;
  return check(call, &Driver::allocateOnStream, &memory, bytes,
               call.context.cuda_stream)
             ? nullptr
             : memory;
}

static void freeOnStream(void *allocator, void *memory) {
  auto &call = *static_cast<MpCall *>(allocator);
  check(call, &Driver::freeOnStream, memory, call.context.cuda_stream);
}

/// A graph replays the launches alone, so what the host updates, such as a step
/// count, would stand still.
static MpStatus checkCapture(MpCall &call) {
  for (int64_t i = 0; i < call.kernel.num_args; ++i) {
    if (!call.isWritten(i) || (call.getSpec(i).flags & MP_SPEC_CUDA))
      continue;
    int capturing = 0;
    if (MpStatus status = check(call, &Driver::isCapturing,
                                call.context.cuda_stream, &capturing))
      return status;
    if (!capturing)
      return MP_OK;
    return Failure(call, MP_ERROR_UNSUPPORTED)
           << "this call cannot be captured in a CUDA graph, as the host "
              "updates "
           << Operand{i} << " and a replay would not";
  }
  return MP_OK;
}

MpStatus DeviceScope::enter(const MpDeviceCode &code) {
  int32_t deviceId = std::max(call.deviceId, 0);
  if (!findModule(code, deviceId)) {
    pthread_mutex_lock(&loading);
    MpStatus status =
        findModule(code, deviceId) ? MP_OK : addModule(call, code, deviceId);
    pthread_mutex_unlock(&loading);
    if (status)
      return status;
  }
  MpDeviceModule *module = findModule(code, deviceId);
  if (MpStatus status = check(call, &Driver::pushContext, module->context))
    return status;
  call.deviceModule = module;
  if (MpContext &context = call.context; !context.allocate) {
    context.allocate = allocateOnStream;
    context.deallocate = freeOnStream;
    context.allocator = &call;
  }
  return checkCapture(call);
}

void DeviceScope::leave() { popContext(call); }

MpStatus mp_rt_cuda_launch(MpCall *call, int64_t function, int64_t blocks,
                           int64_t threads, void **parameters) {
  if (blocks == 0)
    return MP_OK;
  MpDeviceModule &module = *call->deviceModule;
  return check(*call, &Driver::launch, module.getFunctions()[function], blocks,
               1, 1, threads, 1, 1,
               module.code->functions[function].sharedBytes,
               call->context.cuda_stream, parameters, nullptr);
}

MpStatus mp_rt_cuda_read(MpCall *call, void *host, const void *device,
                         int64_t bytes) {
  Handle stream = call->context.cuda_stream;
  if (MpStatus status =
          check(*call, &Driver::copyToHost, host, device, bytes, stream))
    return status;
  return check(*call, &Driver::synchronizeStream, stream);
}

MpStatus mp_rt_cuda_write(MpCall *call, void *device, const void *host,
                          int64_t bytes) {
  if (bytes == 0)
    return MP_OK;
  return check(*call, &Driver::copyToDevice, device, host, bytes,
               call->context.cuda_stream);
}

int64_t mp_rt_cuda_context_field(MpCall *call, int64_t offset) {
  int64_t word;
  memcpy(&word, reinterpret_cast<char *>(&call->context) + offset,
         sizeof(word));
  return word;
}

void *mp_rt_cuda_constant(MpCall *call, int64_t constant) {
  return call->deviceModule->getConstants()[constant];
}

void mp::runtime::unloadDeviceCode(const MpKernelTable &kernels) {
  if (kernels.num_kernels == 0)
    return;
  // The kernels of a table share their code.
  const auto *impl = reinterpret_cast<const MpKernelImpl *>(*kernels.kernels);
  if (!impl->deviceCode)
    return;
  pthread_mutex_lock(&loading);
  auto *module = static_cast<MpDeviceModule *>(
      __atomic_exchange_n(impl->deviceCode->loaded, nullptr, __ATOMIC_ACQ_REL));
  pthread_mutex_unlock(&loading);
  MpCall call{impl->kernel};
  while (module) {
    MpDeviceModule *next = module->next;
    destroyModule(call, module);
    module = next;
  }
}
