// Calls one kernel on Python objects.

#ifndef MP_PYTHON_FUNCTION_H
#define MP_PYTHON_FUNCTION_H

#include "Device.h"
#include "Module.h"

namespace mp::python {

/// Sets whether the interpreter checks this thread's calls, and returns the
/// former setting.
bool setChecking(bool enabled);

class Function {
public:
  struct CallOptions {
    /// Where the one result goes, or None.
    nb::handle out;
    /// Whether the interpreter checks the results, whatever `setChecking` says.
    bool check = false;
    /// The Python frame that a warning points at.
    int stackLevel = 1;
  };

  Function(std::shared_ptr<const Module> module, const MpKernel &kernel);

  const char *getName() const { return kernel->name; }
  const char *findContract() const { return module->findContract(*kernel); }
  /// Such as "f(x: f32[?, 8], n: i64) -> (f16[?])".
  std::string formatSignature() const;

  /// Returns None, the one result, or a tuple of them.
  nb::object call(const nb::args &arguments, const CallOptions &options) const;
  nb::object call(Operands &operands, const CallOptions &options,
                  Arena &arena) const;

private:
  /// One Python value, which stands for one descriptor or more.
  struct Slot {
    std::string name;
    Kind kind;
    std::span<const MpTensorSpec> specs;
  };
  using Arrays = std::pmr::vector<Array>;

  static std::vector<Slot> groupSlots(std::span<const MpTensorSpec> specs);
  void checkArgumentCount(size_t count) const;
  std::span<MpTensor> describeArguments(Operands &operands, Arena &arena) const;
  Array importOut(nb::handle object, std::span<const int64_t> shape,
                  Arena &arena) const;
  Arrays allocateResults(std::span<int64_t> sizes,
                         const std::optional<Device> &device,
                         Arena &arena) const;
  /// Gives `context` a workspace on the device, and returns it.
  Array allocateWorkspace(const Device &device, const MpTensor *args,
                          MpContext &context, Arena &arena) const;
  /// Calls the kernel, and raises its failure.
  void run(const MpContext &context, const MpTensor *args,
           const MpTensor *outputs, const std::optional<Device> &device,
           Device::Stream stream) const;
  Arrays copyState(const Operands &operands, Arena &arena) const;
  void check(const MpTensor *args, const MpTensor *targets,
             const Arrays &stateBefore, Arena &arena) const;
  void markStateWritten(const Operands &operands) const;
  nb::object exportResults(std::span<Array> arrays, Library library) const;

  std::shared_ptr<const Module> module;
  const MpKernel *kernel;
  std::vector<Slot> parameters, results;
  /// The sum of the results' ranks.
  size_t numSizes = 0;
  bool hasState = false;
  bool isCuda = false;
  /// Whether a gradient could flow back from what it computes. None does from
  /// integers, or from packed weights, which are a frozen copy.
  bool writesFloats = false;
};

} // namespace mp::python

#endif // MP_PYTHON_FUNCTION_H
