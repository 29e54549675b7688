// Table-batched embeddings.

#ifndef MP_DIALECT_MP_IR_EMBEDDINGOPS_TD
#define MP_DIALECT_MP_IR_EMBEDDINGOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mp/Dialect/MP/IR/Constraints.td"
include "mp/Dialect/MP/IR/MPTypes.td"

def MP_Indices : TensorRankOf<[MP_IndexInteger], [1]>;
def MP_FloatMatrix : TensorRankOf<[MP_Float], [2]>;
def MP_FloatVector : TensorRankOf<[MP_Float], [1]>;

class MP_Tables<list<Type> elements> : Arg<
    AnyTypeOf<[TensorRankOf<elements, [1]>, MemRefRankOf<elements, [1]>]>,
    "all tables">;

// For an op that reads `MP_Tables`, which is an effect only on a memref.
defvar MP_TableReader = [
  DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
  MP_ReifiesShapes];

class MP_EmbeddingOp<string mnemonic, list<Trait> traits = []>
    : MP_ConstrainedOp<mnemonic, traits> {
  dag bags = (ins
    TensorRankOf<[I64], [2]>:$layout,
    TensorRankOf<[I64], [1]>:$features,
    MP_Indices:$indices,
    MP_Indices:$offsets,
    MP_BoundsModeAttr:$bounds,
    UnitAttr:$allow_pruned,
    TypeAttrOf<MP_IndexInteger>:$index_type,
    MP_AccumulatorAttr:$acc
  );
  dag pooling = (ins Optional<MP_FloatVector>:$weights, MP_PoolingAttr:$pooling);
  string bagsFormat = [{
    `bags` `(` $layout `,` $features `,` $indices `,` $offsets `:` type($layout)
    `,` type($features) `,` type($indices) `,` type($offsets) `)`
  }];
  string poolingFormat = [{
    (`weights` `(` $weights^ `:` type($weights) `)`)? `pooling` $pooling
  }];
  string optionsFormat = [{
    `bounds` $bounds (`allow_pruned` $allow_pruned^)? `index` $index_type
    `acc` $acc attr-dict `:`
  }];
  string clampFormat = " (`max_gradient` $max_gradient^)? ";
}

def MP_EmbeddingBagOp : MP_EmbeddingOp<"embedding_bag", MP_TableReader> {
  let summary = "Looks up and pools rows of many tables";
  let description = [{
    Row `i` of `layout` is `(start, rows, width)` of table `i`, which lies
    row-major in `tables` from `start` on. Feature `t` of T reads table
    `features[t]`; features may share one. `offsets` has `T * B + 1` elements for
    B samples, and bag `(t, b)` is the positions `p` of `indices` from
    `offsets[t * B + b]` up to the next offset. Positions before the first offset
    belong to no bag. Addresses are 64-bit, whatever the index type.

    ```
    sum:   result[b, c + d] = narrow(sum_p acc(weights[p]) * acc(W[indices[p], d]))
    mean:  result[b, c + d] = narrow(sum_p acc(W[indices[p], d]) / max(length, 1))
    none:  result[p, d]     = narrow(W[indices[p], d]), or 0 outside any bag
    ```

    `W` is the feature's table, and `c` the sum of the widths of the features
    before it. A sum takes the order of `mp.matmul` in `p`, on every target, and
    each product is rounded. The division is in f32, or in f64 if `acc` is.

    With `allow_pruned`, index -1 is a term of zero, and counts toward `length`.

    | `bounds` | an index outside its table | bad offsets |
    | -------- | -------------------------- | ----------- |
    | `error` | fails with `MP_ERROR_INDEX` | fail with `MP_ERROR_VALUE` |
    | `warn` | stands for row 0, and is counted | are repaired, and those that change are counted |
    | `ignore` | stands for row 0 | are repaired |
    | `none` | is undefined behaviour | are undefined behaviour |

    Offsets are bad if one is negative, they decrease, or the last is not the
    number of indices. To repair them, the last is taken as that number, each is
    clamped from 0 to it, and each is raised to the greatest before it. An index
    into a table of no rows fails in all modes but `none`. The checks run as soon
    as their operands exist, and the op writes nothing before they pass.

    With a `format`, `tables` holds bytes and `start` counts them. An element is
    `fma(scale, q, bias)` in f32, with `q` unsigned. A row is, in little-endian:

    | `format` | row |
    | -------- | --- |
    | `u8` | `width` bytes of `q`, an f32 scale, an f32 bias |
    | `u4` | `width / 2` bytes of `q`, low nibble first, an f16 scale, an f16 bias; `width` is even |

    Constraints:

    - (C1) `indices` has the type that `index` says. `offsets` may have either.
    - (C2) `acc` holds every value of the tables, the weights and a gradient.
    - (C3) `layout` has 3 columns. No entry is negative, and each table ends
      before the next starts and within `tables`.
    - (C4) T is at least 1, each feature names a table, and `offsets` has
      `T * B + 1` elements.
    - (C5) `weights` goes with `sum` only, and has the shape of `indices`.
    - (C6) The result is `[B, columns]`, where `columns` is the sum of the
      features' widths. Without pooling it has a row for each index, and
      `columns` is the width of every feature.
    - (C7) There is a `format` if and only if `tables` holds i8.

    ```mlir
    %y = mp.embedding_bag %tables columns %n
        bags(%layout, %features, %indices, %offsets
             : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi32>, tensor<?xi32>)
        pooling sum bounds error index i32 acc f32 : tensor<?xf16> -> tensor<?x?xf32>
    ```
  }];
  let arguments = !con(
    (ins MP_Tables<[MP_Float, I8]>:$tables, Index:$columns,
         OptionalAttr<MP_RowFormatAttr>:$format),
    bags, pooling);
  let results = (outs MP_FloatMatrix:$result);
  let assemblyFormat = "$tables (`format` $format^)? `columns` $columns " #
    bagsFormat # poolingFormat # optionsFormat # "type($tables) `->` type($result)";
}

