// The extension module mp_mlir._native. _native.pyi gives its types.

#include "Arrays/NumPy.h"
#include "Arrays/Torch.h"
#include "Calls/Dispatcher.h"
#include "Calls/MemoryLock.h"
#include "Operands/WeightFiles.h"
#include "Support/Gil.h"

#include "mp/Runtime/Weights/PendingFile.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace mp::python;
using namespace nb::literals;

/// For each function that calls back into Python.
constexpr nb::call_guard<ParkAtExit> kParks;

static nb::tuple getShape(const PackedWeights &weights) {
  return nb::make_tuple(weights.getShape()[0], weights.getShape()[1]);
}

/// Finds an op on packed weights, each of which is defined in Python.
static nb::object getPackingOp(const char *name) {
  return nb::module_::import_("mp_mlir._formats.packing").attr(name);
}

static const char *getLayoutName(const PackedWeights &weights) {
  return weights.hasWords() ? "word16_v1" : "panel16_v1";
}

/// Floats are pickled as values, which outlive a change of layout. Integer
/// weights cannot be repacked from their values, so their pickle has their
/// parts and the name of their layout.
static nb::tuple reduce(nb::pointer_and_handle<PackedWeights> self) {
  if (self.p->hasWords())
    return nb::make_tuple(
        getPackingOp("restore_weights"),
        nb::make_tuple(self.p->getLayout(), self.p->exportParts()));
  return nb::make_tuple(
      getPackingOp("pack_weights"),
      nb::make_tuple(self.h.attr("unpack")(), self.h.attr("dtype")));
}

static void bindPackedWeights(nb::module_ &module) {
  nb::class_<PackedWeights>(
      module, "PackedWeights",
      "An immutable [N, K] weight matrix in the layout that `linear` reads.")
      .def_prop_ro("shape", getShape, "(N, K).")
      .def_prop_ro(
          "dtype",
          [](const PackedWeights &self) {
            return formatType(self.getStorageType());
          },
          "The MLIR name of the storage type.")
      .def_prop_ro("layout", getLayoutName, "The name of the panel layout.")
      .def_prop_ro(
          "group_size",
          [](const PackedWeights &self) -> std::optional<int64_t> {
            if (self.getGroupSize() > 0)
              return self.getGroupSize();
            return std::nullopt;
          },
          "How many weights share a scale, unless a whole row does or there "
          "are no scales.")
      .def_prop_ro("nbytes", &PackedWeights::getBytes,
                   "The size of the panels and the scales, padding included.")
      .def(
          "unpack",
          [](nb::handle self, nb::handle out, nb::handle target) {
            return getPackingOp("unpack_weights")(self, "out"_a = out,
                                                  "target"_a = target);
          },
          nb::kw_only(), "out"_a = nb::none(), "target"_a.none() = "host",
          kParks,
          "Returns the values that kernels use as an [N, K] array: of f32 if "
          "there are scales, else of the storage type.")
      .def("__reduce__", reduce, kParks)
      .def("__repr__", [](const PackedWeights &self) {
        std::string_view layout = self.getLayout();
        layout.remove_prefix(layout.find(getLayoutName(self)));
        return concat("<PackedWeights ", formatType(self.getStorageType()),
                      formatShape(self.getShape()), " ", std::string(layout),
                      ">");
      });
  module.def("import_parts", PackedWeights::importParts, "layout"_a, "parts"_a,
             kParks);
  module.def("save_weights", saveWeights, "path"_a, "names"_a, "weights"_a);
  module.def("load_weights", loadWeights, "path"_a, "for_torch"_a);
}

static void bindPendingFile(nb::module_ &module) {
  module.def(
      "replace_file",
      [](const nb::bytes &path, const nb::callable &write) {
        mp::runtime::PendingFile file;
        if (file.create(path.c_str())) {
          callPython(write, file.getDescriptor());
          if (file.commit())
            return;
        }
        raiseFileStatus(MP_ERROR_FILE, "", path.c_str());
      },
      "path"_a, "write"_a,
      "Gives `write` a descriptor. If it returns, that file appears at "
      "`path`.");
}

static std::vector<Function>
getFunctions(const std::shared_ptr<const Module> &module) {
  std::vector<Function> functions;
  for (const MpKernel *kernel : module->getKernels())
    functions.emplace_back(module, *kernel);
  return functions;
}

static nb::object getContract(const Function &function) {
  const char *text = function.findContract();
  if (!text)
    raise(PyExc_RuntimeError, "the library of ", function.getName(),
          " has no contract for a target that runs here");
  return nb::module_::import_("json").attr("loads")(text);
}

