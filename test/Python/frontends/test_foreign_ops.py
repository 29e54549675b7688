"""Upstream ops that no mp op lowers to, against NumPy, on x86 and on the simulated GPU."""

import re

import numpy as np
import pytest

import gpu
import mp_mlir as mp
import ptxsim


@pytest.fixture(params=["x86-64", "host", gpu.TARGET])
def build(request):
    """Compiles a source, and gives its @f as a function of NumPy arrays."""

    def compile_for_target(source):
        f = mp.compile(source, request.param).f
        if request.param != gpu.TARGET:
            return f

        def call(*args):
            results = f(*(ptxsim.to_device(a) if isinstance(a, np.ndarray) else a for a in args))
            if isinstance(results, tuple):
                return tuple(result.numpy() for result in results)
            return results.numpy()

        return call

    return compile_for_target


def generic(maps, kinds):
    loops = ", ".join("ijk"[: len(kinds)])
    maps = ", ".join(f"affine_map<({loops}) -> ({m})>" for m in maps)
    kinds = ", ".join({"p": '"parallel"', "r": '"reduction"'}[kind] for kind in kinds)
    return f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"


def test_a_computed_mask_outlives_the_scratch_of_a_product(build, rng):
    f = build("""
        !t = tensor<?x?xf32>
        func.func @f(%a: !t, %b: !t, %x: !t, %y: !t) -> !t {
          %p = mp.matmul %a, %b acc f32 : !t, !t -> !t
          %keep = arith.cmpf olt, %x, %y : !t
          %r = arith.select %keep, %p, %x : tensor<?x?xi1>, !t
          return %r : !t
        }""")
    for m, n, k in [(3, 5, 2), (40, 70, 9)]:
        a, b, x, y = (
            rng.integers(-4, 5, shape).astype(np.float32)
            for shape in [(m, k), (k, n), (m, n), (m, n)]
        )
        np.testing.assert_array_equal(f(a, b, x, y), np.where(x < y, a @ b, x))


@pytest.mark.parametrize(("size", "window"), [(3, 2), (100, 37)])
def test_a_single_window_reads_only_its_part(build, size, window):
    f = build(f"""
        func.func @f(%x: tensor<2x{size}xi32>) -> (tensor<2x1xi32>, tensor<2xi32>) {{
          %w = tensor.empty() : tensor<{window}xi32>
          %a = arith.constant dense<0> : tensor<2x1xi32>
          %b = arith.constant dense<0> : tensor<2xi32>
          %part = {generic([f"i, j * {window} + k", "k", "i, j"], "ppr")}
              ins(%x, %w : tensor<2x{size}xi32>, tensor<{window}xi32>) outs(%a : tensor<2x1xi32>) {{
          ^bb0(%element: i32, %unused: i32, %sum: i32):
            %next = arith.addi %sum, %element : i32
            linalg.yield %next : i32
          }} -> tensor<2x1xi32>
          %all = linalg.reduce {{ arith.addi }} ins(%x : tensor<2x{size}xi32>)
              outs(%b : tensor<2xi32>) dimensions = [1]
          return %part, %all : tensor<2x1xi32>, tensor<2xi32>
        }}""")
    x = np.arange(2 * size, dtype=np.int32).reshape(2, size)
    part, whole = f(x)
    np.testing.assert_array_equal(part[:, 0], x[:, :window].sum(1))
    np.testing.assert_array_equal(whole, x.sum(1))


