/* Defines CALLER, which uses the library of the header on the include path. */

#include "model.h"

int CALLER(void) {
  int32_t result = 0;
  if (model_mp_kernels.kernels[0]->call != model_apply_kernel.call)
    return -1;
  return model_apply(NULL, 6, 7, &result) ? -1 : result;
}
