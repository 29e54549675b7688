#include "Oracle.h"

#include "mp/Driver/Target.h"
#include "mp/Reference/Check.h"
#include "mp/Reference/Descriptors.h"

#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

/// Gives the interpreter threads unless asked not to, and returns its model.
static Expected<reference::TargetModel> configure(const Program &program,
                                                  const Options &options) {
  program.function->getContext()->enableMultithreading(options.numThreads != 1);
  if (options.targetsInterpreter())
    return reference::TargetModel{.fusesMultiplyAdd = !options.noFma};
  Expected<Target> target = Target::get(options.target);
  if (!target)
    return target.takeError();
  // With --check-against, the kernel has the schedules of another source.
  return target->getModel(
      options.checkAgainst.empty() ? program.parsed->getModule() : nullptr);
}

Expected<Execution> run::interpret(const Program &program,
                                   const Descriptors &args,
                                   const Options &options) {
  Expected<reference::TargetModel> model = configure(program, options);
  if (!model)
    return model.takeError();
  func::FuncOp function = program.function;
  reference::Outcome outcome =
      reference::interpretCall(function, args.descriptors.data(), *model);
  if (outcome.status != MP_OK)
    return makeReportedError();

  Execution execution{.results = {}, .warnings = outcome.warnings};
  for (auto [type, value] :
       llvm::zip_equal(reference::getOutputTypes(function), outcome.results))
    if (Error error = execution.results.appendValue(type, value))
      return error;
  return execution;
}

Error run::verifyCheckable(const Program &program) {
  if (succeeded(reference::verifyCovered(program.function)))
    return Error::success();
  return makeError("nothing was checked");
}

Error run::check(const Program &program, const Descriptors &args,
                 const Descriptors &results, const Options &options) {
  Expected<reference::TargetModel> model = configure(program, options);
  if (!model)
    return model.takeError();
  reference::Verdict verdict =
      reference::checkCall(program.function, args.descriptors.data(),
                           results.descriptors.data(), *model);
  if (verdict.status != MP_OK)
    return makeError("check failed");

  llvm::outs() << "check passed: " << verdict.numIdentical << " identical, "
               << verdict.numClose << " within their allowance\n";
  if (verdict.numUnbounded > 0)
    llvm::WithColor::warning(llvm::errs(), "mp-run")
        << formatCount(verdict.numUnbounded, "element")
        << " could not be checked, because a correct kernel may give any "
           "value\n";
  return Error::success();
}
