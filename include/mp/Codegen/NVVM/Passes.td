// Passes of the NVVM back end, in the order in which they run.

#ifndef MP_CODEGEN_NVVM_PASSES_TD
#define MP_CODEGEN_NVVM_PASSES_TD

include "mlir/Pass/PassBase.td"

// A pass that emits `gpu.launch` ops, or code inside them. `nvvm::Launching`
// lists the dialects that it depends on.
class LaunchingPass<string name, string root = "::mlir::func::FuncOp">
    : Pass<name, root>;

def SplitNVVMHostCodePass : LaunchingPass<"mp-split-nvvm-host-code"> {
  let summary = "Let the host read and check the arguments that say `mp.host`";
  let description = [{
    Scalar code that needs no other tensor stays on the host, with its guards, so
    that nothing has to wait for the device. All other code reads a copy that the
    kernel queues first. State that is written has no such copy.
  }];
}

def ChooseNVVMSchedulePass
    : Pass<"mp-choose-nvvm-schedule", "::mlir::func::FuncOp"> {
  let summary = "Write the kind of tile and its sizes on each contraction";
  let description = [{
    Completes the [schedule](ops.md#scheduleattr) of each `mpk.contract` from its types.
    It never looks at sizes. Entries that the user wrote stay.

    | entry | meaning |
    | ----- | ------- |
    | `tile` | `"mma"` for tensor cores, or `"fma"` for multiply-adds in registers |
    | `block_m`, `block_n` | the part of the result that a block computes |
    | `warp_m`, `warp_n` | the part of that which a warp computes |
    | `stages` | steps of K that shared memory holds at once |
    | `min_blocks` | a product with fewer blocks than this, or whose blocks would be half empty, takes blocks of half the height and width, and by the same rule of a quarter; 0 never does |
    | `few_rows` | a product of at most this many rows takes the kernel that streams the right operand; 0 never does |

    ```mlir
    %c = mp.matmul %a, %b acc f32 {mp.schedule = #mp.schedule<"nvvm", tile = "fma", few_rows = 0>} : ...
    ```
  }];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_80"}], "sm_80 or a later chip">
  ];
  let dependentDialects = ["::mlir::mp::MPDialect"];
}

def LowerNVVMContractionsPass : LaunchingPass<"mp-lower-nvvm-contractions"> {
  let summary = "Lower scheduled contractions to blocks, warps and tiles";
  let description = [{
    A block copies both operands into swizzled shared memory with `cp.async`,
    ahead of its warps' tiles. What is not aligned, or must be widened or unpacked,
    is converted in shared memory. The accumulators pass through shared memory to
    the epilogue, which writes whole rows. By the sizes, the host chooses among
    that kernel, ones with smaller blocks, and the GEMV kernels for a small M.
  }];
}

def LowerNVVMRowsPass : LaunchingPass<"mp-lower-nvvm-rows"> {
  let summary = "Lower row programs and copies to warps and shuffles";
  let description = [{
    A row that is reduced gets one warp or up to eight, by its length, and stays
    in their registers between passes. Without such a reduction, each thread takes
    16 bytes of a row. A reduction over rows is two more launches: one for chunks
    of rows, and one that adds those in order.

    Each launch comes in two forms that give the same bits: one with 16-byte
    accesses, and one for operands that are not aligned to that, in which
    neighbouring lanes take neighbouring elements.
  }];
}

def LowerNVVMSortPass : LaunchingPass<"mp-lower-nvvm-sort"> {
  let summary = "Lower `mpk.sort` to a stable radix sort on the device";
  let description = [{
    Each 8 bits of the key take three launches, which count the digits, sum the
    counts and move the words. None uses atomics.
  }];
}

def LowerNVVMScansPass : LaunchingPass<"mp-lower-nvvm-scans"> {
  let summary = "Spread loops that carry running sums and extrema over warps";
  let description = [{
    Takes an `scf.for` whose carried indices each grow by `addi`, `minsi` or `maxsi`,
    and whose iterations write their own elements of buffers. Such a loop would
    otherwise run on one thread.
  }];
}

def MapNVVMLoopsPass : LaunchingPass<"mp-map-nvvm-loops"> {
  let summary = "Launch `scf.parallel`, and the linalg that no family took";
  let description = [{
    Linalg gets a thread for each point of its parallel loops. Where that would not
    coalesce, a transposition goes through shared memory, and a reduction or a scan
    along rows gets a warp for each, which keeps its order. An `scf.parallel`
    gets a warp for each iteration if its body has linalg on rows, whose columns
    become lanes. Otherwise it gets a thread for each.
  }];
}

def OffloadNVVMScalarsPass
    : LaunchingPass<"mp-offload-nvvm-scalars", "::mlir::ModuleOp"> {
  let summary = "Move what else touches tensors to the device";
  let description = [{
    Each run of scalar code that loads or stores becomes a launch of one
    thread. Its results go to a status buffer on the device, where later launches
    read them. If the host needs one, or if a launch holds a guard, the host waits
    for that launch and reads the buffer. Nothing else makes a kernel wait.

    Warnings and guards also get a way around that wait, for a call whose context
    has the records of `mp-c/Cuda.h`: the device writes to those.
  }];
}

def OutlineNVVMKernelsPass
    : LaunchingPass<"mp-outline-nvvm-kernels", "::mlir::ModuleOp"> {
  let summary = "Make a function of each `gpu.launch`, in one `gpu.module`";
}

def ExpandNVVMFloatsPass
    : Pass<"mp-expand-nvvm-floats", "::mlir::func::FuncOp"> {
  let summary = "Expand the float ops that PTX has no exact instruction for";
  let description = [{
    As `mp-expand-x86-floats`, but f16 and bf16 convert by instruction. Floats
    wider than f64 are refused.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def EmitPtxPass : Pass<"mp-emit-ptx", "::mlir::ModuleOp"> {
  let summary = "Compile each `gpu.module` to a `gpu.binary`";
  let description = [{
    The binary holds PTX and, given a `ptxas`, a cubin. If `ptxas` fails, that is
    a warning, since the driver can compile the PTX.
  }];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_80"}], "sm_80 or a later chip">,
    Option<"ptxas", "ptxas", "std::string", "", "The path of ptxas, if any">
  ];
}

#endif // MP_CODEGEN_NVVM_PASSES_TD
