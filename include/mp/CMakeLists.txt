# generate_pair(<folder> <file.td> <stem> <kind> <flags>...): <stem>.h.inc and
# <stem>.cpp.inc, from -gen-<kind>-decls and -gen-<kind>-defs.
function(generate_pair folder source stem kind)
  mp_tablegen(${folder}/${source} ${folder}/${stem}.h.inc -gen-${kind}-decls ${ARGN})
  mp_tablegen(${folder}/${source} ${folder}/${stem}.cpp.inc -gen-${kind}-defs ${ARGN})
endfunction()

generate_pair(Dialect/MP/IR MPOps.td MPDialect dialect -dialect=mp)
generate_pair(Dialect/MP/IR MPTypes.td MPEnums enum)
generate_pair(Dialect/MP/IR MPTypes.td MPTypes typedef -typedefs-dialect=mp)
generate_pair(Dialect/MP/IR Schedule.td Schedule attrdef -attrdefs-dialect=mp)
generate_pair(Dialect/MP/IR Constraints.td Constraints op-interface)
generate_pair(Dialect/MP/IR Ops/NormOps.td RowOpInterface op-interface)
generate_pair(Dialect/MP/IR MPOps.td MPOps op)

generate_pair(Dialect/Kernel/IR KernelOps.td KernelDialect dialect -dialect=mpk)
generate_pair(Dialect/Kernel/IR KernelAttrs.td KernelEnums enum)
generate_pair(Dialect/Kernel/IR KernelAttrs.td KernelAttrs attrdef -attrdefs-dialect=mpk)
generate_pair(Dialect/Kernel/IR KernelOps.td KernelOps op)

generate_pair(Dialect/TMTensor/IR TMTensorOps.td TMTensorDialect dialect)
generate_pair(Dialect/TMTensor/IR TMTensorOps.td TMTensorOps op)

mp_tablegen(Analysis/Passes.td Analysis/Passes.h.inc -gen-pass-decls -name=MPAnalysis)
mp_tablegen(Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name=MPTransforms)
mp_tablegen(Conversion/Passes.td Conversion/Passes.h.inc -gen-pass-decls -name=MPConversion)
mp_tablegen(Codegen/Passes.td Codegen/Passes.h.inc -gen-pass-decls -name=CommonCodegen)
mp_tablegen(Codegen/X86/Passes.td Codegen/X86/Passes.h.inc -gen-pass-decls -name=X86Codegen)
mp_tablegen(Codegen/NVVM/Passes.td Codegen/NVVM/Passes.h.inc -gen-pass-decls -name=NVVMCodegen)
