// A thread's reads and writes of global memory.

#ifndef MP_LIB_CODEGEN_NVVM_UTILS_GLOBALACCESS_H
#define MP_LIB_CODEGEN_NVVM_UTILS_GLOBALACCESS_H

#include "mp/Codegen/Utils/Access.h"

namespace mlir::mp::nvvm {

/// Lanes that are `stride` iterations apart, so that the threads of a warp can
/// take the neighbours in between. They may lie anywhere.
struct Stripes {
  Index stride;
  /// The iterations from the first lane to the edge: at least 1.
  Index rest;

  Value has(int64_t lane) const;
  /// A vector of i1.
  Value getMask(int64_t width) const;
};

/// A GPU faults on a vector that is not aligned. So lanes without a count must
/// start at a multiple of their width, where `isAligned` holds. Lanes with a
/// count, which is at least 1, may lie anywhere and move one at a time.
class GlobalAccess : public Access {
public:
  using Access::Access;

  int64_t getElementBytes() const;
  /// What the address of a vector must be a multiple of.
  int64_t getAlignment(int64_t width) const;

  /// Whether `width` iterations of `loop`, from a multiple of `width` on, are
  /// neighbours in memory.
  bool hasVectors(unsigned loop, int64_t width) const;
  /// Whether all those vectors are aligned, or there are none.
  Value isAligned(Emitter &e, unsigned loop, int64_t width) const;

  /// The address of an element, as an integer. `point` may be out of bounds.
  Index getAddress(Emitter &e, const Point &point) const;
  /// The addresses of the first element and past the last. A kernel may read
  /// all that lies between, gaps included, as it writes none of it.
  std::pair<Index, Index> getExtent(Emitter &e) const;

  /// Lanes beyond the count are not read, and hold no meaning. Without
  /// `stripes`, the lanes are neighbours.
  Value load(Emitter &e, const Point &point, const Lanes &lanes,
             std::optional<Stripes> stripes = std::nullopt) const;
  void store(Emitter &e, Value vector, const Point &point, const Lanes &lanes,
             std::optional<Stripes> stripes = std::nullopt) const;
};

} // namespace mlir::mp::nvvm

#endif // MP_LIB_CODEGEN_NVVM_UTILS_GLOBALACCESS_H
