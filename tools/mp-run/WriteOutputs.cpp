#include "Npy/Npy.h"
#include "Outputs.h"

#include "mp/Driver/Files.h"

using namespace mlir;
using namespace mlir::mp::run;

Error mp::run::writeOutputs(ArrayRef<Parameter> results,
                            ArrayRef<SharedTensor> values,
                            ArrayRef<std::string> paths) {
  std::vector<FileToWrite> files;
  files.reserve(paths.size());
  for (size_t i = 0; i < paths.size(); ++i)
    files.push_back({paths[i], results[i].label,
                     [&, i](raw_ostream &os) { writeNpy(os, *values[i]); }});
  return writeFiles(files);
}
