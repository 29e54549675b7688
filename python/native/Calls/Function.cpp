#include "Function.h"

#include "Arrays/Scalar.h"
#include "Arrays/Torch.h"
#include "MemoryLock.h"
#include "Support/Gil.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mp::python {

static thread_local bool checking = false;

bool setChecking(bool enabled) { return std::exchange(checking, enabled); }

std::vector<Function::Slot>
Function::groupSlots(std::span<const MpTensorSpec> specs) {
  std::vector<Slot> slots;
  while (!specs.empty()) {
    size_t count = 1;
    Kind kind = Kind::Array;
    if (specs[0].layout) {
      kind = Kind::Packed;
      while (count < specs.size() && specs[count].part > 0)
        ++count;
    } else if (specs[0].flags & MP_SPEC_SCALAR) {
      kind = Kind::Scalar;
    } else if (specs[0].flags & MP_SPEC_STATE) {
      kind = Kind::State;
    }
    const char *name = specs[0].name;
    slots.push_back({name && *name ? name : concat("arg", slots.size()), kind,
                     specs.first(count)});
    specs = specs.subspan(count);
  }
  return slots;
}

Function::Function(std::shared_ptr<const Module> module, const MpKernel &kernel)
    : module(std::move(module)), kernel(&kernel),
      parameters(groupSlots({kernel.args, kernel.args + kernel.num_args})),
      results(
          groupSlots({kernel.results, kernel.results + kernel.num_results})) {
  for (int32_t i = 0; i < kernel.num_results; ++i)
    numSizes += kernel.results[i].ndim;
  for (const Slot &parameter : parameters) {
    bool isState = parameter.kind == Kind::State;
    hasState |= isState;
    isCuda |= (parameter.specs[0].flags & MP_SPEC_CUDA) != 0;
    writesFloats |= isState && isFloat(parameter.specs[0].dtype);
  }
  for (const Slot &result : results) {
    isCuda |= (result.specs[0].flags & MP_SPEC_CUDA) != 0;
    writesFloats |=
        result.kind != Kind::Packed && isFloat(result.specs[0].dtype);
  }
}

std::string Function::formatSignature() const {
  auto format = [](const std::vector<Slot> &slots, bool named) {
    std::string text;
    for (const Slot &slot : slots) {
      const MpTensorSpec &spec = slot.specs[0];
      text += text.empty() ? "" : ", ";
      if (named)
        text += slot.name + ": ";
      if (slot.kind == Kind::State)
        text += "state ";
      // Packed i32s hide the storage type, but the layout's name gives it.
      bool hasWords = spec.layout && std::strchr(spec.layout, ',');
      text += hasWords ? concat("<", spec.layout, ">") : formatType(spec.dtype);
      if (slot.kind == Kind::Packed)
        text += " packed";
      else if (slot.kind != Kind::Scalar)
        text += formatShape({spec.shape, spec.shape + spec.ndim});
    }
    return "(" + text + ")";
  };
  return getName() + format(parameters, /*named=*/true) + " -> " +
         format(results, /*named=*/false);
}

void Function::checkArgumentCount(size_t count) const {
  if (count != parameters.size())
    raise(PyExc_TypeError, formatSignature(), " takes ", parameters.size(),
          " argument(s), but got ", count);
}

/// Replaces each array that the ABI cannot describe by a copy.
std::span<MpTensor> Function::describeArguments(Operands &operands,
                                                Arena &arena) const {
  std::span<MpTensor> descriptors = arena.allocate<MpTensor>(kernel->num_args);
  auto next = descriptors.begin();
  for (size_t i = 0; i < operands.size(); ++i) {
    const MpTensorSpec &spec = parameters[i].specs[0];
    const char *name = parameters[i].name.c_str();
    if (parameters[i].kind == Kind::Packed) {
      const auto &packed = *std::get<const PackedWeights *>(operands[i]);
      if (packed.getLayout() != spec.layout ||
          packed.getDescriptors().size() != parameters[i].specs.size())
        raise(PyExc_TypeError, name, " must have the layout '", spec.layout,
              "' in ", parameters[i].specs.size(), " part(s), but has '",
              packed.getLayout(), "' in ", packed.getDescriptors().size());
      requireCpuMemory(!isCuda && packed.getDeviceArray().is_valid(), name);
      next = std::ranges::copy(packed.getDescriptors(), next).out;
    } else if (parameters[i].kind == Kind::Scalar) {
      nb::handle number = std::get<nb::handle>(operands[i]);
      if (writesFloats && torch::isTensor(number) &&
          torch::needsGradient(number))
        torch::refuseGradient(getName(), name);
      *next++ = importScalar(number, spec.dtype, name, arena).describe(arena);
    } else {
      auto &array = std::get<Array>(operands[i]);
      requireCpuMemory(!isCuda && array.isOnDevice(), name);
      if (writesFloats && array.needsGradient)
        torch::refuseGradient(getName(), name);
      if (!array.isKernelReadable())
        array = array.isOnDevice() ? makeReadable(array, name, arena)
                                   : array.clone(Lifetime::Short, arena);
      *next++ = array.describe(arena);
    }
  }
  return descriptors;
}

