// RUN: mp-opt %s --mp-lower-x86-gathers=cpu=x86-64-v3 | FileCheck %s

// CHECK-LABEL: @near
// CHECK:       scf.if
// CHECK:         vector.reduction <minsi>
// CHECK:         scf.if
// CHECK:           vector.maskedload
// CHECK:           llvm.x86.avx2.permd
// CHECK:         else
// CHECK-NEXT:      vector.gather
// CHECK:       else
// CHECK-NEXT:    vector.gather
func.func @near(%x: memref<?xf32>, %first: index, %at: vector<8xindex>, %mask: vector<8xi1>, %others: vector<8xf32>) -> vector<8xf32> {
  %0 = vector.gather %x[%first] [%at], %mask, %others : memref<?xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  return %0 : vector<8xf32>
}

// AVX2 cannot permute bytes across a register.
// CHECK-LABEL: @bytes
// CHECK-NEXT:  vector.gather
func.func @bytes(%x: memref<?xi8>, %first: index, %at: vector<8xindex>, %mask: vector<8xi1>, %others: vector<8xi8>) -> vector<8xi8> {
  %0 = vector.gather %x[%first] [%at], %mask, %others : memref<?xi8>, vector<8xindex>, vector<8xi1>, vector<8xi8> into vector<8xi8>
  return %0 : vector<8xi8>
}