@pytest.mark.parametrize("bits", [1, 2, 4, 12, 24, 48])
def test_padded_integers_in_temporaries_and_constants(build, bits, rng):
    half = 1 << (bits - 1)
    table = rng.integers(-half, half, 70)
    f = build(f"""
        func.func @f(%x: tensor<?xi64>) -> (tensor<70xi64>, tensor<70xi64>) {{
          %narrow = arith.trunci %x : tensor<?xi64> to tensor<?xi{bits}>
          %tail = tensor.extract_slice %narrow[3] [70] [1] : tensor<?xi{bits}> to tensor<70xi{bits}>
          %a = arith.extsi %tail : tensor<70xi{bits}> to tensor<70xi64>
          %table = arith.constant dense<{(table % (2 * half)).tolist()}> : tensor<70xi{bits}>
          %mixed = arith.xori %table, %tail : tensor<70xi{bits}>
          %b = arith.extsi %mixed : tensor<70xi{bits}> to tensor<70xi64>
          return %a, %b : tensor<70xi64>, tensor<70xi64>
        }}""")
    x = rng.integers(-half, half, 3000)
    a, b = f(x)
    np.testing.assert_array_equal(a, x[3:73])
    np.testing.assert_array_equal(b, x[3:73] ^ table)


def test_extended_floats_and_integers_on_x86(rng):
    f = mp.compile("""
        func.func @f(%x: tensor<?xi64>, %d: tensor<70xi64>) -> (tensor<70xi64>, tensor<70xi64>) {
          %real = arith.sitofp %x : tensor<?xi64> to tensor<?xf80>
          %tail = tensor.extract_slice %real[3] [70] [1] : tensor<?xf80> to tensor<70xf80>
          %a = arith.fptosi %tail : tensor<70xf80> to tensor<70xi64>
          %wide = arith.extsi %a : tensor<70xi64> to tensor<70xi128>
          %divisor = arith.extsi %d : tensor<70xi64> to tensor<70xi128>
          %square = arith.muli %wide, %wide : tensor<70xi128>
          %rest = arith.remsi %square, %divisor : tensor<70xi128>
          %b = arith.trunci %rest : tensor<70xi128> to tensor<70xi64>
          return %a, %b : tensor<70xi64>, tensor<70xi64>
        }""").f
    x, d = rng.integers(-(2**62), 2**62, 3000), rng.integers(1, 2**62, 70)
    a, b = f(x, d)
    np.testing.assert_array_equal(a, x[3:73])
    assert b.tolist() == [int(v) ** 2 % int(w) for v, w in zip(x[3:73], d, strict=True)]


def test_every_byte_but_zero_is_true(build):
    f = build(f"""
        func.func @f(%mask: tensor<?xi1>, %last: tensor<i1>) -> (tensor<?xi8>, tensor<?xi1>, tensor<i1>) {{
          %bytes = arith.extui %mask : tensor<?xi1> to tensor<?xi8>
          %parity = {generic(["i", ""], "r")} ins(%mask : tensor<?xi1>) outs(%last : tensor<i1>) {{
          ^bb0(%element: i1, %sofar: i1):
            %next = arith.xori %sofar, %element : i1
            linalg.yield %next : i1
          }} -> tensor<i1>
          return %bytes, %mask, %parity : tensor<?xi8>, tensor<?xi1>, tensor<i1>
        }}""")  # noqa: E501
    raw = np.arange(258).astype(np.uint8)
    extended, copied, parity = f(raw.view(bool), np.array(64, np.uint8).view(bool))
    np.testing.assert_array_equal(extended, raw != 0)
    np.testing.assert_array_equal(copied.view(np.uint8), raw != 0)
    assert parity.view(np.uint8) == (np.count_nonzero(raw) + 1) % 2


