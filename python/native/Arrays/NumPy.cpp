#include "NumPy.h"

#include "mp/Formats/SmallFloats.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

namespace mp::python {

namespace {
/// A type of ml_dtypes.
struct Extension {
  MpDataType dtype;
  const char *name;
  /// The type number that NumPy gave it.
  int number = NPY_NOTYPE;
};
} // namespace

static std::vector<Extension> extensions{{{MP_TYPE_BFLOAT, 16, 1}, "bfloat16"},
                                         {{MP_TYPE_INT, 4, 1}, "int4"},
                                         {{MP_TYPE_UINT, 4, 1}, "uint4"},
                                         {{MP_TYPE_INT, 2, 1}, "int2"},
                                         {{MP_TYPE_UINT, 2, 1}, "uint2"}};

static const Extension *findExtension(MpDataType dtype) {
  auto found = std::ranges::find_if(extensions, [&](const Extension &known) {
    return isSameType(known.dtype, dtype);
  });
  return found == extensions.end() ? nullptr : &*found;
}

void numpy::initialize() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
  for (const runtime::SmallFloat &small : runtime::kSmallFloats)
    extensions.push_back({small.getType(), small.numpyName});
  for (Extension &extension : extensions) {
    nb::object dtype = nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr(extension.name));
    extension.number = nb::cast<int>(dtype.attr("num"));
  }
}

const char *numpy::getExtensionName(MpDataType dtype) {
  const Extension *extension = findExtension(dtype);
  return extension ? extension->name : nullptr;
}

bool numpy::isArray(nb::handle object) { return PyArray_Check(object.ptr()); }

static std::optional<MpDataType> getDataType(PyArrayObject *array) {
  int number = PyArray_TYPE(array);
  MpDataType dtype{0, static_cast<uint8_t>(PyArray_ITEMSIZE(array) * 8), 1};
  if (PyTypeNum_ISFLOAT(number) && number != NPY_LONGDOUBLE)
    dtype.code = MP_TYPE_FLOAT;
  else if (PyTypeNum_ISSIGNED(number))
    dtype.code = MP_TYPE_INT;
  else if (PyTypeNum_ISUNSIGNED(number))
    dtype.code = MP_TYPE_UINT;
  else if (PyTypeNum_ISBOOL(number))
    dtype.code = MP_TYPE_BOOL;
  else if (auto found =
               std::ranges::find(extensions, number, &Extension::number);
           found != extensions.end())
    return found->dtype;
  else
    return std::nullopt;
  return dtype;
}

static int getTypeNumber(MpDataType dtype) {
  constexpr std::array kSigned{NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64};
  constexpr std::array kUnsigned{NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64};
  constexpr std::array kFloat{NPY_NOTYPE, NPY_HALF, NPY_FLOAT, NPY_DOUBLE};
  if (const Extension *extension = findExtension(dtype))
    return extension->number;
  int width = std::countr_zero(dtype.bits / 8U);
  switch (dtype.code) {
  case MP_TYPE_INT:
    return kSigned[width];
  case MP_TYPE_UINT:
    return kUnsigned[width];
  case MP_TYPE_FLOAT:
    return kFloat[width];
  default:
    return NPY_BOOL;
  }
}

Array numpy::importArray(nb::handle object, const char *name, Arena &arena) {
  if (!PyArray_CheckExact(object.ptr()) &&
      nb::isinstance(object,
                     nb::module_::import_("numpy.ma").attr("MaskedArray")))
    raise(PyExc_TypeError, name,
          " must be a plain array, but is a masked array: call .filled()");

  auto *source = reinterpret_cast<PyArrayObject *>(object.ptr());
  std::optional<MpDataType> dtype = getDataType(source);
  if (!dtype)
    raiseUnsupportedType(object, name);

  Array array;
  int rank = PyArray_NDIM(source);
  array.data = static_cast<std::byte *>(PyArray_DATA(source));
  array.dtype = *dtype;
  array.shape = arena.allocate<int64_t>(rank);
  array.strides = arena.allocate<int64_t>(rank);
  std::copy_n(PyArray_DIMS(source), rank, array.shape.begin());
  std::copy_n(PyArray_STRIDES(source), rank, array.strides.begin());
  array.byteSwapped = PyArray_ISBYTESWAPPED(source);
  array.readOnly = !PyArray_ISWRITEABLE(source);
  array.owner = nb::borrow(object);
  return array;
}

Array numpy::importBuffer(nb::handle object, const char *name, Arena &arena) {
  nb::object view = stealOrThrow(PyMemoryView_FromObject(object.ptr()));
  return importArray(stealOrThrow(PyArray_FROM_O(view.ptr())), name, arena);
}

nb::object numpy::exportArray(Array array) {
  nb::capsule owner(
      new Buffer(std::move(array.buffer)),
      [](void *buffer) noexcept { delete static_cast<Buffer *>(buffer); });
  nb::object result = stealOrThrow(PyArray_SimpleNewFromData(
      static_cast<int>(array.shape.size()), array.shape.data(),
      getTypeNumber(array.dtype), array.data));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(result.ptr()),
                            owner.release().ptr()) != 0)
    throw nb::python_error();
  return result;
}

} // namespace mp::python
