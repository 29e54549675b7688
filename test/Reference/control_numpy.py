# RUN: %run_python
"""Loops, branches, memrefs and vectors, against NumPy."""

import numpy as np
from upstream import gives, refuses

rng = np.random.default_rng(0)
INDICES = "".join(f"%c{i} = arith.constant {i} : index\n" for i in range(9))
a, m = rng.integers(1, 99, 8, np.int32), rng.integers(1, 99, (4, 6), np.int32)


def runs(body, *results, **arguments):
    gives(INDICES + body, *results, **arguments)


# The loop changes its tensor in place, and yet the argument stays.
runs(
    """%0 = scf.for %i = %c1 to %c8 step %c1 iter_args(%t = %a) -> !a {
      %before = arith.subi %i, %c1 : index
      %x = tensor.extract %t[%before] : !a
      %y = tensor.extract %t[%i] : !a
      %sum = arith.addi %x, %y : i32
      %next = tensor.insert %sum into %t[%i] : !a
      scf.yield %next : !a
    }
    %1 = tensor.cast %a : !a to !a""",
    a.cumsum(dtype=np.int32),
    a,
    a=a,
)
# A tensor from outside a loop is the same in each step.
runs(
    """%twice = arith.addi %a, %a : !a
    %0 = scf.for %i = %c0 to %c8 step %c3 iter_args(%t = %a) -> !a {
      %next = tensor.insert %x into %twice[%i] : !a
      scf.yield %next : !a
    }""",
    np.where(np.arange(8) == 6, -1, 2 * a),
    a=a,
    x=np.int32(-1),
)
for mode, count in {"": 0, "unsigned": 3}.items():
    runs(
        f"""%0 = scf.for {mode} %i = %x to %y step %x iter_args(%n = %z) -> i8 : i8 {{
          %one = arith.constant 1 : i8
          %next = arith.addi %n, %one : i8
          scf.yield %next : i8
        }}""",
        np.int8(count),
        x=np.int8(70),
        y=np.int8(-1),
        z=np.int8(0),
    )

x, y = np.int32(84), np.int32(60)
runs(
    """%zero = arith.constant 0 : i32
    %0, %rest = scf.while (%p = %x, %q = %y) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi ne, %q, %zero : i32
      scf.condition(%more) %p, %q : i32, i32
    } do {
    ^bb0(%p: i32, %q: i32):
      %r = arith.remsi %p, %q : i32
      scf.yield %q, %r : i32, i32
    }
    %1 = scf.execute_region -> i32 {
      cf.br ^test(%x, %y : i32, i32)
    ^test(%p: i32, %q: i32):
      cf.switch %q : i32, [default: ^step, 0: ^done]
    ^step:
      %r = arith.remsi %p, %q : i32
      %more = arith.cmpi ne, %r, %zero : i32
      cf.cond_br %more, ^test(%q, %r : i32, i32), ^last
    ^last:
      cf.br ^test(%q, %zero : i32, i32)
    ^done:
      scf.yield %p : i32
    }""",
    *[np.gcd(x, y)] * 2,
    x=x,
    y=y,
)
for n, expected in enumerate([x, y, x + y, x]):
    runs(
        """%i = arith.index_cast %n : i32 to index
        %0 = scf.index_switch %i -> i32
        case 2 {
          %sum = arith.addi %x, %y : i32
          scf.yield %sum : i32
        }
        default {
          %isOne = arith.cmpi eq, %i, %c1 : index
          %z = scf.if %isOne -> i32 { scf.yield %y : i32 } else { scf.yield %x : i32 }
          scf.yield %z : i32
        }""",
        expected,
        n=np.int32(n),
        x=x,
        y=y,
    )
refuses(
    'cf.assert %ok, "too few rows"\n%0 = arith.addi %x, %x : i32',
    x + x,
    ok=np.False_,
    x=x,
    message="'cf.assert' op failed: too few rows",
)

