// The options of the embedding ops.

#ifndef MP_DIALECT_MP_IR_EMBEDDINGENUMS_TD
#define MP_DIALECT_MP_IR_EMBEDDINGENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::mlir::mp" in {

def MP_PoolingAttr : I32EnumAttr<"Pooling", "pooling of a bag", [
    I32EnumAttrCase<"Sum", 0, "sum">,
    I32EnumAttrCase<"Mean", 1, "mean">,
    I32EnumAttrCase<"None", 2, "none">]>;

def MP_BoundsModeAttr : I32EnumAttr<"BoundsMode", "treatment of bad indices", [
    I32EnumAttrCase<"Error", 0, "error">,
    I32EnumAttrCase<"Warn", 1, "warn">,
    I32EnumAttrCase<"Ignore", 2, "ignore">,
    I32EnumAttrCase<"None", 3, "none">]>;

def MP_RowFormatAttr : I32EnumAttr<"RowFormat", "format of a quantized row", [
    I32EnumAttrCase<"U8", 0, "u8">,
    I32EnumAttrCase<"U4", 1, "u4">]>;

def MP_OptimizerAttr : I32EnumAttr<"Optimizer", "optimizer", [
    I32EnumAttrCase<"Sgd", 0, "sgd">,
    I32EnumAttrCase<"Adagrad", 1, "adagrad">,
    I32EnumAttrCase<"RowwiseAdagrad", 2, "rowwise_adagrad">,
    I32EnumAttrCase<"RowwiseAdagradL2", 3, "rowwise_adagrad_l2">,
    I32EnumAttrCase<"RowwiseAdagradDecoupled", 4, "rowwise_adagrad_decoupled">,
    I32EnumAttrCase<"Adam", 5, "adam">]>;

}

#endif // MP_DIALECT_MP_IR_EMBEDDINGENUMS_TD
