#include "CudaDriver.h"

#include "../Core/Message.h"
#include "mp/Runtime/CUDA/Cuda.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>

using namespace mp::runtime;
using namespace mp::runtime::cuda;

static constinit Driver driver;
/// Why the driver cannot be used, or empty.
static char problem[512];

static const char *describe(Result result) {
  const char *text = nullptr;
  driver.getErrorString.function(result, &text);
  return text ? text : "an unknown error";
}

static void loadDriver() {
  const char *path = secure_getenv("MP_CUDA_DRIVER");
  void *library = dlopen(path && path[0] ? path : "libcuda.so.1", RTLD_NOW);
  if (!library) {
    snprintf(problem, sizeof(problem), "%s", dlerror());
    return;
  }
  auto resolve = [&](auto &entry) {
    entry.function =
        reinterpret_cast<decltype(entry.function)>(dlsym(library, entry.name));
    if (!entry.function)
      snprintf(problem, sizeof(problem),
               "the driver lacks %s, so it is too old", entry.name);
  };
  [&](auto &...entries) {
    (resolve(entries), ...);
  }(driver.init, driver.getErrorString, driver.getDevice, driver.getAttribute,
    driver.retainContext, driver.pushContext, driver.popContext,
    driver.synchronizeContext, driver.synchronizeStream, driver.isCapturing,
    driver.loadModule, driver.unloadModule, driver.getFunction,
    driver.setFunctionAttribute, driver.launch, driver.allocate, driver.free,
    driver.allocateOnStream, driver.freeOnStream, driver.copyToDevice,
    driver.copyToHost);
  if (problem[0])
    return;
  if (Result result = driver.init.function(0))
    snprintf(problem, sizeof(problem), "cuInit failed with error %d: %s",
             result, describe(result));
}

MpStatus cuda::openDriver(MpCall &call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, loadDriver);
  if (problem[0])
    return Failure(call, MP_ERROR_UNSUPPORTED)
           << "this kernel needs an NVIDIA GPU and its CUDA driver: "
           << problem;
  return MP_OK;
}

const Driver &cuda::getDriver() { return driver; }

MpStatus cuda::failInDriver(MpCall &call, const char *name, Result result) {
  return Failure(call,
                 result == kOutOfMemory ? MP_ERROR_MEMORY : MP_ERROR_DEVICE)
         << name << " failed with error " << result << ": " << describe(result);
}

MpStatus cuda::findDevice(MpCall &call, int32_t id, int &device,
                          int64_t &capability) {
  constexpr int kMajorCapability = 75, kMinorCapability = 76;
  int major = 0, minor = 0;
  if (MpStatus status = openDriver(call))
    return status;
  if (MpStatus status = check(call, &Driver::getDevice, &device, id))
    return status;
  if (MpStatus status =
          check(call, &Driver::getAttribute, &major, kMajorCapability, device))
    return status;
  MpStatus status =
      check(call, &Driver::getAttribute, &minor, kMinorCapability, device);
  capability = 10 * major + minor;
  return status;
}

int64_t mp::runtime::getCudaCapability(int32_t deviceId) {
  MpKernel none = {};
  MpCall call{none};
  int device;
  int64_t found;
  return findDevice(call, deviceId, device, found) == MP_OK ? found : 0;
}
