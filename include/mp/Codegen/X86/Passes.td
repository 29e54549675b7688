// Passes of the x86 back end, in the order in which they run.

#ifndef MP_CODEGEN_X86_PASSES_TD
#define MP_CODEGEN_X86_PASSES_TD

include "mlir/Pass/PassBase.td"

// The passes share their emitters, and so the dialects that they may create.
// Passes.h includes these.
defvar emittedDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::cf::ControlFlowDialect",
  "::mlir::func::FuncDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::LLVM::LLVMDialect",
  "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect",
  "::mlir::mp::KernelDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"
];

class X86Pass<string name, string anchor> : Pass<name, anchor> {
  let options = [
    Option<"cpu", "cpu", "std::string", [{"host"}],
           "'host', or an LLVM x86 CPU name">
  ];
}

def FuseX86MultiplyAddsPass
    : X86Pass<"mp-fuse-x86-multiply-adds", "::mlir::func::FuncOp"> {
  let summary = "Choose the fused multiply-adds of linalg, before any fusion";
  let description = [{
    With FMA, a sum and a product in one `linalg.generic` on tensors become
    `math.fma` if both say `contract`. All other ops there lose that flag, except the
    steps of a reduction, which fuse later. So a product rounds alike, whichever ops
    end up in one kernel.
  }];
  let dependentDialects = emittedDialects;
}

def MarkX86TileLoopsPass
    : Pass<"mp-mark-x86-tile-loops", "::mlir::func::FuncOp"> {
  let summary = "Choose the `scf.forall` loops that threads will divide";
  let description = [{
    One on memrefs that says `mp.cost` and `mp.in_bounds` becomes an `scf.parallel`,
    for `mp-thread-x86-loops`. The contractions and row programs in it then run on
    one thread each. Any other `scf.forall` leaves the threads to those.
  }];
  let dependentDialects = emittedDialects;
}

def LowerX86SmallProductsPass
    : X86Pass<"mp-lower-x86-small-products", "::mlir::func::FuncOp"> {
  let summary = "Vectorize dot products and small matrices across the batch or K";
  let description = [{
    A float `mpk.contract` whose M and N may both be small gets a branch for that
    case. With few results, each lane computes its own product: that of another
    matrix of the batch, or of another block of K. The operands are transposed for
    that, so each sum keeps its order. With a short K, a kernel without cache
    blocks takes up to 32 rows of 16 columns.
  }];
  let dependentDialects = emittedDialects;
}

def MirrorX86ColumnsPass
    : X86Pass<"mp-mirror-x86-columns", "::mlir::func::FuncOp"> {
  let summary = "Compute a product of one column as a product of one row";
  let description = [{
    Lanes run along N, so one column would leave all but one of them idle. A float
    `mpk.contract` whose N may be 1 gets a branch for that case, in which the
    operands change places and lanes run along M. Each sum keeps its order, unless
    it may reassociate.
  }];
  let dependentDialects = emittedDialects;
}

