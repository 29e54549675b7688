// RUN: mp-opt %s --mp-to-linalg --cse | FileCheck %s

!l = tensor<?x3xi64>
!f = tensor<?xi64>
!i = tensor<?xi32>
!g = tensor<?x?xf32>

// CHECK-LABEL: @rows(
// CHECK-SAME:    %[[GRAD:[^:]+]]: tensor<?x?xf32>, %[[WIDTH:[^:]+]]: index
// CHECK:       %[[ROWS:.+]] = memref.alloc(%[[N:.+]]) : memref<?x2xi64>
// CHECK:       %[[SUMS:.+]] = memref.alloc(%[[N]], %[[WIDTH]]) : memref<?x?xf32>
// CHECK:       %[[POSITION_BITS:.+]] = arith.subi %c64,
// CHECK:       cf.assert {{.*}} cannot sort ? indices into ? rows with 63 bits
// CHECK:       %[[ENTRIES:.+]] = memref.alloc(%[[N]]) : memref<?xi64>
// CHECK:       %[[SHARES:.+]] = memref.alloc(%[[N]]) : memref<?xf32>

// An entry is a key above its position. The sort is stable and reads only the key.
// CHECK:       scf.parallel
// CHECK:         %[[SHARE:.+]] = arith.divf
// CHECK:         scf.for %[[P:[^ ]+]] =
// CHECK:           %[[KEY:.+]] = arith.shli %{{.+}}, %[[POSITION_BITS]]
// CHECK:           arith.addi %[[KEY]], %[[P]]
// CHECK:           memref.store %{{.+}}, %[[ENTRIES]][%[[P]]]
// CHECK:           memref.store %[[SHARE]], %[[SHARES]][%[[P]]]
// CHECK:       call @mp_sort(%[[ENTRIES]], %{{.+}}, %[[POSITION_BITS]], %{{.+}})

// Runs are counted for each chunk, and their starts are stored without a branch.
// CHECK:       scf.parallel
// CHECK:         linalg.generic {{.*}}["reduction"]
// CHECK:       scf.parallel
// CHECK:         scf.for %[[PLACE:[^ ]+]] = {{.*}} iter_args(%[[NUMBER:[^ ]+]] = %{{.+}}, %[[LAST:[^ ]+]] =
// CHECK:           %[[BEGINS:.+]] = arith.cmpi sgt, %{{.+}}, %[[LAST]]
// CHECK:           %[[SLOT:.+]] = arith.select %[[BEGINS]], %[[NUMBER]],
// CHECK:           memref.store %[[PLACE]], %[[STARTS:.+]][%[[SLOT]]]
// CHECK:       %[[COUNT:.+]] = scf.if

// The early blocks of long runs are summed in a parallel loop of their own.
// CHECK:       %[[BLOCKS:.+]] = memref.alloc(%{{.+}}, %[[WIDTH]]) : memref<?x?xf32>
// CHECK:       scf.parallel (%[[CHUNK:.+]]) =
// CHECK:         memref.subview %[[BLOCKS]][%[[CHUNK]], %c0]
// CHECK:           %[[X:.+]] = tensor.extract %[[GRAD]]
// CHECK:           %[[FACTOR:.+]] = memref.load %[[SHARES]]
// CHECK:           arith.mulf %[[FACTOR]], %[[X]] : f32

// A long run adds its early blocks and then its last. A short one is one chain.
// CHECK:       scf.parallel (%[[R:.+]]) = (%c0) to (%[[COUNT]])
// CHECK:         memref.load %[[STARTS]][%[[R]]]
// CHECK:         %[[ROW:.+]] = memref.subview %[[SUMS]][%[[R]], %c0]
// CHECK:         scf.if
// CHECK:           linalg.generic {{.*}} outs(%[[ROW]] :
// CHECK:             %[[EARLY:.+]] = scf.for
// CHECK-NEXT:          memref.load %[[BLOCKS]]
// CHECK:             %[[FINAL:.+]] = scf.for
// CHECK:               tensor.extract %[[GRAD]]
// CHECK:             arith.addf %[[EARLY]], %[[FINAL]] : f32
// CHECK:         } else {
// CHECK-NEXT:      linalg.generic {{.*}} outs(%[[ROW]] :
// CHECK-NOT:         %[[BLOCKS]]
// CHECK:             tensor.extract %[[GRAD]]

// The unused rows are -1.
// CHECK:       %[[REST:.+]] = arith.subi %[[N]], %[[COUNT]]
// CHECK:       scf.parallel (%{{.+}}) = (%c0) to (%[[REST]])
// CHECK:         %[[NONE:.+]] = arith.index_cast %c-1
// CHECK-COUNT-2: memref.store %[[NONE]], %[[ROWS]]
// CHECK:       return %[[COUNT]],
func.func @rows(%g: !g, %w: index, %l: !l, %f: !f, %i: !i, %o: !i) -> (index, tensor<?x2xi64>, !g) {
  %n, %rows, %sums = mp.embedding_bag_rows_grad %g max_width %w bags(%l, %f, %i, %o : !l, !f, !i, !i)
      pooling mean bounds none index i32 acc f32 : !g -> tensor<?x2xi64>, !g
  return %n, %rows, %sums : index, tensor<?x2xi64>, !g
}
