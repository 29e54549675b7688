// Passes that every back end uses, in the order in which they run.

#ifndef MP_CODEGEN_PASSES_TD
#define MP_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

// What most passes may create. They build with `Emitter` and upstream's helpers,
// which choose the dialect of each op. Passes.h includes these.
defvar emittedDialects = [
  "::mlir::affine::AffineDialect",
  "::mlir::arith::ArithDialect",
  "::mlir::bufferization::BufferizationDialect",
  "::mlir::cf::ControlFlowDialect",
  "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect",
  "::mlir::mp::KernelDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect",
  "::mlir::vector::VectorDialect"
];

class FormingPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let options = [
    Option<"fixedOrders", "fixed-orders", "bool", "false",
           "Let neither sizes nor layouts choose the order of a float sum, as on x86">
  ];
}

def DefineValuesPass : Pass<"mp-define-values", "::mlir::func::FuncOp"> {
  let summary = "Give a value to each result that upstream leaves as poison";
  let description = [{
    LLVM may turn whatever depends on poison into anything, a guard included. This
    pass runs before any folding, so constants and run-time data get the same value.

    | Op | Value |
    | -- | ----- |
    | `fptosi` or `fptoui` out of range | the nearest integer of the type; 0 for NaN |
    | either, to fewer than 32 bits | the low bits of `fptosi` to i32 |
    | `shli` or `shrui` by the width or more, read as unsigned | 0 |
    | `shrsi` by as much | the sign in every bit |
    | an op with `overflow<nsw, nuw>` or `exact` | that of the plain op, which wraps |
    | an op with `fastmath` | that of the plain op, but `contract` and `reassoc` stay |
    | `index_cast` to a narrower type | the low bits, also if it is cast back |
    | `ub.poison` | 0 |
    | `truncf` to a float without NaN, such as fp4 | saturates; the largest value for NaN |

    Arithmetic on floats that no `mp` op stores, such as fp4 and FNUZ fp8, is done
    in f32 and rounded once.

    The operand of a function such as `math.exp` passes through `fma(x, 1, -0)`,
    which `mp-expand-math` takes out again. That keeps upstream from folding a
    constant with the libm of the machine that compiles.

    The `index` and `affine` ops that could trap, overflow or access memory become
    their `arith`, `scf` and `memref` forms, and so get the same values and guards.
  }];
  let dependentDialects = emittedDialects # [
    "::mlir::complex::ComplexDialect",
    "::mlir::index::IndexDialect",
    "::mlir::linalg::LinalgDialect"
  ];
}

def ExpandAggregatesPass
    : Pass<"mp-expand-aggregates", "::mlir::func::FuncOp"> {
  let summary = "Rewrite ops that stand for a loop nest, such as a gather, as linalg";
  let description = [{
    | Op | Becomes |
    | -- | ------- |
    | `linalg.softmax` | upstream's decomposition |
    | `linalg.pack` | a padding, an expansion and a transpose |
    | `linalg.unpack` | a transpose, a collapse and a slice |
    | `tensor.reshape` | a collapse and an expansion |
    | `tensor.bitcast` | an elementwise op |
    | `tensor.gather` | a parallel op that reads with `tensor.extract` |
    | `tensor.scatter`, `tm_tensor.scatter` | a loop over the updates, in row-major order |
    | `tm_tensor.sort` | a stable bitonic network, whose steps are parallel ops |
    | `tm_tensor.scan` | a reduction that also writes each step |

    Each gets guards on its sizes and its indices, whose messages name it.
  }];
  let dependentDialects = emittedDialects # ["::mlir::linalg::LinalgDialect"];
}

def IsolateContractionsPass
    : FormingPass<"mp-isolate-contractions"> {
  let summary = "Undo the fusion of other ops into a linalg sum of products";
  let description = [{
    Upstream's elementwise fusion moves the producers of a contraction into its
    body, where they run once for each product, and reshapes split its loops.
    This pass gives each factor that the body computes or gathers a pointwise op
    of its own, and joins the reduction loops into one, unless they are a
    convolution's. Every rounding stays.

    First it respells each sum in f32 or f64 as `acc + term`, in an op with no
    other result, so that every spelling takes the same order.
  }];
  let dependentDialects = emittedDialects;
}

