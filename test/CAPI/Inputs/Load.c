// Usage: mp-test-load <file> [<source name> [<target>]]
//
// Compiles the file and prints its diagnostics and where the code came from.
// Then it lists the kernels, and checks one that is called "matmul".

#include "Harness.h"
#include "mp-c/Remarks.h"

static size_t numRemarks;

static void print(void *user, MpSeverity severity, const char *message) {
  numRemarks += severity == MP_SEVERITY_REMARK;
  printf("[%d] %s\n", severity, message);
}

static void checkMatmul(const MpKernel *kernel) {
  MpTensor args[] = {makeMatrix(3, 4), makeMatrix(4, 5)};
  MpTensor result = makeMatrix(3, 5), expected = multiply(&args[0], &args[1]);
  REQUIRE(kernel->call(NULL, args, &result) == MP_OK);
  REQUIRE(haveSameElements(&result, &expected));
}

int main(int argc, char **argv) {
  static char source[1 << 20];
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  REQUIRE(file);
  size_t length = fread(source, 1, sizeof(source), file);
  REQUIRE(feof(file));

  MpCompileOptions options = {.size = sizeof(options), .diagnose = print};
  options.source_name = argc > 2 ? argv[2] : NULL;
  options.target = argc > 3 ? argv[3] : NULL;
  MpModule *module;
  MpStatus status = mpCompile(source, length, &options, &module);
  if (status != MP_OK) {
    printf("failed: %s\n", getStatusName(status));
    return 1;
  }
  puts(mpModuleWasCached(module) ? "from the cache" : "from the compiler");
  // The module keeps one of each.
  size_t numKept = mpModuleNumRemarks(module);
  REQUIRE(numKept <= numRemarks && !numKept == !numRemarks);
  REQUIRE(!numKept || mpModuleRemark(module, numKept - 1));
  REQUIRE(!mpModuleRemark(module, numKept) && !mpModuleRemark(NULL, 0));

  const MpKernelTable *table = mpModuleKernels(module);
  for (int32_t k = 0; k < table->num_kernels; ++k) {
    const MpKernel *kernel = table->kernels[k];
    printf("kernel %s(", kernel->name);
    for (int32_t i = 0; i < kernel->num_args; ++i) {
      const char *name = kernel->args[i].name;
      printf("%s%s", i ? ", " : "", name ? name : "_");
    }
    puts(")");
  }
  const MpKernel *matmul = mpModuleFindKernel(module, "matmul");
  if (matmul)
    checkMatmul(matmul);
  mpModuleDestroy(module);
  return 0;
}
