#include "Program.h"

#include "mp/Driver/Files.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

static Expected<func::FuncOp> findEntry(ModuleOp module, StringRef entry) {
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
    return makeError("has no public function");
  if (!entry.empty())
    return makeError("has no public function '{0}', only: {1}", entry,
                     llvm::join(names, ", "));
  if (candidates.size() > 1)
    return makeError("has several public functions; choose one with --entry: "
                     "{0}",
                     llvm::join(names, ", "));
  return candidates.front();
}

Expected<Program> Program::load(StringRef path, StringRef entry) {
  Program program;
  if (Error error = readSource(path).moveInto(program.source))
    return error;

  CompileOptions options;
  options.sourceName = program.source->getBufferIdentifier();
  options.isSourceTerminated = true;
  program.parsed = ParsedSource::parse(program.source->getBuffer(), options);
  if (!program.parsed)
    return makeReportedError();
  if (Error error = findEntry(program.parsed->getModule(), entry)
                        .moveInto(program.function))
    return makeError("{0} {1}", options.sourceName, toString(std::move(error)));
  if (Error error =
          Signature::get(program.function).moveInto(program.signature))
    return makeError("{0}: {1}", options.sourceName,
                     toString(std::move(error)));
  return program;
}

Error Program::dropBody() {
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
    return makeReportedError();
  function = *parsed->getModule().getOps<func::FuncOp>().begin();
  return Signature::get(function).moveInto(signature);
}
