/* The kernel ABI: how any compiled function is described and called.
 *
 * This header is C99 and C++, and needs neither MLIR nor LLVM. */

#ifndef MP_C_KERNEL_H
#define MP_C_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MP_ABI_VERSION 1

/* What a call returns: MP_OK, or the kind of its failure. */
typedef int32_t MpStatus;
enum {
  MP_OK = 0,
  MP_ERROR_TYPE = 1,        /* An element type is wrong. */
  MP_ERROR_VALUE = 2,       /* A rank, size, stride or pointer is wrong. */
  MP_ERROR_INDEX = 3,       /* An index is outside its table. */
  MP_ERROR_OVERFLOW = 4,    /* A size or a sum would not fit its type. */
  MP_ERROR_MEMORY = 5,      /* No memory, or the workspace is too small. */
  MP_ERROR_UNSUPPORTED = 6, /* This machine or context cannot run it. */
  MP_ERROR_COMPILE = 7,     /* The IR was refused. */
  MP_ERROR_DEVICE = 8,      /* A call of the CUDA driver failed. */
  MP_ERROR_FILE = 9         /* A file operation failed, as `errno` says. */
};

/* MpDataType.code, with DLPack's values. An element of fewer than 8 bits lies
 * in the low bits of a byte of its own: it is padded, in DLPack's terms. */
enum {
  MP_TYPE_INT = 0,
  MP_TYPE_UINT = 1,
  MP_TYPE_FLOAT = 2,
  MP_TYPE_BFLOAT = 4,
  MP_TYPE_BOOL = 6,
  MP_TYPE_FLOAT8_E3M4 = 7,
  MP_TYPE_FLOAT8_E4M3 = 8,
  MP_TYPE_FLOAT8_E4M3B11FNUZ = 9,
  MP_TYPE_FLOAT8_E4M3FN = 10,
  MP_TYPE_FLOAT8_E4M3FNUZ = 11,
  MP_TYPE_FLOAT8_E5M2 = 12,
  MP_TYPE_FLOAT8_E5M2FNUZ = 13,
  MP_TYPE_FLOAT8_E8M0FNU = 14,
  MP_TYPE_FLOAT6_E2M3FN = 15,
  MP_TYPE_FLOAT6_E3M2FN = 16,
  MP_TYPE_FLOAT4_E2M1FN = 17
};

/* MpDevice.type, with DLPack's values. */
enum { MP_DEVICE_CPU = 1, MP_DEVICE_CUDA = 2 };

typedef struct MpDataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* Always 1. */
} MpDataType;

typedef struct MpDevice {
  int32_t type;
  int32_t id;
} MpDevice;

/* One argument or result, laid out as DLPack's DLTensor.
 *
 * Strides count elements, and NULL means row-major without gaps. The innermost
 * stride is 1, and no stride is negative; a dimension of size 1, and a tensor
 * without elements, may have any. Elements are aligned to their size. A result,
 * or state, overlaps no other descriptor and not itself. A scalar has rank 0.
 */
typedef struct MpTensor {
  void *data;
  MpDevice device;
  int32_t ndim;
  MpDataType dtype;
  int64_t *shape;
  int64_t *strides;
  uint64_t byte_offset;
} MpTensor;

/* Indices of MpReport.warnings. */
enum {
  MP_WARNING_CLAMPED = 0, /* Weights that packing clamped. */
  MP_WARNING_INDEX = 1,   /* Indices outside their table, read as 0. */
  MP_WARNING_OFFSET = 2,  /* Offsets of bags that had to be repaired. */
  MP_MAX_WARNINGS = 8
};

/* What a call has to say. Each call starts by clearing it. */
typedef struct MpReport {
  int64_t warnings[MP_MAX_WARNINGS];
  char message[1024]; /* The cause of a failure, NUL-terminated. */
} MpReport;

/* One part of a parallel step. */
typedef void (*MpTask)(void *closure, int64_t index);

/* What a call may use. Zero it and set `size`; a zero field, and a NULL
 * context, mean the default. Later versions only append fields. */
typedef struct MpContext {
  size_t size; /* sizeof(MpContext) */

  /* Set both or neither. A call allocates at most once, before it writes. */
  void *(*allocate)(void *allocator, size_t bytes, size_t alignment);
  void (*deallocate)(void *allocator, void *memory);
  void *allocator;

  /* Scratch memory of any alignment. With it, only a self-check allocates. */
  void *workspace;
  size_t workspace_size;

  /* Runs task(closure, i) once for each i in [0, count), in any order and on
   * any threads, and returns when all have ended. Tasks never wait for each
   * other. The default is OpenMP. */
  void (*parallel_for)(void *pool, int64_t count, MpTask task, void *closure);
  void *pool;
  /* The largest `count`. The workspace size depends on it. */
  int64_t num_threads;

  /* The CUstream on which a CUDA kernel queues its work, in the primary context
   * of its tensors' device. Its scratch memory is device memory, and is in use
   * until the stream has done that work. CPU kernels ignore this. */
  void *cuda_stream;

  MpReport *report;

  /* Where a CUDA kernel tells what it finds on the device, so that it need not
   * wait to fill `report`. mp-c/Cuda.h describes both. */
  struct MpCudaWarnings *cuda_warnings;
  struct MpCudaFailure *cuda_failure;
} MpContext;

/* MpTensorSpec.shape: any size is accepted. */
#define MP_DYNAMIC (-1)

/* MpTensorSpec.flags. */
enum {
  MP_SPEC_SCALAR = 1, /* A scalar in the IR, not a tensor of rank 0. */
  MP_SPEC_STATE = 2,  /* An argument that `call` may write: a memref. */
  MP_SPEC_CUDA = 4    /* In the memory of a CUDA device, not the CPU's. */
};

/* What a kernel expects of one descriptor. */
typedef struct MpTensorSpec {
  const char *name; /* NULL if the source gave none. */
  const int64_t *shape;
  int32_t ndim;
  MpDataType dtype;
  /* Packed weights take consecutive descriptors, which all name the layout
   * and count their `part` from 0. Otherwise NULL and 0. */
  const char *layout;
  int32_t part;
  uint32_t flags;
} MpTensorSpec;

/* A compiled function. Its entry points are re-entrant, take one descriptor
 * for each of `args`, and write to no argument but state. */
typedef struct MpKernel {
  const char *name;
  int32_t num_args;
  int32_t num_results;
  const MpTensorSpec *args;
  const MpTensorSpec *results;

  /* Computes the results into the caller's memory. */
  MpStatus (*call)(const MpContext *context, const MpTensor *args,
                   const MpTensor *results);
  /* Writes the sizes of all results to `sizes`, one result after another. Like
   * `workspace_size`, it reads the data of scalar arguments only. */
  MpStatus (*result_shapes)(const MpContext *context, const MpTensor *args,
                            int64_t *sizes);
  /* Writes the bytes of workspace that `call` needs with this context. */
  MpStatus (*workspace_size)(const MpContext *context, const MpTensor *args,
                             size_t *bytes);
} MpKernel;

/* The kernels of one compiled module, exported as the symbol `mp_kernels`. */
typedef struct MpKernelTable {
  int32_t abi_version; /* MP_ABI_VERSION */
  int32_t num_kernels;
  const MpKernel *const *kernels;
} MpKernelTable;

/* Sets the thread count of calls whose context gives none; 0 restores the
 * default, which is OpenMP's. */
void mpSetNumThreads(int64_t count);
int64_t mpGetNumThreads(void);

#ifdef __cplusplus
}
#endif

#endif /* MP_C_KERNEL_H */
