#include "Oracle.h"

#include "mp/Driver/Target.h"
#include "mp/Reference/Check.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

/// Gives the interpreter threads unless asked not to, and returns its model.
static reference::TargetModel configure(const Program &program,
                                        const Options &options) {
  program.function->getContext()->enableMultithreading(options.numThreads != 1);
  if (options.targetsInterpreter())
    return reference::TargetModel{.fusesMultiplyAdd = !options.noFma};
  Target target = orFail(Target::get(options.target));
  // With --check-against, the kernel has the schedules of another source.
  return target.getModel(
      options.checkAgainst.empty() ? program.parsed->getModule() : nullptr);
}

std::optional<Execution> run::interpret(const Program &program,
                                        const Descriptors &args,
                                        const Options &options) {
  func::FuncOp function = program.function;
  reference::Outcome outcome = reference::interpretCall(
      function, args.descriptors.data(), configure(program, options));
  if (outcome.status != MP_OK)
    return std::nullopt;

  Execution execution{.results = {}, .warnings = outcome.warnings};
  for (auto [type, value] :
       llvm::zip_equal(reference::getOutputTypes(function), outcome.results))
    execution.results.appendValue(type, value, "a result");
  return execution;
}

void run::verifyCheckable(const Program &program) {
  if (failed(reference::verifyCovered(program.function)))
    fail("nothing was checked");
}

void run::check(const Program &program, const Descriptors &args,
                const Descriptors &results, const Options &options) {
  reference::Verdict verdict = reference::checkCall(
      program.function, args.descriptors.data(), results.descriptors.data(),
      configure(program, options));
  if (verdict.status != MP_OK)
    fail("check failed");

  llvm::outs() << "check passed: " << verdict.numIdentical << " identical, "
               << verdict.numClose << " within their allowance\n";
  if (verdict.numUnbounded > 0)
    llvm::WithColor::warning(llvm::errs(), "mp-run")
        << formatCount(verdict.numUnbounded, "element")
        << " could not be checked, because a correct kernel may give any "
           "value\n";
}
