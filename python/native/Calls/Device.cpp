#include "Device.h"

#include "Arrays/NumPy.h"
#include "Support/Gil.h"

#include "mp-c/Compiler.h"
#include "mp-c/Cuda.h"

#include <map>

namespace mp::python {

static nb::object getHelper(const char *name,
                            const char *module = "mp_mlir._cuda") {
  return nb::module_::import_(module).attr(name);
}

/// The object that holds `operand` on a device, and that device; or null.
static std::pair<nb::handle, int32_t> locate(const Operand &operand) {
  if (const auto *array = std::get_if<Array>(&operand);
      array && array->isOnDevice())
    return {array->source, array->device.id};
  if (const auto *packed = std::get_if<const PackedWeights *>(&operand))
    return {(*packed)->getDeviceArray(),
            (*packed)->getDescriptors()[0].device.id};
  return {nb::handle(), 0};
}

std::optional<Device> Device::find(const Operands &operands) {
  for (const Operand &operand : operands)
    if (auto [object, id] = locate(operand); object.is_valid())
      return Device(object, id);
  return std::nullopt;
}

nb::handle Device::getTarget() const {
  // A dispatcher finds a kernel fastest by the address of its target.
  static std::map<int32_t, nb::handle> targets;
  nb::handle &target = targets[id];
  if (target.is_valid())
    return target;
  const char *name = mpTargetOfCudaDevice(id);
  if (!name)
    raise(getCompileError(), "the arrays are on CUDA device ", id,
          ", but there is no driver for it, or it is older than sm_80");
  return target = nb::str(name).release();
}

Device::Stream Device::joinStreams(const Operands &operands,
                                   std::span<const Array *const> others) const {
  // The kernel refuses what is on another device.
  nb::list arrays;
  auto add = [&](const Array *array) {
    if (array && array->isOnDevice() && array->device.id == id)
      arrays.append(array->source);
  };
  for (const Operand &operand : operands) {
    add(std::get_if<Array>(&operand));
    if (const auto *packed = std::get_if<const PackedWeights *>(&operand);
        packed && locate(operand).second == id)
      for (const nb::object &part : (*packed)->getDeviceArrays())
        if (part.is_valid())
          arrays.append(part);
  }
  for (const Array *array : others)
    add(array);
  auto joined =
      nb::cast<nb::tuple>(callPython(getHelper("join_streams"), arrays));
  return {PyLong_AsVoidPtr(nb::object(joined[0]).ptr()),
          nb::cast<bool>(joined[1]), nb::cast<bool>(joined[2])};
}

void Device::wait(Stream stream) const {
  callPython(getHelper("wait"), id, reinterpret_cast<uintptr_t>(stream.handle));
}

void Device::deferReports(MpContext &context) const {
  nb::object records =
      callPython(getHelper("get_addresses", "mp_mlir._reports"), id);
  auto get = [&](int i) {
    return PyLong_AsVoidPtr(nb::object(records[i]).ptr());
  };
  context.cuda_warnings = static_cast<MpCudaWarnings *>(get(0));
  context.cuda_failure = static_cast<MpCudaFailure *>(get(1));
}

void Device::pollWarnings(int stackLevel) const {
  callPython(getHelper("poll_warnings", "mp_mlir._reports"), id, stackLevel);
}

/// What NumPy, ml_dtypes and PyTorch all call a type.
static std::string getCommonName(MpDataType dtype) {
  if (const char *name = numpy::getExtensionName(dtype))
    return name;
  if (dtype.code == MP_TYPE_BOOL)
    return "bool";
  const char *kind = dtype.code == MP_TYPE_FLOAT  ? "float"
                     : dtype.code == MP_TYPE_UINT ? "uint"
                                                  : "int";
  return concat(kind, int{dtype.bits});
}

Array Device::allocate(MpDataType dtype, std::span<const int64_t> shape,
                       Arena &arena) const {
  nb::list sizes;
  for (int64_t size : shape)
    sizes.append(size);
  nb::object object = callPython(getHelper("allocate"), like, nb::tuple(sizes),
                                 getCommonName(dtype).c_str());
  return importFromAnywhere(object, "a result", Access::Read, arena);
}

Array makeReadable(const Array &array, const char *name, Arena &arena) {
  if (array.library != Library::Torch)
    raise(PyExc_ValueError, name,
          " is on a CUDA device, so it must be aligned, ",
          "and have innermost stride 1 and no negative stride");
  return importFromAnywhere(array.source.attr("contiguous")(), name,
                            Access::Read, arena);
}

const MpTensor *stage(const MpTensor *tensors,
                      std::span<const MpTensorSpec> specs, int32_t deviceId,
                      Arena &arena) {
  std::span<MpTensor> staged = arena.allocate<MpTensor>(specs.size());
  for (size_t i = 0; i < specs.size(); ++i) {
    staged[i] = tensors[i];
    if ((specs[i].flags & MP_SPEC_CUDA) &&
        staged[i].device.type == MP_DEVICE_CPU)
      staged[i].device = {MP_DEVICE_CUDA_STAGED, deviceId};
  }
  return staged.data();
}

} // namespace mp::python
