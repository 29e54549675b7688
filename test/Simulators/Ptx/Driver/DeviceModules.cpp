// The driver's entry points that load and launch kernels.

#include "Driver/Device.h"
#include "Machine/Warp.h"

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <cstring>
#include <utility>

using namespace ptxsim;

static Module &findModule(Device &device, const void *handle) {
  auto found = device.modules.find(handle);
  if (found == device.modules.end())
    fail(Status::InvalidHandle, "the module is not loaded");
  return *found->second;
}

static Kernel &findKernel(Device &device, const void *handle) {
  for (auto &[key, module] : device.modules)
    for (auto &[name, kernel] : module->kernels)
      if (&kernel == handle)
        return kernel;
  fail(Status::InvalidHandle, "the function's module is not loaded");
}

PTXSIM_EXPORT Status cuModuleLoadData(void **handle, const char *image) {
  return enter([&](Device &device) {
    std::string_view text = image;
    if (text.starts_with("\177ELF"))
      fail(Status::NoBinaryForGpu, "the simulator runs PTX, not a cubin");
    std::unique_ptr<Module> module = parseModule(text, device.heap);
    if (module->target > device.capability)
      fail(Status::InvalidPtx, "the module is for sm_", module->target,
           ", but the device is sm_", device.capability);
    *handle = module.get();
    device.modules[*handle] = std::move(module);
  });
}

PTXSIM_EXPORT Status cuGetErrorString(Status status, const char **text);

PTXSIM_EXPORT Status cuModuleLoadDataEx(void **handle, const char *image,
                                        unsigned count, const int *options,
                                        void **values) {
  enum { kErrorLog = 5, kErrorLogSize = 6 };
  Status status = cuModuleLoadData(handle, image);
  const int *end = options + count, *log = std::find(options, end, kErrorLog),
            *size = std::find(options, end, kErrorLogSize);
  const char *message = "";
  if (status != Status::Success)
    cuGetErrorString(status, &message);
  if (log != end && size != end)
    std::snprintf(static_cast<char *>(values[log - options]),
                  uint32_t(reinterpret_cast<uintptr_t>(values[size - options])),
                  "%s", message);
  return status;
}

PTXSIM_EXPORT Status cuModuleUnload(void *handle) {
  return enter([&](Device &device) {
    device.modules.erase(&findModule(device, handle));
  });
}

PTXSIM_EXPORT Status cuModuleGetFunction(void **function, void *handle,
                                         const char *name) {
  return enter([&](Device &device) {
    Module &module = findModule(device, handle);
    if (!module.kernels.contains(name))
      fail(Status::NotFound, "the module has no kernel '", name, "'");
    *function = &module.kernels[name];
  });
}

PTXSIM_EXPORT Status cuModuleGetGlobal_v2(uint64_t *address, size_t *size,
                                          void *handle, const char *name) {
  return enter([&](Device &device) {
    Module &module = findModule(device, handle);
    if (!module.globals.contains(name))
      fail(Status::NotFound, "the module has no variable '", name, "'");
    if (address)
      *address = module.globals[name].offset;
    if (size)
      *size = module.globals[name].size;
  });
}

enum { kMaxThreads = 0, kStaticShared = 1, kMaxDynamicShared = 8, kCarveout };

static uint64_t getVolume(Dim3 sizes) {
  return uint64_t(sizes[0]) * sizes[1] * sizes[2];
}

static uint64_t getThreadLimit(const Kernel &kernel) {
  return getVolume(kernel.largestBlock.value_or(Dim3{1024, 1, 1}));
}

static size_t getDynamicSharedLimit(const Kernel &kernel) {
  return kernel.dynamicSharedLimit.value_or((48 << 10) -
                                            kernel.staticSharedBytes);
}

PTXSIM_EXPORT Status cuFuncSetAttribute(void *function, int attribute,
                                        int value) {
  return enter([&](Device &device) {
    Kernel &kernel = findKernel(device, function);
    if (attribute == kCarveout)
      return;
    if (attribute != kMaxDynamicShared)
      fail(Status::InvalidValue, "unknown function attribute ", attribute);
    if (value < 0 || kernel.staticSharedBytes + value > device.getSharedLimit())
      fail(Status::InvalidValue, "a block of sm_", device.capability,
           " has at most ", device.getSharedLimit(), " bytes of shared memory");
    kernel.dynamicSharedLimit = value;
  });
}

