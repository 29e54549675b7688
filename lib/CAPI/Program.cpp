#include "mp-c/Program.h"

#include "Module.h"
#include "mp/Driver/ForkGuard.h"
#include "mp/Driver/Memory.h"
#include "mp/Driver/Source/Parse.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

#include <mutex>

using namespace mlir;
using namespace mlir::mp;

struct MpProgram {
  CompileOptions options;
  std::unique_ptr<ParsedSource> parsed;
  /// The parsed module, or what passes have made of it.
  ModuleOp module;
  OwningOpRef<ModuleOp> transformed;
};

MpStatus mpParse(const char *source, size_t length,
                 const MpCompileOptions *options, MpProgram **program) {
  ForkGuard guard;
  if (program)
    *program = nullptr;
  auto resolved =
      resolve(options, "mpParse",
              {{"program", program}, {"source", source || !length}});
  if (!resolved)
    return MP_ERROR_VALUE;
  if (failed(MemoryCheck(*resolved).beforeParsing({source, length})))
    return MP_ERROR_MEMORY;
  auto parsed = ParsedSource::parse({source, length}, *resolved);
  if (!parsed)
    return MP_ERROR_COMPILE;
  ModuleOp module = parsed->getModule();
  *program = new MpProgram{*resolved, std::move(parsed), module, {}};
  return MP_OK;
}

void mpProgramDestroy(MpProgram *program) {
  ForkGuard guard;
  delete program;
}

static void registerKnownPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerTransformsPasses();
    registerLinalgPasses();
    // The host may have done so, and a pipeline is registered only once.
    if (!PassPipelineInfo::lookup("mp-to-x86"))
      registerPassesAndPipelines();
  });
}

MpStatus mpProgramRunPasses(MpProgram *program, const char *pipeline) {
  ForkGuard guard;
  if (!program)
    return MP_ERROR_VALUE;
  if (!pipeline)
    return refuseNull(program->options, "mpProgramRunPasses", "pipeline");
  MemoryCheck memory(program->options);
  if (failed(memory.beforeUsing(program->module)))
    return MP_ERROR_MEMORY;
  registerKnownPasses();
  auto pm = PassManager::on<ModuleOp>(program->module.getContext(),
                                      OpPassManager::Nesting::Implicit);
  std::string problem;
  llvm::raw_string_ostream os(problem);
  if (failed(parsePassPipeline(pipeline, pm, os))) {
    program->options.emitError(StringRef(problem).rtrim());
    return MP_ERROR_VALUE;
  }
  OwningOpRef<ModuleOp> copy = program->module.clone();
  checkBeforePasses(pm,
                    [&](Operation *root) { return memory.beforeUsing(root); });
  if (failed(pm.run(*copy)))
    return memory.getStatus();
  program->module = *copy;
  program->transformed = std::move(copy);
  return MP_OK;
}

static MpStatus encode(const MpProgram &program, MpEncoding encoding,
                       std::string &bytes) {
  ForkGuard guard;
  ModuleOp module = program.module;
  if (failed(MemoryCheck(program.options).beforeUsing(module)))
    return MP_ERROR_MEMORY;
  llvm::raw_string_ostream os(bytes);
  if (encoding == MP_ENCODING_TEXT)
    module.print(os);
  else if (failed(writeBytecodeToFile(module, os)))
    return MP_ERROR_COMPILE;
  return MP_OK;
}

MpStatus mpProgramWrite(const MpProgram *program, MpEncoding encoding,
                        void (*write)(void *, const char *, size_t),
                        void *user) {
  if (!program)
    return MP_ERROR_VALUE;
  if (!write)
    return refuseNull(program->options, "mpProgramWrite", "write");
  if (encoding != MP_ENCODING_TEXT && encoding != MP_ENCODING_BYTECODE) {
    program->options.emitError("mpProgramWrite: unknown encoding " +
                               Twine(encoding));
    return MP_ERROR_VALUE;
  }
  std::string bytes;
  if (MpStatus status = encode(*program, encoding, bytes))
    return status;
  write(user, bytes.data(), bytes.size());
  return MP_OK;
}

MpStatus mpProgramCompile(const MpProgram *program, MpModule **module) {
  ForkGuard guard;
  if (module)
    *module = nullptr;
  if (!program)
    return MP_ERROR_VALUE;
  if (!module)
    return refuseNull(program->options, "mpProgramCompile", "module");
  // Bytecode keeps the locations, and is what the cache takes as its key.
  std::string bytes;
  if (MpStatus status = encode(*program, MP_ENCODING_BYTECODE, bytes))
    return status;
  return MpModule::compile(bytes, program->options, module);
}
