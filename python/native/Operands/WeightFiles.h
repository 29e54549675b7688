// Files of packed weights.

#ifndef MP_PYTHON_WEIGHTFILES_H
#define MP_PYTHON_WEIGHTFILES_H

#include "PackedWeights.h"

namespace mp::python {

void saveWeights(const nb::bytes &path, const std::vector<std::string> &names,
                 const nb::list &weights);

/// The weights stay in the mapped file, which the last of them closes.
nb::dict loadWeights(const nb::bytes &path, bool forTorch);

} // namespace mp::python

#endif // MP_PYTHON_WEIGHTFILES_H