def MP_EmbeddingBagWeightsGradOp : MP_EmbeddingOp<"embedding_bag_weights_grad",
    MP_TableReader> {
  let summary = "The gradient of the per-sample weights of mp.embedding_bag";
  let description = [{
    ```
    result[p] = narrow(sum_d acc(grad[b, c + d]) * acc(W[indices[p], d]))
    ```

    A position that is pruned or outside any bag gets 0. The order of the sum
    depends on the width, the types and the target. `max_gradient` is rounded to
    `acc`, and clamps `grad` to that magnitude first; NaN stays.

    Constraints: (C1) to (C4) of `mp.embedding_bag`, and:

    - (C8) `grad` has the shape of that op's result.
    - (C9) `max_gradient` is 0 or more.
    - (C10) The result has the shape of `indices`.

    ```mlir
    %dw = mp.embedding_bag_weights_grad %tables, %grad
        bags(%layout, %features, %indices, %offsets
             : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi32>, tensor<?xi32>)
        bounds error index i32 acc f32 : tensor<?xf16>, tensor<?x?xf32> -> tensor<?xf32>
    ```
  }];
  let arguments = !con(
    (ins MP_Tables<[MP_Float]>:$tables, MP_FloatMatrix:$grad,
         Optional<F64>:$max_gradient),
    bags);
  let results = (outs MP_FloatVector:$result);
  let assemblyFormat = "$tables `,` $grad" # clampFormat # bagsFormat #
    optionsFormat # "type($tables) `,` type($grad) `->` type($result)";
}

