// RUN: mp-opt %s --mp-hoist-guards --mlir-print-local-scope | FileCheck %s

#both = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// Nothing is checked if either loop is empty.
// CHECK-LABEL: @lookup
// CHECK:       scf.if
// CHECK:         linalg.generic {{.*}} iterator_types = ["parallel"]} ins(%{{.*}}, %arg1 :
// CHECK:           cf.assert
// CHECK:         linalg.generic {{.*}} iterator_types = ["parallel"]}
// CHECK:           linalg.index 0
// CHECK:           cf.assert
// CHECK:       linalg.generic {{.*}} iterator_types = ["parallel", "parallel"]}
// CHECK-NOT:     cf.assert
// CHECK:       return
func.func @lookup(%x: tensor<?x?xf32>, %rows: tensor<?xindex>, %y: tensor<?x?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
  %0 = linalg.generic {indexing_maps = [#row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<?xindex>) outs(%y : tensor<?x?xf32>) {
  ^bb0(%i: index, %unused: f32):
    %j = linalg.index 1 : index
    %has_row = arith.cmpi ult, %i, %m : index
    %has_column = arith.cmpi ult, %j, %n : index
    %inside = arith.andi %has_row, %has_column : i1
    cf.assert %inside, "out of bounds"
    %element = tensor.extract %x[%i, %j] : tensor<?x?xf32>
    linalg.yield %element : f32
  } -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// The guard depends on what the op has computed so far.
// CHECK-LABEL: @chase
// CHECK:       linalg.generic
// CHECK:         cf.assert
// CHECK-NOT:   linalg.generic
func.func @chase(%next: tensor<?xindex>, %steps: tensor<?x?xi8>, %start: tensor<?xindex>, %n: index) -> tensor<?xindex> {
  %0 = linalg.generic {indexing_maps = [#both, #row], iterator_types = ["parallel", "reduction"]}
      ins(%steps : tensor<?x?xi8>) outs(%start : tensor<?xindex>) {
  ^bb0(%unused: i8, %at: index):
    %inside = arith.cmpi ult, %at, %n : index
    cf.assert %inside, "out of bounds"
    %then = tensor.extract %next[%at] : tensor<?xindex>
    linalg.yield %then : index
  } -> tensor<?xindex>
  return %0 : tensor<?xindex>
}
