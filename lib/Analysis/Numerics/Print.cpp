// The two forms of a contract: JSON, and lines for people.

#include "mp/Analysis/Numerics/Contract.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;
namespace json = llvm::json;

constexpr int kContractVersion = 1;
constexpr char kAddressType[] = "i64";

std::string mp::toUTF8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static std::string spell(Type type) { return llvm::formatv("{0}", type); }

static StringRef spell(Arithmetic arithmetic) {
  constexpr StringRef kNames[] = {"ieee", "flushing", "tensor_cores"};
  return kNames[llvm::to_underlying(arithmetic)];
}

static std::vector<std::string> getSameBits(const ResultContract &result) {
  std::vector<std::string> across = {"runs", "threads"};
  if (result.ignoresBatch)
    across.emplace_back("batches");
  if (result.ignoresCpu)
    across.emplace_back("cpus");
  return across;
}

static json::Value orNull(const std::string &text) {
  return text.empty() ? json::Value(nullptr) : text;
}

static json::Value orNull(Type type) {
  return type ? json::Value(spell(type)) : nullptr;
}

static SmallVector<std::string> spellStages(const Summation &order) {
  return llvm::map_to_vector(order.stages, [](const SumStage &stage) {
    if (stage.shape == SumShape::Any)
      return std::string(stage.items == SumItems::KeyTiles
                             ? "tiles of 64 keys or more, each in any order"
                             : "any order");
    std::string items =
        llvm::convertToSnakeFromCamelCase(stringifyEnum(stage.items));
    std::ranges::replace(items, '_', ' ');
    return "a " + stringifyEnum(stage.shape).lower() + " of " +
           stage.count.getFormula().getText() + " " + items;
  });
}

static std::string spellCondition(const Summation &order) {
  std::string rows = std::to_string(order.rows) + " rows";
  switch (order.when) {
  case SumCondition::Always:
    return "";
  case SumCondition::SmallM:
    return "there are at most " + rows;
  case SumCondition::LargeM:
    return "there are more than " + rows;
  case SumCondition::SmallProducts:
    return "the products are small";
  case SumCondition::OneColumn:
    return "there is one column, and at least " + rows;
  case SumCondition::Unknown:
    return "the order is not known";
  }
  llvm_unreachable("unknown condition");
}

namespace mlir::mp {

static json::Value toJSON(const Summation &order) {
  return json::Object{{"when", orNull(spellCondition(order))},
                      {"stages", json::Array(spellStages(order))},
                      {"arithmetic", spell(order.arithmetic)}};
}

static json::Value toJSON(const OpContract::Rounding &rounding) {
  return json::Object{
      {"of", rounding.of}, {"to", spell(rounding.to)}, {"mode", rounding.mode}};
}

static json::Value toJSON(const ResultContract &result) {
  json::Object where;
  for (const auto &[quantity, meaning] : result.where)
    where[quantity] = meaning;
  return json::Object{
      {"name", result.name},         {"error", orNull(result.error)},
      {"where", std::move(where)},   {"provided", result.provided},
      {"note", orNull(result.note)}, {"same_bits", getSameBits(result)}};
}

static json::Value toJSON(const OpContract &op) {
  return json::Object{{"op", op.name},
                      {"line", op.line},
                      {"accumulator", orNull(op.accumulator)},
                      {"index", orNull(op.index)},
                      {"length", op.length},
                      {"roundings", op.roundings},
                      {"orders", op.orders},
                      {"results", op.results}};
}

static json::Value toJSON(const Guard &guard) {
  return json::Object{{"message", toUTF8(guard.message)},
                      {"on_entry", guard.isOnEntry}};
}

json::Value toJSON(const Contract &contract) {
  return json::Object{
      {"version", kContractVersion}, {"kernel", toUTF8(contract.kernel)},
      {"target", contract.target},   {"addresses", kAddressType},
      {"guards", contract.guards},   {"operations", contract.operations}};
}

} // namespace mlir::mp

static void appendLines(std::vector<std::string> &lines,
                        const ResultContract &result) {
  lines.push_back(
      "  " + result.name + ": " +
      (result.error.empty() ? "no bound" : "error <= " + result.error));
  if (!result.provided.empty())
    lines.push_back("    provided " + llvm::join(result.provided, " and "));
  for (const auto &[quantity, meaning] : result.where)
    lines.push_back(("    " + Twine(quantity) + " is " + meaning).str());
  if (!result.note.empty())
    lines.push_back("    " + result.note);
  lines.push_back("    same bits across " +
                  llvm::join(getSameBits(result), ", "));
}

static void appendLines(std::vector<std::string> &lines, const OpContract &op) {
  std::string &title = lines.emplace_back(op.name);
  if (op.line)
    title += ", line " + std::to_string(*op.line);
  if (op.accumulator)
    title += ", acc " + spell(op.accumulator);
  if (op.index)
    title += ", index " + spell(op.index);
  if (op.length)
    title += ", K = " + std::to_string(*op.length);

  for (const Summation &order : op.orders)
    lines.push_back(llvm::formatv(
        "  order{0}: {1} ({2})",
        order.when == SumCondition::Always ? ""
                                           : " if " + spellCondition(order),
        llvm::join(spellStages(order), ", then "), spell(order.arithmetic)));
  for (const OpContract::Rounding &rounding : op.roundings)
    lines.push_back(llvm::formatv("  rounds {0} to {1} ({2})", rounding.of,
                                  rounding.to, rounding.mode));
  for (const ResultContract &result : op.results)
    appendLines(lines, result);
}

std::vector<std::string> Contract::getLines() const {
  std::vector<std::string> lines = {std::string("addresses are ") +
                                    kAddressType};
  for (const Guard &guard : guards)
    lines.push_back((guard.isOnEntry ? "guard on entry: " : "guard: ") +
                    guard.message);
  for (const OpContract &op : operations)
    appendLines(lines, op);
  return lines;
}
