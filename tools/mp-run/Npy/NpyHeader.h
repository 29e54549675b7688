// The header of NumPy's .npy format, versions 1 to 3.

#ifndef MP_TOOLS_RUN_NPYHEADER_H
#define MP_TOOLS_RUN_NPYHEADER_H

#include "../Support.h"

namespace mlir::mp::run {

struct NpyHeader {
  /// NumPy's spelling of the element type, such as `<f4`.
  std::string descr;
  bool fortranOrder = false;
  SmallVector<int64_t> shape;
  /// If an element is a record of one field: its name. `descr` is its type.
  std::string field = {};

  /// Parses the header at the start of `file`, and leaves the data in `file`.
  static Expected<NpyHeader> consume(StringRef &file);

  void write(raw_ostream &os) const;
};

} // namespace mlir::mp::run

#endif // MP_TOOLS_RUN_NPYHEADER_H
