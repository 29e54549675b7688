// Types and enumerations of the mp dialect.

#ifndef MP_DIALECT_MP_IR_MPTYPES_TD
#define MP_DIALECT_MP_IR_MPTYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mp/Dialect/MP/IR/Ops/EmbeddingEnums.td"
include "mp/Dialect/MP/IR/MPBase.td"

def MP_ActivationAttr : I32EnumAttr<"Activation", "activation function", [
    I32EnumAttrCase<"Relu", 0, "relu">,
    I32EnumAttrCase<"Gelu", 1, "gelu">,
    I32EnumAttrCase<"GeluTanh", 2, "gelu_tanh">,
    I32EnumAttrCase<"Silu", 3, "silu">]> {
  let cppNamespace = "::mlir::mp";
}

def MP_FloatRoundingAttr : I32EnumAttr<"FloatRounding", "rounding of a float", [
    I32EnumAttrCase<"NearestEven", 0, "nearest_even">,
    I32EnumAttrCase<"TowardZero", 1, "toward_zero">,
    I32EnumAttrCase<"Stochastic", 2, "stochastic">]> {
  let cppNamespace = "::mlir::mp";
}

def MP_IntegerRoundingAttr : I32EnumAttr<"IntegerRounding",
                                         "rounding of a scaled integer", [
    I32EnumAttrCase<"NearestEven", 0, "nearest_even">,
    I32EnumAttrCase<"Single", 1, "single">,
    I32EnumAttrCase<"Double", 2, "double">]> {
  let cppNamespace = "::mlir::mp";
}

def MP_PanelLayout : I32Enum<"PanelLayout", "panel layout", [
    I32EnumCase<"Panel16V1", 0, "panel16_v1">,
    I32EnumCase<"Word16V1", 1, "word16_v1">]> {
  let cppNamespace = "::mlir::mp";
}

def MP_PackedType : TypeDef<MP_Dialect, "Packed"> {
  let mnemonic = "packed";
  let summary = "packed weights";
  let description = [{
    An `[N, K]` weight matrix in a layout that kernels read. Either size may be
    dynamic. All x86 levels share the layouts.

    ```mlir
    !mp.packed<3072x768xf16, panel16_v1>
    !mp.packed<3072x768xi4, word16_v1, group 128>
    !mp.packed<3072x768xi8, word16_v1, per_channel>
    !mp.packed<3072x768xi8, word16_v1, unsigned>
    ```

    | storage | layout | its values | read by |
    | ------- | ------ | ---------- | ------- |
    | f8E4M3FN, f8E5M2, f16, bf16, f32 | `panel16_v1` | as stored | `mp.linear` |
    | i4, i8 | `word16_v1` with `per_channel` or `group` | `f32(q) * scale`, in f32 | `mp.linear` |
    | i8, `unsigned` i8, i16 | `word16_v1` | as stored | `mp.quantized_matmul` |

    `per_channel` gives each row one scale. `group G`, a multiple of 16, gives one
    to each G consecutive values of a row.

    A value of this type lowers to its parts, in which all padding is zero:

    - `panel16_v1`: a `[ceil(N / 16), K, 16]` tensor that holds `W[n, k]` at
      `[n / 16, k, n % 16]`; and `N` as an `index`.
    - `word16_v1`: a `[ceil(N / 16), ceil(K / P), 16]` tensor of i32; `N`; `K`; and
      any scales. Each i32 packs P = 32 / bits integers, the lowest bits first, and
      the one with `W[n, k]` is at `[n / 16, k / P, n % 16]`. The scales are a
      `[ceil(N / 16), ceil(K / G), 16]` tensor of f32, with 1 in the middle for
      `per_channel`.
  }];
  let parameters = (ins
    ArrayRefParameter<"int64_t", "the sizes N and K">:$shape,
    "::mlir::Type":$elementType,
    "::mlir::mp::PanelLayout":$layout,
    "bool":$isUnsigned,
    "int64_t":$groupSize
  );
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// How many weight rows one panel holds.
    static constexpr int64_t kPanelWidth = 16;
    /// What `getGroupSize` gives if there is no `group`.
    static constexpr int64_t kNoScales = 0, kPerChannel = -1;

    bool isPackedI32() const { return getLayout() == PanelLayout::Word16V1; }
    bool hasScales() const { return getGroupSize() != kNoScales; }
    /// How many weights one packed i32 holds. 1 for panels of floats.
    int64_t getElementsPerI32() const;
    PackedType clone(::llvm::ArrayRef<int64_t> shape) const;

    /// f32 if there are scales, else the storage type.
    ::mlir::Type getValueType() const;
    /// The `[N, K]` tensor of the values.
    ::mlir::RankedTensorType getUnpackedType() const;
    ::mlir::RankedTensorType getPanelsType() const;
    ::mlir::RankedTensorType getScalesType() const;
    ::llvm::SmallVector<::mlir::Type> getPartTypes() const;

    /// The `mp.layout` of the parts. Packed i32 hides the storage type, so there
    /// the label is all that follows the sizes: `i4, word16_v1, group 128`.
    std::string getPartsLabel() const;
    /// The type that has this label and lowers to the first of `types`, or null.
    /// A size that padding hides is dynamic.
    static PackedType fromParts(::llvm::StringRef label,
                                ::llvm::ArrayRef<::mlir::Type> types);
  }];
}

#endif // MP_DIALECT_MP_IR_MPTYPES_TD
