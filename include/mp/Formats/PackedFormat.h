// What follows the sizes in `!mp.packed<...>`, for code that has no IR to
// parse.

#ifndef MP_FORMATS_PACKEDFORMAT_H
#define MP_FORMATS_PACKEDFORMAT_H

#include "mp/Formats/TypeName.h"

#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <optional>

namespace mp::runtime {

/// Such as "f16, panel16_v1" or "i4, word16_v1, group 128". It needs libc
/// alone.
class PackedFormat {
public:
  /// The layout of an `MpTensorSpec` is this for floats, and else the format.
  static constexpr char kPanelLayout[] = "panel16_v1";
  static constexpr int64_t kPerChannel = -1;

  /// Takes just what `PackedType` prints, because kernels compare the text.
  static std::optional<PackedFormat> parse(const char *text) {
    for (MpDataType type : kFloats)
      if (consume(text, {TypeName(type).get(), ", ", kPanelLayout}))
        return *text ? std::nullopt : std::optional(PackedFormat{type});
    for (MpDataType type : kIntegers)
      if (consume(text, {TypeName(type).get(), ", word16_v1"})) {
        PackedFormat format{type};
        return format.parseEncoding(text) ? std::optional(format)
                                          : std::nullopt;
      }
    return std::nullopt;
  }

  bool hasWords() const {
    return storage.code == MP_TYPE_INT || storage.code == MP_TYPE_UINT;
  }

  MpDataType storage{};
  /// How many weights share a scale: 0 without scales, or `kPerChannel`.
  int64_t groupSize = 0;

private:
  static constexpr MpDataType kFloats[] = {{MP_TYPE_FLOAT8_E4M3FN, 8, 1},
                                           {MP_TYPE_FLOAT8_E5M2, 8, 1},
                                           {MP_TYPE_FLOAT, 16, 1},
                                           {MP_TYPE_BFLOAT, 16, 1},
                                           {MP_TYPE_FLOAT, 32, 1}};
  static constexpr MpDataType kIntegers[] = {
      {MP_TYPE_INT, 4, 1}, {MP_TYPE_INT, 8, 1}, {MP_TYPE_INT, 16, 1}};

  /// Steps over `words` if `text` starts with all of them.
  static bool consume(const char *&text,
                      std::initializer_list<const char *> words) {
    const char *rest = text;
    for (const char *word : words) {
      if (strncmp(rest, word, strlen(word)) != 0)
        return false;
      rest += strlen(word);
    }
    text = rest;
    return true;
  }

  /// What follows the layout of words.
  bool parseEncoding(const char *text) {
    if (consume(text, {", unsigned"})) {
      storage.code = MP_TYPE_UINT;
      return storage.bits == 8 && !*text;
    }
    if (consume(text, {", per_channel"})) {
      groupSize = kPerChannel;
    } else if (consume(text, {", group "})) {
      char *end = nullptr;
      groupSize = strtoll(text, &end, 10);
      if (*text < '1' || *text > '9' || groupSize % 16 != 0 ||
          groupSize > INT32_MAX)
        return false;
      text = end;
    }
    return !*text && storage.bits != (groupSize ? 16 : 4);
  }
};

} // namespace mp::runtime

#endif // MP_FORMATS_PACKEDFORMAT_H
