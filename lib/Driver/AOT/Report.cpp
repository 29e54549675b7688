// Writes the JSON report of a library. docs/aot.md describes its fields.

#include "Describe.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::aot;
namespace json = llvm::json;

constexpr int kReportVersion = 1;

template <typename Range, typename Convert>
static json::Array toArray(const Range &range, Convert convert) {
  return json::Array(llvm::map_range(range, convert));
}

static json::Value convertOperand(const Operand &operand) {
  constexpr const char *kKinds[] = {"tensor", "state", "scalar", "packed"};
  json::Object object{{"name", operand.name.empty() ? json::Value(nullptr)
                                                    : toUTF8(operand.name)},
                      {"parameter", operand.identifier},
                      {"kind", kKinds[llvm::to_underlying(operand.kind)]},
                      {"dtype", operand.getElementTypeName()},
                      {"shape", toArray(operand.shape, [](int64_t size) {
                         return size == MP_DYNAMIC ? json::Value(nullptr)
                                                   : size;
                       })}};
  if (operand.kind == Operand::Kind::Packed)
    object["layout"] = toUTF8(operand.layout);
  return object;
}

static json::Value convertKernel(const Kernel &kernel) {
  return json::Object{{"name", toUTF8(kernel.name)},
                      {"symbol", kernel.symbol},
                      {"arguments", toArray(kernel.arguments, convertOperand)},
                      {"results", toArray(kernel.results, convertOperand)}};
}

static json::Value convertSchedule(const ChosenSchedule &chosen) {
  // An entry is a number or a word.
  json::Object entries;
  for (NamedAttribute entry : chosen.schedule.getEntries())
    if (auto word = dyn_cast<StringAttr>(entry.getValue()))
      entries[entry.getName().strref()] = word.strref();
    else
      entries[entry.getName().strref()] =
          cast<IntegerAttr>(entry.getValue()).getInt();
  auto location = chosen.location->findInstanceOf<FileLineColLoc>();
  return json::Object{
      {"kernel", toUTF8(chosen.kernel)},
      {"line", location ? location.getLine() : json::Value(nullptr)},
      {"schedule", std::move(entries)}};
}

static json::Value convertVariant(const Variant &variant) {
  json::Array features;
  for (auto [i, feature] : llvm::enumerate(::mp::runtime::getCpuFeatures()))
    if (variant.features >> i & 1)
      features.push_back(feature.name);
  return json::Object{
      {"name", variant.target},
      {"cpu", variant.cpu},
      {"features", std::move(features)},
      {"vector_bits", variant.vectorBits},
      {"schedules", toArray(variant.schedules, convertSchedule)},
      {"contracts", variant.contracts}};
}

static json::Value convertMessage(const CompiledObject::Message &message) {
  return json::Object{{"severity", message.severity == MP_SEVERITY_WARNING
                                       ? "warning"
                                       : "remark"},
                      {"message", toUTF8(message.text)}};
}

std::string aot::writeReport(const Description &library) {
  json::Value report = json::Object{
      {"version", kReportVersion},
      {"abi_version", MP_ABI_VERSION},
      {"source", toUTF8(library.sourceName)},
      {"prefix", library.interface.prefix},
      {"single_threaded", library.singleThreaded},
      {"kernels", toArray(library.interface.kernels, convertKernel)},
      {"targets", toArray(library.variants, convertVariant)},
      {"diagnostics", toArray(library.messages, convertMessage)}};
  return llvm::formatv("{0:2}\n", report);
}