def test_unwritten_parts_of_a_destination_stay(build):
    f = build(f"""
        func.func @f(%x: tensor<?xf32>, %into: tensor<?x?xf32>, %last: tensor<f32>)
            -> (tensor<?x?xf32>, tensor<f32>) {{
          %a = {generic(["i", "2 * i, 1"], "p")}
              ins(%x : tensor<?xf32>) outs(%into : tensor<?x?xf32>) {{
          ^bb0(%element: f32, %old: f32):
            linalg.yield %element : f32
          }} -> tensor<?x?xf32>
          %b = {generic(["i", ""], "r")} ins(%x : tensor<?xf32>) outs(%last : tensor<f32>) {{
          ^bb0(%element: f32, %old: f32):
            linalg.yield %element : f32
          }} -> tensor<f32>
          return %a, %b : tensor<?x?xf32>, tensor<f32>
        }}""")
    into = np.arange(21, dtype=np.float32).reshape(7, 3)
    for count in 0, 3:
        x, expected = -np.arange(1, count + 1, dtype=np.float32), into.copy()
        expected[: 2 * count : 2, 1] = x
        a, b = f(x, into, np.array(9, np.float32))
        np.testing.assert_array_equal(a, expected)
        assert b == (-3 if count else 9)


def test_complex_numbers_are_copied_into_a_slice(build):
    f = build("""
        !z = complex<f64>
        func.func @f(%x: tensor<3x2xf64>) -> tensor<3x5xf64> {
          %zero = complex.constant [0.0, 7.0] : !z
          %empty = tensor.empty() : tensor<3x2x!z>
          %z = linalg.map { complex.create } ins(%x, %x : tensor<3x2xf64>, tensor<3x2xf64>)
              outs(%empty : tensor<3x2x!z>)
          %padded = tensor.pad %z low[0, 1] high[0, 2] {
          ^bb0(%i: index, %j: index):
            tensor.yield %zero : !z
          } : tensor<3x2x!z> to tensor<3x5x!z>
          %out = tensor.empty() : tensor<3x5xf64>
          %r = linalg.map { complex.im } ins(%padded : tensor<3x5x!z>) outs(%out : tensor<3x5xf64>)
          return %r : tensor<3x5xf64>
        }""")
    x = np.arange(6.0).reshape(3, 2)
    np.testing.assert_array_equal(f(x), np.pad(x, [(0, 0), (1, 2)], constant_values=7))


def hexadecimal(array):
    return f'dense<"0x{array.tobytes().hex()}">'


@pytest.mark.parametrize(
    ("source", "op", "bits"),
    [
        ("f32", "fptosi", 32),
        ("f32", "fptoui", 8),
        ("f16", "fptosi", 64),
        ("f64", "fptoui", 64),
        ("f64", "fptosi", 16),
    ],
)
def test_casts_out_of_range_for_constants_and_data(build, source, op, bits):
    integer = np.dtype(f"{'iu'[op == 'fptoui']}{bits // 8}")
    ends = np.iinfo(integer if bits >= 32 else np.int32)
    low, high = ends.min, ends.max
    with np.errstate(over="ignore"):
        x = np.array(
            [np.nan, np.inf, -np.inf, -0.9, -1, 200.9, 40000, low, high, 1e30],
            f"f{int(source[1:]) // 8}",
        )
        x = np.concatenate(
            [x, np.nextafter(x, 0), np.nextafter(x, np.inf), np.nextafter(x, -np.inf)]
        )
    floats, integers = f"tensor<{x.size}x{source}>", f"tensor<{x.size}xi{bits}>"
    f = build(f"""
        func.func @f(%x: {floats}) -> ({integers}, {integers}) {{
          %constant = arith.constant {hexadecimal(x)} : {floats}
          %a = arith.{op} %x : {floats} to {integers}
          %b = arith.{op} %constant : {floats} to {integers}
          return %a, %b : {integers}, {integers}
        }}""")
    expected = [0 if v != v else int(min(max(v, low), high)) for v in x.tolist()]
    for result in f(x):
        np.testing.assert_array_equal(
            result.view(integer), np.array(expected, ends.dtype).astype(integer)
        )


