#include "Kernel.h"

#include "mp-c/Cuda.h"

#include "mp/Reference/Descriptors.h"

#include <chrono>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

void Descriptors::appendPart(SharedTensor part) {
  descriptors.push_back(reference::describe(*part));
  parts.push_back(std::move(part));
}

void Descriptors::appendValue(Type type, SharedTensor value, StringRef label) {
  for (const SharedTensor &part :
       orFail(reference::splitIntoParts(type, std::move(value)), label + ": "))
    appendPart(part);
}

SmallVector<SharedTensor>
Descriptors::getValues(ArrayRef<Parameter> parameters) const {
  SmallVector<SharedTensor> values;
  const MpTensor *next = descriptors.data();
  for (const Parameter &parameter : parameters)
    values.push_back(orFail(reference::readValue(parameter.type, next),
                            parameter.label + " "));
  return values;
}

Kernel Kernel::compile(llvm::MemoryBufferRef source, const std::string &name,
                       const Options &flags) {
  std::string sourceName = source.getBufferIdentifier().str();
  MpCompileOptions options{};
  options.size = sizeof(options);
  options.target = flags.target.c_str();
  options.check_ranges = flags.checkRanges;
  options.source_is_terminated = 1;
  options.source_name = sourceName.c_str();
  options.diagnose = [](void *, MpSeverity, const char *message) {
    llvm::errs() << StringRef(message).rtrim('\n') << '\n';
  };
  MpModule *module = nullptr;
  if (mpCompile(source.getBufferStart(), source.getBufferSize(), &options,
                &module) != MP_OK)
    exitWithFailure();

  Kernel compiled;
  compiled.module.reset(module);
  compiled.kernel = mpModuleFindKernel(module, name.c_str());
  compiled.numThreads =
      flags.numThreads != 0 ? flags.numThreads.getValue() : mpGetNumThreads();
  if (!compiled.kernel)
    fail("@{0} did not become a kernel", name);
  return compiled;
}

MpContext Kernel::makeContext(MpReport &report) const {
  MpContext context{};
  context.size = sizeof(context);
  context.num_threads = numThreads;
  context.report = &report;
  return context;
}

/// Prints the cause of a failure.
static bool hasFailed(MpStatus status, const MpReport &report) {
  if (status != MP_OK)
    printError() << report.message << '\n';
  return status != MP_OK;
}

/// Asks a CUDA kernel to copy the tensors to the device itself.
static SmallVector<MpTensor> stage(const Descriptors &tensors,
                                   const MpTensorSpec *specs) {
  SmallVector<MpTensor> staged = llvm::to_vector(tensors.descriptors);
  for (auto [i, tensor] : llvm::enumerate(staged))
    if (specs[i].flags & MP_SPEC_CUDA)
      tensor.device.type = MP_DEVICE_CUDA_STAGED;
  return staged;
}

Descriptors Kernel::copyState(const Descriptors &args) const {
  Descriptors copy;
  for (auto [i, part] : llvm::enumerate(args.parts))
    if (kernel->args[i].flags & MP_SPEC_STATE)
      copy.appendPart(
          share(orFail(part->copyAs(part->getElementType()), "the state's ")));
    else
      copy.appendPart(part);
  return copy;
}

std::optional<Execution> Kernel::run(const Descriptors &given,
                                     ArrayRef<Parameter> results) const {
  Descriptors args = copyState(given);
  SmallVector<TensorPattern> parts;
  for (const Parameter &result : results)
    if (!isa<MemRefType>(result.type))
      parts.append(reference::getPartPatterns(result.type));
  assert(std::ssize(args.descriptors) == kernel->num_args &&
         std::ssize(parts) == kernel->num_results);

  MpReport report{};
  MpContext context = makeContext(report);
  SmallVector<int64_t> sizes;
  for (const TensorPattern &part : parts)
    sizes.append(part.shape);
  if (hasFailed(kernel->result_shapes(
                    &context, stage(args, kernel->args).data(), sizes.data()),
                report))
    return std::nullopt;

  Execution execution;
  ArrayRef<int64_t> rest = sizes;
  for (const TensorPattern &part : parts) {
    auto tensor =
        Tensor::create(part.elementType, rest.take_front(part.shape.size()));
    if (!tensor) {
      printError() << "a result's " << toString(tensor.takeError()) << '\n';
      return std::nullopt;
    }
    // All ones are a NaN, so that an element that the kernel skips shows.
    llvm::fill(tensor->getBytes(), '\xff');
    execution.results.appendPart(share(std::move(*tensor)));
    rest = rest.drop_front(part.shape.size());
  }
  if (hasFailed(kernel->call(&context, stage(args, kernel->args).data(),
                             stage(execution.results, kernel->results).data()),
                report))
    return std::nullopt;
  for (auto [i, part] : llvm::enumerate(args.parts))
    if (kernel->args[i].flags & MP_SPEC_STATE)
      execution.results.appendPart(part);
  llvm::copy(report.warnings, execution.warnings.begin());
  return execution;
}

Timing Kernel::time(const Descriptors &given,
                    const Descriptors &results) const {
  using Clock = std::chrono::steady_clock;
  constexpr auto kMinDuration = std::chrono::milliseconds(500);
  constexpr size_t kMinRuns = 5;

  Descriptors args = copyState(given);
  MpReport report{};
  MpContext context = makeContext(report);
  if (hasFailed(kernel->workspace_size(&context, args.descriptors.data(),
                                       &context.workspace_size),
                report))
    exitWithFailure();
  std::vector<char> workspace(context.workspace_size);
  context.workspace = workspace.data();

  std::vector<double> seconds;
  Clock::time_point end = Clock::now() + kMinDuration;
  while (seconds.size() < kMinRuns || Clock::now() < end) {
    Clock::time_point start = Clock::now();
    MpStatus status = kernel->call(&context, args.descriptors.data(),
                                   results.descriptors.data());
    std::chrono::duration<double> elapsed = Clock::now() - start;
    if (hasFailed(status, report))
      exitWithFailure();
    seconds.push_back(elapsed.count());
  }
  llvm::sort(seconds);
  return Timing{seconds[seconds.size() / 2], seconds.front(), seconds.size(),
                numThreads};
}
