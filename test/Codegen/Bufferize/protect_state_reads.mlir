// RUN: mp-opt %s --mp-protect-state-reads | FileCheck %s --implicit-check-not=alloc_tensor

!state = memref<8xf32>
!all = tensor<8xf32>

// CHECK-LABEL: @a_view_is_used_after_the_write(
// CHECK:         %[[COPY:.+]] = bufferization.alloc_tensor() copy
// CHECK:         tensor.extract_slice %[[COPY]]
func.func @a_view_is_used_after_the_write(%state: !state, %i: index, %x: f32) -> f32 {
  %0 = bufferization.to_tensor %state restrict : !state to !all
  %1 = tensor.extract_slice %0[2] [4] [1] : !all to tensor<4xf32>
  memref.store %x, %state[%i] : !state
  %2 = tensor.extract %1[%i] : tensor<4xf32>
  return %2 : f32
}

// CHECK-LABEL: @the_write_of_one_iteration_precedes_the_next_use(
// CHECK:         bufferization.alloc_tensor() copy
func.func @the_write_of_one_iteration_precedes_the_next_use(%state: !state, %n: index) {
  %0 = bufferization.to_tensor %state restrict : !state to !all
  scf.for %i = %n to %n step %n {
    %1 = tensor.extract %0[%n] : !all
    memref.store %1, %state[%i] : !state
  }
  return
}

// CHECK-LABEL: @other_state_is_written(
func.func @other_state_is_written(%state: !state, %other: !state, %i: index, %x: f32) -> !all {
  %0 = bufferization.to_tensor %state restrict : !state to !all
  memref.store %x, %other[%i] : !state
  return %0 : !all
}
