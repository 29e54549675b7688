#include "Dispatcher.h"

#include "Arrays/NumPy.h"
#include "Device.h"
#include "Support/Gil.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mp::python {

/// An OperandType as bytes to hash. The storage type and the group size of
/// packed weights settle their format.
struct Dispatcher::Signature {
  MpDataType dtype{};
  uint16_t rank = 0;
  bool present = false;
  bool flipped = false;
  int64_t groupSize = 0;
};

/// How many keys an op keeps. Beyond that, the oldest goes.
constexpr size_t kMaxFunctions = 128;

/// Arrays have the methods of numbers too.
static bool isNumber(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
         (PyNumber_Check(object.ptr()) && !numpy::isArray(object) &&
          !nb::hasattr(object.type(), "__dlpack__"));
}

/// Of the types of a byte or less, the others are for compiled linalg alone.
static bool isTypeOfOps(MpDataType dtype) {
  return dtype.bits > 8 || (dtype.bits == 8 && !isFloat(dtype)) ||
         dtype.code == MP_TYPE_FLOAT8_E4M3FN ||
         dtype.code == MP_TYPE_FLOAT8_E5M2;
}

/// Transposes an array if that spares a copy, and says whether it did.
static bool flipIfColumnMajor(Array &array) {
  if (array.shape.size() < 2 || array.isKernelReadable())
    return false;
  array.transpose();
  if (array.isKernelReadable())
    return true;
  array.transpose();
  return false;
}

nb::list Dispatcher::describe(std::span<const Signature> signatures,
                              const Operands &operands) const {
  nb::list types;
  auto operand = operands.begin();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!signatures[i].present) {
      types.append(nb::none());
      continue;
    }
    const auto &[name, kind] = parameters[i];
    types.append(OperandType{
        .name = name,
        .dtype = std::holds_alternative<nb::handle>(*operand)
                     ? ""
                     : formatType(signatures[i].dtype),
        .rank = signatures[i].rank,
        .flipped = signatures[i].flipped,
        .format = kind == Kind::Packed
                      ? std::get<const PackedWeights *>(*operand)->getFormat()
                      : "",
        .hasScales = signatures[i].groupSize != 0});
    ++operand;
  }
  return types;
}

nb::object Dispatcher::findFunction(std::span<const Signature> signatures,
                                    const Operands &operands,
                                    const nb::tuple &options,
                                    nb::handle target) {
  static_assert(std::has_unique_object_representations_v<Signature>);
  size_t numWords = signatures.size_bytes() / sizeof(uintptr_t);
  std::pmr::vector<uintptr_t> words(numWords + options.size() + 1,
                                    operands.get_allocator());
  std::memcpy(words.data(), signatures.data(), signatures.size_bytes());
  uintptr_t *word = &words[numWords];
  for (nb::handle option : options)
    *word++ = reinterpret_cast<uintptr_t>(option.ptr());
  *word = reinterpret_cast<uintptr_t>(target.ptr());
  std::string_view identity(reinterpret_cast<const char *>(words.data()),
                            words.size() * sizeof(uintptr_t));
  Recent &entry =
      recent[std::hash<std::string_view>()(identity) % recent.size()];
  if (entry.identity == identity)
    return entry.function;

  nb::tuple key = nb::make_tuple(
      nb::bytes(signatures.data(), signatures.size_bytes()), options, target);
  nb::object function =
      nb::borrow(PyDict_GetItemWithError(functions.ptr(), key.ptr()));
  if (!function.is_valid()) {
    // An option that cannot be hashed is wrong, and `build` can say which.
    PyErr_Clear();
    function =
        callPython(build, describe(signatures, operands), options, target);
    functions[key] = function;
    // A call holds its function, so none that is running is unloaded.
    if (functions.size() > kMaxFunctions)
      nb::del(functions[nb::borrow((*functions.begin()).first)]);
  }
  // Dropping the old key may run Python, so that comes after the entry is
  // whole.
  Recent replaced =
      std::exchange(entry, {std::string(identity), key, function});
  return function;
}

nb::object Dispatcher::call(const nb::tuple &arguments,
                            const nb::tuple &options, nb::handle target,
                            nb::handle out) {
  if (arguments.size() != parameters.size())
    raise(PyExc_TypeError, "the op has ", parameters.size(),
          " operand(s), but got ", arguments.size());
  Arena arena;
  Operands operands(arena.getResource());
  operands.reserve(parameters.size());
  std::span<Signature> signatures =
      arena.allocate<Signature>(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string &name = parameters[i].first;
    Kind kind = parameters[i].second;
    nb::handle argument = arguments[i];
    Signature &signature = signatures[i] = {};
    if ((kind == Kind::OptionalArray || kind == Kind::Parameter) &&
        argument.is_none())
      continue;
    if (kind == Kind::Parameter)
      kind = isNumber(argument) ? Kind::Scalar : Kind::Array;
    signature.present = true;
    Operand &operand = operands.emplace_back(
        importOperand(argument, kind, name.c_str(), arena));
    if (auto *array = std::get_if<Array>(&operand)) {
      if (!isTypeOfOps(array->dtype))
        raise(PyExc_TypeError, name, " has dtype ",
              numpy::getExtensionName(array->dtype), ", which no op takes");
      signature.dtype = array->dtype;
      signature.rank = static_cast<uint16_t>(array->shape.size());
      signature.flipped = kind == Kind::Matrices && flipIfColumnMajor(*array);
    } else if (auto *packed = std::get_if<const PackedWeights *>(&operand)) {
      signature.dtype = (*packed)->getStorageType();
      signature.rank = 2;
      signature.groupSize = (*packed)->getGroupSize();
    }
  }

  // "host" is this machine, whose GPU takes the arrays that are on it.
  if (std::optional<Device> device = Device::find(operands);
      device && target.equal(nb::str("host")))
    target = device->getTarget();
  nb::object function = findFunction(signatures, operands, options, target);
  return nb::cast<const Function &>(function).call(
      operands, {.out = out, .stackLevel = 2}, arena);
}

} // namespace mp::python
