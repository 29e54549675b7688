#include "mp/Driver/JIT/Load.h"

#include "mp/Runtime/CUDA/Cuda.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Object/ObjectFile.h"

#include <dlfcn.h>

using namespace llvm;
using namespace llvm::orc;
using mlir::mp::LoadedObject;

/// Does not search the process: this library may have been loaded privately,
/// and whether a kernel links should not depend on what else the host holds.
static ExecutorAddr findSystemSymbol(StringRef name) {
  // A search of libm covers libc, which it depends on. LLVM calls libgcc for
  // some arithmetic on 128 bits.
  static std::array libraries = {dlopen("libm.so.6", RTLD_LAZY),
                                 dlopen("libgcc_s.so.1", RTLD_LAZY)};
  for (void *library : libraries)
    if (void *symbol = library ? dlsym(library, name.str().c_str()) : nullptr)
      return ExecutorAddr::fromPtr(symbol);
  return {};
}

bool mlir::mp::isSystemSymbol(StringRef name) {
  return !findSystemSymbol(name).isNull();
}

static ExecutorAddr findSymbol(StringRef name) {
  auto address = [](auto *pointer) { return ExecutorAddr::fromPtr(pointer); };
  if (name.starts_with("mp_rt_"))
    return StringSwitch<ExecutorAddr>(name)
        .Case("mp_rt_call", address(mp_rt_call))
        .Case("mp_rt_result_shapes", address(mp_rt_result_shapes))
        .Case("mp_rt_workspace_size", address(mp_rt_workspace_size))
        .Case("mp_rt_parallel_for", address(mp_rt_parallel_for))
        .Case("mp_rt_fail", address(mp_rt_fail))
        .Case("mp_rt_fail_task", address(mp_rt_fail_task))
        .Case("mp_rt_warn", address(mp_rt_warn))
        .Case("mp_rt_sort", address(mp_rt_sort))
        .Case("mp_rt_cuda_call", address(mp_rt_cuda_call))
        .Case("mp_rt_cuda_launch", address(mp_rt_cuda_launch))
        .Case("mp_rt_cuda_read", address(mp_rt_cuda_read))
        .Case("mp_rt_cuda_write", address(mp_rt_cuda_write))
        .Case("mp_rt_cuda_context_field", address(mp_rt_cuda_context_field))
        .Case("mp_rt_cuda_constant", address(mp_rt_cuda_constant))
        .Default({});
  return findSystemSymbol(name);
}

/// Fails at the first undefined symbol of `object` that `resolve` lacks.
static Error resolveImports(StringRef object,
                            function_ref<bool(StringRef)> resolve) {
  auto file = object::ObjectFile::createObjectFile({object, "kernels"});
  if (!file)
    return file.takeError();
  for (const object::SymbolRef &symbol : (*file)->symbols()) {
    Expected<uint32_t> flags = symbol.getFlags();
    if (!flags)
      return flags.takeError();
    if (!(*flags & object::SymbolRef::SF_Undefined))
      continue;
    Expected<StringRef> name = symbol.getName();
    if (!name)
      return name.takeError();
    if (*name != "_GLOBAL_OFFSET_TABLE_" && !resolve(*name))
      return createStringError("the compiled code needs '" + *name +
                               "', which is not in the mp runtime, libc, libm "
                               "or libgcc");
  }
  return Error::success();
}

Error mlir::mp::checkImports(StringRef object, const StringSet<> &ofRuntime) {
  return resolveImports(object, [&](StringRef name) {
    return ofRuntime.contains(name) || isSystemSymbol(name);
  });
}

Expected<std::unique_ptr<LoadedObject>> LoadedObject::load(StringRef object) {
  // Linking on this thread leaves no thread behind for a fork to lose.
  auto process = SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<InPlaceTaskDispatcher>());
  if (!process)
    return process.takeError();
  std::unique_ptr<LoadedObject> loaded(new LoadedObject);
  loaded->session = std::make_unique<ExecutionSession>(std::move(*process));
  ExecutionSession &session = *loaded->session;
  loaded->linker = std::make_unique<ObjectLinkingLayer>(session);

  // A failed lookup names only the symbol. Its cause arrives here.
  auto cause = std::make_shared<std::string>();
  session.setErrorReporter(
      [cause](Error error) { *cause += ": " + toString(std::move(error)); });

  // The lookup below links the object, which is not needed after that.
  auto buffer = MemoryBuffer::getMemBuffer(object, "kernels",
                                           /*RequiresNullTerminator=*/false);
  SymbolMap imports;
  auto addImport = [&](StringRef name) {
    ExecutorAddr address = findSymbol(name);
    imports[session.intern(name)] = {address, JITSymbolFlags::Exported};
    return !address.isNull();
  };
  if (Error error = resolveImports(buffer->getBuffer(), addImport))
    return error;
  JITDylib &library = session.createBareJITDylib("kernels");
  if (!imports.empty())
    if (Error error = library.define(absoluteSymbols(std::move(imports))))
      return error;
  if (Error error = loaded->linker->add(library, std::move(buffer)))
    return error;
  Expected<ExecutorSymbolDef> table = session.lookup({&library}, "mp_kernels");
  if (!table)
    return createStringError("cannot link the compiled code: " +
                             toString(table.takeError()) + *cause);
  loaded->kernels = table->getAddress().toPtr<const MpKernelTable *>();
  return loaded;
}

LoadedObject::~LoadedObject() {
  if (kernels)
    ::mp::runtime::unloadDeviceCode(*kernels);
  // The one possible error is memory that could not be unmapped.
  consumeError(session->endSession());
}
