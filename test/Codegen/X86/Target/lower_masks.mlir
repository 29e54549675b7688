// RUN: mp-opt %s --mp-lower-x86-masks=cpu=x86-64-v4 | FileCheck %s --check-prefix=AVX512
// RUN: mp-opt %s --mp-lower-x86-masks=cpu=x86-64-v3 | FileCheck %s --check-prefix=AVX2

// AVX512:     llvm.intr.masked.load {{.*}} -> vector<8xi16>
// AVX512-NOT: scf.if
// AVX512:     llvm.intr.masked.store {{.*}} : vector<8xi16>

// AVX2: llvm.intr.masked.load {{.*}} -> vector<4xi32>
// AVX2: scf.if
// AVX2:   llvm.load {{.*}} -> i16
// AVX2: llvm.intr.masked.store {{.*}} : vector<4xi32>
// AVX2: scf.if
// AVX2:   llvm.store {{.*}} : i16
func.func @edge(%x: memref<?xbf16>, %y: memref<?xbf16>, %i: index, %count: index, %other: vector<8xbf16>) {
  %mask = vector.create_mask %count : vector<8xi1>
  %0 = vector.maskedload %x[%i], %mask, %other : memref<?xbf16>, vector<8xi1>, vector<8xbf16> into vector<8xbf16>
  vector.maskedstore %y[%i], %mask, %0 : memref<?xbf16>, vector<8xi1>, vector<8xbf16>
  return
}

// AVX512: llvm.intr.masked.load {{.*}} -> vector<8xi8>

// AVX2:         llvm.intr.masked.load {{.*}} -> vector<2xi32>
// AVX2-COUNT-3: llvm.load {{.*}} -> i8
func.func @bytes(%x: memref<?xf8E5M2>, %i: index, %count: index, %other: vector<8xf8E5M2>) -> vector<8xf8E5M2> {
  %mask = vector.create_mask %count : vector<8xi1>
  %0 = vector.maskedload %x[%i], %mask, %other : memref<?xf8E5M2>, vector<8xi1>, vector<8xf8E5M2> into vector<8xf8E5M2>
  return %0 : vector<8xf8E5M2>
}