changed = m.copy()
changed[1::2] *= 2
runs(
    """%0 = scf.forall (%i) = (1) to (4) step (2) shared_outs(%t = %m) -> !m {
      %row = tensor.extract_slice %t[%i, 0] [1, 6] [1, 1] : !m to tensor<6xi32>
      %twice = arith.addi %row, %row : tensor<6xi32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %twice into %t[%i, 0] [1, 6] [1, 1] : tensor<6xi32> into !m
      }
    }
    %1 = scf.parallel (%i, %j) = (%c0, %c1) to (%c4, %c6) step (%c1, %c2) init (%x) -> i32 {
      %term = tensor.extract %m[%i, %j] : !m
      scf.reduce(%term : i32) {
      ^bb0(%p: i32, %q: i32):
        %sum = arith.addi %p, %q : i32
        scf.reduce.return %sum : i32
      }
    }""",
    changed,
    m[:, 1::2].sum(dtype=np.int32) + x,
    m=m,
    x=x,
)

# Views share their memory, and a tensor that was read from it does not.
MEMORY = """%memory = memref.alloc() : memref<4x6xi32>
    bufferization.materialize_in_destination %m in writable %memory : (!m, memref<4x6xi32>) -> ()
    """
READ = "\n%0 = bufferization.to_tensor %memory restrict : memref<4x6xi32> to !m"
changed = m.copy()
changed[1, 1::2] = x
changed[3, 2] += y
changed[0, 5] = changed[2, 0]
runs(
    MEMORY
    + """%1 = bufferization.to_tensor %memory restrict : memref<4x6xi32> to !m
    %part = memref.subview %memory[1, 1] [1, 3] [1, 2]
        : memref<4x6xi32> to memref<3xi32, strided<[2], offset: 7>>
    linalg.fill ins(%x : i32) outs(%part : memref<3xi32, strided<[2], offset: 7>>)
    %turned = memref.transpose %memory (i, j) -> (j, i)
        : memref<4x6xi32> to memref<6x4xi32, strided<[1, 6]>>
    %2 = memref.atomic_rmw addi %y, %turned[%c2, %c3]
        : (i32, memref<6x4xi32, strided<[1, 6]>>) -> i32
    %flat = memref.collapse_shape %memory [[0, 1]] : memref<4x6xi32> into memref<24xi32>
    %v = affine.load %flat[%c3 * 4] : memref<24xi32>
    memref.store %v, %flat[%c5] : memref<24xi32>"""
    + READ,
    changed,
    m,
    m[3, 2],
    m=m,
    x=x,
    y=y,
)
runs(
    MEMORY
    + """affine.for %i = 0 to 4 {
      affine.for %j = 0 to 6 {
        affine.if affine_set<(i, j) : (j - i - 1 >= 0)>(%i, %j) {
          affine.store %x, %memory[%i, %j] : memref<4x6xi32>
        }
      }
    }"""
    + READ,
    np.where(np.tri(4, 6), m, x),
    m=m,
    x=x,
)


def lanes(body, expected):
    """`body` makes `%v : !v` of `%u : !u`, which holds `m`, or of `%memory`."""
    shape = "x".join(map(str, expected.shape))
    origin = ", ".join(["%c0"] * expected.ndim)
    text = f"""%u = vector.transfer_read %m[%c0, %c0], %x : !m, !u
        %row = vector.extract %u[1] : !row from !u
        %mask = vector.create_mask %c4 : vector<6xi1>
        {body}
        %e = tensor.empty() : !r0
        %0 = vector.transfer_write %v, %e[{origin}] : !v, !r0"""
    for alias, sizes in {"!u": "4x6", "!v": shape, "!row": "6"}.items():
        text = text.replace(alias, f"vector<{sizes}xi32>")
    runs(MEMORY + text, expected, m=m, x=x)