static void bindFunction(nb::module_ &module) {
  nb::class_<Function>(module, "Function",
                       "A public function of a compiled module.")
      .def_prop_ro("name", &Function::getName)
      .def_prop_ro("contract", getContract,
                   "Its types, roundings, summation orders, error bounds and "
                   "guards, as a new dict.")
      .def(
          "__call__",
          [](const Function &self, const nb::args &args, nb::handle out) {
            return self.call(args, {.out = out});
          },
          "args"_a, "out"_a = nb::none(), kParks,
          "Returns None, the one result, or a tuple of results.")
      .def(
          "check",
          [](const Function &self, const nb::args &args, nb::handle out) {
            return self.call(args, {.out = out, .check = true});
          },
          "args"_a, "out"_a = nb::none(), kParks,
          "Calls the function, and raises AssertionError unless the reference "
          "interpreter agrees with its results.")
      .def("__repr__", [](const Function &self) {
        return "<Function " + self.formatSignature() + ">";
      });

  module.def(
      "compile",
      [](const nb::object &source, std::string target,
         std::optional<std::string> sourceName, bool checkRanges) {
        auto compiled = std::make_shared<const Module>(
            source, std::move(target), std::move(sourceName), checkRanges);
        return std::pair(getFunctions(compiled), compiled->getRemarks());
      },
      "source"_a, "target"_a, "source_name"_a.none(), "check_ranges"_a = false,
      kParks);
  module.def("explain", Module::explain, "source"_a, kParks);
  module.def(
      "load",
      [](const nb::bytes &path) {
        return getFunctions(std::make_shared<const Module>(path.c_str()));
      },
      "path"_a);
}

static void bindDispatcher(nb::module_ &module) {
  nb::enum_<Kind>(module, "Kind")
      .value("ARRAY", Kind::Array)
      .value("OPTIONAL_ARRAY", Kind::OptionalArray)
      .value("MATRICES", Kind::Matrices)
      .value("PACKED", Kind::Packed)
      .value("SCALAR", Kind::Scalar)
      .value("STATE", Kind::State)
      .value("PARAMETER", Kind::Parameter);

  nb::class_<OperandType>(module, "OperandType")
      .def(nb::init<std::string, std::string, size_t>())
      .def_ro("name", &OperandType::name)
      .def_ro("dtype", &OperandType::dtype)
      .def_ro("rank", &OperandType::rank)
      .def_ro("flipped", &OperandType::flipped)
      .def_ro("format", &OperandType::format)
      .def_ro("has_scales", &OperandType::hasScales);

  nb::class_<Dispatcher>(module, "Dispatcher")
      .def(nb::init<std::vector<Dispatcher::Parameter>, nb::callable>(),
           "parameters"_a, "build"_a)
      .def("call", &Dispatcher::call, "operands"_a, "options"_a,
           "target"_a.none(), "out"_a.none(), kParks);

  nb::class_<MemoryLockOnArrays>(module, "MemoryLock")
      .def(nb::init<const nb::list &, bool>(), "arrays"_a, nb::kw_only(),
           "writes"_a)
      .def("__enter__", &MemoryLockOnArrays::enter)
      .def("__exit__", &MemoryLockOnArrays::exit);
}

NB_MODULE(_native, module) {
  // An op's dispatcher lasts as long as the process.
  nb::set_leak_warnings(false);
  numpy::initialize();
  watchExit();
  MemoryLock::watchForks();

  module.attr("CompileError") = getCompileError();
  bindPackedWeights(module);
  bindPendingFile(module);
  bindFunction(module);
  bindDispatcher(module);
  module.def(
      "raise_status",
      [](MpStatus status, const nb::bytes &message) {
        raiseStatus(status, message.c_str());
      },
      "status"_a, "message"_a);
  module.def(
      "describe_warnings",
      [](std::vector<int64_t> counts) {
        counts.resize(MP_MAX_WARNINGS);
        return describeWarnings(counts.data());
      },
      "counts"_a);
  module.def("set_checking", setChecking, "enabled"_a);
  module.def("set_num_threads", mpSetNumThreads, "count"_a);
  module.def("get_num_threads", [] {
    torch::adoptThreadCount();
    return mpGetNumThreads();
  });
  module.def(
      "target_runs_here",
      [](const char *target) { return mpTargetRunsHere(target) != 0; },
      "target"_a);
}
