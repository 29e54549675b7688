// RUN: mp-opt %s --mp-to-linalg | FileCheck %s --implicit-check-not=alloc_tensor

!state = memref<?x8xf16>
!rows = tensor<?x8xf16>

// CHECK-LABEL: @append(
// CHECK:         cf.assert {{.+}} "mp.write_slice: a slice of ? from ? on lies outside the ? of dimension 0 of argument 0"
// CHECK:         %[[PLACE:.+]] = memref.subview %arg0[%arg2, 0]
// CHECK:         materialize_in_destination %arg1 in writable %[[PLACE]]
// CHECK:         %[[PREFIX:.+]] = memref.subview %arg0[0, 0] [%arg2, 8]
// CHECK:         bufferization.to_tensor %[[PREFIX]]
func.func @append(%state: !state, %x: !rows, %n: index) -> !rows {
  mp.write_slice %x into %state axis 0 start %n : !rows, !state
  %0 = mp.read_slice %state axis 0 length %n : !state -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @consumed_before_the_write(
func.func @consumed_before_the_write(%state: !state, %n: index) {
  %0 = mp.read_slice %state axis 0 length %n : !state -> !rows
  %1 = mp.softmax %0 axis 1 acc f32 : !rows -> !rows
  mp.write_slice %1 into %state axis 0 start %n : !rows, !state
  return
}

// CHECK-LABEL: @needed_by_the_write(
// CHECK:         %[[COPY:.+]] = bufferization.alloc_tensor() copy
// CHECK:         materialize_in_destination %[[COPY]]
func.func @needed_by_the_write(%state: !state, %n: index) {
  %0 = mp.read_slice %state axis 0 length %n : !state -> !rows
  mp.write_slice %0 into %state axis 0 start %n : !rows, !state
  return
}

// Its caller may write next.
// CHECK-LABEL: @escapes(
// CHECK:         bufferization.alloc_tensor() copy
func.func private @escapes(%state: !state, %n: index) -> !rows {
  %0 = mp.read_slice %state axis 0 length %n : !state -> !rows
  return %0 : !rows
}
