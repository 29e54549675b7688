#include "Matrix.h"

#include "mp/Formats/PackedFormat.h"

#include <algorithm>
#include <cinttypes>

using namespace mp::weights;
using mp::runtime::PackedFormat;

constexpr int64_t kPanelWidth = 16;
constexpr size_t kAlignment = 64;
constexpr MpDataType kWord = {MP_TYPE_INT, 32, 1}, kSize = {MP_TYPE_INT, 64, 1},
                     kScale = {MP_TYPE_FLOAT, 32, 1};

/// Of a type that panels or scales can have.
static const char *getNameInFile(MpDataType type) {
  switch (type.code) {
  case MP_TYPE_FLOAT:
    return type.bits == 32 ? "F32" : "F16";
  case MP_TYPE_BFLOAT:
    return "BF16";
  case MP_TYPE_FLOAT8_E4M3FN:
    return "F8_E4M3";
  case MP_TYPE_FLOAT8_E5M2:
    return "F8_E5M2";
  default:
    return "I32";
  }
}

static int64_t ceilDiv(int64_t size, int64_t step) {
  return size / step + (size % step != 0);
}

static size_t pad(size_t bytes) {
  return (bytes + kAlignment - 1) & ~(kAlignment - 1);
}

MpStatus Matrix::describe(const char *text, int64_t rows, int64_t depth,
                          const Reporter &reporter) {
  std::optional<PackedFormat> parsed = PackedFormat::parse(text);
  if (!parsed)
    return reporter.fail(
        MP_ERROR_UNSUPPORTED,
        "unknown format '%.100s': this version of mp has those such as "
        "'f16, panel16_v1', 'i8, word16_v1' and 'i4, word16_v1, group 128'",
        text);
  if (rows < 0 || depth < 0)
    return reporter.fail(MP_ERROR_VALUE,
                         "N and K must be 0 or more, but are %" PRId64
                         " and %" PRId64,
                         rows, depth);
  snprintf(format, sizeof(format), "%s", text);
  n = rows;
  k = depth;
  bool hasWords = parsed->hasWords();
  weights = {hasWords ? format : PackedFormat::kPanelLayout, 0, parts};
  numBlocks = 0;

  auto addPart = [&](void *data, MpDataType dtype, int64_t *shape) {
    return &(
        parts[weights.num_parts++] = {
            data, {MP_DEVICE_CPU, 0}, shape ? 3 : 0, dtype, shape, nullptr, 0});
  };
  bool overflows = false;
  auto addBlock = [&](const char *suffix, MpDataType type, int64_t length) {
    int64_t *shape = shapes[numBlocks];
    shape[0] = ceilDiv(n, kPanelWidth);
    shape[1] = length;
    shape[2] = kPanelWidth;
    int64_t bytes = 0;
    overflows |= __builtin_mul_overflow(shape[0], shape[1], &bytes) ||
                 bytes > int64_t{1} << 54;
    blocks[numBlocks++] = {
        suffix, getNameInFile(type), addPart(nullptr, type, shape),
        static_cast<size_t>(bytes) * kPanelWidth * (type.bits / 8)};
  };
  MpDataType panels = hasWords ? kWord : parsed->storage;
  addBlock(".panels", panels, ceilDiv(k, panels.bits / parsed->storage.bits));
  addPart(&n, kSize, nullptr);
  if (hasWords)
    addPart(&k, kSize, nullptr);
  if (int64_t group = parsed->groupSize)
    addBlock(".scales", kScale,
             group == PackedFormat::kPerChannel ? 1 : ceilDiv(k, group));
  if (overflows)
    return reporter.fail(
        MP_ERROR_OVERFLOW,
        "%" PRId64 " x %" PRId64 " weights are too large to address", n, k);
  return MP_OK;
}

