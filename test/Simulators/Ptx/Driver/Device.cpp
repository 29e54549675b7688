// The driver's entry points for errors, the device, contexts and streams.

#include "Driver/Device.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace ptxsim;

/// The thread's stack of contexts. The only context is the device's address.
static thread_local std::vector<void *> contexts;
static thread_local Fault lastFault;

Device &Device::get() {
  // Never destroyed, since clients free their memory as the process ends.
  static auto *device = new Device;
  return *device;
}

size_t Device::getSharedLimit() const {
  return size_t(capability == 80 ? 163 : capability == 90 ? 227 : 99) << 10;
}

void Device::checkContext() const {
  if (contexts.empty() || contexts.back() != this)
    fail(Status::InvalidContext, "the thread has no current context");
}

void Device::checkHandle(Handle handle) const {
  if (!handles.contains(handle))
    fail(Status::InvalidHandle, "no stream, event or pool has the handle ",
         handle);
}

void Device::checkStream(Handle stream) const {
  if (stream > 2)
    checkHandle(stream);
}

Handle Device::createHandle() {
  return *handles.insert(nextHandle += 16).first;
}

void Device::synchronize(std::optional<Handle> stream) {
  if (stream ? capturing.contains(*stream) : !capturing.empty())
    fail(Status::CaptureUnsupported,
         "a stream that is being captured cannot be waited for");
  if (record)
    ++record->synchronizations;
  std::erase_if(pendingCopies, [&](const PendingCopy &copy) {
    if (stream &&
        std::max<Handle>(*stream, 1) != std::max<Handle>(copy.stream, 1))
      return false;
    auto [memory, offset] = heap.resolve(copy.to, copy.bytes.size());
    std::memcpy(memory->getData() + offset, copy.bytes.data(),
                copy.bytes.size());
    return true;
  });
}

Status ptxsim::enter(Needs needs, const std::function<void(Device &)> &body) {
  try {
    Device &device = Device::get();
    std::lock_guard lock(device.mutex);
    if (needs != Needs::Nothing && !device.initialized)
      fail(Status::NotInitialized, "cuInit has not been called");
    if (needs == Needs::Context)
      device.checkContext();
    body(device);
    return Status::Success;
  } catch (const Fault &fault) {
    lastFault = fault;
    return fault.status;
  }
}

