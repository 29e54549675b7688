#include "Link.h"

#include "mp/Driver/Files.h"
#include "mp/Support/TemporaryFolder.h"

#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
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

static Expected<std::string> linkIn(const std::string &folder,
                                    std::string object) {
  BumpPtrAllocator allocator;
  StringSaver saver(allocator);
  Expected<SmallVector<StringRef>> command = findCompiler(saver);
  if (!command)
    return command.takeError();

  StringRef input = saver.save(folder + "/kernels.o");
  StringRef output = saver.save(folder + "/kernels.so");
  StringRef log = saver.save(folder + "/log");
  if (Error error = writeFiles(FileToWrite{
          input.str(), "the linker", [&](raw_ostream &os) { os << object; }}))
    return error;
  std::string().swap(object);

  // Before glibc 2.34, dlopen and the pthread functions had libraries of their
  // own.
  command->append({"-shared", "-o", output, input, "-Wl,-z,defs",
                   "-Wl,-z,relro,-z,now", "-Wl,--as-needed", "-lm", "-ldl",
                   "-lpthread"});
  std::string problem;
  int status = sys::ExecuteAndWait(command->front(), *command, std::nullopt,
                                   {StringRef(), log, log}, 0, 0, &problem);
  auto library = MemoryBuffer::getFile(output);
  if (status == 0 && library)
    return (*library)->getBuffer().str();
  if (auto text = MemoryBuffer::getFile(log); text && problem.empty())
    problem = (*text)->getBuffer().trim();
  return createStringError("'" + command->front() +
                           "' failed to link the library" +
                           (problem.empty() ? "" : ": ") + problem);
}

Error aot::makeSharedLibrary(std::string &object) {
  return withTemporaryFolder([&](const std::string &folder) {
           return linkIn(folder, std::move(object));
         })
      .moveInto(object);
}
