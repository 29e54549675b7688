#include "mp/Driver/AOT/Aot.h"

#include "../SelfCheck/Paths.h"
#include "../SelfCheck/SelfCheck.h"
#include "Describe.h"
#include "Library.h"
#include "Link.h"
#include "Names.h"
#include "Probes.h"
#include "mp/Driver/Emit.h"
#include "mp/Driver/JIT/Load.h"
#include "mp/Driver/Lower.h"
#include "mp/Driver/Source/Parse.h"
#include "mp/Driver/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::aot;

namespace {
class AotCompiler {
public:
  AotCompiler(const CompileOptions &given, const AotOptions &aotOptions);

  std::optional<AotOutput> run(StringRef source);

private:
  FailureOr<AotOutput> compile(StringRef source);
  LogicalResult choosePrefix();
  LogicalResult chooseVariants();
  LogicalResult compileVariant(ModuleOp source, Variant &variant,
                               CodeGenerator &whole);
  FailureOr<std::string> emit(CodeGenerator &generator,
                              const llvm::StringSet<> &runtimeImports);

  LogicalResult check(llvm::Error error) const {
    return error ? fail(toString(std::move(error))) : success();
  }
  LogicalResult fail(const Twine &message) const {
    options.emitError(message);
    return failure();
  }

  CompileOptions options;
  const AotOptions &aotOptions;
  std::string prefix, ptx;
  std::vector<Variant> variants;
  std::vector<CompiledObject::Message> messages;
  bool sawError = false;
};
} // namespace

AotCompiler::AotCompiler(const CompileOptions &given,
                         const AotOptions &aotOptions)
    : options(given), aotOptions(aotOptions) {
  // The code must not depend on where its source lies.
  StringRef path = given.sourceName, name = llvm::sys::path::filename(path);
  if (path.consume_back(name)) {
    options.sourceName = name;
    options.sourceFolder += path;
  }
  options.diagnose = [&](MpSeverity severity, const std::string &text) {
    sawError |= severity == MP_SEVERITY_ERROR;
    StringRef relative = text;
    relative.consume_front(options.sourceFolder);
    // Each target has the same to say of most ops.
    if (llvm::is_contained(
            llvm::map_range(messages, [](auto &old) { return old.text; }),
            relative))
      return;
    messages.push_back({severity, relative.str()});
    given.diagnose(severity, text);
  };
}

LogicalResult AotCompiler::choosePrefix() {
  auto isPrefix = [](StringRef name) {
    return !name.empty() && llvm::isAlpha(name[0]) && sanitize(name) == name;
  };
  auto isOurs = [](StringRef name) { return name.split('_').first == "MP"; };
  prefix = aotOptions.prefix;
  if (isOurs(prefix))
    return fail("the prefix cannot be '" + prefix +
                "': names that start with MP_ belong to mp's headers");
  if (prefix.empty()) {
    StringRef name = options.sourceName;
    prefix = name.starts_with("<") ? "" : sanitize(llvm::sys::path::stem(name));
    if (!isPrefix(prefix) || isOurs(prefix))
      prefix = sanitize("kernels_" + prefix);
  }
  if (!isPrefix(prefix))
    return fail("the prefix must be a letter and then letters and digits, with "
                "single underscores between them, but is '" +
                prefix + "'");
  return success();
}

static bool isBetter(const Variant &a, const Variant &b) {
  return std::pair(a.vectorBits, llvm::popcount(a.features)) >
         std::pair(b.vectorBits, llvm::popcount(b.features));
}

/// Notes what `variant` needs of a CPU. Without AMX code, it
/// has no reason to ask the system for it.
static void setNeeds(Variant &variant, const X86Target &target, bool usesAmx) {
  variant.cpu = target.getCpu();
  variant.vectorBits = target.getVectorBits();
  variant.features = 0;
  for (auto [i, feature] : llvm::enumerate(::mp::runtime::getCpuFeatures()))
    if (target.has(feature.name) && (usesAmx || !feature.isOnRequest()))
      variant.features |= uint64_t{1} << i;
}

LogicalResult AotCompiler::chooseVariants() {
  ArrayRef<std::string> names = aotOptions.targets;
  for (const std::string &name : names.empty() ? options.target : names) {
    llvm::Expected<Target> known = Target::get(name);
    if (!known)
      return check(known.takeError());
    if (known->gpu && names.size() > 1)
      return fail("target '" + name +
                  "' must be the only one: its PTX runs on "
                  "later chips too, and its kernels take device memory");
    if (!known->gpu && aotOptions.format == AotFormat::Ptx)
      return fail(
          "PTX needs an NVIDIA target such as sm_80, but the target is '" +
          name + "'");
    Variant variant;
    variant.target = name;
    setNeeds(variant, known->cpu, /*usesAmx=*/true);

    auto twin = llvm::find_if(variants, [&](const Variant &other) {
      return other.features == variant.features;
    });
    if (twin == variants.end())
      variants.insert(llvm::upper_bound(variants, variant, isBetter), variant);
    else if (twin->target != name)
      options.diagnose(MP_SEVERITY_WARNING,
                       "warning: target '" + name + "' is left out: each CPU " +
                           "that can run it would get '" + twin->target + "'");
  }
  return success();
}

