#include "mp-c/Reference.h"

#include "Module.h"
#include "mp/Driver/ForkGuard.h"
#include "mp/Driver/Memory.h"
#include "mp/Driver/Source/Parse.h"
#include "mp/Driver/Target.h"
#include "mp/Reference/Check.h"

using namespace mlir;
using namespace mlir::mp;

MpStatus mpCheck(const char *source, size_t length,
                 const MpCompileOptions *options, const char *name,
                 const MpTensor *args, const MpTensor *results) {
  ForkGuard guard;
  auto resolved = resolve(options, "mpCheck",
                          {{"name", name}, {"source", source || !length}});
  if (!resolved)
    return MP_ERROR_VALUE;
  llvm::Expected<Target> target = Target::get(resolved->target);
  if (!target) {
    resolved->emitError(toString(target.takeError()));
    return MP_ERROR_VALUE;
  }

  MemoryCheck memory(*resolved);
  if (failed(memory.beforeParsing({source, length})))
    return MP_ERROR_MEMORY;
  std::unique_ptr<ParsedSource> parsed =
      ParsedSource::parse({source, length}, *resolved);
  if (!parsed)
    return MP_ERROR_COMPILE;
  auto function = parsed->getModule().lookupSymbol<func::FuncOp>(name);
  if (!function) {
    resolved->emitError(Twine("there is no function @") + name);
    return MP_ERROR_VALUE;
  }
  // The model of the target comes from lowering a copy.
  if (failed(memory.beforeUsing(parsed->getModule())))
    return MP_ERROR_MEMORY;
  // These threads end with the context, so they are no hazard to a later fork.
  // LLVM aborts if it cannot start one.
  function.getContext()->enableMultithreading(mpGetNumThreads() > 1 &&
                                              !isMemoryLimited());
  return reference::checkCall(function, args, results,
                              target->getModel(parsed->getModule()))
      .status;
}