PTXSIM_EXPORT Status cuGetErrorName(Status status, const char **name) {
  constexpr std::pair<Status, const char *> kNames[] = {
      {Status::Success, "CUDA_SUCCESS"},
      {Status::InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {Status::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {Status::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
      {Status::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
      {Status::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
      {Status::NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
      {Status::InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {Status::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
      {Status::NotFound, "CUDA_ERROR_NOT_FOUND"},
      {Status::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {Status::LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT"},
      {Status::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {Status::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
      {Status::CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"}};
  *name = nullptr;
  for (auto [known, spelling] : kNames)
    if (known == status)
      *name = spelling;
  return *name ? Status::Success : Status::InvalidValue;
}

/// Gives the whole diagnosis of the thread's last fault.
PTXSIM_EXPORT Status cuGetErrorString(Status status, const char **text) {
  if (status == Status::Success || status != lastFault.status)
    return cuGetErrorName(status, text);
  *text = lastFault.message.c_str();
  return Status::Success;
}

PTXSIM_EXPORT Status cuInit(unsigned) {
  return enter(Needs::Nothing, [](Device &device) {
    const char *capability = std::getenv("PTXSIM_CAPABILITY");
    if (capability && !device.initialized)
      device.capability = int(std::strtol(capability, nullptr, 10));
    device.initialized = true;
  });
}

PTXSIM_EXPORT Status cuDriverGetVersion(int *version) {
  *version = 13000;
  return Status::Success;
}

static Status enterDevice(int ordinal,
                          const std::function<void(Device &)> &body) {
  return enter(Needs::Initialization, [&](Device &device) {
    if (ordinal != 0)
      fail(Status::InvalidDevice, "there is no device ", ordinal);
    body(device);
  });
}

PTXSIM_EXPORT Status cuDeviceGetCount(int *count) {
  return enterDevice(0, [&](Device &) { *count = 1; });
}

PTXSIM_EXPORT Status cuDeviceGet(int *result, int ordinal) {
  return enterDevice(ordinal, [&](Device &) { *result = 0; });
}

PTXSIM_EXPORT Status cuDeviceGetName(char *name, int size, int ordinal) {
  return enterDevice(ordinal, [&](Device &device) {
    std::snprintf(name, size, "Simulated sm_%d", device.capability);
  });
}

PTXSIM_EXPORT Status cuDeviceGetAttribute(int *value, int attribute,
                                          int ordinal) {
  return enterDevice(ordinal, [&](Device &device) {
    int shared = device.getSharedLimit();
    const std::map<int, int> values = {
        {1, 1024},                    // MAX_THREADS_PER_BLOCK
        {5, 0x7fffffff},              // MAX_GRID_DIM_X
        {6, 65535},                   // MAX_GRID_DIM_Y
        {7, 65535},                   // MAX_GRID_DIM_Z
        {8, 48 << 10},                // MAX_SHARED_MEMORY_PER_BLOCK
        {10, 32},                     // WARP_SIZE
        {16, device.multiprocessors}, // MULTIPROCESSOR_COUNT
        {39, 2048},                   // MAX_THREADS_PER_MULTIPROCESSOR
        {75, device.capability / 10}, // COMPUTE_CAPABILITY_MAJOR
        {76, device.capability % 10}, // COMPUTE_CAPABILITY_MINOR
        {81, shared + 1024},          // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        {97, shared},                 // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        {115, 1}};                    // MEMORY_POOLS_SUPPORTED
    if (!values.contains(attribute))
      fail(Status::InvalidValue, "unknown device attribute ", attribute);
    *value = values.at(attribute);
  });
}

PTXSIM_EXPORT Status cuDevicePrimaryCtxRetain(void **context, int ordinal) {
  return enterDevice(ordinal, [&](Device &device) { *context = &device; });
}

PTXSIM_EXPORT Status cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return enterDevice(ordinal, [](Device &) {});
}

PTXSIM_EXPORT Status cuCtxGetCurrent(void **context) {
  return enterDevice(0, [&](Device &) {
    *context = contexts.empty() ? nullptr : contexts.back();
  });
}

PTXSIM_EXPORT Status cuCtxSetCurrent(void *context) {
  return enterDevice(0, [&](Device &) {
    if (!contexts.empty())
      contexts.pop_back();
    if (context)
      contexts.push_back(context);
  });
}

PTXSIM_EXPORT Status cuCtxPushCurrent_v2(void *context) {
  return enterDevice(0, [&](Device &) { contexts.push_back(context); });
}

PTXSIM_EXPORT Status cuCtxPopCurrent_v2(void **context) {
  return enter([&](Device &) {
    if (context)
      *context = contexts.back();
    contexts.pop_back();
  });
}

PTXSIM_EXPORT Status cuCtxGetDevice(int *ordinal) {
  return enter([&](Device &) { *ordinal = 0; });
}

PTXSIM_EXPORT Status cuCtxGetId(void *, unsigned long long *id) {
  return enterDevice(0, [&](Device &) { *id = 1; });
}

PTXSIM_EXPORT Status cuCtxSynchronize() {
  return enter([](Device &device) { device.synchronize(std::nullopt); });
}

static Status create(Handle *handle) {
  return enter([&](Device &device) { *handle = device.createHandle(); });
}

static Status destroy(Handle handle) {
  return enter([&](Device &device) {
    device.checkHandle(handle);
    device.handles.erase(handle);
    device.events.erase(handle);
  });
}

PTXSIM_EXPORT Status cuStreamCreate(Handle *stream, unsigned) {
  return create(stream);
}

PTXSIM_EXPORT Status cuStreamDestroy_v2(Handle stream) {
  return destroy(stream);
}

PTXSIM_EXPORT Status cuStreamSynchronize(Handle stream) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    device.synchronize(stream);
  });
}

/// Makes waits fail, and cuStreamIsCapturing say so. Launches still run at
/// once.
PTXSIM_EXPORT Status ptxsimSetCapturing(Handle stream, bool capturing) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    if (capturing)
      device.capturing.insert(stream);
    else
      device.capturing.erase(stream);
  });
}

PTXSIM_EXPORT Status cuStreamIsCapturing(Handle stream, int *status) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    *status = device.capturing.contains(stream);
  });
}

PTXSIM_EXPORT Status cuStreamWaitEvent(Handle stream, Handle event, unsigned) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    device.checkHandle(event);
  });
}

PTXSIM_EXPORT Status cuEventCreate(Handle *event, unsigned) {
  return create(event);
}

PTXSIM_EXPORT Status cuEventDestroy_v2(Handle event) { return destroy(event); }

PTXSIM_EXPORT Status cuEventRecord(Handle event, Handle stream) {
  return enter([&](Device &device) {
    device.checkHandle(event);
    device.checkStream(stream);
    device.events[event] = stream;
  });
}

PTXSIM_EXPORT Status cuEventSynchronize(Handle event) {
  return enter([&](Device &device) {
    device.checkHandle(event);
    if (device.events.contains(event))
      device.synchronize(device.events[event]);
  });
}

PTXSIM_EXPORT Status cuMemPoolCreate(Handle *pool, const void *) {
  return create(pool);
}

PTXSIM_EXPORT Status cuMemPoolDestroy(Handle pool) { return destroy(pool); }

PTXSIM_EXPORT Status cuDeviceGetDefaultMemPool(Handle *pool, int ordinal) {
  return enterDevice(ordinal, [&](Device &device) {
    static Handle defaultPool = device.createHandle();
    *pool = defaultPool;
  });
}

PTXSIM_EXPORT Status cuMemPoolSetAttribute(Handle pool, int, void *) {
  return enterDevice(0, [&](Device &device) { device.checkHandle(pool); });
}

/// Exchanges the device's settings with those given.
PTXSIM_EXPORT Status ptxsimSwapSettings(int *capability, int *multiprocessors,
                                        bool *reversed) {
  return enter(Needs::Initialization, [&](Device &device) {
    std::swap(*capability, device.capability);
    std::swap(*multiprocessors, device.multiprocessors);
    std::swap(*reversed, device.reversed);
  });
}

PTXSIM_EXPORT Status ptxsimStartCounting() {
  return enter(Needs::Nothing,
               [](Device &device) { device.record = Record(); });
}

/// Gives JSON, which lasts until the next call.
PTXSIM_EXPORT Status ptxsimStopCounting(const char **json) {
  return enter(Needs::Nothing, [&](Device &device) {
    static std::string text;
    Record record = device.record.value_or(Record());
    device.record.reset();
    if (!record.launches.empty())
      record.launches.pop_back();
    text = concat("{\"synchronizations\":", record.synchronizations,
                  ",\"allocations\":", record.allocations, ",\"launches\":[",
                  record.launches, "]}");
    *json = text.c_str();
  });
}
