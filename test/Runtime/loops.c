// The scratch memory of a product does not grow with N, even in a loop, where
// only a bound on K is known.

// RUN: mp-test-loops

#include "Harness.h"

static const char kSource[] =
    "!m = tensor<?x?xf32>\n"
    "func.func @f(%a: !m, %b: !m, %c: !m) -> !m {\n"
    "  %c0 = arith.constant 0 : index\n"
    "  %c1 = arith.constant 1 : index\n"
    "  %step = arith.constant 512 : index\n"
    "  %m = tensor.dim %a, %c0 : !m\n"
    "  %k = tensor.dim %a, %c1 : !m\n"
    "  %n = tensor.dim %b, %c1 : !m\n"
    "  %r = scf.for %i = %c0 to %k step %step iter_args(%sums = %c) -> !m {\n"
    "    %rest = arith.subi %k, %i : index\n"
    "    %d = arith.minsi %rest, %step : index\n"
    "    %lhs = tensor.extract_slice %a[0, %i] [%m, %d] [1, 1] : !m to !m\n"
    "    %rhs = tensor.extract_slice %b[%i, 0] [%d, %n] [1, 1] : !m to !m\n"
    "    %next = linalg.matmul ins(%lhs, %rhs : !m, !m) outs(%sums : !m) -> "
    "!m\n"
    "    scf.yield %next : !m\n"
    "  }\n"
    "  return %r : !m\n"
    "}\n";

/// Beyond the two copies of the sums that the loop may have.
static int64_t measureScratch(const MpKernel *kernel, int64_t columns) {
  MpTensor args[] = {makeMatrix(8, 600), makeMatrix(600, columns),
                     makeMatrix(8, columns)};
  MpContext context = makeContext(NULL);
  context.num_threads = 1;
  size_t bytes = 0;
  REQUIRE(kernel->workspace_size(&context, args, &bytes) == MP_OK);
  return (int64_t)bytes - columns * 2 * 8 * 4;
}

int main(void) {
  const MpKernel *kernel = compileKernel(kSource);
  REQUIRE(measureScratch(kernel, 10000) <= measureScratch(kernel, 5000));
  return 0;
}