row, mask = m[1], np.arange(6) < 4
lanes("%v = vector.transpose %u, [1, 0] : !u to !v", m.T)
lanes("%v = vector.broadcast %row : !row to !v", np.tile(row, (2, 1)))
lanes("%v = vector.shape_cast %u : !u to !v", m.reshape(2, 12))
lanes("%v = vector.shuffle %u, %u [7, 0] : !u, !u", m[[3, 0]])
lanes("%v = vector.insert %row, %u[%c3] : !row into !u", m[[0, 1, 2, 1]])
lanes("%v = vector.interleave %row, %row : !row -> !v", row.repeat(2))
lanes("%w, %v = vector.deinterleave %row : !row -> !v", row[1::2])
BLOCK = "{offsets = [1, 2], sizes = [2, 3], strides = [1, 1]}"
lanes(f"%v = vector.extract_strided_slice %u {BLOCK} : !u to !v", m[1:3, 2:5])
BLOCK = "{offsets = [2, 0], strides = [1]}"
lanes(f"%v = vector.insert_strided_slice %row, %u {BLOCK} : !row into !u", m[[0, 1, 1, 3]])
lanes(
    """%bytes = vector.bitcast %row : !row to vector<24xi8>
    %v = arith.extsi %bytes : vector<24xi8> to !v""",
    np.int32(row.view(np.int8)),
)
lanes("%v = vector.outerproduct %row, %row : !row, !row", np.outer(row, row))
lanes("%v = vector.multi_reduction <add>, %u, %row [0] : !u to !v", np.int32(m.sum(0) + row))
lanes(
    "%most = vector.reduction <maxsi>, %row : !row into i32\n"
    "%v = vector.from_elements %most, %x : !v",
    np.int32([row.max(), x]),
)
MAPS = ", ".join(f"affine_map<(i, j, k) -> ({loops})>" for loops in ("i, k", "j, k", "i, j"))
lanes(
    f"""%zero = arith.constant dense<0> : !v
    %v = vector.contract {{indexing_maps = [{MAPS}],
        iterator_types = ["parallel", "parallel", "reduction"]}} %u, %u, %zero : !u, !u into !v""",
    m @ m.T,
)
TURN = "{permutation_map = affine_map<(i, j) -> (j, i)>}"
padded = np.pad(m[2:, 3:], ((0, 1), (0, 1)), constant_values=x)
lanes(f"%v = vector.transfer_read %m[%c2, %c3], %x {TURN} : !m, !v", padded.T)
TYPES = "memref<4x6xi32>, vector<6xi1>, !row into !row"
shifted = np.where(mask, np.roll(m[3], -2), row)
lanes(f"%v = vector.maskedload %memory[%c3, %c2], %mask, %row : {TYPES}", shifted)
lanes(f"%v = vector.expandload %memory[%c3, %c2], %mask, %row : {TYPES}", shifted)
lanes(
    """%at = arith.constant dense<[5, 0, 2, 2, 99, 99]> : !row
    %v = vector.gather %memory[%c2, %c0] [%at], %mask, %row
        : memref<4x6xi32>, !row, vector<6xi1>, !row into !row""",
    np.where(mask, m[2, [5, 0, 2, 2, 0, 0]], row),
)
lanes(
    """vector.maskedstore %memory[%c0, %c1], %mask, %row : memref<4x6xi32>, vector<6xi1>, !row
    %v = vector.load %memory[%c0, %c0] : memref<4x6xi32>, !row""",
    np.r_[m[0, 0], row[:4], m[0, 5]],
)
lanes(
    """%least = vector.mask %mask { vector.reduction <minsi>, %row : !row into i32 }
        : vector<6xi1> -> i32
    %v = vector.from_elements %least, %x : !v""",
    np.int32([row[:4].min(), x]),
)
lanes(
    """%rows = memref.alloc() : memref<2x!row>
    memref.store %row, %rows[%c1] : memref<2x!row>
    %v = memref.load %rows[%c1] : memref<2x!row>""",
    row,
)
