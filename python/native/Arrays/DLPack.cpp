#include "DLPack.h"

#include "Support/Gil.h"

#include "mp-c/Cuda.h"

#include <algorithm>
#include <vector>

namespace mp::python {

using dlpack::ExchangeApi;
using dlpack::ManagedTensor;

constexpr uint64_t kReadOnlyFlag = 1, kIsCopiedFlag = 2;
/// kDLCUDAHost: pinned memory, which is the CPU's.
constexpr int32_t kPinnedDevice = 3;

const ExchangeApi *dlpack::findExchangeApi(nb::handle type) {
  constexpr const char *kName = "dlpack_exchange_api";
  nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName))
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(
      PyCapsule_GetPointer(capsule.ptr(), kName));
  while (api && api->version.major != kVersion.major)
    api = api->previous;
  return api && api->viewObject ? api : nullptr;
}

/// Replaces an exporter's error by one that names the argument.
[[noreturn]] static void raiseNotExported(nb::python_error &cause,
                                          nb::handle object, const char *name) {
  if (!cause.matches(PyExc_Exception) || cause.matches(PyExc_MemoryError)) {
    cause.restore();
    nb::raise_python_error();
  }
  // PyTorch appends a C++ backtrace.
  std::string reason = nb::str(cause.value()).c_str();
  raise(PyExc_TypeError, name, " must be a dense array in CPU or CUDA memory, ",
        "but this ", getTypeName(object),
        " cannot be read as one: ", reason.substr(0, reason.find('\n')));
}

static Array importView(const MpTensor &view, nb::object owner,
                        const char *name, Arena &arena) {
  bool isOnDevice = view.device.type == MP_DEVICE_CUDA ||
                    view.device.type == MP_DEVICE_CUDA_MANAGED;
  if (!isOnDevice && view.device.type != MP_DEVICE_CPU &&
      view.device.type != kPinnedDevice)
    raise(PyExc_TypeError, name,
          " must be in the memory of the CPU or of a CUDA device, but is on a "
          "device of DLPack type ",
          view.device.type);
  if (!isSupported(view.dtype))
    raiseUnsupportedType(owner, name);

  Array array;
  array.data = static_cast<std::byte *>(view.data) + view.byte_offset;
  if (isOnDevice)
    array.device = view.device;
  array.dtype = view.dtype;
  array.shape = arena.allocate<int64_t>(view.ndim);
  std::copy_n(view.shape, view.ndim, array.shape.begin());
  if (view.strides) {
    array.strides = arena.allocate<int64_t>(view.ndim);
    for (int32_t dim = 0; dim < view.ndim; ++dim)
      array.strides[dim] =
          array.shape[dim] > 1 ? view.strides[dim] * array.getItemSize() : 0;
  } else {
    setRowMajorStrides(array, arena);
  }
  array.owner = std::move(owner);
  return array;
}

Array dlpack::importArray(const ExchangeApi &api, nb::handle object,
                          const char *name, Arena &arena) {
  MpTensor view;
  if (api.viewObject(object.ptr(), &view) != 0) {
    nb::python_error cause;
    raiseNotExported(cause, object, name);
  }
  return importView(view, nb::borrow(object), name, arena);
}

static nb::object requestCapsule(nb::handle object) {
  nb::object method = object.attr("__dlpack__");
  nb::object options = callPython(
      nb::module_::import_("mp_mlir._cuda").attr("get_export_options"), object);
  try {
    return callPython(method,
                      nb::arg("max_version") = nb::make_tuple(
                          dlpack::kVersion.major, dlpack::kVersion.minor),
                      **options);
  } catch (nb::python_error &error) {
    // Exporters from before DLPack 1.0 lack the keyword.
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return callPython(method, **options);
}

Array dlpack::importArray(nb::handle object, const char *name, Arena &arena) {
  nb::object capsule;
  try {
    capsule = requestCapsule(object);
  } catch (nb::python_error &cause) {
    raiseNotExported(cause, object, name);
  }

  // The older DLManagedTensor starts with its DLTensor, and cannot say that it
  // may be written.
  const MpTensor *view = nullptr;
  bool readOnly = true;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    view = static_cast<const MpTensor *>(
        PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  } else if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
    const auto *managed = static_cast<const ManagedTensor *>(
        PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (managed->version.major == kVersion.major) {
      view = &managed->tensor;
      readOnly = (managed->flags & (kReadOnlyFlag | kIsCopiedFlag)) != 0;
    }
  }
  if (!view)
    raise(PyExc_TypeError, name, ".__dlpack__() must return a capsule of ",
          "DLPack 0 or 1, but returned ", nb::repr(capsule).c_str());

  Array array = importView(*view, nb::borrow(object), name, arena);
  array.readOnly = readOnly;
  // A capsule that is not marked as consumed runs the deleter when it dies.
  array.owner = std::move(capsule);
  return array;
}

nb::object dlpack::exportArray(const ExchangeApi &api, Array array) {
  struct Exported {
    ManagedTensor managed;
    Buffer buffer;
    std::vector<int64_t> shapeAndStrides;
  };
  size_t rank = array.shape.size();
  auto exported = std::make_unique<Exported>();
  exported->buffer = std::move(array.buffer);
  exported->shapeAndStrides.resize(2 * rank);
  int64_t *shape = exported->shapeAndStrides.data(), *strides = shape + rank;
  for (size_t dim = 0; dim < rank; ++dim) {
    shape[dim] = array.shape[dim];
    strides[dim] = array.strides[dim] / array.getItemSize();
  }
  exported->managed = {.version = kVersion,
                       .context = exported.get(),
                       .deleter =
                           [](ManagedTensor *self) {
                             delete static_cast<Exported *>(self->context);
                           },
                       .flags = 0,
                       .tensor = {.data = array.data,
                                  .device = {MP_DEVICE_CPU, 0},
                                  .ndim = static_cast<int32_t>(rank),
                                  .dtype = array.dtype,
                                  .shape = shape,
                                  .strides = strides,
                                  .byte_offset = 0}};

  void *object = nullptr;
  if (api.makeObject(&exported.release()->managed, &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

} // namespace mp::python