PTXSIM_EXPORT Status cuFuncGetAttribute(int *value, int attribute,
                                        void *function) {
  return enter([&](Device &device) {
    Kernel &kernel = findKernel(device, function);
    if (attribute == kMaxThreads)
      *value = getThreadLimit(kernel);
    else if (attribute == kStaticShared)
      *value = kernel.staticSharedBytes;
    else if (attribute == kMaxDynamicShared)
      *value = getDynamicSharedLimit(kernel);
    else
      fail(Status::InvalidValue, "unknown function attribute ", attribute);
  });
}

static std::string print(Dim3 sizes) {
  return concat("[", sizes[0], ", ", sizes[1], ", ", sizes[2], "]");
}

static void checkLimits(const Launch &launch) {
  const Kernel &kernel = launch.kernel;
  constexpr Dim3 kGrid{0x7fffffff, 65535, 65535}, kBlock{1024, 1024, 64};
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] == 0 || launch.grid[axis] > kGrid[axis])
      fail(Status::InvalidValue, "the grid ", print(launch.grid),
           " is empty or exceeds ", print(kGrid));
    if (launch.block[axis] == 0 || launch.block[axis] > kBlock[axis])
      fail(Status::InvalidValue, "the block ", print(launch.block),
           " is empty or exceeds ", print(kBlock));
  }
  uint64_t limit = std::min<uint64_t>(getThreadLimit(kernel), 1024);
  if (getVolume(launch.block) > limit)
    fail(Status::InvalidValue, "the block ", print(launch.block),
         " has more than ", limit, " threads");
  if (kernel.requiredBlock && launch.block != kernel.requiredBlock)
    fail(Status::InvalidValue, kernel.name, " requires the block ",
         print(*kernel.requiredBlock));
  if (launch.dynamicSharedBytes > getDynamicSharedLimit(kernel))
    fail(Status::InvalidValue, "the launch asks for ",
         launch.dynamicSharedBytes, " bytes of dynamic shared memory, but ",
         kernel.name, " may have ", getDynamicSharedLimit(kernel));
}

static std::string printJson(const Launch &launch, Handle stream) {
  std::string sites;
  for (const Instruction &instruction : launch.kernel.instructions)
    if (const Counters &c = instruction.counters; c.executions)
      sites += concat(sites.empty() ? "[" : ",[", instruction.line, ",\"",
                      instruction.text, "\",", c.executions, ",", c.width, ",",
                      c.sharedRequests, ",", c.bankConflicts, ",",
                      c.globalRequests, ",", c.globalSectors, ",",
                      c.globalBytes, ",", c.localRequests, "]");
  return concat("{\"kernel\":\"", launch.kernel.name,
                "\",\"grid\":", print(launch.grid),
                ",\"block\":", print(launch.block), ",\"stream\":", stream,
                ",\"sites\":[", sites, "]},");
}

namespace {
/// The host's arithmetic stands in for the device's, whatever mode it was in.
struct DefaultFloatMode {
  DefaultFloatMode() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved); }
  std::fenv_t saved;
};
} // namespace

PTXSIM_EXPORT Status cuLaunchKernel(void *function, unsigned gridX,
                                    unsigned gridY, unsigned gridZ,
                                    unsigned blockX, unsigned blockY,
                                    unsigned blockZ, unsigned sharedBytes,
                                    Handle stream, void **arguments,
                                    void **extra) {
  return enter([&](Device &device) {
    device.checkStream(stream);
    Kernel &kernel = findKernel(device, function);
    Launch launch{kernel,
                  device.heap,
                  device.clock,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes,
                  {},
                  device.reversed};
    checkLimits(launch);
    if (extra || (!arguments && !kernel.parameters.empty()))
      fail(Status::InvalidValue, "the arguments must come in kernelParams");
    for (auto [offset, size] : kernel.parameters) {
      launch.parameters.resize(offset + size);
      std::memcpy(launch.parameters.data() + offset, *arguments++, size);
    }
    for (Instruction &instruction : kernel.instructions)
      instruction.counters = {};
    DefaultFloatMode floatMode;
    run(launch);
    if (device.record)
      device.record->launches += printJson(launch, stream);
  });
}