@pytest.mark.parametrize("bits", [8, 64])
def test_wide_shifts_for_constants_and_data(build, bits):
    amounts = np.array([0, 1, bits - 1, bits, bits + 1, 127, -1, -bits] * 5, f"i{bits // 8}")
    t = f"tensor<40xi{bits}>"
    shifts = "\n".join(
        f"%{op}_{name} = arith.{op} %x, %{name} : {t}"
        for name in ("data", "constant")
        for op in ("shli", "shrui", "shrsi")
    )
    names = ", ".join(line.split()[0] for line in shifts.splitlines())
    types = ", ".join([t] * 6)
    f = build(f"""
        func.func @f(%data: {t}) -> ({types}) {{
          %x = arith.constant dense<-77> : {t}
          %constant = arith.constant {hexadecimal(amounts)} : {t}
          {shifts}
          return {names} : {types}
        }}""")
    size = 1 << bits
    capped = [min(n % size, bits) for n in amounts.tolist()]
    expected = [[(-77 << n) % size, -77 % size >> n, (-77 >> n) % size] for n in capped]
    results = [[v % size for v in result.tolist()] for result in f(amounts)]
    assert results == 2 * np.array(expected, object).T.tolist()


@pytest.mark.parametrize(
    "index",
    [
        "%big = arith.constant 1.0e30 : f32\n %i = arith.fptosi %big : f32 to i32",
        "%n = arith.constant 40 : i32\n%s = arith.shli %x, %n : i32\n%i = arith.subi %s, %x : i32",
        "%m = arith.constant 0x7FFFFFFF : i32\n %i = arith.addi %m, %x overflow<nsw> : i32",
    ],
)
def test_an_undefined_index_still_meets_its_guard(build, index):
    f = build(f"""
        func.func @f(%table: tensor<?xf32>, %x: i32) -> tensor<f32> {{
          {index}
          %at = arith.index_cast %i : i32 to index
          %element = tensor.extract %table[%at] : tensor<?xf32>
          %r = tensor.from_elements %element : tensor<f32>
          return %r : tensor<f32>
        }}""")
    with pytest.raises(ValueError, match="out-of-bounds"):
        f(np.ones(4, np.float32), 1)


def test_a_plan_does_not_trap_on_a_division_that_is_not_reached():
    f = mp.compile("""
        func.func @f(%divides: i1, %a: index, %b: index) -> tensor<?xf32> {
          %n = scf.if %divides -> index {
            %q = arith.divsi %a, %b : index
            scf.yield %q : index
          } else {
            %two = arith.constant 2 : index
            scf.yield %two : index
          }
          %one = arith.constant 1.0 : f32
          %r = tensor.splat %one[%n] : tensor<?xf32>
          return %r : tensor<?xf32>
        }""").f
    assert [len(f(*args)) for args in [(True, 9, 3), (False, 1, 0), (False, -(2**63), -1)]] == [
        3,
        2,
        2,
    ]


