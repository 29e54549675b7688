#include "Message.h"

#include "mp/Formats/TypeName.h"

#include <bit>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace mp::runtime;

Failure::Failure(MpCall &call, MpStatus status) : call(call), status(status) {
  if (!call.failed.exchange(true) && call.context.report)
    message = call.context.report->message;
}

Failure &Failure::print(const char *format, ...) {
  if (!message)
    return *this;
  constexpr size_t kCapacity = sizeof(MpReport::message);
  va_list values;
  va_start(values, format);
  length += vsnprintf(message + length, kCapacity - length, format, values);
  va_end(values);
  if (length >= kCapacity) {
    // Cut between UTF-8 characters.
    size_t end = kCapacity - sizeof("...");
    while (end > 0 && (message[end] & 0xC0) == 0x80)
      --end;
    memcpy(message + end, "...", sizeof("..."));
    message = nullptr;
  }
  return *this;
}

Failure &Failure::operator<<(const char *text) { return print("%s", text); }
Failure &Failure::operator<<(int64_t value) { return print("%" PRId64, value); }
Failure &Failure::operator<<(uint64_t value) {
  return print("%" PRIu64, value);
}

Failure &Failure::operator<<(MpDataType type) {
  *this << TypeName(type).get();
  return type.lanes == 1 ? *this : print(" with %d lanes", type.lanes);
}

static bool hasName(const MpTensorSpec &spec) {
  return spec.name && spec.name[0];
}

Failure &Failure::operator<<(Operand operand) {
  const MpTensorSpec &spec = call.getSpec(operand.position);
  bool isResult = call.isResult(operand.position);
  if (spec.layout)
    print("part %d of packed ", spec.part);
  *this << (isResult ? "result " : "argument ");
  if (hasName(spec))
    return print("'%s'", spec.name);
  return *this << operand.position - (isResult ? call.kernel.num_args : 0);
}

Failure &Failure::operator<<(Shape shape) {
  *this << "[";
  for (int32_t d = 0; d < shape.rank; ++d) {
    *this << (d ? ", " : "");
    shape.sizes[d] == MP_DYNAMIC ? *this << "?" : *this << shape.sizes[d];
  }
  return *this << "]";
}

Failure &Failure::operator<<(Strides strides) {
  *this << "[";
  for (int32_t d = 0; d < strides.rank; ++d)
    *this << (d ? ", " : "") << strides.steps[d];
  return *this << "]";
}

static double widenHalf(uint32_t bits) {
  // Moves the fields to those of an f32, and then corrects the exponent's bias.
  uint32_t sign = (bits & 0x8000) << 16;
  uint32_t magnitude = (bits & 0x7FFF) << 13;
  if ((bits & 0x7C00) == 0x7C00)
    magnitude |= 0x7F800000;
  return std::bit_cast<float>(sign | magnitude) * 0x1p112;
}

/// Most numbers that people type need 15 digits, and 17 would show their error.
void Failure::printDouble(double value) {
  char text[32];
  snprintf(text, sizeof(text), "%.15g", value);
  print("%.*g", strtod(text, nullptr) == value ? 15 : 17, value);
}

void Failure::printScalar(const void *data, MpDataType type) {
  if (type.bits > 64) {
    *this << "of type " << type;
    return;
  }
  uint64_t bits = 0;
  memcpy(&bits, data, (type.bits + 7) / 8);
  auto low = static_cast<uint32_t>(bits);
  int unused = 64 - type.bits;
  if (type.code == MP_TYPE_INT)
    *this << (static_cast<int64_t>(bits << unused) >> unused);
  else if (type.code == MP_TYPE_BFLOAT)
    print("%g", std::bit_cast<float>(low << 16));
  else if (const SmallFloat *small = SmallFloat::find(type))
    print("%g", small->decode(bits));
  else if (type.code != MP_TYPE_FLOAT)
    *this << (bits << unused >> unused);
  else if (type.bits == 16)
    print("%g", widenHalf(low));
  else if (type.bits == 32)
    print("%.9g", std::bit_cast<float>(low));
  else
    printDouble(std::bit_cast<double>(bits));
}

void Failure::describeArgument(int64_t position) {
  const MpTensorSpec &spec = call.getSpec(position);
  const MpView &view = call.views[position];
  if (hasName(spec))
    print("'%s'", spec.name);
  else
    *this << Operand{position};
  // Users know packed weights by N and K, not by the shapes of their parts.
  if (spec.flags & MP_SPEC_SCALAR)
    print(!spec.layout     ? " is "
          : spec.part == 1 ? " has N = "
                           : " has K = ")
        .printScalar(view.data, spec.dtype);
  else if (spec.layout && spec.ndim == 3 &&
           std::strcmp(spec.layout, "panel16_v1") == 0)
    *this << " has K = " << view.shape[1] << " in " << view.shape[0]
          << " panel(s)";
  else
    *this << " has shape " << Shape{view.shape, spec.ndim};
}

MpStatus mp_rt_fail(MpCall *call, MpStatus status, const char *texts,
                    const int64_t *values, int64_t numValues,
                    const int64_t *args, int64_t numArgs) {
  Failure failure(*call, status);
  failure << texts;
  for (int64_t i = 0; i < numValues; ++i) {
    texts += strlen(texts) + 1;
    failure << values[i] << texts;
  }
  for (int64_t i = 0; i < numArgs; ++i)
    (failure << (i ? ", " : "; ")).describeArgument(args[i]);
  return failure;
}

void mp_rt_fail_task(MpCall *call, int64_t index, MpStatus status,
                     const char *texts, const int64_t *values,
                     int64_t numValues) {
  // The runtime needs no library for threads, and the wait is rare and short.
  while (call->taskLock.exchange(true))
    __builtin_ia32_pause();
  if (index < call->failedTask) {
    call->failedTask = index;
    call->failed = false;
    call->taskStatus =
        mp_rt_fail(call, status, texts, values, numValues, nullptr, 0);
  }
  call->taskLock = false;
}

void mp_rt_warn(MpCall *call, int64_t kind, int64_t count) {
  if (call->context.report && kind >= 0 && kind < MP_MAX_WARNINGS)
    call->context.report->warnings[kind] += count;
}
