// mpCompile's options, statuses and diagnostics.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: mp-test-compile 2>&1 | FileCheck %s --match-full-lines

#include "Harness.h"
#include "mp-c/Contract.h"
#include "mp-c/Reference.h"

#include <string.h>
#include <unistd.h>

static void print(void *user, MpSeverity severity, const char *message) {
  REQUIRE(severity == MP_SEVERITY_ERROR && strlen(message) < 4096);
  fprintf(user, "%s\n", message);
}

static MpCompileOptions makeOptions(void) {
  MpCompileOptions options = {
      .size = sizeof(options), .diagnose = print, .user = stdout};
  return options;
}

static void checkFails(const char *source, const MpCompileOptions *options,
                       MpStatus expected) {
  MpModule *module = (MpModule *)&module;
  REQUIRE(mpCompile(source, strlen(source), options, &module) == expected);
  REQUIRE(!module);
}

static void testRefusedSource(void) {
  const char *source = "func.func @f() {\n  return %x : f32\n}";
  // CHECK:      <source>:2:10: error: use of undeclared SSA value name
  // CHECK-NEXT:   return %x : f32
  // CHECK-NEXT:          ^
  checkFails(source, NULL, MP_ERROR_COMPILE);

  // CHECK-NEXT: model.mlir:2:10: error: use of undeclared SSA value name
  MpCompileOptions options = makeOptions();
  options.source_name = "model.mlir";
  checkFails(source, &options, MP_ERROR_COMPILE);

  // CHECK: model.mlir:2:1: error: redefinition of symbol named 'f'
  // CHECK: model.mlir:1:1: note: see existing symbol definition here
  checkFails("func.func private @f()\nfunc.func private @f()", &options,
             MP_ERROR_COMPILE);

  // CHECK: model.mlir: error: {{.+}}
  checkFails("ML\xEFR and then no bytecode", &options, MP_ERROR_COMPILE);

  // CHECK: model.mlir:1:1: error: custom op '{{x+}} ... {{x+}}'{{.*}}
  // CHECK-NEXT: {{x+}} ...
  static char huge[4000];
  memset(huge, 'x', sizeof(huge) - 1);
  checkFails(huge, &options, MP_ERROR_COMPILE);
}

static void testBadArguments(void) {
  MpCompileOptions options = makeOptions();
  MpModule *module;
  // CHECK: error: mpCompile: 'source' is null
  REQUIRE(mpCompile(NULL, 1, &options, &module) == MP_ERROR_VALUE);
  // CHECK-NEXT: error: mpCompile: 'module' is null
  REQUIRE(mpCompile("", 0, &options, NULL) == MP_ERROR_VALUE);
  // CHECK-NEXT: error: mpCheck: 'name' is null
  REQUIRE(mpCheck("", 0, &options, NULL, NULL, NULL) == MP_ERROR_VALUE);
  // CHECK-NEXT: error: cannot read <source>: it starts as UTF-16{{.*}}
  checkFails("\xff\xfex", &options, MP_ERROR_COMPILE);
  // CHECK-NEXT: error: the size of the compile options must be sizeof(MpCompileOptions), but is 0
  options.size = 0;
  checkFails("", &options, MP_ERROR_VALUE);
}

static MpStatus explain(const char *type) {
  char source[256];
  int length = snprintf(source, sizeof(source),
                        "!t = tensor<%s>\n"
                        "func.func @f(%%0: !t {mp.name = \"logits\"}) {\n"
                        "  %%1 = mp.softmax %%0 axis 1 acc f32 : !t -> !t\n"
                        "  return\n"
                        "}",
                        type);
  MpCompileOptions options = makeOptions();
  return mpExplain(source, length, &options);
}

static void testExplanations(void) {
  REQUIRE(explain("?x?xf16") == MP_OK);
  // CHECK-NEXT: logits must have dtype f16, bf16, f32 or f64, but has i8
  REQUIRE(explain("?x?xi8") == MP_ERROR_TYPE);
  // CHECK-NEXT: acc must hold every f64 value of logits, {{.+}}
  REQUIRE(explain("?x?xf64") == MP_ERROR_TYPE);
  // CHECK-NEXT: axis 1 is not a dimension of logits, {{.+}}
  REQUIRE(explain("?xf16") == MP_ERROR_VALUE);
  // CHECK-NEXT: expected {{.+}}
  REQUIRE(explain("?x") == MP_ERROR_VALUE);
}

