// Scaled dot-product attention, and its gradient.

#ifndef MP_DIALECT_MP_IR_ATTENTIONOPS_TD
#define MP_DIALECT_MP_IR_ATTENTIONOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"

def MP_MaskElement : AnyTypeOf<[I1, MP_Float], "i1, f16, bf16, f32 or f64">;

class MP_AttentionBase<string mnemonic> : MP_ConstrainedOp<mnemonic, [
    AttrSizedOperandSegments,
    NoMemoryEffect,
    DeclareOpInterfaceMethods<ConditionallySpeculatable>,
    MP_ReifiesShapes]> {
  dag attentionArguments = (ins
    MP_FloatTensor:$query,
    MP_FloatTensor:$key,
    MP_FloatTensor:$value,
    Optional<RankedTensorOf<[MP_MaskElement]>>:$mask,
    // The offset and then a run-time scale, each if there is one. A group for
    // each would change the segment sizes that stored IR spells.
    Variadic<AnyTypeOf<[Index, F64]>>:$scalars,
    UnitAttr:$causal,
    OptionalAttr<F64Attr>:$scale,
    MP_AccumulatorAttr:$acc
  );
  string operandsFormat = [{
    $query `,` $key `,` $value (`mask` $mask^)? (`causal` $causal^)?
    custom<AttentionClauses>($scalars, type($scalars), $scale) $acc attr-dict `:`
  }];
  string typesFormat = [{
    type($query) `,` type($key) `,` type($value) (`,` type($mask)^)? `->`
  }];
  let extraClassDeclaration = [{
    /// Null if the op has none.
    ::mlir::Value getOffset() {
      return findOfType<::mlir::IndexType>(getScalars());
    }
    /// An f64 attribute, an f64 value, or null for the default.
    ::mlir::OpFoldResult getMixedScale() {
      if (::mlir::Value value = findOfType<::mlir::FloatType>(getScalars()))
        return value;
      return getScaleAttr();
    }
  }];
  let extraClassDefinition = [{
    ::mlir::Speculation::Speculatability $cppClass::getSpeculatability() {
      return getSpeculatabilityWith(*this, getMixedScale());
    }
  }];
}

def MP_AttentionOp : MP_AttentionBase<"attention"> {
  let summary = "Scaled dot-product attention with an explicit accumulator";
  let description = [{
    `query` is `[..., H, L, D]`, `key` is `[..., Hk, S, D]` and `value` is
    `[..., Hk, S, E]`. Tensors of rank 2 are one head. Query head `h` reads head
    `h / (H / Hk)` of the other two. For query `i`, with all arithmetic in `acc`:

    ```
    s[j]         = scale * sum_d query[i, d] * key[j, d] + mask[i, j]
    p[j]         = exp(s[j] - max(s))
    result[i, e] = narrow(sum_j p[j] * value[j, e] / sum(p))
    logsumexp[i] = max(s) + log(sum(p))
    ```

    Neither `s` nor `p` is ever narrowed. The second result is optional.

    `scale` is rounded to `acc`, and defaults to `1 / sqrt(max(D, 1))`. It is a
    number, or an f64 value as in `scale %s`, whose type is not listed. Both give
    the same bits. A value is checked when the kernel is called.

    A mask of i1 is not added: it hides the keys where it is false. `causal` hides
    those with `j > i + offset`. The offset is 0 by default, as in PyTorch, and
    `S - L` aligns the last query with the last key. The maximum and the sums leave
    hidden keys out. So a query's results have the same bits whatever those keys
    and their values hold, infinities and NaN included. A float mask hides
    nothing: a NaN stays a NaN when -inf is added.

    A query whose scores are all -inf, or that sees no key, gives zeros and a
    `logsumexp` of -inf. A score of +inf or NaN gives NaN.

    The sum over `d` is that of `mp.matmul`. A target chooses the order of the sums
    over `j`, and may take the keys in tiles of 64 or more, rescaling its sums
    when the maximum grows. Nothing guards `sum_j` from overflow.

    Constraints:

    - (C1) `acc` is f32 or f64, and holds every value of the operands exactly.
    - (C2) `query`, `key` and `value` have one rank, 2 or more, and agree on the
      dimensions before the heads.
    - (C3) `query` and `key` agree on D, and `key` and `value` on Hk and S.
    - (C4) H is a multiple of Hk.
    - (C5) `mask` broadcasts to `[..., H, L, S]` as in NumPy, also where a dynamic
      size turns out to be 1. Only a dynamic last size must be S.
    - (C6) `scale` is finite once rounded to `acc`, and `offset` needs `causal`.
    - (C7) `result` has shape `[..., H, L, E]`.
    - (C8) `logsumexp` has shape `[..., H, L]` and type `acc`.

    ```mlir
    %y, %lse = mp.attention %q, %k, %v mask %m causal offset %past scale 0.125 acc f32
        : tensor<32x?x64xbf16>, tensor<8x?x64xbf16>, tensor<8x?x64xbf16>, tensor<?xi1>
        -> tensor<32x?x64xbf16>, tensor<32x?xf32>
    ```
  }];
  let arguments = attentionArguments;
  let results = (outs
    MP_FloatTensor:$result,
    Optional<MP_FloatTensor>:$logsumexp
  );
  let assemblyFormat = operandsFormat # typesFormat #
      "type($result) (`,` type($logsumexp)^)?";
}

def MP_AttentionGradOp : MP_AttentionBase<"attention_grad"> {
  let summary = "Gradients of attention";
  let description = [{
    The operands after `dy` are those of `mp.attention`, which also defines `p`.
    With `P = p / sum(p)`, or zeros where that sum is 0, and all arithmetic in `acc`:

    ```
    dP[i, j]     = sum_e dy[i, e] * value[j, e]
    dS[i, j]     = P[i, j] * (dP[i, j] - sum_j P[i, j] * dP[i, j]) * scale
    dquery[i, d] = narrow(sum_j dS[i, j] * key[j, d])
    dkey[j, d]   = narrow(sum_i dS[i, j] * query[i, d])
    dvalue[j, e] = narrow(sum_i P[i, j] * dy[i, e])
    ```

    A sum over `i` covers all query heads that share the key. Every sum leaves out
    the pairs in which key `j` is hidden from query `i`, whatever `dy`, `query`,
    `key` and `value` hold there. The mask gets no gradient. This op is always
    decomposed, so its scratch memory grows with L x S.

    Constraints:

    - (C1) to (C6) are those of `mp.attention`.
    - (C7) `dy` has shape `[..., H, L, E]`.
    - (C8) Each result has the shape of its operand.

    ```mlir
    %dq, %dk, %dv = mp.attention_grad %dy, %q, %k, %v causal acc f32
        : tensor<?x64xf16>, tensor<?x64xf16>, tensor<?x64xf16>, tensor<?x64xf16>
        -> tensor<?x64xf16>, tensor<?x64xf16>, tensor<?x64xf16>
    ```
  }];
  let arguments = !con((ins MP_FloatTensor:$dy), attentionArguments);
  let results = (outs
    MP_FloatTensor:$dquery,
    MP_FloatTensor:$dkey,
    MP_FloatTensor:$dvalue
  );
  let assemblyFormat = "$dy `,`" # operandsFormat # "type($dy) `,`" #
      typesFormat # "type($dquery) `,` type($dkey) `,` type($dvalue)";
}

#endif // MP_DIALECT_MP_IR_ATTENTIONOPS_TD
