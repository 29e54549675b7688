#include "BuildId.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>

using namespace mlir;

static ArrayRef<Elf64_Phdr> getSegments(const dl_phdr_info &image) {
  return {image.dlpi_phdr, image.dlpi_phnum};
}

static StringRef getMemory(const dl_phdr_info &image,
                           const Elf64_Phdr &segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives integers.
  return {reinterpret_cast<const char *>(image.dlpi_addr + segment.p_vaddr),
          segment.p_memsz};
}

static StringRef findBuildIdNote(const dl_phdr_info &image) {
  for (const Elf64_Phdr &segment : getSegments(image)) {
    if (segment.p_type != PT_NOTE)
      continue;
    uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    StringRef notes = getMemory(image, segment);
    while (notes.size() >= sizeof(Elf64_Nhdr)) {
      const auto &note = *reinterpret_cast<const Elf64_Nhdr *>(notes.data());
      size_t offset = llvm::alignTo(sizeof(note) + note.n_namesz, alignment);
      StringRef owner = notes.substr(sizeof(note), note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && owner == StringRef("GNU\0", 4))
        return notes.substr(offset, note.n_descsz);
      notes = notes.substr(llvm::alignTo(offset + note.n_descsz, alignment));
    }
  }
  return {};
}

static std::string identify(const dl_phdr_info &image) {
  if (StringRef id = findBuildIdNote(image); !id.empty())
    return id.str();
  // Linked without --build-id, so the file has to stand for its contents.
  llvm::sys::fs::file_status file;
  if (llvm::sys::fs::status(image.dlpi_name, file))
    return image.dlpi_name;
  return llvm::formatv("{0} {1} {2}", image.dlpi_name, file.getSize(),
                       file.getLastModificationTime());
}

/// Identifies the library that holds `function`.
template <typename Function>
static std::string identifyOwner(Function *function) {
  struct Query {
    const char *address;
    std::string id;
  } query{reinterpret_cast<const char *>(function), {}};
  dl_iterate_phdr(
      [](dl_phdr_info *image, size_t, void *data) {
        auto &query = *static_cast<Query *>(data);
        for (const Elf64_Phdr &segment : getSegments(*image)) {
          StringRef memory = getMemory(*image, segment);
          if (segment.p_type == PT_LOAD && memory.begin() <= query.address &&
              query.address < memory.end()) {
            query.id = identify(*image);
            return 1;
          }
        }
        return 0;
      },
      &query);
  return query.id;
}

const std::string &mp::getCompilerBuildId() {
  static const std::string id = identifyOwner(identify) +
                                identifyOwner(isBytecode) +
                                identifyOwner(llvm::sys::getHostCPUName);
  return id;
}