static void testTargets(void) {
  REQUIRE(mpTargetRunsHere("host") && mpTargetRunsHere("x86-64"));
  REQUIRE(!mpTargetRunsHere("z80"));
  MpCompileOptions options = makeOptions();
  // CHECK-NEXT: error: unknown target 'z80': {{.+}}
  options.target = "z80";
  checkFails("", &options, MP_ERROR_VALUE);

  // No CPU has both XOP and AVX-512.
  // CHECK-NEXT: error: this CPU cannot run code for target '{{.+}}': it lacks {{.+}}
  options.target = mpTargetRunsHere("bdver2") ? "x86-64-v4" : "bdver2";
  REQUIRE(!mpTargetRunsHere(options.target));
  checkFails("", &options, MP_ERROR_UNSUPPORTED);
}

static void testOptionVersions(void) {
  struct {
    MpCompileOptions known;
    int64_t later;
  } newer = {makeOptions(), 1};
  newer.known.size = sizeof(newer);
  // CHECK-NEXT: error: the compile options set a field at byte 72, but this library knows only the first 72
  checkFails("", &newer.known, MP_ERROR_VALUE);

  MpModule *module;
  newer.later = 0;
  REQUIRE(mpCompile(NULL, 0, &newer.known, &module) == MP_OK);
  REQUIRE(mpModuleKernels(module)->num_kernels == 0);
  mpModuleDestroy(module);

  MpCompileOptions older;
  memset(&older, 0xFF, sizeof(older));
  older.size = offsetof(MpCompileOptions, source_name);
  older.target = "x86-64";
  REQUIRE(mpCompile("", 0, &older, &module) == MP_OK);
  mpModuleDestroy(module);
}

static void testModulesAreIndependent(void) {
  // The source ends at its length, not at a NUL.
  char source[1024];
  snprintf(source, sizeof(source), "%snot IR", kMatmulSource);
  MpModule *modules[2];
  for (int i = 0; i < 2; ++i)
    REQUIRE(mpCompile(source, strlen(kMatmulSource), NULL, &modules[i]) ==
            MP_OK);
  memset(source, 0, sizeof(source));
  mpModuleDestroy(modules[0]);

  REQUIRE(!mpModuleWasCached(modules[1]));
  REQUIRE(!mpModuleFindKernel(modules[1], "mat"));
  REQUIRE(!mpModuleFindContract(modules[1], "mat"));
  REQUIRE(!mpModuleFindContract(modules[1], NULL));
  REQUIRE(!mpModuleFindContract(NULL, "matmul"));
  REQUIRE(strstr(mpModuleFindContract(modules[1], "matmul"),
                 "\"accumulator\":\"f32\""));
  const MpKernel *kernel = mpModuleFindKernel(modules[1], "matmul");
  MpTensor args[] = {makeMatrix(3, 4), makeMatrix(4, 5)};
  MpTensor result = makeMatrix(3, 5), expected = multiply(&args[0], &args[1]);
  REQUIRE(kernel && kernel->call(NULL, args, &result) == MP_OK);
  REQUIRE(haveSameElements(&result, &expected));
  mpModuleDestroy(modules[1]);
  mpModuleDestroy(NULL);
}

static int pollsLeft;
static int countDown(void *user) { return --pollsLeft < 0; }

static void testCancellation(void) {
  MpCompileOptions options = makeOptions();
  options.target = "x86-64";
  options.cache_dir = "";
  options.is_cancelled = countDown;
  size_t length = strlen(kMatmulSource);
  MpModule *module;
  pollsLeft = 1000000;
  REQUIRE(mpCompile(kMatmulSource, length, &options, &module) == MP_OK);
  mpModuleDestroy(module);

  // Before the first pass, before a later one, and in code generation.
  // CHECK-COUNT-3: error: the compilation of <source> was cancelled
  // CHECK-NOT: {{.+}}
  int polls[] = {0, 9, 1000000 - pollsLeft - 3};
  options.cache_dir = "cache";
  for (int i = 0; i < 3; ++i) {
    pollsLeft = polls[i];
    checkFails(kMatmulSource, &options, MP_ERROR_CANCELLED);
    REQUIRE(pollsLeft == -1);
  }
  REQUIRE(access("cache", F_OK) != 0);
}

int main(void) {
  // In order with what the default handler prints to stderr.
  setvbuf(stdout, NULL, _IONBF, 0);
  testRefusedSource();
  testBadArguments();
  testExplanations();
  testTargets();
  testOptionVersions();
  testModulesAreIndependent();
  testCancellation();
  return 0;
}
