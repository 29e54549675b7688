// The pass pipelines, and registration of everything that they need.

#ifndef MP_PIPELINES_PIPELINES_H
#define MP_PIPELINES_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace mlir::mp {

struct ToX86Options {
  /// "host", or an LLVM x86 CPU name.
  std::string cpu = "host";
  /// Whether a call checks the ranges that arguments declare. It then skips the
  /// guards that follow from them.
  bool checkRanges = false;
};

/// Lowers a module of mp ops and linalg on tensors to the LLVM dialect. Each
/// public function becomes a kernel of the `MpKernelTable` named `mp_kernels`.
void buildToX86Pipeline(OpPassManager &pm, const ToX86Options &options = {});

struct ToNVVMOptions {
  /// "sm_80" or a later chip.
  std::string chip = "sm_80";
  /// The program that assembles a cubin to go with the PTX, or "" for none.
  std::string ptxas = {};
  bool checkRanges = false;
};

/// The same for an NVIDIA GPU. The result is x86-64 code that launches the
/// kernels, and holds their PTX.
void buildToNVVMPipeline(OpPassManager &pm, const ToNVVMOptions &options = {});

/// Both pipelines are these stages, in this order.
enum class Stage : uint8_t {
  Legalize,
  Fuse,
  Bufferize,
  Schedule,
  Codegen,
  Plan,
  LLVM
};

struct StageOptions {
  /// A CPU as in `ToX86Options`, or with `isGpu` a chip.
  std::string target = "host";
  bool isGpu = false;
  std::string ptxas = {};
  bool checkRanges = false;
};

/// Adds the stages from `first` to `last`.
void buildStages(OpPassManager &pm, Stage first, Stage last,
                 const StageOptions &options);

/// Adds a pass that calls `run`, such as between two stages.
void addCallback(OpPassManager &pm, std::function<LogicalResult(ModuleOp)> run);

/// Adds the project's dialects and their interface models, and nothing else.
void registerOwnDialects(DialectRegistry &registry);

/// Adds those, and the upstream dialects and interface models that the
/// pipelines and their input use.
void registerDialects(DialectRegistry &registry);

/// Adds those, and our reader of torch-mlir's `tm_tensor` ops. A host that has
/// torch-mlir's own dialect cannot have both.
void registerSourceDialects(DialectRegistry &registry);

/// Makes the project's passes and pipelines known by name.
void registerPassesAndPipelines();

} // namespace mlir::mp

#endif // MP_PIPELINES_PIPELINES_H
