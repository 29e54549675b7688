#include "mp/Driver/JIT/SharedLibrary.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <atomic>
#include <dlfcn.h>

using namespace llvm;
using namespace mlir;
using mlir::mp::SharedLibrary;

/// Reads the file before the loader does, which would run the constructors of
/// a stranger's library, and crash on one that is cut short.
static Expected<std::vector<std::string>> findTables(StringRef path) {
  auto buffer = MemoryBuffer::getFile(path, /*IsText=*/false,
                                      /*RequiresNullTerminator=*/false);
  if (!buffer)
    return errorCodeToError(buffer.getError());
  std::optional<std::unique_ptr<object::ObjectFile>> file =
      expectedToOptional(object::ObjectFile::createELFObjectFile(**buffer));
  auto *elf = file ? dyn_cast<object::ELFObjectFileBase>(file->get()) : nullptr;
  if (!elf || elf->getEType() != ELF::ET_DYN)
    return createStringError("it is not a shared library, or is cut short");

  std::vector<std::string> names;
  for (object::ELFSymbolRef symbol : elf->getDynamicSymbolIterators()) {
    StringRef name = expectedToOptional(symbol.getName()).value_or("");
    if (name.ends_with(mp::kTableSuffix) &&
        symbol.getSize() == sizeof(MpKernelTable))
      names.push_back(name.str());
  }
  if (names.empty())
    return createStringError("it has no kernels from mp-compile");
  llvm::sort(names);
  return names;
}

/// The loader takes a path that it has seen for the library that it loaded
/// then, though the file may have been compiled anew. Under another spelling,
/// it compares the files.
static std::string respellPath(StringRef path) {
  static std::atomic<uint64_t> counter;
  std::string spelling = sys::path::parent_path(path).str() + "/";
  for (uint64_t bits = ++counter; bits != 0; bits >>= 1)
    spelling += bits & 1 ? "./" : ".//";
  return spelling + sys::path::filename(path).str();
}

Expected<std::unique_ptr<SharedLibrary>> SharedLibrary::open(StringRef path) {
  SmallString<128> resolved;
  if (std::error_code error = sys::fs::real_path(path, resolved))
    return errorCodeToError(error);
  Expected<std::vector<std::string>> tables = findTables(resolved);
  if (!tables)
    return tables.takeError();

  std::unique_ptr<SharedLibrary> library(new SharedLibrary);
  library->handle = dlopen(respellPath(resolved).c_str(), RTLD_NOW);
  if (!library->handle)
    return createStringError(Twine(dlerror()));
  StringSet<> seen;
  for (const std::string &name : *tables) {
    const auto *table =
        static_cast<MpKernelTable *>(dlsym(library->handle, name.c_str()));
    if (!table)
      return createStringError("its symbol '" + name + "' is not defined");
    if (table->abi_version != MP_ABI_VERSION)
      return createStringError(
          "it has version " + Twine(table->abi_version) +
          " of the kernel ABI, but this version of mp has " +
          Twine(MP_ABI_VERSION) + ": compile it again");
    library->prefixes.push_back(
        StringRef(name).drop_back(kTableSuffix.size()).str());
    for (const MpKernel *kernel :
         ArrayRef(table->kernels, table->num_kernels)) {
      if (!seen.insert(kernel->name).second)
        return createStringError("it has two kernels named '" +
                                 Twine(kernel->name) + "'");
      library->kernels.push_back(kernel);
    }
  }
  library->table = {MP_ABI_VERSION,
                    static_cast<int32_t>(library->kernels.size()),
                    library->kernels.data()};
  return library;
}

std::vector<SharedLibrary::Contracts> SharedLibrary::getContracts() const {
  std::vector<Contracts> found;
  for (const std::string &prefix : prefixes) {
    auto find = [&](StringRef suffix) {
      return dlsym(handle, (prefix + suffix).str().c_str());
    };
    auto *getTarget = reinterpret_cast<const char *(*)()>(find(kTargetSuffix));
    const auto *json = static_cast<const char *>(find(kContractsSuffix));
    if (const char *target = getTarget && json ? getTarget() : nullptr)
      found.push_back({target, json});
  }
  return found;
}

SharedLibrary::~SharedLibrary() {
  if (handle)
    dlclose(handle);
}
