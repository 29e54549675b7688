#include "Link.h"

#include "mp/Support/RunTool.h"

#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

#include <cstdlib>

using namespace llvm;
using namespace mlir::mp;

Error aot::makeArchive(std::string &object, StringRef memberName) {
  NewArchiveMember member(MemoryBufferRef(object, memberName));
  auto archive = writeArchiveToBuffer(member, SymtabWritingMode::NormalSymtab,
                                      object::Archive::K_GNU,
                                      /*Deterministic=*/true, /*Thin=*/false);
  if (!archive)
    return archive.takeError();
  // Both hold all the constants, so the object goes before the copy comes.
  std::string().swap(object);
  object = (*archive)->getBuffer();
  return Error::success();
}

/// The path of the C compiler, and the arguments that $CC gives it.
static Expected<SmallVector<StringRef>> findCompiler(StringSaver &saver) {
  const char *variable = std::getenv("CC");
  SmallVector<const char *> words;
  cl::TokenizeGNUCommandLine(variable ? variable : "", saver, words);
  SmallVector<StringRef> command(words.begin(), words.end());
  SmallVector<StringRef> names = {"cc", "gcc", "clang-22", "clang"};
  if (command.empty())
    command.emplace_back();
  else
    names = {command[0]};
  for (StringRef name : names)
    if (ErrorOr<std::string> path = sys::findProgramByName(name)) {
      command[0] = saver.save(*path);
      return command;
    }
  return createStringError("a shared library is linked by a C compiler, but '" +
                           names[0] +
                           "' was not found: install one or set CC, or write "
                           "an object or an archive");
}

Error aot::makeSharedLibrary(std::string &object) {
  BumpPtrAllocator allocator;
  StringSaver saver(allocator);
  Expected<SmallVector<StringRef>> command = findCompiler(saver);
  if (!command)
    return command.takeError();

  // Before glibc 2.34, dlopen and the pthread functions had libraries of their
  // own.
  return runTool("link the library", *command, "kernels.o", std::move(object),
                 {"-shared", "-Wl,-z,defs", "-Wl,-z,relro,-z,now",
                  "-Wl,--as-needed", "-lm", "-ldl", "-lpthread"})
      .moveInto(object);
}
