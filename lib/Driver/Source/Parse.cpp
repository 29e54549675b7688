#include "mp/Driver/Source/Parse.h"

#include "../Diagnostics.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Driver/Files.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::mp;

static DialectRegistry createRegistry() {
  DialectRegistry registry;
  registerSourceDialects(registry);
  return registry;
}

// A thread pool would not survive a fork of the host process.
ParsedSource::ParsedSource()
    : context(createRegistry(), MLIRContext::Threading::DISABLED) {}

/// The lexer needs a final NUL, and bytecode needs its resources aligned.
static std::unique_ptr<llvm::MemoryBuffer>
makeBuffer(llvm::MemoryBufferRef source, bool isTerminated) {
  if (isTerminated && !isBytecode(source) && source.getBufferSize() > 0 &&
      *source.getBufferEnd() == '\0')
    return llvm::MemoryBuffer::getMemBuffer(source);
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      source.getBufferSize(), source.getBufferIdentifier(), llvm::Align(4096));
  if (buffer)
    llvm::copy(source.getBuffer(), buffer->getBufferStart());
  return buffer;
}

/// Whether a printer could have made up `name`.
static bool isAutomaticName(StringRef name) {
  StringRef number = name;
  number.consume_front("arg");
  return !number.empty() && llvm::all_of(number, llvm::isDigit);
}

static void nameArguments(func::FuncOp function, const AsmParserState &state) {
  if (function.isExternal())
    return;
  const auto *entry = state.getBlockDef(&function.front());
  if (!entry)
    return;
  // All at once, since each change copies the attributes of every argument.
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  for (auto [index, definition] : llvm::enumerate(entry->arguments)) {
    const char *begin = definition.loc.Start.getPointer();
    StringRef name(begin, definition.loc.End.getPointer() - begin);
    NamedAttrList own(attributes[index]);
    if (name.consume_front("%") && !isAutomaticName(name) &&
        !own.get(kNameAttr))
      own.set(kNameAttr, StringAttr::get(function.getContext(), name));
    attributes[index] = own.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(attributes);
}

std::unique_ptr<ParsedSource>
ParsedSource::parse(StringRef source, const CompileOptions &options) {
  std::string storage;
  llvm::Expected<StringRef> prepared = prepareSource(source, storage);
  if (llvm::Error error =
          prepared ? screenSource(*prepared) : prepared.takeError()) {
    options.emitError("cannot read " + options.sourceName + ": " +
                      toString(std::move(error)));
    return nullptr;
  }
  std::unique_ptr<llvm::MemoryBuffer> input =
      makeBuffer({*prepared, options.sourceName}, options.isSourceTerminated);
  if (!input) {
    options.emitError("no memory for a source of " + Twine(source.size()) +
                      " bytes");
    return nullptr;
  }
  llvm::MemoryBufferRef buffer = *input;
  std::unique_ptr<ParsedSource> parsed(new ParsedSource);
  MLIRContext *context = &parsed->context;
  llvm::SourceMgr sourceMgr;
  sourceMgr.AddNewSourceBuffer(std::move(input), SMLoc());
  routeDiagnostics(*context, isBytecode(buffer) ? "" : *prepared, options);

  Block block;
  AsmParserState state;
  ParserConfig config(context, /*verifyAfterParse=*/false);
  if (failed(isBytecode(buffer)
                 ? readBytecodeFile(buffer, &block, config)
                 : parseAsmSourceFile(sourceMgr, &block, config, &state)))
    return nullptr;
  parsed->module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, context,
          FileLineColLoc::get(context, options.sourceName, 0, 0));
  if (!parsed->module || failed(verify(*parsed->module)))
    return nullptr;
  for (auto function : parsed->module->getOps<func::FuncOp>())
    nameArguments(function, state);
  return parsed;
}
