#include "Harness.h"

#include <string.h>

const MpDataType kF16 = {MP_TYPE_FLOAT, 16, 1};
const MpDataType kF32 = {MP_TYPE_FLOAT, 32, 1};
const MpDataType kI64 = {MP_TYPE_INT, 64, 1};

const char kMatmulSource[] = "!m = tensor<?x?xf32>\n"
                             "func.func @matmul(%a: !m, %b: !m) -> !m {\n"
                             "  %c = mp.matmul %a, %b acc f32 : !m, !m -> !m\n"
                             "  return %c : !m\n"
                             "}\n";

const char kChainSource[] = "!m = tensor<?x?xf32>\n"
                            "func.func @chain(%a: !m, %b: !m) -> !m {\n"
                            "  %c = mp.matmul %a, %b acc f32 : !m, !m -> !m\n"
                            "  %d = mp.matmul %c, %b acc f32 : !m, !m -> !m\n"
                            "  return %d : !m\n"
                            "}\n";

const MpKernel *compileKernel(const char *source) {
  MpModule *module;
  REQUIRE(mpCompile(source, strlen(source), NULL, &module) == MP_OK);
  const MpKernelTable *table = mpModuleKernels(module);
  REQUIRE(table->abi_version == MP_ABI_VERSION && table->num_kernels == 1);
  return table->kernels[0];
}

const char *getStatusName(MpStatus status) {
  static const char *const names[] = {"OK",          "TYPE",     "VALUE",
                                      "INDEX",       "OVERFLOW", "MEMORY",
                                      "UNSUPPORTED", "COMPILE"};
  REQUIRE(status >= MP_OK && status <= MP_ERROR_COMPILE);
  return names[status];
}

MpContext makeContext(MpReport *report) {
  MpContext context = {.size = sizeof(MpContext), .report = report};
  return context;
}

MpTensor makeTensor(MpDataType type, int32_t rank, const int64_t *shape) {
  MpTensor tensor = {.device = {MP_DEVICE_CPU, 0}, .ndim = rank, .dtype = type};
  tensor.shape = calloc(rank + 1, sizeof(int64_t));
  REQUIRE(tensor.shape);
  size_t elements = 1;
  for (int32_t d = 0; d < rank; ++d) {
    tensor.shape[d] = shape[d];
    elements *= shape[d];
  }
  tensor.data = calloc(elements + 1, type.bits / 8);
  REQUIRE(tensor.data);
  return tensor;
}

MpTensor makeMatrix(int64_t rows, int64_t columns) {
  static uint32_t state = 1;
  MpTensor matrix = makeTensor(kF32, 2, (int64_t[]){rows, columns});
  for (int64_t i = 0; i < rows * columns; ++i) {
    state = state * 1664525 + 1013904223;
    ((float *)matrix.data)[i] = (float)((state >> 16) % 5) - 2;
  }
  return matrix;
}

float *getElement(const MpTensor *matrix, int64_t row, int64_t column) {
  float *first = (float *)((char *)matrix->data + matrix->byte_offset);
  if (matrix->strides)
    return first + row * matrix->strides[0] + column * matrix->strides[1];
  return first + row * matrix->shape[1] + column;
}

MpTensor multiply(const MpTensor *a, const MpTensor *b) {
  MpTensor c = makeTensor(kF32, 2, (int64_t[]){a->shape[0], b->shape[1]});
  for (int64_t m = 0; m < c.shape[0]; ++m)
    for (int64_t k = 0; k < a->shape[1]; ++k)
      for (int64_t n = 0; n < c.shape[1]; ++n)
        *getElement(&c, m, n) += *getElement(a, m, k) * *getElement(b, k, n);
  return c;
}

int haveSameElements(const MpTensor *a, const MpTensor *b) {
  REQUIRE(a->shape[0] == b->shape[0] && a->shape[1] == b->shape[1]);
  for (int64_t row = 0; row < a->shape[0]; ++row)
    for (int64_t column = 0; column < a->shape[1]; ++column)
      if (*getElement(a, row, column) != *getElement(b, row, column))
        return 0;
  return 1;
}

// These programs keep their tensors and kernels to the end.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
int __lsan_is_turned_off(void) { return 1; }
