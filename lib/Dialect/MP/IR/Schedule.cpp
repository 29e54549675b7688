#include "mp/Dialect/MP/IR/Schedule.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace mlir::mp;

using EmitError = function_ref<InFlightDiagnostic()>;

constexpr StringLiteral kTargetKey = "target";
/// In the order of `TileKind`.
constexpr StringLiteral kTileNames[] = {"mma", "fma"};

SmallVector<ScheduleEntry> X86Schedule::getEntries() {
  constexpr int64_t kBlockLimit = 1 << 16;
  return {{"lanes", &lanes, 1, 16},
          {"dot_k", &dotK, 1, 4},
          {"tile_m", &tileM, 1, 16},
          {"tile_n", &tileN, 1, 128},
          {"tile_k", &tileK, 1, 16},
          {"unroll", &unroll, 1, 16},
          {"block_m", &blockM, 1, kBlockLimit},
          {"block_k", &many.blockK, 1, kBlockLimit},
          {"strip_n", &many.stripN, 1, kBlockLimit},
          {"block_n", &many.blockN, 1, kBlockLimit},
          {"shallow_k", &shallowK, 1, kBlockLimit},
          {"shallow_block_m", &shallowBlockM, 1, kBlockLimit},
          {"few_block_k", &few.blockK, 1, kBlockLimit},
          {"few_strip_n", &few.stripN, 1, kBlockLimit},
          {"few_block_n", &few.blockN, 1, kBlockLimit}};
}

SmallVector<ScheduleEntry> NVVMSchedule::getEntries() {
  return {{"tile", &tile},
          {"block_m", &blockM},
          {"block_n", &blockN},
          {"warp_m", &warpM},
          {"warp_n", &warpN},
          {"stages", &stages},
          {"min_blocks", &minBlocks},
          {"few_rows", &fewRows}};
}

/// Sets the fields of `known` that `given` names.
static LogicalResult readEntries(DictionaryAttr given,
                                 ArrayRef<ScheduleEntry> known,
                                 EmitError emitError) {
  auto names = llvm::map_to_vector(known, std::mem_fn(&ScheduleEntry::name));
  for (NamedAttribute pair : given) {
    size_t position = llvm::find(names, pair.getName()) - names.begin();
    if (position == names.size())
      return emitError() << "unknown entry '" << pair.getName().getValue()
                         << "'; the entries are " << names;
    const ScheduleEntry &entry = known[position];
    if (const auto *tile = std::get_if<TileKind *>(&entry.field)) {
      auto word = dyn_cast<StringAttr>(pair.getValue());
      const auto *found = llvm::find(kTileNames, word ? word.getValue() : "");
      if (found == std::end(kTileNames))
        return emitError() << "'tile' must be \""
                           << llvm::join(ArrayRef(kTileNames), R"(" or ")")
                           << "\"";
      **tile = static_cast<TileKind>(found - kTileNames);
      continue;
    }
    auto number = dyn_cast<IntegerAttr>(pair.getValue());
    if (!number || number.getValue().slt(entry.least) ||
        number.getValue().sgt(entry.most))
      return emitError() << "'" << entry.name << "' must be an integer from "
                         << entry.least
                         << (entry.most == INT64_MAX
                                 ? " up"
                                 : " to " + std::to_string(entry.most));
    *std::get<int64_t *>(entry.field) = number.getValue().getSExtValue();
  }
  return success();
}

LogicalResult ScheduleAttr::verify(EmitError emitError, StringRef target,
                                   DictionaryAttr entries) {
  StringRef chip = target;
  unsigned capability = 0;
  if (target == NVVMSchedule::kBackEnd ||
      (chip.consume_front("sm_") && llvm::to_integer(chip, capability, 10) &&
       capability >= 80))
    return readEntries(entries, NVVMSchedule().getEntries(), emitError);
  if (target == X86Schedule::kBackEnd ||
      llvm::X86::parseArchX86(target, /*Only64Bit=*/true) != llvm::X86::CK_None)
    return readEntries(entries, X86Schedule().getEntries(), emitError);
  return emitError() << "unknown target '" << target
                     << R"(': it must be "x86", "nvvm", an LLVM x86 CPU name )"
                        R"(or a chip from "sm_80" on)";
}

void ScheduleAttr::read(ArrayRef<ScheduleEntry> entries) const {
  std::ignore = readEntries(getEntries(), entries, nullptr);
}

ScheduleAttr ScheduleAttr::get(MLIRContext *context, StringRef target,
                               ArrayRef<ScheduleEntry> entries) {
  Builder b(context);
  NamedAttrList list;
  for (const ScheduleEntry &entry : entries)
    if (const auto *tile = std::get_if<TileKind *>(&entry.field))
      list.append(entry.name,
                  b.getStringAttr(kTileNames[llvm::to_underlying(**tile)]));
    else
      list.append(entry.name,
                  b.getI64IntegerAttr(*std::get<int64_t *>(entry.field)));
  return get(context, target, list.getDictionary(context));
}