Array Function::importOut(nb::handle object, std::span<const int64_t> shape,
                          Arena &arena) const {
  if (results.size() != 1 || results[0].kind != Kind::Array)
    raise(PyExc_TypeError, "out needs a function whose one result is an ",
          "array, but this is ", formatSignature());
  Array out = importFromAnywhere(object, "out", Access::Write, arena);
  requireCpuMemory(!isCuda && out.isOnDevice(), "out");
  MpDataType dtype = kernel->results[0].dtype;
  if (!isSameType(out.dtype, dtype))
    raise(PyExc_TypeError, "out must have the result's dtype ",
          formatType(dtype), ", but has ", formatType(out.dtype));
  if (!std::ranges::equal(out.shape, shape))
    raise(PyExc_ValueError, "out must have shape ", formatShape(shape),
          ", but has shape ", formatShape(out.shape));
  if (out.readOnly)
    raise(PyExc_ValueError, "out must be writable, but is read-only");
  if (!out.hasDistinctElements())
    raise(PyExc_ValueError, "out must have memory for each element, but its ",
          "strides let elements overlap");
  return out;
}

Function::Arrays Function::allocateResults(std::span<int64_t> sizes,
                                           const std::optional<Device> &device,
                                           Arena &arena) const {
  Arrays arrays(arena.getResource());
  arrays.reserve(kernel->num_results);
  for (const MpTensorSpec &spec :
       std::span(kernel->results, kernel->num_results)) {
    arrays.push_back(
        device && (spec.flags & MP_SPEC_CUDA)
            ? device->allocate(spec.dtype, sizes.first(spec.ndim), arena)
            : Array::allocate(spec.dtype, sizes.first(spec.ndim),
                              spec.layout ? Lifetime::Long : Lifetime::Short,
                              arena));
    sizes = sizes.subspan(spec.ndim);
  }
  return arrays;
}

Array Function::allocateWorkspace(const Device &device, const MpTensor *args,
                                  MpContext &context, Arena &arena) const {
  size_t bytes = 0;
  if (MpStatus status = kernel->workspace_size(&context, args, &bytes))
    raiseStatus(status, context.report->message);
  if (bytes == 0)
    return {};
  auto size = static_cast<int64_t>(bytes);
  Array workspace = device.allocate({MP_TYPE_UINT, 8, 1}, {&size, 1}, arena);
  context.workspace = workspace.data;
  context.workspace_size = bytes;
  return workspace;
}

void Function::run(const MpContext &context, const MpTensor *args,
                   const MpTensor *outputs, const std::optional<Device> &device,
                   Device::Stream stream) const {
  MpStatus status = MP_OK;
  {
    WithoutGil released;
    status = kernel->call(&context, args, outputs);
  }
  // A call that failed may have queued launches too.
  try {
    if (device && stream.needsWait)
      device->wait(stream);
  } catch (nb::python_error &error) {
    if (status == MP_OK || !error.matches(PyExc_Exception))
      throw;
  }
  if (status != MP_OK)
    raiseStatus(status, context.report->message);
}

Function::Arrays Function::copyState(const Operands &operands,
                                     Arena &arena) const {
  Arrays copies(arena.getResource());
  for (size_t i = 0; i < operands.size(); ++i)
    if (parameters[i].kind == Kind::State)
      copies.push_back(
          std::get<Array>(operands[i]).clone(Lifetime::Short, arena));
  return copies;
}

void Function::check(const MpTensor *args, const MpTensor *targets,
                     const Arrays &stateBefore, Arena &arena) const {
  std::vector<MpTensor> before(args, args + kernel->num_args);
  std::vector<MpTensor> after(targets, targets + kernel->num_results);
  auto copy = stateBefore.begin();
  for (int32_t i = 0; i < kernel->num_args; ++i)
    if (kernel->args[i].flags & MP_SPEC_STATE)
      after.push_back(std::exchange(before[i], copy++->describe(arena)));
  module->check(*kernel, before.data(), after.data());
}

void Function::markStateWritten(const Operands &operands) const {
  for (size_t i = 0; i < operands.size(); ++i)
    if (const auto *state = std::get_if<Array>(&operands[i]);
        parameters[i].kind == Kind::State && state->library == Library::Torch)
      torch::markWritten(state->source);
}

nb::object Function::exportResults(std::span<Array> arrays,
                                   Library library) const {
  auto exportSlot = [&](const Slot &slot) {
    std::span<Array> parts =
        arrays.subspan(slot.specs.data() - kernel->results, slot.specs.size());
    if (slot.kind == Kind::Packed)
      return nb::cast(PackedWeights(slot.specs[0].layout, parts, library));
    if (slot.kind == Kind::Scalar)
      return exportScalar(parts[0]);
    return exportArray(std::move(parts[0]), library);
  };
  if (results.empty())
    return nb::none();
  if (results.size() == 1)
    return exportSlot(results[0]);
  nb::list values;
  for (const Slot &slot : results)
    values.append(exportSlot(slot));
  return nb::tuple(values);
}

