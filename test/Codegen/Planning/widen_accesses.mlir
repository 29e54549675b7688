// RUN: mp-opt %s --mp-widen-accesses | FileCheck %s

// CHECK-LABEL: func.func @nibbles(
// CHECK:         %[[BYTES:.*]] = builtin.unrealized_conversion_cast %{{.*}} : memref<?xi4> to memref<?xi8>
// CHECK:         %[[WIDE:.*]] = vector.load %[[BYTES]]{{.*}} vector<8xi8>
// CHECK:         %[[X:.*]] = arith.trunci %[[WIDE]] : vector<8xi8> to vector<8xi4>
// CHECK:         %[[BACK:.*]] = arith.extui %[[X]] : vector<8xi4> to vector<8xi8>
// CHECK:         vector.maskedstore {{.*}}, %[[BACK]] : memref<?xi8>, vector<8xi1>, vector<8xi8>
func.func @nibbles(%m: memref<?xi4>, %i: index, %mask: vector<8xi1>) {
  %x = vector.load %m[%i] : memref<?xi4>, vector<8xi4>
  vector.maskedstore %m[%i], %mask, %x : memref<?xi4>, vector<8xi1>, vector<8xi4>
  return
}

// The mask stays a vector of i1, unlike the other lanes.

// CHECK-LABEL: func.func @booleans(
// CHECK:         %[[BYTE:.*]] = memref.load {{.*}} : memref<?xi8>
// CHECK:         arith.cmpi ne, %[[BYTE]]
// CHECK:         %[[BYTES:.*]] = vector.maskedload {{.*}} : memref<?xi8>, vector<8xi1>, vector<8xi8> into vector<8xi8>
// CHECK:         arith.cmpi ne, %[[BYTES]]
func.func @booleans(%m: memref<?xi1>, %i: index, %mask: vector<8xi1>) -> (i1, vector<8xi1>) {
  %one = memref.load %m[%i] : memref<?xi1>
  %some = vector.maskedload %m[%i], %mask, %mask : memref<?xi1>, vector<8xi1>, vector<8xi1> into vector<8xi1>
  return %one, %some : i1, vector<8xi1>
}

// CHECK-LABEL: func.func @extended(
// CHECK:         vector.transfer_read {{.*}} : memref<?xi128>, vector<4xi128>
// CHECK:         arith.trunci {{.*}} to vector<4xi80>
// CHECK:         arith.bitcast {{.*}} to vector<4xf80>
func.func @extended(%m: memref<?xf80>, %i: index, %padding: f80) -> vector<4xf80> {
  %x = vector.transfer_read %m[%i], %padding : memref<?xf80>, vector<4xf80>
  return %x : vector<4xf80>
}

// CHECK-LABEL: func.func @whole_bytes(
// CHECK-NOT:     unrealized_conversion_cast
func.func @whole_bytes(%m: memref<?xbf16>, %n: memref<?xindex>, %i: index) -> (vector<8xbf16>, index) {
  %x = vector.load %m[%i] : memref<?xbf16>, vector<8xbf16>
  %y = memref.load %n[%i] : memref<?xindex>
  return %x, %y : vector<8xbf16>, index
}