def GuardShapesPass : Pass<"mp-guard-shapes", "::mlir::func::FuncOp"> {
  let summary = "Assert what linalg and tensor ops assume of dynamic sizes";
  let description = [{
    Upstream leaves it undefined what happens when sizes disagree or an index is
    out of bounds. This pass adds a `cf.assert` for each such assumption, before
    any other pass can rely on it. A gather whose indices follow from the loops
    is checked once; any other `tensor.extract` is checked where it stands, and
    so are an access of a memref or of a vector's lane, a loop's step, and an
    integer division or negative power, on which a CPU can trap.
    Ops that say `mp.in_bounds` are left alone.
  }];
  let dependentDialects = emittedDialects;
}

def KeepRuntimeCallsPass : Pass<"mp-keep-runtime-calls", "::mlir::ModuleOp"> {
  let summary = "Turn calls that the runtime stands in for into ops";
  let description = [{
    `mp-to-linalg` writes IR that stock MLIR can run, so a sort, a warning and the
    numbers in a guard's message are calls of functions that say `mp.runtime` or
    `mp.warning`. They become `mpk.sort`, `mpk.warn` and `mpk.detail`.

    Those functions say `no_inline`, for the sake of a host's inliner. This pass
    removes that from every function. So one that has lost its attribute is
    inlined, and computes the same with its portable body.
  }];
  let dependentDialects = emittedDialects;
}

def ScalarizeShapesPass : Pass<"mp-scalarize-shapes", "::mlir::func::FuncOp"> {
  let summary = "Compute on scalars the sizes that a front end keeps in tensors";
  let description = [{
    ONNX's `Shape`, `Gather` and `Concat` put sizes into small tensors, whose
    elements a plan cannot read. A `tensor.extract` from a tensor of at most 64
    elements gets its scalar directly, if that is made of scalars and constants by
    slices, reshapes, concatenations, paddings, generators and linalg.
  }];
  let dependentDialects = emittedDialects;
}

def DelayStateWritesPass
    : Pass<"mp-delay-state-writes", "::mlir::func::FuncOp"> {
  let summary = "Move writes to memref arguments behind the guards that follow";
  let description = [{
    So a function that fails leaves its state as it was. What depends on a write
    moves with it. A guard still comes late if it reads what was written, or
    shares a loop or a branch with a write.
  }];
  let dependentDialects = emittedDialects;
}

