// A .npy file is refused with a message, or survives being written and read.

// RUN: rm -rf %t && mkdir %t && mp-run %S/Inputs/seeds.mlir --target x86-64 \
// RUN:   --output %t/a --output %t/b --output %t/c --output %t/d --output %t/e
// RUN: mp-fuzz-npy %fuzz %t

#include "tools/mp-run/Npy/Npy.h"
#include "Check.h"
#include "tools/mp-run/Npy/NpyHeader.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::mp::run;

static void tryReading(StringRef file, const TensorPattern &pattern) {
  Expected<Tensor> tensor = readNpy(file, pattern);
  if (!tensor) {
    REQUIRE(!toString(tensor.takeError()).empty());
    return;
  }
  std::string written;
  llvm::raw_string_ostream os(written);
  writeNpy(os, *tensor);
  Expected<Tensor> again = readNpy(written, pattern);
  REQUIRE(again && again->getShape() == tensor->getShape() &&
          llvm::equal(again->getBytes(), tensor->getBytes()));
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  StringRef file(data, size), rest = file;
  std::optional<NpyHeader> header =
      llvm::expectedToOptional(NpyHeader::consume(rest));
  Builder b(&context);
  if (!header) {
    tryReading(file, {b.getF32Type(), {}});
    return 0;
  }
  SmallVector<int64_t> anyShape(header->shape.size(), ShapedType::kDynamic);
  for (Type type : std::initializer_list<Type>{
           b.getI1Type(), b.getType<Float8E5M2Type>(), b.getF16Type(),
           b.getBF16Type(), b.getF32Type(), b.getI64Type()}) {
    tryReading(file, {type, anyShape});
    // A change of the shape or the type seldom comes with the data to match.
    std::optional<int64_t> bytes = Tensor::getByteSize(type, header->shape);
    if (!bytes || *bytes > 4096)
      continue;
    std::string fitted = file.str();
    fitted.resize(size - rest.size() + *bytes, 'x');
    tryReading(fitted, {type, anyShape});
  }
  return 0;
}