/// The library of the first array, or else of the first packed weights.
static Library chooseLibrary(const Operands &operands) {
  for (const Operand &operand : operands)
    if (const auto *array = std::get_if<Array>(&operand))
      return array->library;
  for (const Operand &operand : operands)
    if (const auto *packed = std::get_if<const PackedWeights *>(&operand))
      return (*packed)->getLibrary();
  return Library::NumPy;
}

nb::object Function::call(Operands &operands, const CallOptions &options,
                          Arena &arena) const {
  checkArgumentCount(operands.size());
  MpReport report;
  MpContext context{};
  context.size = sizeof(context);
  context.report = &report;
  torch::adoptThreadCount();
  if (module->wasLoaded())
    context.num_threads = mpGetNumThreads();

  if (anyArray(operands, [](const Array &array) {
        return array.library == Library::Torch;
      }))
    torch::refuseTracers(getName());

  std::optional<MemoryLock> lock(&operands);
  const MpTensor *given = describeArguments(operands, arena).data();
  std::optional<Device> device = isCuda ? Device::find(operands) : std::nullopt;
  auto forKernel = [&](const MpTensor *tensors, const MpTensorSpec *specs,
                       int32_t count) {
    return isCuda ? stage(tensors, {specs, specs + count},
                          device ? device->getId() : 0, arena)
                  : tensors;
  };
  const MpTensor *args = forKernel(given, kernel->args, kernel->num_args);
  std::span<int64_t> sizes = arena.allocate<int64_t>(numSizes);
  MpStatus status = kernel->result_shapes(&context, args, sizes.data());
  if (status != MP_OK)
    raiseStatus(status, report.message);

  std::optional<Array> out;
  if (!options.out.is_none())
    out = importOut(options.out, sizes, arena);
  bool inPlace = out && out->isKernelReadable() &&
                 !anyArray(operands, [&](const Array &array) {
                   return array.mayOverlap(*out);
                 });
  if (out && out->isOnDevice() && !inPlace && out->library != Library::Torch)
    raise(PyExc_ValueError,
          "out is on a CUDA device, so it must overlap no operand, be aligned, "
          "and have innermost stride 1 and no negative stride");
  if (out && out->isOnDevice() && (!device || !inPlace))
    device.emplace(*out);
  bool staysOnHost = out && !out->isOnDevice();
  Arrays fresh =
      inPlace
          ? Arrays()
          : allocateResults(sizes, staysOnHost ? std::nullopt : device, arena);
  MpTensor *targets = arena.allocate<MpTensor>(kernel->num_results).data();
  for (int32_t i = 0; i < kernel->num_results; ++i)
    targets[i] = (inPlace ? *out : fresh[i]).describe(arena);
  bool checks = options.check || checking;
  if (checks && device)
    raise(PyExc_NotImplementedError,
          "the interpreter cannot read a CUDA device: pass arrays in the CPU's "
          "memory, which the kernel copies");
  Array workspace;
  Device::Stream stream;
  if (device) {
    workspace = allocateWorkspace(*device, args, context, arena);
    std::pmr::vector<const Array *> written({out ? &*out : nullptr, &workspace},
                                            arena.getResource());
    for (const Array &result : fresh)
      written.push_back(&result);
    stream = device->joinStreams(operands, written);
    context.cuda_stream = stream.handle;
    device->deferReports(context);
    // A CUDA graph can be replayed at any time, and does not say when it ends.
    if (stream.isCapturing)
      Module::keepForEver(module);
  }
  const MpTensor *outputs =
      forKernel(targets, kernel->results, kernel->num_results);
  Arrays stateBefore = checks ? copyState(operands, arena) : Arrays();

  run(context, args, outputs, device, stream);
  if (out && out->library == Library::Torch)
    torch::markWritten(options.out);
  if (hasState)
    markStateWritten(operands);
  if (checks)
    check(given, targets, stateBefore, arena);
  lock.reset();
  if (std::string text = describeWarnings(report.warnings); !text.empty())
    warn(concat(getName(), ": ", text), options.stackLevel);
  if (device)
    device->pollWarnings(options.stackLevel);

  if (!out)
    return exportResults(fresh, chooseLibrary(operands));
  if (!inPlace && out->isOnDevice())
    out->source.attr("copy_")(fresh[0].source);
  else if (!inPlace)
    out->copyFrom(fresh[0]);
  return nb::borrow(options.out);
}

nb::object Function::call(const nb::args &arguments,
                          const CallOptions &options) const {
  checkArgumentCount(arguments.size());
  Arena arena;
  Operands operands(arena.getResource());
  operands.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    operands.push_back(importOperand(arguments[i], parameters[i].kind,
                                     parameters[i].name.c_str(), arena));
  return call(operands, options, arena);
}

} // namespace mp::python
