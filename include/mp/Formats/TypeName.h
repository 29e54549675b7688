// How messages and headers spell the element type of a descriptor.

#ifndef MP_FORMATS_TYPENAME_H
#define MP_FORMATS_TYPENAME_H

#include "mp/Formats/SmallFloats.h"

#include <cstdio>

namespace mp::runtime {

/// Such as "bf16", "u8" or "bool". It needs no allocation and no library.
class TypeName {
public:
  explicit TypeName(MpDataType type) {
    if (const SmallFloat *small = SmallFloat::find(type)) {
      snprintf(text, sizeof(text), "%s", small->name);
      return;
    }
    switch (type.code) {
    case MP_TYPE_INT:
      spell("i", type.bits);
      break;
    case MP_TYPE_UINT:
      spell("u", type.bits);
      break;
    case MP_TYPE_FLOAT:
      spell("f", type.bits);
      break;
    case MP_TYPE_BFLOAT:
      spell("bf", type.bits);
      break;
    case MP_TYPE_BOOL:
      snprintf(text, sizeof(text), type.bits == 8 ? "bool" : "bool%d",
               type.bits);
      break;
    default:
      snprintf(text, sizeof(text), "DLPack type code %d of %d bits", type.code,
               type.bits);
    }
  }

  const char *get() const { return text; }

private:
  void spell(const char *prefix, int bits) {
    snprintf(text, sizeof(text), "%s%d", prefix, bits);
  }

  char text[40];
};

} // namespace mp::runtime

#endif // MP_FORMATS_TYPENAME_H
