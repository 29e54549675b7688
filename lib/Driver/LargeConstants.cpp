#include "mp/Driver/LargeConstants.h"

#include "mp/Dialect/MP/IR/Constants.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/BLAKE3.h"

using namespace mlir;
using namespace mlir::mp;

void LargeConstants::takeFrom(ModuleOp module) {
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    ArrayRef<char> bytes = getLargeData(global.getValueOrNull());
    StringRef data(bytes.data(), bytes.size());
    if (data.empty() || !global.getConstant())
      continue;
    auto digest = llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(data));
    std::string section = ".rodata.mp." + llvm::toHex(digest);
    bySection[section] = data;
    global.setSection(section);
    global.removeValueAttr();
    // Without this, LLVM would fold loads from the placeholder.
    global.setExternallyInitialized(true);
  }
}

void LargeConstants::add(const LargeConstants &other) {
  for (const auto &[section, data] : other.bySection)
    bySection[section] = data;
}

size_t LargeConstants::prepare(llvm::Module &module, bool isObject) const {
  size_t bytes = 0;
  llvm::StringMap<llvm::GlobalVariable *> firsts;
  for (auto &global : llvm::make_early_inc_range(module.globals())) {
    StringRef data = bySection.lookup(global.getSection());
    if (data.empty())
      continue;
    auto [first, isNew] = firsts.try_emplace(global.getSection(), &global);
    if (!isNew) {
      first->second->setAlignment(
          std::max(first->second->getAlign().valueOrOne(),
                   global.getAlign().valueOrOne()));
      global.replaceAllUsesWith(first->second);
      global.eraseFromParent();
      continue;
    }
    bytes += data.size();
    global.setExternallyInitialized(isObject);
    global.replaceInitializer(
        isObject ? llvm::Constant::getNullValue(global.getValueType())
                 : llvm::ConstantDataArray::getString(module.getContext(), data,
                                                      /*AddNull=*/false));
  }
  return bytes;
}

void LargeConstants::writeInto(std::string &object) const {
  auto file = llvm::cantFail(
      llvm::object::ObjectFile::createObjectFile({object, "kernels"}));
  for (const llvm::object::SectionRef &section : file->sections()) {
    StringRef data = bySection.lookup(llvm::cantFail(section.getName()));
    if (!data.empty())
      llvm::copy(data, &object[llvm::cantFail(section.getContents()).data() -
                               object.data()]);
  }
}
