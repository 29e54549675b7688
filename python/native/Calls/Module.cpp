#include "Module.h"

#include "Support/Gil.h"
#include "mp-c/Contract.h"
#include "mp-c/Reference.h"
#include "mp-c/Remarks.h"

#include <set>

namespace mp::python {

struct Module::Diagnostics {
  static void receive(void *user, MpSeverity severity, const char *message) {
    auto &self = *static_cast<Diagnostics *>(user);
    if (severity == MP_SEVERITY_REMARK)
      return;
    std::string &text =
        severity == MP_SEVERITY_ERROR ? self.errors : self.warnings;
    std::string_view line = message;
    // Python names the category itself.
    constexpr std::string_view kKind = "warning: ";
    if (severity == MP_SEVERITY_WARNING && line.starts_with(kKind))
      line.remove_prefix(kKind.size());
    text += concat(text.empty() ? "" : "\n", line);
    while (text.ends_with('\n'))
      text.pop_back();
  }

  MpCompileOptions getOptions() {
    MpCompileOptions options{};
    options.size = sizeof(options);
    options.diagnose = receive;
    options.user = this;
    return options;
  }

  std::string errors, warnings;
  InCompiler *call = nullptr;
};

MpCompileOptions Module::getOptions(Diagnostics &diagnostics) const {
  MpCompileOptions options = diagnostics.getOptions();
  options.target = target.c_str();
  options.source_name = sourceName ? sourceName->c_str() : nullptr;
  options.check_ranges = checkRanges;
  options.source_is_terminated = 1;
  return options;
}

static std::string_view getBytes(nb::handle text) {
  if (nb::bytes bytes; nb::try_cast(text, bytes))
    return {bytes.c_str(), bytes.size()};
  Py_ssize_t size = 0;
  const char *data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data)
    throw nb::python_error();
  return {data, static_cast<size_t>(size)};
}

Module::Module(const nb::object &text, std::string target,
               std::optional<std::string> sourceName, bool checkRanges)
    : text(text), source(getBytes(text)), target(std::move(target)),
      sourceName(std::move(sourceName)), checkRanges(checkRanges) {
  Diagnostics diagnostics;
  MpCompileOptions options = getOptions(diagnostics);
  MpModule *compiled = nullptr;
  MpStatus status = MP_OK;
  {
    InCompiler call;
    diagnostics.call = &call;
    options.is_cancelled = [](void *user) -> int {
      return static_cast<Diagnostics *>(user)->call->isInterrupted();
    };
    status = mpCompile(source.data(), source.size(), &options, &compiled);
  }
  module.reset(compiled);
  if (status == MP_ERROR_CANCELLED)
    throw nb::python_error();
  if (status != MP_OK)
    raiseStatus(status, diagnostics.errors);
  if (!diagnostics.warnings.empty())
    warn(diagnostics.warnings, /*stackLevel=*/2);
}

Module::Module(const char *path) {
  Diagnostics diagnostics;
  MpCompileOptions options = getOptions(diagnostics);
  MpModule *loaded = nullptr;
  MpStatus status = mpModuleLoad(path, &options, &loaded);
  if (status != MP_OK)
    raiseFileStatus(status, diagnostics.errors.c_str(), path);
  module.reset(loaded);
}

void Module::explain(const std::string &source) {
  Diagnostics diagnostics;
  MpCompileOptions options = diagnostics.getOptions();
  MpStatus status = MP_OK;
  {
    InCompiler call;
    status = mpExplain(source.data(), source.size(), &options);
  }
  if (status != MP_OK)
    raiseStatus(status, diagnostics.errors);
}

void Module::keepForEver(const std::shared_ptr<const Module> &module) {
  static auto *kept = new std::set<std::shared_ptr<const Module>>;
  kept->insert(module);
}

std::span<const MpKernel *const> Module::getKernels() const {
  const MpKernelTable *table = mpModuleKernels(module.get());
  return {table->kernels, static_cast<size_t>(table->num_kernels)};
}

std::vector<std::string> Module::getRemarks() const {
  std::vector<std::string> remarks;
  while (const char *remark = mpModuleRemark(module.get(), remarks.size()))
    remarks.emplace_back(remark);
  return remarks;
}

const char *Module::findContract(const MpKernel &kernel) const {
  return mpModuleFindContract(module.get(), kernel.name);
}

void Module::check(const MpKernel &kernel, const MpTensor *args,
                   const MpTensor *results) const {
  if (wasLoaded())
    raise(PyExc_NotImplementedError, "a loaded library has no source for the ",
          "interpreter to check ", kernel.name, " against");
  Diagnostics diagnostics;
  MpCompileOptions options = getOptions(diagnostics);
  MpStatus status = MP_OK;
  {
    InCompiler call;
    status = mpCheck(source.data(), source.size(), &options, kernel.name, args,
                     results);
  }
  if (status == MP_ERROR_VALUE)
    raiseMessage(PyExc_AssertionError, diagnostics.errors);
  if (status == MP_ERROR_UNSUPPORTED)
    raiseMessage(PyExc_NotImplementedError, diagnostics.errors);
  if (status != MP_OK)
    raiseStatus(status, diagnostics.errors);
}

} // namespace mp::python
