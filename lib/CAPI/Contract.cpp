#include "mp-c/Contract.h"

#include "Module.h"
#include "mp/Analysis/Numerics/Contract.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir::mp;
namespace json = llvm::json;

/// `all` is an array of contracts.
static void addByName(const json::Value *all,
                      llvm::StringMap<std::string> &byName) {
  if (const json::Array *contracts = all ? all->getAsArray() : nullptr)
    for (const json::Value &contract : *contracts)
      if (const json::Object *fields = contract.getAsObject())
        byName[fields->getString("kernel").value_or("")] =
            llvm::formatv("{0}", contract);
}

static void readContracts(const MpModule &module) {
  auto parse = [](llvm::StringRef text) {
    return llvm::expectedToOptional(json::parse(text)).value_or(nullptr);
  };
  if (!module.library) {
    json::Value all = parse(module.contracts);
    return addByName(&all, module.contractsByName);
  }
  for (auto [target, text] : module.library->getContracts()) {
    json::Value byTarget = parse(text);
    if (const json::Object *targets = byTarget.getAsObject())
      addByName(targets->get(target), module.contractsByName);
  }
}

const char *mpModuleFindContract(const MpModule *module, const char *name) {
  if (!mpModuleFindKernel(module, name))
    return nullptr;
  std::call_once(module->hasReadContracts, readContracts, std::cref(*module));
  auto found = module->contractsByName.find(toUTF8(name));
  return found == module->contractsByName.end() ? nullptr
                                                : found->second.c_str();
}
