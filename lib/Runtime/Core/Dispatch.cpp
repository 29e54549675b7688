// The exported functions of an ahead-of-time library: picks the code for this
// CPU, and turns named parameters into arrays of descriptors.

#include "mp/Runtime/Core/Library.h"

#include "Call.h"
#include "Cpu.h"
#include "Message.h"
#include "mp-c/Weights.h"
#include "mp/Runtime/Core/Probe.h"

#include <algorithm>
#include <alloca.h>
#include <cstring>

using namespace mp::runtime;

namespace {
/// The variant that runs here, or else the last that failed its self-check.
struct Choice {
  const MpVariant *variant = nullptr;
  MpStatus status = MP_ERROR_UNSUPPORTED;
  const char *reason = nullptr;
};
} // namespace

static Choice selectVariant(const MpLibrary &library) {
  Choice choice;
  for (const MpVariant &variant :
       std::span(library.variants, library.numVariants)) {
    if (!mayUse(variant.features))
      continue;
    MpSelfCheck *check = variant.check;
    choice.variant = &variant;
    choice.status = check ? check->run(check, &choice.reason) : MP_OK;
    // Only a verdict leads on, so that all calls get the same variant.
    if (choice.status != MP_ERROR_UNSUPPORTED)
      break;
  }
  return choice;
}

const char *mp_rt_get_target(const MpLibrary *library) {
  Choice choice = selectVariant(*library);
  return choice.status == MP_OK ? choice.variant->target : nullptr;
}

/// Fails a call that has not reached its kernel. `explain` writes the message.
template <typename Explain>
static MpStatus refuse(const MpKernel &kernel, const MpContext *context,
                       MpStatus status, Explain explain) {
  MpCall call{kernel};
  if (MpStatus other = readContext(call, context))
    return other;
  Failure failure(call, status);
  explain(failure);
  return failure;
}

static void explainCpu(Failure &failure, const MpVariant &least) {
  failure << "this CPU cannot run code for target '" << least.target
          << "', the least of this library: ";
  uint64_t missing = least.features & ~detectCpuFeatures();
  failure << (missing ? "it lacks "
                      : "the system does not let this process use AMX");
  for (const CpuFeature &feature : getCpuFeatures()) {
    if (missing & 1)
      failure << feature.name << (missing > 1 ? ", " : "");
    missing >>= 1;
  }
}

MpStatus mp_rt_dispatch(const MpLibrary *library, int64_t index, MpEntry entry,
                        const MpContext *context, const MpTensor *args,
                        void *output) {
  Choice choice = selectVariant(*library);
  if (choice.status != MP_OK) {
    const MpVariant &least = library->variants[library->numVariants - 1];
    return refuse(*least.table->kernels[index], context, choice.status,
                  [&](Failure &failure) {
                    if (choice.variant)
                      failure << "cannot run code for target '"
                              << choice.variant->target
                              << "': " << choice.reason;
                    else
                      explainCpu(failure, least);
                  });
  }
  const MpKernel &kernel = *choice.variant->table->kernels[index];
  if (entry == MpEntry::Call)
    return kernel.call(context, args, static_cast<const MpTensor *>(output));
  if (entry == MpEntry::ResultShapes)
    return kernel.result_shapes(context, args, static_cast<int64_t *>(output));
  return kernel.workspace_size(context, args, static_cast<size_t *>(output));
}

/// How many descriptors the parameter that starts at `specs` has.
static int32_t countParts(const MpTensorSpec *specs, const MpTensorSpec *end) {
  int32_t count = 1;
  while (specs->layout && specs + count < end && specs[count].part > 0)
    ++count;
  return count;
}

/// Fills in `tensors` for the arguments or the results, and steps `parameters`
/// past them.
static MpStatus describe(const MpKernel &kernel, const MpContext *context,
                         bool ofResults, void *const *&parameters,
                         MpTensor *tensors) {
  const MpTensorSpec *specs = ofResults ? kernel.results : kernel.args;
  int32_t count = ofResults ? kernel.num_results : kernel.num_args;
  for (int32_t i = 0, parts = 0; i < count; i += parts) {
    const MpTensorSpec &spec = specs[i];
    parts = countParts(&spec, specs + count);
    Operand operand{i + (ofResults ? kernel.num_args : 0)};
    void *parameter = *parameters++;
    if (!parameter)
      return refuse(kernel, context, MP_ERROR_VALUE, [&](Failure &failure) {
        failure << operand << " is a null pointer";
      });

    if (spec.layout) {
      const auto &weights = *static_cast<const MpPackedWeights *>(parameter);
      const char *layout = weights.layout ? weights.layout : "";
      if (strcmp(layout, spec.layout) != 0)
        return refuse(kernel, context, MP_ERROR_TYPE, [&](Failure &failure) {
          failure << operand << " must have the layout '" << spec.layout
                  << "', but has '" << layout << "'";
        });
      int32_t given = weights.parts ? weights.num_parts : 0;
      if (given != parts)
        return refuse(kernel, context, MP_ERROR_VALUE, [&](Failure &failure) {
          failure << operand << " must be one of " << parts << ", not of "
                  << given;
        });
      std::copy_n(weights.parts, parts, tensors + i);
    } else if (spec.flags & MP_SPEC_SCALAR) {
      tensors[i] = {
          parameter, {MP_DEVICE_CPU, 0}, 0, spec.dtype, nullptr, nullptr, 0};
    } else {
      tensors[i] = *static_cast<const MpTensor *>(parameter);
    }
  }
  return MP_OK;
}

/// Copies the sizes of each tensor that has any to the next of `shapes`.
static void scatterSizes(const MpKernel &kernel, const int64_t *sizes,
                         void *const *shapes) {
  for (const MpTensorSpec &spec :
       std::span(kernel.results, kernel.num_results)) {
    if (!spec.layout && spec.ndim > 0)
      if (auto *shape = static_cast<int64_t *>(*shapes++))
        std::copy_n(sizes, spec.ndim, shape);
    sizes += spec.ndim;
  }
}

MpStatus mp_rt_dispatch_named(const MpLibrary *library, int64_t index,
                              MpEntry entry, const MpContext *context,
                              void *const *parameters) {
  const MpKernel &kernel = *library->variants->table->kernels[index];
  auto *args = static_cast<MpTensor *>(
      alloca((kernel.num_args + kernel.num_results + 1) * sizeof(MpTensor)));
  if (MpStatus status =
          describe(kernel, context, /*ofResults=*/false, parameters, args))
    return status;

  if (entry == MpEntry::WorkspaceSize)
    return mp_rt_dispatch(library, index, entry, context, args, *parameters);
  if (entry == MpEntry::Call) {
    MpTensor *results = args + kernel.num_args;
    MpStatus status =
        describe(kernel, context, /*ofResults=*/true, parameters, results);
    return status
               ? status
               : mp_rt_dispatch(library, index, entry, context, args, results);
  }

  size_t numSizes = 1;
  for (int32_t i = 0; i < kernel.num_results; ++i)
    numSizes += kernel.results[i].ndim;
  auto *sizes = static_cast<int64_t *>(alloca(numSizes * sizeof(int64_t)));
  MpStatus status = mp_rt_dispatch(library, index, entry, context, args, sizes);
  if (status == MP_OK)
    scatterSizes(kernel, sizes, parameters);
  return status;
}
