#include "mp-c/Compiler.h"

#include "Module.h"
#include "mp-c/Remarks.h"
#include "mp/Driver/ForkGuard.h"
#include "mp/Driver/Source/Parse.h"
#include "mp/Driver/Target.h"
#include "mp/Runtime/CUDA/Cuda.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/Twine.h"

#include <cerrno>

using namespace mlir::mp;

MpStatus MpModule::compile(llvm::StringRef source,
                           const CompileOptions &options, MpModule **module) {
  auto result = std::make_unique<MpModule>();
  llvm::StringSet<> seen;
  CompileOptions recording = options;
  recording.diagnose = [&](MpSeverity severity, const std::string &text) {
    if (severity == MP_SEVERITY_REMARK && seen.insert(text).second)
      result->remarks.push_back(text);
    options.diagnose(severity, text);
  };
  if (MpStatus status = compileAndLoad(source, recording, *result))
    return status;
  *module = result.release();
  return MP_OK;
}

MpStatus mpCompile(const char *source, size_t length,
                   const MpCompileOptions *options, MpModule **module) {
  ForkGuard guard;
  if (module)
    *module = nullptr;
  auto resolved = resolve(options, "mpCompile",
                          {{"module", module}, {"source", source || !length}});
  if (!resolved)
    return MP_ERROR_VALUE;
  return MpModule::compile({source, length}, *resolved, module);
}

MpStatus mpExplain(const char *source, size_t length,
                   const MpCompileOptions *options) {
  ForkGuard guard;
  auto resolved =
      resolve(options, "mpExplain", {{"source", source || !length}});
  return resolved ? explain({source, length}, *resolved) : MP_ERROR_VALUE;
}

MpStatus mpModuleLoad(const char *path, const MpCompileOptions *options,
                      MpModule **module) {
  ForkGuard guard;
  if (module)
    *module = nullptr;
  auto resolved =
      resolve(options, "mpModuleLoad", {{"module", module}, {"path", path}});
  if (!resolved)
    return MP_ERROR_VALUE;
  auto library = SharedLibrary::open(path);
  if (library) {
    *module = new MpModule;
    (*module)->library = std::move(*library);
    return MP_OK;
  }
  std::error_code cause;
  llvm::handleAllErrors(library.takeError(), [&](llvm::ErrorInfoBase &error) {
    resolved->emitError(llvm::Twine("cannot load ") + path + ": " +
                        error.message());
    cause = error.convertToErrorCode();
  });
  if (cause == llvm::inconvertibleErrorCode())
    return MP_ERROR_VALUE;
  errno = cause.value();
  return MP_ERROR_FILE;
}

void mpModuleDestroy(MpModule *module) {
  ForkGuard guard;
  delete module;
}

const MpKernelTable *mpModuleKernels(const MpModule *module) {
  if (!module)
    return nullptr;
  return module->library ? &module->library->getKernels()
                         : &module->code->getKernels();
}

const MpKernel *mpModuleFindKernel(const MpModule *module, const char *name) {
  const MpKernelTable *table = mpModuleKernels(module);
  if (!table || !name)
    return nullptr;
  for (const MpKernel *kernel :
       llvm::ArrayRef(table->kernels, table->num_kernels))
    if (llvm::StringRef(kernel->name) == name)
      return kernel;
  return nullptr;
}

int mpModuleWasCached(const MpModule *module) {
  return module && module->wasCached;
}

size_t mpModuleNumRemarks(const MpModule *module) {
  return module ? module->remarks.size() : 0;
}

const char *mpModuleRemark(const MpModule *module, size_t index) {
  return index < mpModuleNumRemarks(module) ? module->remarks[index].c_str()
                                            : nullptr;
}

int mpTargetRunsHere(const char *target) {
  ForkGuard guard;
  std::optional<Target> known =
      llvm::expectedToOptional(Target::get(target ? target : "host"));
  return known && known->runsHere();
}

const char *mpTargetOfCudaDevice(int32_t id) {
  ForkGuard guard;
  return NVVMTarget::findNewest(::mp::runtime::getCudaCapability(id));
}