def FormContractionsPass
    : FormingPass<"mp-form-contractions"> {
  let summary = "Turn linalg sums of products into `mpk.contract`";
  let description = [{
    Recognises any linalg op, named or generic, that sums products over one
    loop or through a window. Producers that only extend, transpose, broadcast or
    gather an operand become part of its map, and so does the padding of an image.
    Cheap elementwise ones, such as a dequantization, become its
    [prologue](integration.md#convolutions-and-prologues). Elementwise consumers
    of the sum become the epilogue. Every rounding stays. A remark says why a
    product or a producer is left out.

    A batch of dot products is left to row programs, unless `fixed-orders` is set.
    So are [some sums](numerics.md#which-order-a-sum-takes) that say `reassoc`.
  }];
  let dependentDialects = emittedDialects;
}

def HoistGuardsPass : Pass<"mp-hoist-guards", "::mlir::func::FuncOp"> {
  let summary = "Check the guards in a linalg body before the op runs";
  let description = [{
    Each part of a condition gets an op over just the loops that it depends on, so a
    lookup checks each index once and not once for each column. This is done if it saves
    iterations, or if the op makes a result, which can then be written in place. Only the
    x86 pipeline runs it.
  }];
  let dependentDialects = emittedDialects;
}

def FormRowProgramsPass
    : FormingPass<"mp-form-row-programs"> {
  let summary = "Fuse pointwise linalg and row reductions into `mpk.rows`";
  let description = [{
    Starting from each reduction, and then from each pointwise op that is left,
    gathers the ops that work on the same rows: pointwise ones, reductions over
    the columns, and reductions over the rows. A reduction is a sum, a maximum, a
    minimum, or a product or a bitwise op of integers, and not over a window. One over
    the last few dimensions is first reshaped to run over one. Tensors that only such ops use are never materialized, and every
    rounding stays. Dimensions of size 1, as kept by a reduction, do no harm.

    With `fixed-orders` a reduction may run over any of the loops, and the columns are
    the loop that is contiguous in memory.
  }];
  let dependentDialects = emittedDialects;
}

def ProtectStateReadsPass
    : Pass<"mp-protect-state-reads", "::mlir::func::FuncOp"> {
  let summary = "Copy a tensor that views memory which is written too soon";
  let description = [{
    Bufferization reads the result of a `bufferization.to_tensor` in place, whatever
    happens to that memory later, and fusion moves reads past writes. So such a
    tensor is copied if its memory may be written before its last use.
  }];
  let dependentDialects = emittedDialects;
}

def MakeKernelsPass : Pass<"mp-make-kernels", "::mlir::ModuleOp"> {
  let summary = "Give public functions the signature of a kernel";
  let description = [{
    A tensor argument becomes a memref whose outer strides are dynamic. Each
    result becomes one more such argument, which the caller owns, and the
    function returns the sizes of the results instead. A memref argument is
    state, and a guard checks the strides that its type fixes. Calls must have
    been inlined.
  }];
  let dependentDialects = emittedDialects;
}

def ResolveControlFlowPass
    : Pass<"mp-resolve-control-flow", "::mlir::func::FuncOp"> {
  let summary = "Give tensors that cross scf ops a size";
  let description = [{
    A guard checks that a tensor that an `scf.for` or an `scf.while` carries keeps
    its shape. The size of a result of `scf.if` is computed in its branches, and a
    switch becomes such branches. So the plan of a kernel can know both.
  }];
  let dependentDialects = emittedDialects;
}

def WriteResultsInPlacePass
    : Pass<"mp-write-results-in-place", "::mlir::func::FuncOp"> {
  let summary = "Let the op that makes a result write to the caller's memory";
  let description = [{
    Only that op does. Upstream's `eliminate-empty-tensors` also gives the memory
    to the ops before it, and can then overwrite a value that another result needs.
    A result that is made before a guard on data is copied after it instead.
  }];
  let dependentDialects = emittedDialects;
}

def BufferizePass : Pass<"mp-bufferize", "::mlir::ModuleOp"> {
  let summary = "Bufferize, with one buffer for each tensor that a loop carries";
  let description = [{
    This is upstream's `one-shot-bufferize`. Where its analysis finds that a loop
    passes on a tensor in another buffer than the one it got, the tensor is copied
    back. So no allocation outlives its iteration, and a plan can give it one place.
    An op on tensors that has no form on memory is refused by name.
  }];
  let dependentDialects = emittedDialects;
}

def AdoptResultBuffersPass
    : Pass<"mp-adopt-result-buffers", "::mlir::func::FuncOp"> {
  let summary = "Build a result in the caller's memory, not in a `memref.alloc`";
  let description = [{
    It runs before bufferization, for the memrefs of the source, and after it, for a
    temporary that is filled in several steps or reshaped. A reshaped one takes the
    caller's memory in the calls in which that has no gaps.
  }];
  let dependentDialects = emittedDialects;
}

def KeepDestinationsPass
    : Pass<"mp-keep-destinations", "::mlir::func::FuncOp"> {
  let summary = "Keep the elements of a destination that a linalg op skips";
  let description = [{
    Upstream assumes that a linalg op writes the whole of its destination. That is
    wrong for an op that writes a diagonal, or has a loop that may be empty. This
    pass hides such an op from three shortcuts:

    | Upstream | is stopped by |
    | -------- | ------------- |
    | canonicalizes a copy with equal maps to its input | an unused scalar input |
    | bufferizes an unread destination without its contents | a dead use in the body |
    | takes the result's size from the indices written | a cast of the result |

    Canonicalization undoes the last two, so the pass runs before it and again
    directly before bufferization.
  }];
}

def LowerToLoopsPass : Pass<"mp-lower-to-loops", "::mlir::func::FuncOp"> {
  let summary = "Lower the linalg that must run in order to plain loops";
  let description = [{
    The loops are scalar and run on one thread. An op whose body writes memory, or that
    may read what it writes, gets a remark that says so.
  }];
  let dependentDialects = emittedDialects;
}

def WidenAccessesPass : Pass<"mp-widen-accesses", "::mlir::func::FuncOp"> {
  let summary = "Load and store elements in the width that memory gives them";
  let description = [{
    A memref pads each element to a power of two of whole bytes, but LLVM packs
    the lanes of a vector into bits. So each access of a type such as i1, i4, i48
    or f80 becomes one of the integer that fills its room. An i1 is true if its
    byte is not zero, and is written as 0 or 1.
  }];
  let dependentDialects = emittedDialects;
}

def PlanKernelsPass : Pass<"mp-plan-kernels", "::mlir::ModuleOp"> {
  let summary = "Split off what a kernel can know before it touches data";
  let description = [{
    Makes a second function for each kernel, which runs every guard that needs
    only sizes and scalars, and returns the sizes of the results and the bytes
    of each scratch buffer. The kernel takes those buffers as arguments in place
    of its allocations; allocations whose lifetimes do not overlap share one.
    So a call checks and allocates before it writes, and a failure leaks nothing.
    A lifetime follows the address through views, casts, arithmetic, regions and
    calls. After any other use, it lasts to the end of the kernel.

    A size that depends on the elements of a tensor is refused. A kernel that is
    left with no guard, warning or state says `mpk.only_writes_results`, and the
    runtime skips it if those are all empty.
  }];
  let dependentDialects = emittedDialects;
}

def VerifyPlansPass : Pass<"mp-verify-plans", "::mlir::func::FuncOp"> {
  let summary = "Refuse a plan in which live temporaries share memory";
  let description = [{
    Traces each access of a planned kernel back to the temporaries that it may
    touch. Those of one scratch buffer must take turns: no top-level op accesses
    two of them, and none is accessed again after another has been. The pass
    shares no code with `mp-plan-kernels`, and runs in every compilation.
  }];
}

def ExpandMathPass : Pass<"mp-expand-math", "::mlir::func::FuncOp"> {
  let summary = "Expand math functions into arithmetic";
  let description = [{
    Each op below becomes arithmetic of its own shape, with no call and no
    gather, so a scalar and a lane of a vector get the same bits. Types narrower
    than f32 are computed in f32 and rounded once more. Upstream's polynomials
    are not used: they have no f64, and its `exp` and `erfc` flush subnormals.

    The bounds are in units in the last place of the exact result, for f32 and
    f64, over the whole range. They are measured, not proved.
    Subnormal arguments and results are kept. Zeros of
    either sign, infinities and NaN give what they give in C.

    <!-- Generated from test/Python/support/tables/math_bounds.py. Edit that, and run `make docs`. -->

    A power is computed as products, a quotient or a root if its exponent is a
    constant: 0.5, -0.5, or an integer from -2 to 4. The exponent of `fpowi` is
    rounded to f64, but keeps its parity.

    `exp` of a number so negative that the result is 0 meets no subnormal on the
    way. Angles above 2^18 (in f64, 2^30) take a slower branch.

    `clampf`, `isinf` and `isnormal`, which upstream does not lower to LLVM,
    become comparisons.

    `ipowi` and, with FMA, `arith.remf` are exact. They become loops that run until
    every lane is done, which for most remainders is after one step.
  }];
  let options = [
    Option<"hasFma", "has-fma", "bool", "true",
           "Whether the target has an instruction for `math.fma`">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def ExpandReshapesPass : Pass<"mp-expand-reshapes", "::mlir::func::FuncOp"> {
  let summary = "Lower each `memref.expand_shape` to several dynamic sizes";
  let description = [{
    Upstream's `expand-strided-metadata` crashes on them.
  }];
  let dependentDialects = emittedDialects;
}

def EmitAbiPass : Pass<"mp-emit-abi", "::mlir::ModuleOp"> {
  let summary = "Connect planned kernels to the kernel ABI and the runtime";
  let description = [{
    Each kernel and its plan become LLVM functions that read descriptors and
    return a status. A `cf.assert` becomes a return with a message, and an
    `scf.forall` becomes a task for the context's thread pool. The module gets
    the table `mp_kernels`, its only public symbol.

    If the module has a `gpu.binary`, its tensors are on a CUDA device, and its
    launches and constants go through the runtime.
  }];
  let dependentDialects = emittedDialects # ["::mlir::LLVM::LLVMDialect"];
}

def CheckLimitsPass : Pass<"mp-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse a module that would take too long to compile";
  let description = [{
    A few lines of IR can stand for more than a machine can compile. The limits:

    | What | At most |
    | ---- | ------- |
    | the rank of a tensor or memref | 32 |
    | its bytes, counting a size of 0 or `?` as 1 | 2^63 - 1 |
    | the elements of a vector | 4,096 |
    | the bits of an integer | 256 |
    | the bytes of all constants, with splats written out | 2^30 |
    | the ops of a function, once its calls are inlined | 200,000 |
    | its arguments and results | 4,096 |
    | the depth of its calls | 200 |
  }];
}

def LegalizeTypesPass : Pass<"mp-legalize-types", "::mlir::ModuleOp"> {
  let summary = "Leave only signless integers, and no complex arithmetic";
  let description = [{
    Signed and unsigned integers become signless, and the casts between them
    vanish. An unsigned argument or result says `mp.unsigned` instead.

    Complex math becomes real math, by upstream's formulas. Complex numbers of up
    to 64 bits then become the integers that have their layout, so that tensors of
    them are vectorized.
  }];
  let dependentDialects = emittedDialects # [
    "::mlir::complex::ComplexDialect",
    "::mlir::linalg::LinalgDialect"
  ];
}

def LegalizeSourcePass : Pass<"mp-legalize-source", "::mlir::ModuleOp"> {
  let summary = "Refuse or respell valid IR that later passes would crash on";
  let description = [{
    | IR | Becomes |
    | -- | ------- |
    | `memref.alloca` | `memref.alloc`, which takes scratch memory and can fail |
    | a `dense_resource` of up to 64 elements, or with several in a byte | `dense` |
    | one of padded elements, such as i1 | one of whole bytes, and a conversion |
    | one that is missing, or has the wrong size | an error |
    | `tensor.dim` or `memref.dim` of a run-time value | a guard, and a choice among the sizes |
    | a `bufferization.to_tensor` that is not `writable` | one that says `restrict` |
    | an `ml_program.global` that nothing uses | nothing |
    | a `linalg.map` that reads its destination | `linalg.generic` |
    | a slice whose dropped dimensions upstream could mistake | a slice of full rank, and a reshape |
    | an op of a dialect other than `mp`, `affine`, `arith`, `bufferization`, `builtin`, `cf`, `complex`, `func`, `index`, `linalg`, `math`, `memref`, `scf`, `tensor`, `tm_tensor`, `ub` and `vector` | an error |
    | a tensor or memref of anything but numbers or vectors | an error |
    | a scalable vector; `vector.print`; arithmetic of `vector` on floats of 8 bits or less | an error |
    | a `tensor.reshape` from or to no rank; `memref.generic_atomic_rmw` of floats | an error |
    | an affine divisor that is not positive; an `affine.parallel` that reduces with "assign" | an error |
    | a function of one block that does not end in `return` | an error |
    | `tensor.dim` or `memref.dim` of a constant that is not below the rank | an error |
    | `linalg.softmax` of integers, or of floats such as fp4 | an error |
  }];
}

def CheckLoweredPass : Pass<"mp-check-lowered"> {
  let summary = "Refuse a module that still has ops outside the LLVM dialect";
  let description = [{
    A `gpu.module` may also have ops of the NVVM dialect.
  }];
}

#endif // MP_CODEGEN_PASSES_TD
