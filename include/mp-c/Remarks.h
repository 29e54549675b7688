/* What the compiler remarked on a module, such as why an op will be slow. */

#ifndef MP_C_REMARKS_H
#define MP_C_REMARKS_H

#include "mp-c/Compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How many different remarks the module has, also if it came from the cache. A
 * loaded library has none: they are in the report of mp-compile. */
size_t mpModuleNumRemarks(const MpModule *module);

/* A remark as `diagnose` received it: "FILE:LINE:COLUMN: remark: ...", and then
 * the line of the source. It lives as long as the module. Returns NULL if there
 * is no such remark. */
const char *mpModuleRemark(const MpModule *module, size_t index);

#ifdef __cplusplus
}
#endif

#endif /* MP_C_REMARKS_H */
