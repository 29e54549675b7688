// Conversions between float types.

#ifndef MP_DIALECT_MP_IR_CASTOPS_TD
#define MP_DIALECT_MP_IR_CASTOPS_TD

include "mp/Dialect/MP/IR/Constraints.td"
include "mp/Dialect/MP/IR/MPTypes.td"

def MP_CastOp : MP_ConstrainedOp<"cast", [
    NoMemoryEffect,
    MP_SpeculatableIfStatic,
    MP_InfersShapeOf<"Input">,
    MP_ReifiesShapes]> {
  let summary = "Converts between float types with one rounding";
  let description = [{
    A value that the result type holds is kept, and so is the sign of zero. NaN
    gives NaN, with any sign and payload. Any other finite `x` lies between two
    neighbours, `lo` nearer to zero and `hi` further from it:

    | rounding       | result |
    | -------------- | ------ |
    | `nearest_even` | the nearer one, or the even one on a tie |
    | `toward_zero`  | `lo` |
    | `stochastic`   | `hi` if `draw < floor(2^32 * (x - lo) / (hi - lo))`, else `lo` |

    The neighbours are those of a type with no largest value. A result beyond
    the real one's largest value is an overflow: it gives that largest value
    under `toward_zero`, and otherwise infinity. f8E4M3FN has no infinity, and
    gives NaN in its place.

    `saturate` first clamps `x`, infinities included, to the result type's
    finite range.

    `draw` depends only on `seed` and on the element's position `p` in row-major
    order, so neither threads nor strides change a result. All integers are
    unsigned and wrap; `low` and `high` are the 32-bit halves of a 64-bit one.

    ```
    key(z):  z += 0x9E3779B97F4A7C15                   64 bits, as in SplitMix64
             z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
             z = (z ^ z >> 27) * 0x94D049BB133111EB
             return z ^ z >> 31
    mix(h):  h = (h ^ h >> 16) * 0x85EBCA6B            32 bits, as in MurmurHash3
             h = (h ^ h >> 13) * 0xC2B2AE35
             return h ^ h >> 16
    draw = mix(mix(low(p ^ key(seed))) ^ high(p ^ key(seed)))
    ```

    Constraints:

    - (C1) The result has the shape of `input`.
    - (C2) There is a `seed` if and only if the rounding is `stochastic`.

    ```mlir
    %h = mp.cast %x rounding nearest_even : tensor<?x768xf32> -> tensor<?x768xbf16>
    %q = mp.cast %x rounding stochastic seed %seed saturate
        : tensor<?x768xf32> -> tensor<?x768xf8E4M3FN>
    ```
  }];
  let arguments = (ins
    MP_StorageTensor:$input,
    Optional<I64>:$seed,
    MP_FloatRoundingAttr:$rounding,
    UnitAttr:$saturate
  );
  let results = (outs MP_StorageTensor:$result);
  let assemblyFormat = [{
    $input `rounding` $rounding (`seed` $seed^)? (`saturate` $saturate^)?
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

#endif // MP_DIALECT_MP_IR_CASTOPS_TD
