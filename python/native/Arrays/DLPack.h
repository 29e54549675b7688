// The part of DLPack 1.3 that we use. Its DLTensor is laid out as MpTensor.

#ifndef MP_PYTHON_DLPACK_H
#define MP_PYTHON_DLPACK_H

#include "Array.h"

namespace mp::python::dlpack {

struct Version {
  uint32_t major;
  uint32_t minor;
};
inline constexpr Version kVersion{1, 3};

/// DLManagedTensorVersioned.
struct ManagedTensor {
  Version version;
  void *context;
  void (*deleter)(ManagedTensor *self);
  uint64_t flags;
  MpTensor tensor;
};

/// DLPackExchangeAPI. Its functions return 0, or set a Python error.
struct ExchangeApi {
  Version version;
  const ExchangeApi *previous;
  void *allocate;
  void *manageObject;
  /// Takes ownership of `tensor`.
  int (*makeObject)(ManagedTensor *tensor, void **object);
  /// Fills in a view that is valid until Python next runs. May be null.
  int (*viewObject)(void *object, MpTensor *view);
  void *getCurrentStream;
};

/// Returns the exchange table of `type`, or null if it has none that we can
/// use.
const ExchangeApi *findExchangeApi(nb::handle type);

/// Imports through the exchange table of the object's type.
Array importArray(const ExchangeApi &api, nb::handle object, const char *name,
                  Arena &arena);

/// Imports through `__dlpack__`.
Array importArray(nb::handle object, const char *name, Arena &arena);

/// Hands an array from `Array::allocate` over to the library of `api`.
nb::object exportArray(const ExchangeApi &api, Array array);

} // namespace mp::python::dlpack

#endif // MP_PYTHON_DLPACK_H
