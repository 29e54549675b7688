#include "mp/Codegen/Utils/GuardFailure.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

static MpStatus getStatus(cf::AssertOp guard) {
  auto status = guard->getAttrOfType<IntegerAttr>(kStatusAttr);
  // A failure must not pass for success, whatever the attribute says.
  uint64_t code = status ? status.getValue().getLimitedValue() : 0;
  return code == MP_OK || code >= MP_ERROR_COMPILE
             ? MP_ERROR_VALUE
             : static_cast<MpStatus>(code);
}

GuardFailure::GuardFailure(cf::AssertOp guard) : status(getStatus(guard)) {
  auto detail = guard.getArg().getDefiningOp<DetailOp>();
  auto given = guard->getAttrOfType<ArrayAttr>(kMessageAttr);
  SmallVector<std::string> parts = {guard.getMsg().str()};
  if (detail && given && given.size() == detail.getValues().size() + 1) {
    parts =
        llvm::to_vector_of<std::string>(given.getAsValueRange<StringAttr>());
    values = detail.getValues();
  }
  auto loc = guard.getLoc()->findInstanceOf<FileLineColLoc>();
  if (loc && loc.getFilename() != "<source>")
    parts[0] = llvm::formatv("{0}:{1}:{2}: {3}", loc.getFilename().getValue(),
                             loc.getLine(), loc.getColumn(), parts[0]);
  for (std::string &part : parts)
    part.resize(std::min(part.size(), part.find('\0')));
  texts = llvm::join(parts, StringRef("\0", 1));
}