Attribute ScheduleAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  std::string target;
  NamedAttrList entries;
  if (parser.parseLess() || parser.parseString(&target))
    return nullptr;
  while (succeeded(parser.parseOptionalComma())) {
    StringRef name;
    Attribute value;
    if (parser.parseKeyword(&name) || parser.parseEqual() ||
        parser.parseAttribute(value))
      return nullptr;
    if (entries.set(name, value)) {
      parser.emitError(loc) << "'" << name << "' is given twice";
      return nullptr;
    }
  }
  if (parser.parseGreater())
    return nullptr;
  return parser.getChecked<ScheduleAttr>(
      loc, parser.getContext(), StringRef(target),
      entries.getDictionary(parser.getContext()));
}

void ScheduleAttr::print(AsmPrinter &printer) const {
  printer << "<\"" << getTarget() << '"';
  for (NamedAttribute entry : getEntries()) {
    printer << ", " << entry.getName().getValue() << " = ";
    printer.printAttributeWithoutType(entry.getValue());
  }
  printer << '>';
}

InFlightDiagnostic mp::refuseSchedule(Operation *op) {
  return emitError(op->getLoc()) << kScheduleAttr << ": ";
}

static SmallVector<Attribute> asList(Attribute schedules) {
  if (auto list = dyn_cast_if_present<ArrayAttr>(schedules))
    return llvm::to_vector(list);
  return SmallVector<Attribute>(schedules ? 1 : 0, schedules);
}

/// The target that one item of an `mp.schedule` names, if any.
static StringRef getTarget(Attribute item) {
  if (auto typed = dyn_cast<ScheduleAttr>(item))
    return typed.getTarget();
  auto name = cast<DictionaryAttr>(item).getAs<StringAttr>(kTargetKey);
  return name ? name.getValue() : "";
}

/// Types `item`, which is for `backEnd` unless it names a target.
static ScheduleAttr getChecked(Operation *op, Attribute item,
                               StringRef backEnd) {
  if (auto typed = dyn_cast<ScheduleAttr>(item))
    return typed;
  StringRef target = getTarget(item);
  NamedAttrList entries(cast<DictionaryAttr>(item));
  if (!target.empty())
    entries.erase(kTargetKey);
  return ScheduleAttr::getChecked([&] { return refuseSchedule(op); },
                                  op->getContext(),
                                  target.empty() ? backEnd : target,
                                  entries.getDictionary(op->getContext()));
}

/// The back end that knows more of `entries`.
static StringRef guessBackEnd(DictionaryAttr entries) {
  auto count = [&](ArrayRef<ScheduleEntry> known) {
    return llvm::count_if(known, [&](const ScheduleEntry &entry) {
      return entries.contains(entry.name);
    });
  };
  return count(NVVMSchedule().getEntries()) > count(X86Schedule().getEntries())
             ? NVVMSchedule::kBackEnd
             : X86Schedule::kBackEnd;
}

LogicalResult mp::verifySchedules(Operation *op, Attribute schedules) {
  llvm::StringSet<> targets;
  for (Attribute item : asList(schedules)) {
    auto entries = dyn_cast<DictionaryAttr>(item);
    if (!entries && !isa<ScheduleAttr>(item))
      return refuseSchedule(op) << "must be a dictionary such as {tile_m = 4}, "
                                   "an #mp.schedule, or a list of them";
    if (entries && entries.contains(kTargetKey) && getTarget(item).empty())
      return refuseSchedule(op) << R"('target' must be a name, such as "x86")";
    if (entries && !getChecked(op, entries, guessBackEnd(entries)))
      return failure();
    if (!targets.insert(getTarget(item)).second)
      return refuseSchedule(op)
             << "each schedule of a list needs a target of its own";
  }
  return success();
}

FailureOr<ScheduleAttr> mp::findSchedule(Operation *op, StringRef backEnd,
                                         StringRef processor) {
  for (StringRef target :
       {processor.empty() ? backEnd : processor, backEnd, StringRef()})
    for (Attribute item : asList(op->getDiscardableAttr(kScheduleAttr)))
      if (getTarget(item) == target) {
        if (ScheduleAttr found = getChecked(op, item, backEnd))
          return found;
        return failure();
      }
  return ScheduleAttr();
}

Attribute mp::makePortable(Attribute schedules) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](ScheduleAttr typed) {
    NamedAttrList entries(typed.getEntries());
    entries.set(kTargetKey,
                StringAttr::get(typed.getContext(), typed.getTarget()));
    return entries.getDictionary(typed.getContext());
  });
  return replacer.replace(schedules);
}