def test_vector_and_affine_accesses_are_guarded():
    f = mp.compile("""
        func.func @f(%m: memref<?xi32>, %i: index, %j: index, %step: index) {
          %lanes = vector.create_mask %step : vector<4xi1>
          %v = vector.load %m[%i] : memref<?xi32>, vector<4xi32>
          vector.maskedstore %m[%j], %lanes, %v : memref<?xi32>, vector<4xi1>, vector<4xi32>
          %x = affine.load %m[symbol(%i) floordiv symbol(%step) + 3] : memref<?xi32>
          affine.store %x, %m[0] : memref<?xi32>
          return
        }""").f
    m = np.arange(8, dtype=np.int32)
    f(m, 4, 6, 2)
    assert m.tolist() == [5, 1, 2, 3, 4, 5, 4, 5]
    for args, message in [
        ((5, 0, 1), "vector.load: out-of-bounds"),
        ((0, 6, 3), "vector.maskedstore: out-of-bounds"),
        ((0, 0, 0), "the divisor must not be zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            f(m, *args)


def test_a_size_may_pass_through_a_tensor(build):
    f = build("""
        func.func @f(%x: tensor<?x?xf32>) -> tensor<?xf32> {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
          %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
          %sizes = tensor.from_elements %rows, %columns : tensor<2xindex>
          %shape = arith.index_cast %sizes : tensor<2xindex> to tensor<2xi64>
          %more = arith.constant dense<[1, 2]> : tensor<2xi64>
          %padded = arith.addi %shape, %more : tensor<2xi64>
          %one = arith.constant dense<1> : tensor<i64>
          %count = linalg.reduce { arith.muli } ins(%padded : tensor<2xi64>)
              outs(%one : tensor<i64>) dimensions = [0]
          %scalar = tensor.extract %count[] : tensor<i64>
          %n = arith.index_cast %scalar : i64 to index
          %half = arith.constant 0.5 : f32
          %r = tensor.splat %half[%n] : tensor<?xf32>
          return %r : tensor<?xf32>
        }""")
    assert f(np.ones((2, 3), np.float32)).tolist() == [0.5] * 15


def test_a_partly_written_tensor_keeps_its_size_as_a_destination(build):
    f = build(f"""
        !t = tensor<?xf32>
        func.func @f(%x: !t, %into: !t) -> (!t, !t) {{
          %a = {generic(["i", "2 * i"], "p")} ins(%x : !t) outs(%into : !t) {{
          ^bb0(%element: f32, %old: f32):
            linalg.yield %element : f32
          }} -> !t
          %five = arith.constant 5.0 : f32
          %b = linalg.fill ins(%five : f32) outs(%a : !t) -> !t
          return %a, %b : !t, !t
        }}""")
    a, b = f(np.ones(2, np.float32), np.zeros(70, np.float32))
    assert (a.tolist(), b.tolist()) == ([1, 0, 1] + [0] * 67, [5] * 70)


@pytest.mark.parametrize("position", ["i, i", "i, 0"])
def test_a_copy_of_a_part_is_no_identity(build, position):
    f = build(f"""
        !t = tensor<3x3xi32>
        func.func @f(%x: !t, %into: !t) -> !t {{
          %r = {generic([position, position], "p")} ins(%x : !t) outs(%into : !t) {{
          ^bb0(%element: i32, %old: i32):
            linalg.yield %element : i32
          }} -> !t
          return %r : !t
        }}""")
    x, into = np.arange(9, dtype=np.int32).reshape(3, 3), np.full((3, 3), -1, np.int32)
    written = np.eye(3) if position == "i, i" else [1, 0, 0]
    np.testing.assert_array_equal(f(x, into), np.where(written, x, into))


def test_a_product_is_summed_where_its_map_says():
    f = mp.compile(f"""
        !v = tensor<3xi32>
        func.func @f(%a: tensor<3x3xi32>, %v: !v) -> !v {{
          %r = {generic(["i, j", "i", "j"], "pr")}
              ins(%a, %v : tensor<3x3xi32>, !v) outs(%v : !v) {{
          ^bb0(%x: i32, %y: i32, %sum: i32):
            %centered = arith.subi %x, %y : i32
            %product = arith.muli %centered, %y : i32
            %next = arith.addi %sum, %product : i32
            linalg.yield %next : i32
          }} -> !v
          return %r : !v
        }}""").f
    a, v = np.arange(9, dtype=np.int32).reshape(3, 3), np.array([1, 2, 3], np.int32)
    np.testing.assert_array_equal(f(a, v), v + v @ (a - v[:, None]))


@pytest.mark.parametrize(
    "read",
    [
        "%r = tensor.extract_slice %x[0] [5] [%stride] : tensor<?xi8> to tensor<5xi8>",
        f"""%empty = tensor.empty() : tensor<5xi8>
        %r = {generic(["i"], "p")} outs(%empty : tensor<5xi8>) {{
        ^bb0(%old: i8):
          %i = linalg.index 0 : index
          %at = arith.muli %i, %stride : index
          %element = tensor.extract %x[%at] : tensor<?xi8>
          linalg.yield %element : i8
        }} -> tensor<5xi8>""",
    ],
    ids=["slice", "gather"],
)
def test_a_stride_cannot_wrap_around_into_bounds(read):
    f = mp.compile(f"""
        func.func @f(%x: tensor<?xi8>, %stride: index) -> tensor<5xi8> {{
          {read}
          return %r : tensor<5xi8>
        }}""").f
    x = np.arange(9, dtype=np.int8)
    assert f(x, 2).tolist() == [0, 2, 4, 6, 8]
    for stride in 3, -1, 2**62, 2**62 + 1, -(2**62), -(2**63):
        with pytest.raises(ValueError, match=r"out-of-bounds|too small"):
            f(x, stride)


@pytest.mark.parametrize(
    ("bits", "stored", "expected"),
    [(1, "0200FF01", [1, 0, 1, 1]), (4, "01020F00", [1, 2, 15, 0]), (12, "FF0F" * 4, [4095] * 4)],
)
def test_resources_of_padded_integers(build, bits, stored, expected):
    f = build(f"""
        func.func @f(%x: tensor<4xi64>) -> tensor<4xi64> {{
          %narrow = arith.constant dense_resource<blob> : tensor<4xi{bits}>
          %wide = arith.extui %narrow : tensor<4xi{bits}> to tensor<4xi64>
          %r = arith.addi %wide, %x : tensor<4xi64>
          return %r : tensor<4xi64>
        }}
        {{-# dialect_resources: {{ builtin: {{ blob: "0x02000000{stored}" }} }} #-}}""")
    assert f(np.zeros(4, np.int64)).tolist() == expected


@pytest.mark.parametrize(
    "access",
    [
        "%r = tensor.insert_slice %part into %x[%at] [2] [1] : tensor<2xi32> into !t",
        "%r = tensor.insert %k into %x[%next] : !t",
        """%r = scf.forall (%i) in (1) shared_outs(%into = %x) -> !t {
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %part into %into[%at] [2] [1] : tensor<2xi32> into !t
          }
        }""",
        "%s = tensor.extract_slice %x[%at] [2] [1] : !t to tensor<2xi32>\n"
        "%r = tensor.cast %s : tensor<2xi32> to !t",
        "%e = tensor.extract %x[%next] : !t\n%r = tensor.splat %e[%c1] : !t",
        "memref.store %k, %m[%next] : !m\n%r = tensor.cast %x : !t to !t",
        "%e = memref.load %m[%next] : !m\n%r = tensor.splat %e[%c1] : !t",
        "%e = memref.atomic_rmw addi %k, %m[%next] : (i32, !m) -> i32\n"
        "%r = tensor.splat %e[%c1] : !t",
        "%v = memref.subview %m[%at] [2] [1] : !m to !v\n"
        "linalg.fill ins(%k : i32) outs(%v : !v)\n%r = tensor.cast %x : !t to !t",
    ],
    ids=lambda access: re.findall(r"(?:tensor|memref)\.\w+", access)[0],
)
def test_each_access_is_guarded_at_both_ends(access):
    f = mp.compile(f"""
        !t = tensor<?xi32>
        !m = memref<?xi32>
        !v = memref<2xi32, strided<[1], offset: ?>>
        func.func @f(%x: !t, %m: !m, %at: index) -> !t {{
          %c1 = arith.constant 1 : index
          %k = arith.constant 7 : i32
          %part = arith.constant dense<7> : tensor<2xi32>
          %next = arith.addi %at, %c1 : index
          {access}
          return %r : !t
        }}""").f
    x = np.arange(5, dtype=np.int32)
    for inside in 0, 3:
        f.check(x, x.copy(), inside)
    for outside in -2, 4, 10**6, -(10**11), 2**63 - 2:
        with pytest.raises(ValueError, match=r"out-of-bounds|must lie inside"):
            f(x, x.copy(), outside)
