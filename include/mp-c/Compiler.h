/* Compiles MLIR to kernels in this process. All functions are thread-safe. */

#ifndef MP_C_COMPILER_H
#define MP_C_COMPILER_H

#include "mp-c/Kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct MpModule MpModule;

/* A status that only a compilation returns. */
enum { MP_ERROR_CANCELLED = 10 };

typedef int32_t MpSeverity;
enum { MP_SEVERITY_ERROR = 0, MP_SEVERITY_WARNING = 1, MP_SEVERITY_REMARK = 2 };

/* Zero it and set `size`; a zero field, and NULL options, mean the default. */
typedef struct MpCompileOptions {
  size_t size; /* sizeof(MpCompileOptions) */

  /* "host", the default, an LLVM x86 CPU name such as "x86-64-v3", or an NVIDIA
   * chip from "sm_80" on, which need not be there before the first call. */
  const char *target;
  /* The file name that messages give. Without it they give no location for a
   * failed call, and "<source>" for refused IR. */
  const char *source_name;
  /* Where compiled code is kept; "" keeps none. The default is $MP_CACHE_DIR,
   * else $XDG_CACHE_HOME/mp, else ~/.cache/mp. */
  const char *cache_dir;

  /* Receives each diagnostic with its location and notes, before mpCompile
   * returns. The default prints errors and warnings to stderr. */
  void (*diagnose)(void *user, MpSeverity severity, const char *message);
  void *user;

  /* If not zero, each call checks the ranges that arguments declare with
   * `mp.range`, and fails with MP_ERROR_VALUE on a value outside. */
  int64_t check_ranges;

  /* Called with `user` on the compiling thread, between passes and between the
   * functions of code generation. If it returns other than zero, the
   * compilation ends with MP_ERROR_CANCELLED, and caches nothing. */
  int (*is_cancelled)(void *user);

  /* If not zero, `source[length]` is a NUL, as in a C string. Text is then
   * parsed in place, which saves a copy of its constants. */
  int64_t source_is_terminated;
} MpCompileOptions;

/* Compiles MLIR text or bytecode. Each public function becomes a kernel.
 * Returns MP_ERROR_COMPILE for refused IR, MP_ERROR_VALUE for an unknown
 * target, MP_ERROR_UNSUPPORTED for one that this CPU cannot run, and
 * MP_ERROR_MEMORY if the limits of the process leave too little memory, each
 * with a diagnostic, and then sets `*module` to NULL. */
MpStatus mpCompile(const char *source, size_t length,
                   const MpCompileOptions *options, MpModule **module);

/* Says why mpCompile refused text that a front end wrote for a call of its
 * user's. The diagnostic has no location, and calls operands by their
 * `mp.name`. Returns MP_ERROR_TYPE for a wrong element type, MP_ERROR_VALUE for
 * another fault of the syntax or of an `mp` op, and MP_OK if there is none. */
MpStatus mpExplain(const char *source, size_t length,
                   const MpCompileOptions *options);

/* Loads the kernels of a shared library that mp-compile made. Of `options`,
 * only `diagnose` counts. Returns MP_ERROR_FILE if the file cannot be read, and
 * MP_ERROR_VALUE if it is no such library. */
MpStatus mpModuleLoad(const char *path, const MpCompileOptions *options,
                      MpModule **module);

/* Frees the module and its kernels, none of which may be running. */
void mpModuleDestroy(MpModule *module);

const MpKernelTable *mpModuleKernels(const MpModule *module);

/* Returns NULL if the module has no such kernel. */
const MpKernel *mpModuleFindKernel(const MpModule *module, const char *name);

/* Whether the code came from the cache. */
int mpModuleWasCached(const MpModule *module);

/* Whether `target` is known and this CPU, or CUDA device 0, can run its code.
 */
int mpTargetRunsHere(const char *target);

/* The newest target that a CUDA device runs, or NULL if there is no driver, no
 * such device or no such target. */
const char *mpTargetOfCudaDevice(int32_t id);

#ifdef __cplusplus
}
#endif

#endif /* MP_C_COMPILER_H */
