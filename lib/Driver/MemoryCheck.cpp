// The estimates lie above the most that was measured for each kind of op. A
// typical compilation takes a tenth of their sum.

#include "mp/Driver/Memory.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <fstream>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::mp;

constexpr double kKiB = 1 << 10, kMiB = 1 << 20;
/// What any step may take: dialects, patterns, a target and stack.
constexpr double kStepBytes = 16 * kMiB;
/// To grow the heap of any thread but the first, glibc maps this much.
constexpr double kThreadHeapBytes = 128 * kMiB;
/// Constants are copied, some into buffers that grow by doubling.
constexpr double kCopies = 8, kCopiesOfSource = 4;
/// Large constants bypass LLVM, and an object is linked where it lies.
constexpr double kCopiesOfLargeData = 3;
/// Packing takes constants apart.
constexpr double kBytesPerPackedElement = 64;
/// For each byte of a source that is not raw data.
constexpr double kBytesPerTokenByte = 128;
/// Bytecode beyond this size is taken to be raw data.
constexpr size_t kMaxBytecodeOfOps = 2 << 20;

bool mp::hasMemoryFor(size_t bytes) {
  // This counts against each limit, and touches no page.
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

bool mp::isMemoryLimited() {
  static const bool isOvercommitStrict =
      std::ifstream("/proc/sys/vm/overcommit_memory").get() == '2';
  auto isSet = [](int resource) {
    rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  return isOvercommitStrict || isSet(RLIMIT_AS) || isSet(RLIMIT_DATA);
}

/// Those outside strings, which hold large constants as hex digits.
static size_t countTokenBytes(StringRef source) {
  if (isBytecode(llvm::MemoryBufferRef(source, "")))
    return std::min(source.size(), kMaxBytecodeOfOps);
  size_t count = 0;
  while (!source.empty()) {
    auto [tokens, rest] = source.split("\"0x");
    count += tokens.size();
    source = rest.drop_while(llvm::isHexDigit);
  }
  return count;
}

/// What one pass, or LLVM, makes of `op` itself.
static double estimateCode(Operation *op) {
  if (isa<ContractOp>(op))
    return 4 * kMiB;
  // Their bodies are emitted many times over.
  if (isa_and_present<ContractOp, RowsOp>(op->getParentOp()))
    return 32 * kKiB;
  return llvm::StringSwitch<double>(op->getName().getDialectNamespace())
      .Cases({"mp", "mpk"}, 256 * kKiB)
      .Cases({"math", "linalg"}, 32 * kKiB)
      .Default(4 * kKiB);
}

static double estimateConstants(Operation *op) {
  double bytes = 0;
  if (std::optional<ConstantToPack> weights = ConstantToPack::get(op))
    bytes = kBytesPerPackedElement *
            static_cast<double>(multiplySizes(weights->paddedType.getShape()));
  for (NamedAttribute attribute : op->getAttrs()) {
    auto elements = dyn_cast<ElementsAttr>(attribute.getValue());
    // An elementwise op may be folded, which takes its operands apart.
    if (ArrayRef<char> data = getLargeData(elements);
        !data.empty() &&
        llvm::none_of(op->getUsers(), OpTrait::hasElementwiseMappableTraits))
      bytes += kCopiesOfLargeData * static_cast<double>(data.size());
    // A splat is written out only into object code.
    else if (elements &&
             !llvm::is_contained(elements.getShapedType().getShape(), 0) &&
             (isa<LLVM::GlobalOp>(op) || !elements.isSplat()))
      bytes +=
          kCopies * static_cast<double>(countBytes(elements.getShapedType()));
  }
  return bytes;
}

namespace {
class Estimator {
public:
  /// Counts calls as inlined, unless they recurse or go too deep.
  double estimate(Operation *root, int depth = 0) {
    if (auto [found, isNew] = known.try_emplace(root);
        !isNew || depth > kMaxCallDepth)
      return found->second;
    double bytes = 0;
    root->walk([&](Operation *op) {
      bytes += estimateCode(op) + estimateConstants(op);
      if (auto call = dyn_cast<func::CallOp>(op))
        if (auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
                op, call.getCalleeAttr());
            callee && !callee.getNoInline())
          bytes += estimate(callee, depth + 1);
    });
    return known[root] = bytes;
  }

private:
  SymbolTableCollection symbols;
  DenseMap<Operation *, double> known;
};
} // namespace

LogicalResult MemoryCheck::require(double bytes) {
  bytes += kStepBytes + (gettid() == getpid() ? 0 : kThreadHeapBytes);
  auto wanted = static_cast<size_t>(std::min(bytes, 0x1p62));
  if (!hasRefused && hasMemoryFor(wanted))
    return success();
  if (!std::exchange(hasRefused, true))
    options.emitError("not enough memory for " + options.sourceName +
                      ": its next step may need " + Twine(wanted >> 20) +
                      " MiB, which is more than this process has left");
  return failure();
}

LogicalResult MemoryCheck::beforeParsing(StringRef source) {
  if (!isLimited)
    return success();
  return require(kCopiesOfSource * static_cast<double>(source.size()) +
                 kBytesPerTokenByte *
                     static_cast<double>(countTokenBytes(source)));
}

LogicalResult MemoryCheck::beforeLoading(size_t objectBytes) {
  return !isLimited
             ? success()
             : require(kCopiesOfLargeData * static_cast<double>(objectBytes));
}

LogicalResult MemoryCheck::beforeUsing(Operation *root) {
  return !isLimited ? success() : require(Estimator().estimate(root));
}
