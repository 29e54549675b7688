// Operations on a slice of in/out state, such as a cache of keys and values.

#ifndef MP_DIALECT_MP_IR_STATEOPS_TD
#define MP_DIALECT_MP_IR_STATEOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"

def MP_State : MemRefOf<[MP_Storage, AnySignlessInteger]>;
def MP_Slice : RankedTensorOf<[MP_Storage, AnySignlessInteger]>;

def MP_WriteSliceOp : MP_ConstrainedOp<"write_slice"> {
  let summary = "Overwrite a slice of state in place";
  let description = [{
    ```
    state[..., start + i, ...] = source[..., i, ...]
    ```

    `i` runs along `axis`, and the rest of `state` stays as it is. A slice that
    does not lie inside fails the kernel with `MP_ERROR_INDEX`.

    Constraints:

    - (C1) `axis` is a dimension of `state`. A negative one counts from the end.
    - (C2) The slice has the rank and the element type of `state`, and its other
      sizes.
    - (C3) `start` is not negative, and the slice ends inside `state`.

    ```mlir
    mp.write_slice %k into %cache axis 1 start %position
        : tensor<12x1x64xf16>, memref<12x?x64xf16>
    ```
  }];
  let arguments = (ins
    MP_Slice:$source,
    Arg<MP_State, "the state", [MemWrite]>:$state,
    Index:$start,
    SI64Attr:$axis
  );
  let assemblyFormat = [{
    $source `into` $state `axis` $axis `start` $start attr-dict
    `:` type($source) `,` type($state)
  }];
}

def MP_ReadSliceOp : MP_ConstrainedOp<"read_slice", [MP_ReifiesShapes]> {
  let summary = "A slice of state, as a tensor";
  let description = [{
    ```
    result[..., i, ...] = state[..., start + i, ...]      for i < length
    ```

    `i` runs along `axis`, and `start` is 0 by default. The result keeps the values
    that `state` has here. It is a view and not a copy, unless `state` is written
    again while the result is still needed.

    Constraints:

    - (C1) to (C3) are those of `mp.write_slice`.
    - (C4) `length` is not negative, and is the size of the result along `axis`.

    ```mlir
    %keys = mp.read_slice %cache axis 1 length %n
        : memref<12x?x64xf16> -> tensor<12x?x64xf16>
    ```
  }];
  let arguments = (ins
    Arg<MP_State, "the state", [MemRead]>:$state,
    Index:$length,
    Optional<Index>:$start,
    SI64Attr:$axis
  );
  let results = (outs MP_Slice:$result);
  let assemblyFormat = [{
    $state `axis` $axis (`start` $start^)? `length` $length attr-dict
    `:` type($state) `->` type($result)
  }];
}

#endif // MP_DIALECT_MP_IR_STATEOPS_TD
