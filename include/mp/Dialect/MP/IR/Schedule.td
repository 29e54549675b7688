// The attribute that overrides what a back end chooses for a contraction.

#ifndef MP_DIALECT_MP_IR_SCHEDULE_TD
#define MP_DIALECT_MP_IR_SCHEDULE_TD

include "mlir/IR/AttrTypeBase.td"
include "mp/Dialect/MP/IR/MPBase.td"

def MP_ScheduleAttr : AttrDef<MP_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "Tile and block sizes of a contraction, for one target";
  let description = [{
    The target is a back end, `"x86"` or `"nvvm"`, or one of its CPUs or chips,
    such as `"x86-64-v4"` or `"sm_90"`.
    [`mp-choose-x86-schedule`](passes.md#mp-choose-x86-schedule) and
    [`mp-choose-nvvm-schedule`](passes.md#mp-choose-nvvm-schedule) list the entries,
    and choose those that are left out.

    `mp.schedule` on an `mp` op or a linalg op holds one schedule, or a list with one
    for each target. A compilation takes the one that has the exact name of its CPU or chip,
    or else the one for its back end. It does not merge them, and `host` goes by
    the name of this machine's CPU, such as `"znver3"`.

    ```mlir
    %c = mp.matmul %a, %b acc f32 {mp.schedule = [
      #mp.schedule<"x86", block_k = 128>,
      #mp.schedule<"x86-64-v4", tile_m = 8>,
      #mp.schedule<"nvvm", tile = "fma">]} : ...
    ```

    A dictionary may stand in for the attribute: `{target = "x86", block_k = 128}`.
    `mp-to-linalg` writes that form, which stock MLIR can parse. Without `target`, it
    applies to any target for which the list has no other schedule.
  }];
  let parameters = (ins StringRefParameter<>:$target,
                        "::mlir::DictionaryAttr":$entries);
  let builders = [
    AttrBuilder<(ins "::llvm::StringRef":$target,
                     "::llvm::ArrayRef<ScheduleEntry>":$entries)>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Sets those of `entries` that this schedule gives.
    void read(::llvm::ArrayRef<ScheduleEntry> entries) const;
  }];
}

#endif // MP_DIALECT_MP_IR_SCHEDULE_TD