def MP_EmbeddingBagRowsGradOp : MP_EmbeddingOp<"embedding_bag_rows_grad",
    [NoMemoryEffect, AttrSizedOperandSegments, MP_ReifiesShapes]> {
  let summary = "The distinct rows of a batch, and their summed gradients";
  let description = [{
    For each distinct table and row, over the positions `p` that read it in any
    feature:

    ```
    g[d] = sum_p factor[p] * acc(grad[b, c + d])
    ```

    `factor` is the weight, `1 / length` for `mean`, or absent. Without pooling,
    `grad` is read at `[p, d]`. `max_gradient` clamps `grad` first, as in
    `mp.embedding_bag_weights_grad`. The order of the sum depends on that row's
    positions alone: it is the [blocked order](numerics.md#the-blocked-order) in
    `p`, for any `acc` and on every target.

    The results have room for one row for each index, and the first `count` are
    used, in order of table and row. `rows` holds the table and the row, and
    `sums` holds `g`. The rest of `rows` is -1, and the rest of `sums` is 0.

    Constraints: (C1) to (C5) of `mp.embedding_bag`, (C8) and (C9), and:

    - (C11) No feature is wider than `max_width`.
    - (C12) The bits of the number of indices, and those of the number of rows in
      all tables, are at most 63 together.
    - (C13) `rows` is `[indices, 2]`, and `sums` is `[indices, max_width]` in `acc`.

    ```mlir
    %count, %rows, %sums = mp.embedding_bag_rows_grad %grad max_width %d
        bags(%layout, %features, %indices, %offsets
             : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi32>, tensor<?xi32>)
        pooling mean bounds error index i32 acc f32
        : tensor<?x?xf32> -> tensor<?x2xi64>, tensor<?x?xf32>
    ```
  }];
  let arguments = !con(
    (ins MP_FloatMatrix:$grad, Index:$max_width, Optional<F64>:$max_gradient),
    bags, pooling);
  let results = (outs Index:$count, TensorRankOf<[I64], [2]>:$rows,
                      MP_FloatMatrix:$sums);
  let assemblyFormat = "$grad `max_width` $max_width" # clampFormat # bagsFormat #
    poolingFormat # optionsFormat # "type($grad) `->` type($rows) `,` type($sums)";
  let extraClassDeclaration = [{
    /// `count` has no shape, so `reifyResultShapes` leaves it out.
    ::mlir::FailureOr<::llvm::SmallVector<::mlir::OpFoldResult>>
    reifyShapeOfResult(::mlir::OpBuilder &builder, int resultIndex);
  }];
}

def MP_EmbeddingBagUpdateOp : MP_EmbeddingOp<"embedding_bag_update",
    [AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let summary = "The backward pass of mp.embedding_bag, fused with an optimizer";
  let description = [{
    Updates each distinct row `W` once and in place, with the `g` of
    `mp.embedding_bag_rows_grad`. Other rows and their state stay as they are.

    | optimizer | state | update |
    | --------- | ----- | ------ |
    | `sgd(lr)` | | `W -= lr * g` |
    | `adagrad(lr, eps)` | `m` | `m += g * g; W -= lr * g / (sqrt(m) + eps)` |
    | `rowwise_adagrad(lr, eps)` | `m` for each row | `m += avg(g * g); a = lr / (sqrt(m) + eps); W -= a * g` |
    | `rowwise_adagrad_l2(lr, eps, decay)` | the same | `q = g + decay * W; m += avg(q * q); W = (1 - a * decay) * W - a * g` |
    | `rowwise_adagrad_decoupled(lr, eps, decay)` | the same | `m += avg(g * g); W = (1 - lr * decay) * W - a * g` |
    | `adam(lr, b1, b2, eps, decay)` | `m`, `v` | `m = b1 * m + (1 - b1) * g; v = b2 * v + (1 - b2) * (g * g); W -= lr * (m * c1 / (sqrt(v * c2) + eps) + decay * W)` |

    `c1` is `1 / (1 - b1^step)`, and `c2` likewise. What follows from the
    parameters alone is computed in f64 and rounded once. The rest is in f32, or
    in f64 if `acc` is, and each value is rounded to its storage once, at the end.
    `avg` sums in an order that depends on the width, the types and the target.
    A row of width 0 keeps its state.

    With `stochastic`, `W` is rounded as by that rounding of `mp.cast`, with
    `key(seed) + step` as the seed and the element's position in `tables`.

    Constraints: (C1) to (C5) of `mp.embedding_bag`, (C8), (C9), (C11), (C12), and:

    - (C14) The parameters and the state are those of the table above.
    - (C15) State has the shape of `tables`. State for each row has an element for
      each row of each table, in order. No two memrefs overlap.
    - (C16) There is a `step` if and only if the optimizer is `adam` or the
      rounding is stochastic. It counts from 1.

    ```mlir
    mp.embedding_bag_update %tables, %grad max_width %d
        optimizer adagrad(%lr, %eps) state(%m : memref<?xf32>) stochastic %seed step %t
        bags(%layout, %features, %indices, %offsets
             : tensor<?x3xi64>, tensor<?xi64>, tensor<?xi32>, tensor<?xi32>)
        pooling sum bounds error index i32 acc f32 : memref<?xf16>, tensor<?x?xf32>
    ```
  }];
  let arguments = !con(
    (ins Arg<MemRefRankOf<[MP_Float], [1]>, "all tables", [MemRead, MemWrite]>:$tables,
         Arg<Variadic<MemRefRankOf<[F32], [1]>>, "the optimizer's state",
             [MemRead, MemWrite]>:$state,
         MP_FloatMatrix:$grad, Index:$max_width, Optional<F64>:$max_gradient,
         MP_OptimizerAttr:$optimizer, Variadic<F64>:$parameters,
         Optional<I64>:$seed, Optional<I64>:$step),
    bags, pooling);
  let assemblyFormat = "$tables `,` $grad `max_width` $max_width" # clampFormat # [{
    `optimizer` $optimizer `` `(` $parameters `)`
    (`state` `(` $state^ `:` type($state) `)`)?
    (`stochastic` $seed^)? (`step` $step^)?
  }] # bagsFormat # poolingFormat # optionsFormat # "type($tables) `,` type($grad)";
  let extraClassDeclaration = [{
    /// Whether the state has an element for each row.
    bool isRowwise();
    /// The tables and the state.
    ::mlir::MutableOperandRange getDpsInitsMutable();
  }];
}

#endif // MP_DIALECT_MP_IR_EMBEDDINGOPS_TD
