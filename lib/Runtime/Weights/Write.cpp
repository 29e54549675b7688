// Writes packed weights as a safetensors file.

#include "Matrix.h"
#include "mp/Runtime/Weights/PendingFile.h"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <span>
#include <sys/stat.h>
#include <unistd.h>

using namespace mp::weights;

/// The data starts on a cache line.
constexpr long kDataAlignment = 64;

namespace {
struct NamedMatrix {
  const char *name;
  const Matrix *matrix;
};
using Contents = std::span<const NamedMatrix>;
} // namespace

/// Visits the blocks in the order of their data. The format allows no gaps, so
/// the widest elements go first, which keeps each row of a panel aligned.
template <typename Visit>
static void forEachBlock(Contents contents, Visit visit) {
  for (size_t elementBytes : {4, 2, 1})
    for (auto [name, matrix] : contents)
      for (const Block &block : std::span(matrix->blocks, matrix->numBlocks))
        if (block.getElementBytes() == elementBytes)
          visit(name, block);
}

static void writeKey(FILE *file, const char *prefix, const char *name,
                     const char *suffix) {
  fprintf(file, ",\"%s", prefix);
  for (; *name; ++name) {
    auto byte = static_cast<uint8_t>(*name);
    if (byte < ' ' || byte == '"' || byte == '\\')
      fprintf(file, "\\u%04x", byte);
    else
      fputc(byte, file);
  }
  fprintf(file, "%s\":", suffix);
}

static void writeHeader(FILE *file, Contents contents) {
  fprintf(file, R"({"__metadata__":{"%s":"%s")", kVersionKey, kVersion);
  for (auto [name, matrix] : contents) {
    writeKey(file, kTypeKeyPrefix, name, "");
    fprintf(file, "\"%" PRId64 "x%" PRId64 "x%s\"", matrix->n, matrix->k,
            matrix->format);
  }
  fputc('}', file);
  size_t offset = 0;
  forEachBlock(contents, [&](const char *name, const Block &block) {
    const int64_t *shape = block.tensor->shape;
    writeKey(file, "", name, block.suffix);
    fprintf(file,
            R"({"dtype":"%s","shape":[%)" PRId64 ",%" PRId64 ",%" PRId64
            R"(],"data_offsets":[%zu,%zu]})",
            block.typeName, shape[0], shape[1], shape[2], offset,
            offset + block.bytes);
    offset += block.bytes;
  });
  fputc('}', file);
  fprintf(file, "%*s", static_cast<int>(-ftell(file) & (kDataAlignment - 1)),
          "");
}

static bool writeContents(FILE *file, Contents contents) {
  uint64_t length = 0;
  fwrite(&length, sizeof(length), 1, file);
  writeHeader(file, contents);
  length = ftell(file) - sizeof(length);
  forEachBlock(contents, [&](const char *, const Block &block) {
    if (block.bytes > 0)
      fwrite(block.tensor->data, 1, block.bytes, file);
  });
  return !ferror(file) && fseek(file, 0, SEEK_SET) == 0 &&
         fwrite(&length, sizeof(length), 1, file) == 1 && fflush(file) == 0 &&
         fsync(fileno(file)) == 0;
}

static bool replaceFile(const char *path, Contents contents) {
  // A link keeps pointing at the file, and the file keeps its permissions.
  Owned<char> resolved(realpath(path, nullptr));
  const char *destination = resolved ? resolved.get() : path;
  struct stat old;
  bool exists = stat(destination, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    errno = S_ISDIR(old.st_mode) ? EISDIR : ENODEV;
    return false;
  }
  if (exists && access(destination, W_OK) != 0)
    return false;

  mp::runtime::PendingFile pending;
  if (!pending.create(destination))
    return false;
  if (exists)
    fchmod(pending.getDescriptor(), old.st_mode & 0777);
  int copy = fcntl(pending.getDescriptor(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0)
    return false;
  FILE *file = fdopen(copy, "wb");
  bool isWritten = file && writeContents(file, contents);
  int cause = errno;
  // All is on the disk by now, or is to be discarded.
  file ? fclose(file) : close(copy);
  errno = cause;
  return isWritten && pending.commit();
}

MpStatus mpWeightsSave(const char *path, size_t count, const char *const *names,
                       const MpPackedWeights *const *weights,
                       MpReport *report) {
  Reporter reporter(report, path);
  if (!path || (count > 0 && (!names || !weights)))
    return reporter.fail(MP_ERROR_VALUE, "'%s' is null",
                         !path   ? "path"
                         : names ? "weights"
                                 : "names");
  Owned<Matrix> matrices = allocate<Matrix>(count);
  Owned<NamedMatrix> named = allocate<NamedMatrix>(count);
  if (!matrices || !named)
    return reporter.failOnMemory();
  for (size_t i = 0; i < count; ++i) {
    if (!names[i] || !isUtf8(names[i]))
      return reporter.fail(MP_ERROR_VALUE, "name %zu is %s", i,
                           names[i] ? "not UTF-8" : "null");
    if (!weights[i])
      return reporter.fail(MP_ERROR_VALUE, "the weights '%.200s' are null",
                           names[i]);
    if (MpStatus status =
            matrices[i].view(*weights[i], Reporter(report, names[i])))
      return status;
    named[i] = {names[i], &matrices[i]};
  }

  std::span contents(named.get(), count);
  std::ranges::sort(contents, [](NamedMatrix a, NamedMatrix b) {
    return strcmp(a.name, b.name) < 0;
  });
  for (size_t i = 1; i < count; ++i)
    if (strcmp(contents[i - 1].name, contents[i].name) == 0)
      return reporter.fail(MP_ERROR_VALUE, "the name '%.200s' is given twice",
                           contents[i].name);
  return replaceFile(path, contents) ? MP_OK : reporter.failOnFile("write");
}
