#include "Program.h"

#include "mp/Driver/Files.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

static func::FuncOp findEntry(ModuleOp module, StringRef entry,
                              StringRef sourceName) {
  SmallVector<func::FuncOp> candidates;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    if (function.getName() == entry)
      return function;
    candidates.push_back(function);
    names.push_back(function.getName());
  }
  if (candidates.empty())
    fail("{0} has no public function", sourceName);
  if (!entry.empty())
    fail("{0} has no public function '{1}', only: {2}", sourceName, entry,
         llvm::join(names, ", "));
  if (candidates.size() > 1)
    fail("{0} has several public functions; choose one with --entry: {1}",
         sourceName, llvm::join(names, ", "));
  return candidates.front();
}

Program Program::load(StringRef path, StringRef entry) {
  Program program;
  program.source = orFail(readSource(path));

  CompileOptions options;
  options.sourceName = program.source->getBufferIdentifier();
  options.isSourceTerminated = true;
  program.parsed = ParsedSource::parse(program.source->getBuffer(), options);
  if (!program.parsed)
    exitWithFailure();
  program.function =
      findEntry(program.parsed->getModule(), entry, options.sourceName);
  program.signature =
      Signature::get(program.function, options.sourceName + ": ");
  return program;
}

void Program::dropBody() {
  // Only a new context frees the constants. A function that calls itself is
  // valid with any signature, and unlike a declaration can have ranges.
  function.eraseBody();
  auto builder = OpBuilder::atBlockEnd(function.addEntryBlock());
  auto call = func::CallOp::create(builder, function.getLoc(), function,
                                   function.getArguments());
  func::ReturnOp::create(builder, function.getLoc(), call.getResults());
  std::string text;
  llvm::raw_string_ostream os(text);
  function.print(os, OpPrintingFlags().useLocalScope());
  parsed = ParsedSource::parse(text, {});
  if (!parsed)
    exitWithFailure();
  function = *parsed->getModule().getOps<func::FuncOp>().begin();
  signature = Signature::get(function, /*context=*/"");
}