def ChooseX86SchedulePass
    : X86Pass<"mp-choose-x86-schedule", "::mlir::func::FuncOp"> {
  let summary = "Write tile and block sizes on each contraction";
  let description = [{
    Completes the [schedule](ops.md#scheduleattr) of each `mpk.contract` from the CPU's
    registers and caches, the types and the operands' layouts. It never looks at
    sizes. Entries that the user wrote, on the `mp` op or on the linalg op, stay.
    No schedule changes a result, except `tile_k` under `flush_subnormals`, and `few_block_k` under `reassociate`.

    | entry | meaning |
    | ----- | ------- |
    | `lanes` | accumulators in one vector |
    | `dot_k` | consecutive `k` that a lane takes in one step: 2 for `vpmaddwd` and `vdpbf16ps`, 4 for `vpdpbusd`. Where the CPU lacks the instruction, portable ops stand in. The other entries count K in steps. |
    | `tile_m`, `tile_n` | the microkernel's tile |
    | `tile_k` | steps that one instruction takes: 1 on vectors, or 16 for the 32x32 tiles of AMX, which need 16 `lanes`, the largest `dot_k` and a `tile_n` of 32. Where the CPU lacks AMX, portable ops stand in. |
    | `unroll` | steps of K in one iteration of the microkernel. For a sum in f32 or f64 it is rounded down to a power of two. |
    | `block_m`, `block_k` | the packed block of the left operand. `block_m` must be at least twice `tile_m`, and `block_k` a multiple of 16. For a float sum, `block_k` is then rounded up to whole blocks of its order, and ends at a group. |
    | `strip_n` | columns between passes of the epilogue: a multiple of 16 and of `tile_n` |
    | `block_n` | columns whose partial sums are kept between blocks of K |
    | `shallow_k`, `shallow_block_m` | up to this K, blocks have this many rows, and share the packed right operand |
    | `few_block_k`, `few_strip_n`, `few_block_n` | the same, for a small M (GEMV) |

    ```mlir
    %c = mp.matmul %a, %b acc f32 {mp.schedule = #mp.schedule<"x86", tile_m = 4, block_k = 128>} : ...
    ```
  }];
  let dependentDialects = ["::mlir::mp::MPDialect"];
}

def LowerX86ContractionsPass
    : X86Pass<"mp-lower-x86-contractions", "::mlir::ModuleOp"> {
  let summary = "Lower scheduled contractions to threads, blocks and vectors";
  let description = [{
    Each `mpk.contract` on memrefs becomes an `scf.forall` over parts of its
    result. A part packs and widens its operands a cache block at a time, calls a
    microkernel, and runs the epilogue on vectors. Packed weights are read in
    place and widened in registers. A small M takes a GEMV kernel, which packs
    only the left operand. Where the result is small, parts also divide
    K (split-K), along the tree of the sum's order.

    Packing bf16 in pairs finds the least exponent of each block. Blocks in which
    nothing can be subnormal then take `vdpbf16ps`, and others multiply-adds.
  }];
  let dependentDialects = emittedDialects;
}

def LowerX86RowsPass : X86Pass<"mp-lower-x86-rows", "::mlir::func::FuncOp"> {
  let summary = "Lower row programs and copies to threads and vectors";
  let description = [{
    Threads divide the rows of an `mpk.rows`. Each row takes one pass over its
    columns for each reduction that waits for another; a costly value is kept in
    scratch between passes, and a cheap one is computed again.

    A reduction takes the [row order](x86.md#the-row-order), whether it runs
    over columns, rows or both. Threads share one over rows by subtrees of that order,
    so the thread count changes no bit.

    Rows that lie end to end in every operand become one, and a padding is one
    pass over its result. A pointwise program
    that reads an input across its rows becomes linalg, for `mp-vectorize-x86-nests`.
  }];
  let dependentDialects = emittedDialects;
}

def ThreadX86LoopsPass : Pass<"mp-thread-x86-loops", "::mlir::func::FuncOp"> {
  let summary = "Divide each `scf.parallel` among threads";
  let description = [{
    Threads take blocks of iterations from a shared counter, as iterations may
    differ widely in cost. `mp.cost` decides how many threads a loop is worth. A
    buffer that the body allocates becomes one for each thread. If the loop says
    `mp.in_bounds`, its size may vary up to a bound, as that of a tile does.

    A loop stays on one thread if it has several dimensions or a reduction, or if
    it holds a guard or a parallel step of its own.
  }];
  let dependentDialects = emittedDialects;
}

def VectorizeX86NestsPass
    : X86Pass<"mp-vectorize-x86-nests", "::mlir::func::FuncOp"> {
  let summary = "Lower any other linalg on memrefs to threads and vectors";
  let description = [{
    This is [the general path](x86.md#the-general-path). The lanes are the loop
    with the cheapest accesses, and threads divide the parallel loops. The body may
    gather, branch, divide and hold guards. An operand that is contiguous along
    another loop is transposed in tiles.

    Float sums take the [row order](x86.md#the-row-order), and every other reduction
    or scan has the bits of its loops in order. An op that stays scalar gets a
    remark that says why.
  }];
  let dependentDialects = emittedDialects;
}

def VectorizeX86RowOpsPass
    : X86Pass<"mp-vectorize-x86-row-ops", "::mlir::func::FuncOp"> {
  let summary = "Lower linalg on one row of memrefs to vectors";
  let description = [{
    The columns become lanes. The body may hold loops and branches that all
    columns take alike, such as the sum over a bag: what they carry stays in
    registers, eight at a time. The rest of a row takes steps of half the width
    each, and then a masked one; or, if the op reads nothing that it writes, one
    step that overlaps the last. A prefetch is issued once for each cache line.

    A reduction takes the [row order](x86.md#the-row-order).
  }];
  let dependentDialects = emittedDialects;
}

def ExpandX86DivisionsPass
    : X86Pass<"mp-expand-x86-divisions", "::mlir::func::FuncOp"> {
  let summary = "Divide vectors of integers as floats";
  let description = [{
    x86 divides only one integer at a time. The quotient of floats that hold the
    operands exactly has the right integer part. Vectors of 64 bits, and unsigned ones
    of 32, go this way when all their lanes are below 2^31.
  }];
  let dependentDialects = emittedDialects;
}

def LowerX86GathersPass
    : X86Pass<"mp-lower-x86-gathers", "::mlir::func::FuncOp"> {
  let summary = "Load and permute where the lanes of a gather lie close";
  let description = [{
    A gather takes about two cycles an element. In an interpolation or a reflection, a
    register's lanes all lie within one register of memory, which is checked at run time.
    This serves elements of 32 bits with AVX2, and of 16 too with AVX-512.
  }];
  let dependentDialects = emittedDialects;
}

def ExpandX86FloatsPass
    : X86Pass<"mp-expand-x86-floats", "::mlir::func::FuncOp"> {
  let summary = "Expand the float ops that x86 has no instruction for";
  let description = [{
    Arithmetic on floats below 32 bits is done wider and rounded after each op.
    Conversions that would call a library, or round twice, become integer
    arithmetic. A conversion that cannot be honoured is refused.

    LLVM is left no choice that changes a bit. With FMA, an f32 or f64 sum of a
    product becomes `math.fma` if both say `contract`, and then `contract` and
    `reassoc` are dropped. `maxnumf` and `minnumf` become comparisons.
  }];
  let dependentDialects = emittedDialects;
}

def ReportX86LibraryCallsPass
    : X86Pass<"mp-report-x86-library-calls", "::mlir::ModuleOp"> {
  let summary = "Remark on each op that will call libm for each element";
  let description = [{
    These are what `mp-expand-math` leaves and the CPU has no instruction for:
    `remf` and `fma` without FMA, and rounding to an integer without SSE4.1.
  }];
}

def LowerX86MasksPass : X86Pass<"mp-lower-x86-masks", "::mlir::func::FuncOp"> {
  let summary = "Keep masked accesses of narrow elements in vectors";
  let description = [{
    LLVM would split those of 8 and 16 bits into scalars. With AVX-512 they
    become masked accesses of integers. With AVX2 they become a masked access of
    32-bit groups, and single elements for the rest.
  }];
  let dependentDialects = emittedDialects;
}

def HideX86HalvesPass : X86Pass<"mp-hide-x86-halves", "::mlir::ModuleOp"> {
  let summary = "Turn narrow floats in the LLVM dialect into integers";
  let description = [{
    After `mp-expand-x86-floats` they are only moved. LLVM moves bf16, and f16
    without F16C, by way of f32 and a library call, so they become `i16`. fp8
    constants become `i8`.
  }];
}

#endif // MP_CODEGEN_X86_PASSES_TD