static bool isSameType(MpDataType a, MpDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

static char *getData(const MpTensor &tensor) {
  return static_cast<char *>(tensor.data) + tensor.byte_offset;
}

/// The value of a part that holds N or K, or -1.
static int64_t readSize(const MpPackedWeights &weights, int32_t part) {
  int64_t size = -1;
  if (part < weights.num_parts)
    if (const MpTensor &tensor = weights.parts[part];
        tensor.data && tensor.device.type == MP_DEVICE_CPU &&
        isSameType(tensor.dtype, kSize))
      memcpy(&size, getData(tensor), sizeof(size));
  return size;
}

/// Whether `given` is a row-major array on the CPU that can be `block`.
static bool matches(const MpTensor &given, const Block &block) {
  const int64_t *shape = block.tensor->shape;
  if (given.device.type != MP_DEVICE_CPU || given.ndim != 3 || !given.shape ||
      !isSameType(given.dtype, block.tensor->dtype) ||
      !std::equal(shape, shape + 3, given.shape))
    return false;
  if (block.bytes == 0)
    return true;
  int64_t stride = 1;
  for (int d = 2; d >= 0 && given.strides; stride *= shape[d--])
    if (shape[d] != 1 && given.strides[d] != stride)
      return false;
  return given.data;
}

MpStatus Matrix::view(const MpPackedWeights &other, const Reporter &reporter) {
  auto refuse = [&] {
    return reporter.fail(MP_ERROR_VALUE,
                         "the parts must be those of the layout '%.100s', "
                         "row-major and on the CPU",
                         other.layout ? other.layout : "");
  };
  if (!other.layout || !other.parts || other.num_parts < 2 ||
      other.parts[0].ndim != 3 || !other.parts[0].shape)
    return refuse();
  const MpTensor &panels = other.parts[0];
  bool hasWords = strcmp(other.layout, PackedFormat::kPanelLayout) != 0;
  char text[sizeof(format)];
  if (hasWords)
    snprintf(text, sizeof(text), "%s", other.layout);
  else
    snprintf(text, sizeof(text), "%s, %s",
             mp::runtime::TypeName(panels.dtype).get(), other.layout);
  int64_t rows = readSize(other, 1);
  int64_t depth = hasWords ? readSize(other, 2) : panels.shape[1];
  if (rows < 0 || depth < 0)
    return refuse();
  if (MpStatus status = describe(text, rows, depth, reporter))
    return status;
  if (other.num_parts != weights.num_parts)
    return refuse();
  for (int i = 0; i < numBlocks; ++i) {
    const MpTensor &given = other.parts[blocks[i].tensor - parts];
    if (!matches(given, blocks[i]))
      return refuse();
    blocks[i].tensor->data = getData(given);
  }
  return MP_OK;
}

MpStatus Matrix::allocateBlocks(const Reporter &reporter) {
  size_t bytes = kAlignment;
  for (int i = 0; i < numBlocks; ++i)
    bytes += pad(blocks[i].bytes);
  memory = calloc(bytes, 1);
  if (!memory)
    return reporter.fail(MP_ERROR_MEMORY, "cannot allocate %zu bytes", bytes);
  auto address = reinterpret_cast<uintptr_t>(memory);
  char *next = static_cast<char *>(memory) + (pad(address) - address);
  for (int i = 0; i < numBlocks; ++i) {
    blocks[i].tensor->data = next;
    next += pad(blocks[i].bytes);
  }
  return MP_OK;
}

void Matrix::release() { free(memory); }

MpStatus mpWeightsCreate(const char *format, int64_t n, int64_t k,
                         MpPackedWeights **weights, MpReport *report) {
  Reporter reporter(report);
  if (weights)
    *weights = nullptr;
  if (!format || !weights)
    return reporter.fail(MP_ERROR_VALUE, "'%s' is null",
                         format ? "weights" : "format");
  Owned<Matrix> matrix = allocate<Matrix>(1);
  if (!matrix)
    return reporter.failOnMemory();
  if (MpStatus status = matrix[0].describe(format, n, k, reporter))
    return status;
  if (MpStatus status = matrix[0].allocateBlocks(reporter))
    return status;
  *weights = &matrix.release()->weights;
  return MP_OK;
}

void mpWeightsDestroy(MpPackedWeights *weights) {
  if (auto *matrix = reinterpret_cast<Matrix *>(weights)) {
    matrix->release();
    free(matrix);
  }
}
