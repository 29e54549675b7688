#include "Probe.h"

#include "mp/Compiler/Compiler.h"

#include "llvm/ADT/APFloat.h"

#include <cstring>
#include <numeric>
#include <random>

using namespace llvm;
using namespace mlir::mp;

/// The bytes of each argument and result of each kernel.
using Buffers = std::vector<std::vector<char>>;

static uint64_t draw(MpDataType type, size_t position, std::mt19937_64 &bits) {
  if (type.code != MP_TYPE_FLOAT && type.code != MP_TYPE_BFLOAT)
    return bits();
  int64_t most = type.bits == 32 ? 127 : 7;
  APFloat value(static_cast<float>(
      position % 16 == 0 ? most
                         : static_cast<int64_t>(bits() % (2 * most)) - most));
  bool losesInfo = false;
  if (type.bits == 16)
    value.convert(type.code == MP_TYPE_BFLOAT ? APFloat::BFloat()
                                              : APFloat::IEEEhalf(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  return value.bitcastToAPInt().getZExtValue();
}

static Error call(const MpKernel &kernel, Buffers &buffers) {
  // Both targets must draw alike.
  // NOLINTNEXTLINE(bugprone-random-generator-seed)
  std::mt19937_64 bits;
  auto describe = [&](const MpTensorSpec &spec) {
    size_t width = spec.dtype.bits / 8;
    std::vector<char> &bytes = buffers.emplace_back(std::accumulate(
        spec.shape, spec.shape + spec.ndim, width, std::multiplies()));
    for (size_t i = 0; i < bytes.size() / width; ++i) {
      uint64_t element = draw(spec.dtype, i, bits);
      std::memcpy(&bytes[i * width], &element, width);
    }
    return MpTensor{.data = bytes.data(),
                    .device = {MP_DEVICE_CPU, 0},
                    .ndim = spec.ndim,
                    .dtype = spec.dtype,
                    .shape = const_cast<int64_t *>(spec.shape),
                    .strides = nullptr,
                    .byte_offset = 0};
  };
  auto args = map_to_vector(ArrayRef(kernel.args, kernel.num_args), describe);
  auto results =
      map_to_vector(ArrayRef(kernel.results, kernel.num_results), describe);

  MpReport report = {};
  MpContext context = {};
  context.size = sizeof(context);
  context.num_threads = 1;
  context.report = &report;
  if (kernel.call(&context, args.data(), results.data()) != MP_OK)
    return createStringError(Twine("its check failed to run: ") +
                             report.message);
  return Error::success();
}

static Error run(StringRef source, StringRef target, StringRef cacheDirectory,
                 Buffers &buffers) {
  std::string problem;
  CompileOptions options;
  options.target = target;
  options.sourceName = "self-check";
  options.cacheDirectory = cacheDirectory;
  options.diagnose = [&](MpSeverity severity, const std::string &text) {
    if (severity == MP_SEVERITY_ERROR)
      problem = text;
  };
  JitModule module;
  if (compileUnchecked(source, options, module) != MP_OK)
    return createStringError("its check failed to compile: " + problem);
  const MpKernelTable &table = module.code->getKernels();
  for (const MpKernel *kernel : ArrayRef(table.kernels, table.num_kernels))
    if (Error error = call(*kernel, buffers))
      return error;
  return Error::success();
}

Error mlir::mp::runProbe(StringRef source, StringRef target,
                         StringRef cacheDirectory) {
  Buffers expected, found;
  if (Error error = run(source, "x86-64", cacheDirectory, expected))
    return error;
  if (Error error = run(source, target, cacheDirectory, found))
    return error;
  if (found != expected)
    return createStringError("its results differ from those of portable code");
  return Error::success();
}
