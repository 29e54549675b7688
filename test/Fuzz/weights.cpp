// A file of packed weights is refused with a message, or all its parts lie
// inside it and are what a kernel would take.

// RUN: rm -rf %t && mkdir %t && cd %t && mp-fuzz-weights %fuzz .

#include "Check.h"
#include "lib/Runtime/Weights/Matrix.h"

#include <cstring>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

using namespace mp::weights;

/// Writes the seeds into the working directory.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int *, char ***) {
  const char *names[] = {"a", "\"é\n"};
  for (const char *format :
       {"f8E5M2, panel16_v1", "f32, panel16_v1", "i8, word16_v1, unsigned",
        "i8, word16_v1, per_channel", "i4, word16_v1, group 16"}) {
    MpPackedWeights *both[2];
    REQUIRE(!mpWeightsCreate(format, 3, 1, &both[0], nullptr) &&
            !mpWeightsCreate(format, 0, 17, &both[1], nullptr) &&
            !mpWeightsSave(format, 2, names, both, nullptr));
    for (MpPackedWeights *weights : both)
      mpWeightsDestroy(weights);
  }
  return 0;
}

static void checkWeights(const MpPackedWeights &weights,
                         std::string_view contents) {
  Matrix matrix = {};
  REQUIRE(matrix.view(weights, Reporter(nullptr)) == MP_OK);
  for (int i = 0; i < matrix.numBlocks; ++i) {
    const Block &block = matrix.blocks[i];
    const auto *data = static_cast<const char *>(block.tensor->data);
    REQUIRE(reinterpret_cast<uintptr_t>(data) % block.getElementBytes() == 0);
    // No sanitizer knows where in its last page a mapped file ends.
    REQUIRE(contents.find({data, block.bytes}) != contents.npos);
  }
}

static void tryReading(std::string_view contents) {
  static int descriptor = memfd_create("weights", 0);
  static std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  REQUIRE(ftruncate(descriptor, 0) == 0 &&
          pwrite(descriptor, contents.data(), contents.size(), 0) ==
              std::ssize(contents));
  MpWeightsFile *file = nullptr;
  MpReport report;
  if (mpWeightsFileOpen(path.c_str(), &file, &report) != MP_OK) {
    REQUIRE(!file && strlen(report.message) > path.size() + 2);
    return;
  }
  for (size_t i = 0; const char *name = mpWeightsFileName(file, i); ++i) {
    REQUIRE(isUtf8(name));
    checkWeights(*mpWeightsFileFind(file, name), contents);
  }
  mpWeightsFileClose(file);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string contents(data, size);
  tryReading(contents);

  // Once more with the length of the header, and of the data, made to match.
  size_t last = contents.rfind("]}}");
  if (last == contents.npos || last < sizeof(uint64_t))
    return 0;
  uint64_t end = last + 3, length = end - sizeof(length);
  size_t dataBytes =
      strtoull(&contents[contents.rfind(',', last) + 1], nullptr, 10);
  memcpy(contents.data(), &length, sizeof(length));
  contents.resize(end);
  contents.append(dataBytes % 8192, 'x');
  tryReading(contents);
  return 0;
}
