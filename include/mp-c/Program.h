/* Parses, transforms and prints MLIR before it is compiled. Any thread may use
 * a program, but only one at a time. Like mpCompile, each step returns
 * MP_ERROR_MEMORY if too little memory is left for it. */

#ifndef MP_C_PROGRAM_H
#define MP_C_PROGRAM_H

#include "mp-c/Compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct MpProgram MpProgram;

/* Parses and verifies MLIR text or bytecode. The program keeps a copy of
 * `options`, whose `diagnose` takes the diagnostics of all functions here.
 * Returns MP_ERROR_COMPILE for invalid IR, and then sets `*program` to NULL. */
MpStatus mpParse(const char *source, size_t length,
                 const MpCompileOptions *options, MpProgram **program);

void mpProgramDestroy(MpProgram *program);

/* Runs passes on the module, such as "mp-to-linalg,func.func(cse)": those of
 * mp, and upstream's general and linalg ones. Returns MP_ERROR_VALUE for an
 * unknown pass and MP_ERROR_COMPILE if one fails, and then changes nothing. */
MpStatus mpProgramRunPasses(MpProgram *program, const char *pipeline);

typedef int32_t MpEncoding;
enum { MP_ENCODING_TEXT = 0, MP_ENCODING_BYTECODE = 1 };

/* Gives the whole module to `write`, in one call. */
MpStatus mpProgramWrite(const MpProgram *program, MpEncoding encoding,
                        void (*write)(void *user, const char *bytes,
                                      size_t length),
                        void *user);

/* As mpCompile. The module does not need the program to live on. */
MpStatus mpProgramCompile(const MpProgram *program, MpModule **module);

#ifdef __cplusplus
}
#endif

#endif /* MP_C_PROGRAM_H */