LogicalResult AotCompiler::compileVariant(ModuleOp source, Variant &variant,
                                          CodeGenerator &whole) {
  llvm::Module &library = whole.getModule();
  // The host is here, so it can do without just the feature that is wrong.
  std::string target = variant.target;
  FailureOr<LoweredModule> lowered;
  do {
    lowered = lowerToLLVMDialect(source, target, options.checkRanges);
    if (failed(lowered))
      return failure();
  } while (target.starts_with("host") &&
           stepAside(lowered->paths, target, options));
  X86Target cpu = llvm::cantFail(Target::get(target)).cpu;
  setNeeds(variant, cpu, /*usesAmx=*/lowered->paths != 0);
  variant.schedules = std::move(lowered->schedules);
  variant.contracts = std::move(lowered->contracts);
  ptx = getPtx(*lowered->module);
  auto generator = CodeGenerator::create(*lowered->module, cpu);
  if (failed(generator))
    return failure();
  whole.getConstants().add((*generator)->getConstants());
  if (failed(
          check(addKernels(library, (*generator)->getModule(), variant.target)
                    .moveInto(variant.table))))
    return failure();
  for (const UnprovenPath *path : getMembers(lowered->paths))
    if (llvm::Error error =
            addProbe(library, *path, target, options.cacheDirectory)
                .moveInto(variant.probes.emplace_back()))
      return fail("target '" + variant.target + "' cannot have " + path->name +
                  ": " + toString(std::move(error)));
  return success();
}

static llvm::StringSet<> listImports(const llvm::Module &module) {
  llvm::StringSet<> names;
  for (const llvm::GlobalValue &symbol : module.global_values())
    if (symbol.isDeclaration())
      names.insert(symbol.getName());
  return names;
}

FailureOr<std::string>
AotCompiler::emit(CodeGenerator &generator,
                  const llvm::StringSet<> &runtimeImports) {
  if (aotOptions.format == AotFormat::Ptx)
    return ptx;
  if (aotOptions.format == AotFormat::LLVMIR)
    return generator.emit(OutputFormat::LLVMIR);
  if (aotOptions.format == AotFormat::Assembly)
    return generator.emit(OutputFormat::Assembly);
  FailureOr<std::string> object = generator.emit(OutputFormat::Object);
  if (failed(object) || failed(check(checkImports(*object, runtimeImports))))
    return failure();
  return object;
}

FailureOr<AotOutput> AotCompiler::compile(StringRef source) {
  if (failed(choosePrefix()) || failed(chooseVariants()))
    return failure();
  auto parsed = ParsedSource::parse(source, options);
  if (!parsed)
    return failure();
  ModuleOp module = parsed->getModule();
  if (llvm::none_of(module.getOps<func::FuncOp>(),
                    [](func::FuncOp function) { return function.isPublic(); }))
    return emitError(module.getLoc(), "there is no public function to compile");

  // All but the kernels, which name their own CPUs, runs on any x86-64.
  OwningOpRef<ModuleOp> empty = ModuleOp::create(module.getLoc());
  auto generator =
      CodeGenerator::create(*empty, llvm::cantFail(X86Target::get("x86-64")));
  if (failed(generator))
    return failure();
  llvm::Module &library = (*generator)->getModule();
  for (Variant &variant : variants)
    if (failed(compileVariant(module, variant, **generator)) || sawError)
      return variants.size() == 1
                 ? failure()
                 : fail("cannot compile for target '" + variant.target + "'");
  Interface interface = Interface::read(*variants[0].table, module, prefix);
  llvm::StringSet<> kernelImports = listImports(library);
  if (failed(check(finishLibrary(library, interface, variants,
                                 aotOptions.singleThreaded))))
    return failure();
  llvm::StringSet<> runtimeImports = listImports(library);
  for (StringRef name : kernelImports.keys())
    runtimeImports.erase(name);
  FailureOr<std::string> code = emit(**generator, runtimeImports);
  if (failed(code))
    return failure();
  Description description{options.sourceName, interface, variants,
                          aotOptions.singleThreaded, messages};
  return AotOutput{std::move(*code), writeHeader(description),
                   writeReport(description)};
}

std::optional<AotOutput> AotCompiler::run(StringRef source) {
  // Upstream passes sometimes fail in silence, or go on after an error.
  FailureOr<AotOutput> output = compile(source);
  if (failed(output) && !sawError)
    options.emitError("cannot compile " + options.sourceName +
                      ": a pass failed without a message");
  if (sawError)
    return std::nullopt;
  // Linking comes last, once the source's copy of each constant is freed.
  if ((aotOptions.format == AotFormat::Archive &&
       failed(check(makeArchive(output->code, prefix + ".o")))) ||
      (aotOptions.format == AotFormat::SharedLibrary &&
       failed(check(makeSharedLibrary(output->code)))))
    return std::nullopt;
  return output;
}

std::optional<AotOutput>
mlir::mp::compileAheadOfTime(StringRef source, const CompileOptions &options,
                             const AotOptions &aotOptions) {
  return AotCompiler(options, aotOptions).run(source);
}
