"""Each check and counter of the simulator, on a few lines of PTX."""

import ctypes
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptxsim
from ptxsim import DriverError

# %x is the array and %own this thread's word of it; %s and %slot are the same in shared memory.
TEMPLATE = """.version 7.8
.target {target}
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 array) {bounds} {{
  .shared .align 16 .b8 tile[4096];
  .shared .align 16 .b8 neighbour[16];
  .local .align 4 .b8 frame[8];
  .reg .pred %p, %first;
  .reg .b32 %t, %s, %slot, %r<8>;
  .reg .b64 %x, %own, %d;
  ld.param.u64 %x, [array];
  mov.u32 %t, %tid.x;
  setp.eq.u32 %first, %t, 0;
  mad.wide.u32 %own, %t, 4, %x;
  mov.u32 %s, tile;
  mad.lo.u32 %slot, %t, 4, %s;
  {body}
  ret;
}}
"""


def load(body, bounds="", target="sm_80"):
    return ptxsim.Module(TEMPLATE.format(body=body, bounds=bounds, target=target))


def run(body, grid=1, block=64, x=None, **options):
    x = x or ptxsim.to_device(np.arange(1024, dtype=np.int32))
    load(body).launch("k", grid, block, x, **options)
    return x.numpy()


WRITE = "st.shared.u32 [%slot], %t;"
COPY = "cp.async.ca.shared.global [%slot], [%own], 4;"
COMMIT, BARRIER, WARP_BARRIER = "cp.async.commit_group;", "bar.sync 0;", "bar.warp.sync -1;"
OUTPUT = "st.global.u32 [%own], %r0;"


def read(partner):
    """Reads the slot of thread `tid ^ partner`."""
    return f"xor.b32 %r1, %t, {partner}; mad.lo.u32 %r1, %r1, 4, %s; ld.shared.u32 %r0, [%r1];"


OVERWRITE = "st.shared.u32 [%slot], 1000;"
FAULTS = {
    "global, past the end": ("ld.global.u8 %r0, [%x+4096];", "1 bytes at byte 4096 of .* 4096"),
    "global, before the start": ("st.global.u32 [%x+-4], 0;", "out-of-bounds access to global"),
    "global, null": ("mov.u64 %d, 0; ld.u32 %r0, [%d];", "no allocation holds address 0"),
    "shared, between variables": ("st.shared.u32 [tile+4096], 0;", "no variable holds"),
    "shared, dynamic": ("st.shared.u32 [dynamic], 0;", "out-of-bounds access to shared"),
    "shared, as global": ("cvta.shared.u64 %d, tile; st.global.u32 [%d], 0;", "out-of-bounds"),
    "local": ("st.local.u32 [frame+8], 0;", "out-of-bounds access to local"),
    "parameter": ("ld.param.u64 %d, [array+8];", "out-of-bounds access to parameter"),
    "misaligned word": ("ld.global.u32 %r0, [%x+2];", "MISALIGNED.*2 past a multiple of 4"),
    "misaligned vector": ("ld.global.v4.u32 {%r0,%r1,%r2,%r3}, [%x+8];", "multiple of 16"),
    "misaligned copy": ("cp.async.cg.shared.global [%s], [%x+4], 16;", "misaligned"),
    "misaligned matrix": ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s+8];", "misaligned"),
    "uninitialised shared": (read(0), "uninitialised shared"),
    "uninitialised local": ("ld.local.u32 %r0, [frame];", "uninitialised local"),
    "write, read": (WRITE + "@!%first ld.shared.u32 %r0, [%s];", "race in shared.*thread 0 wrote"),
    "write, read in a warp": (WRITE + read(1), "race in shared memory: thread 1 wrote"),
    "warp barrier between warps": (WRITE + WARP_BARRIER + "ld.shared.u32 %r0, [%s];", "race"),
    "read, write": (WRITE + BARRIER + read(1) + OVERWRITE, "race in shared.*thread 1 read"),
    "reads, write by the last": (
        WRITE + BARRIER + "ld.shared.u32 %r0, [%s]; setp.eq.u32 %p, %t, 63;"
        "@%p st.shared.u32 [%s], 5;",
        "other threads read",
    ),
    "write, write": ("st.shared.u32 [%s], %t;", "race in shared memory: thread 0 wrote"),
    "atomic, read": (
        WRITE + BARRIER + "red.shared.add.u32 [%s], 1; ld.shared.u32 %r0, [%s];",
        "race in shared",
    ),
    "global race": ("st.global.u32 [%x], %t;", "race in global memory: thread 0 wrote"),
    "stale cache": ("st.global.u32 [%own], 1; ld.global.nc.u32 %r0, [%own];", "ld.global.nc"),
    "no wait": (COPY + COMMIT + BARRIER + read(0), "thread 0 has not waited for its cp.async"),
    "no commit": (COPY + "cp.async.wait_group 0;" + read(0), "has not waited"),
    "wait for too few": (COPY + COMMIT + "cp.async.wait_group 1;" + read(0), "has not waited"),
    "barrier before wait": (COPY + BARRIER + "cp.async.wait_all;" + read(1), "race in shared"),
    "copy over a read": (WRITE + BARRIER + read(1) + COPY, "race in shared.*read"),
    "copy of too much": ("cp.async.ca.shared.global [%slot], [%own], 4, 8;", "reads 8 bytes"),
    "divergent barriers": ("@%first bra A; bar.sync 0; ret; A: bar.sync 0;", "deadlock"),
    "different barriers": ("shr.u32 %r0, %t, 5; bar.sync %r0;", "different barriers"),
    "guarded barrier": ("@%first bar.sync 0;", "only some lanes"),
    "shuffle outside its mask": ("shfl.sync.idx.b32 %r0, %t, 0, 31, 1;", "not in its member"),
    "shuffle that some skip": ("@%first shfl.sync.idx.b32 %r0, %t, 0, 31, -1;", "skips"),
    "matrix in part of a warp": (
        "@%first ret; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s];",
        "needs all 32 lanes",
    ),
    "low bits of a float": ("add.f32 %r0, %t, %t; st.local.b8 [frame], %r0;", "convert this float"),
    "trap": ("@%first trap;", "trapped"),
    "hang": ("A: bra A;", "TIMEOUT.*hangs"),
}


@pytest.mark.parametrize(("body", "message"), FAULTS.values(), ids=FAULTS)
def test_fault(body, message):
    with pytest.raises(DriverError, match=message):
        run(body)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("body", "partner"),
    [
        (WRITE + BARRIER + read(33), 33),
        (WRITE + WARP_BARRIER + read(1) + WARP_BARRIER + OVERWRITE, 1),
        (COPY + COMMIT + COMMIT + "cp.async.wait_group 1;" + read(0), 0),
        (COPY + "cp.async.wait_all;" + BARRIER + read(33), 33),
        ("st.shared.u32 [neighbour], 7; mov.u32 %r0, %t;", 0),
        ("st.local.u32 [frame], %t; cvta.local.u64 %d, frame; ld.u32 %r0, [%d];", 0),
    ],
)
def test_ordered_accesses_pass(body, partner, reverse):
    with ptxsim.device(reverse=reverse):
        np.testing.assert_array_equal(run(body + OUTPUT)[:64], np.arange(64) ^ partner)


def test_fault_names_its_place():
    body = "mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 100, %t; setp.eq.u32 %p, %r0, 237;\n"
    with pytest.raises(DriverError, match=r"\(k, block 2,0,0, thread 37, line 19: st.global.u8"):
        run(body + "@%p st.global.u8 [%x+5000], 0;", grid=3)


def test_blocks_share_nothing_but_atomics():
    with pytest.raises(DriverError, match="race in global memory: another block"):
        run("ld.global.u32 %r0, [%own]; add.u32 %r0, %r0, 1;" + OUTPUT, grid=2)
    with pytest.raises(DriverError, match=r"uninitialised shared.*block 1"):
        run(f"mov.u32 %r0, %ctaid.x; setp.eq.u32 %p, %r0, 0; @%p {WRITE}" + read(0), grid=2)
    assert run("red.global.add.u32 [%x], 2;", grid=3)[0] == 2 * 3 * 64


def test_reversed_schedule_shows_dependence_on_order():
    body = "mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 64, %t; atom.exch.b32 %r0, [%x], %r0;"
    assert run(body, grid=2)[0] == 127
    with ptxsim.device(reverse=True):
        assert run(body, grid=2)[0] == 0


def test_short_copy_fills_with_zeros_and_reads_no_further():
    body = "cp.async.cg.shared.global [%s], [%x], 16, 6; cp.async.wait_all;"
    body += "ld.shared.v4.u32 {%r0,%r1,%r2,%r3}, [%s]; or.b32 %r2, %r2, %r3; add.u32 %r1, %r1, %r2;"
    x = ptxsim.to_device(np.int16([1, 2, 3]))
    assert run(body + "st.global.u32 [%x], %r1;", block=1, x=x).tolist() == [3, 0, 3]


def test_uninitialised_and_freed_global_memory():
    x = ptxsim.empty(64, np.int32)
    with pytest.raises(DriverError, match="read of uninitialised global memory at byte 0 of 256"):
        run("ld.global.u32 %r0, [%own];", x=x)
    with pytest.raises(DriverError, match=r"element \[63\] is uninitialised"):
        run("st.global.u32 [%own], 0;", block=63, x=x)
    with pytest.raises(DriverError, match="copy of uninitialised global memory at byte 252"):
        ptxsim.call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(256), x.ptr, 256)
    address, before = x.ptr, ptxsim.live_allocations()
    del x
    assert ptxsim.live_allocations() < before
    with pytest.raises(DriverError, match="out-of-bounds"):
        load("st.global.u32 [%own], 0;").launch("k", 1, 1, address)


def test_host_and_device_memory_are_apart():
    host = np.zeros(4, np.int32)
    with pytest.raises(DriverError, match="no allocation holds"):
        load("ld.u32 %r0, [%x];").launch("k", 1, 1, host.ctypes.data)
    x = ptxsim.to_device(host)
    with pytest.raises(DriverError, match="the host pointer is to device memory"):
        ptxsim.call("cuMemcpyHtoD_v2", x.ptr, x.ptr, 4)
    script = "import ctypes, ptxsim; x = ptxsim.to_device([1]); ctypes.string_at(x.ptr, 1)"
    child = subprocess.run([sys.executable, "-c", script], cwd=Path(ptxsim.__file__).parent)
    assert child.returncode == -signal.SIGSEGV


def test_copy_to_pinned_memory_arrives_when_its_stream_is_synchronized():
    pinned, stream = ctypes.POINTER(ctypes.c_int64)(), ptxsim.create_stream()
    ptxsim.call("cuMemAllocHost_v2", ctypes.byref(pinned), 8)
    x = ptxsim.to_device([7])
    with ptxsim.count() as counts:
        ptxsim.call("cuMemcpyDtoHAsync_v2", pinned, x.ptr, 8, stream)
        ptxsim.call("cuStreamSynchronize", 0)
        assert pinned[0] == 0
        ptxsim.call("cuStreamSynchronize", stream)
    assert (pinned[0], counts.synchronizations) == (7, 2)
    ptxsim.call("cuMemFreeHost", pinned)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("wgmma.fence.sync.aligned;", "line 18: unknown instruction 'wgmma.fence.sync.aligned'"),
        ("add.frob.u32 %r0, %t, 1;", "unknown instruction 'add.frob.u32"),
        ("add.u32 %r0, %t, 1, 2;", "unknown instruction"),
        ("red.global.add.f32 [%x], %r0;", "unknown instruction"),
        ("cp.async.cg.shared.global [%s], [%x], 8;", "unknown instruction"),
        ("mov.u32 %r0, %clock;", "unknown name '%clock'"),
        ("bra nowhere;", "unknown label 'nowhere'"),
        (".shared .b8 big[48000];", "static shared memory exceeds"),
    ],
)
def test_unknown_ptx_is_refused_even_where_it_would_not_run(body, message):
    with pytest.raises(DriverError, match=f"INVALID_PTX.*{message}"):
        load("ret;" + body)


@pytest.mark.parametrize(
    ("bounds", "grid", "block", "options", "message"),
    [
        ("", 0, 32, {}, "grid .* is empty"),
        ("", (1, 65536), 32, {}, "grid .* exceeds"),
        ("", 2**31, 32, {}, "grid .* exceeds"),
        ("", 1, (1, 1, 65), {}, "block .* exceeds"),
        ("", 1, (64, 17), {}, "more than 1024 threads"),
        (".maxntid 128, 1, 1", 1, 160, {}, "more than 128 threads"),
        (".reqntid 128", 1, 64, {}, r"requires the block \[128, 1, 1\]"),
        ("", 1, 32, {"shared": 48 * 1024 - 4111}, "may have 45040"),
        ("", 1, 32, {"stream": 99}, "INVALID_HANDLE"),
    ],
)
def test_launch_limits(bounds, grid, block, options, message):
    with pytest.raises(DriverError, match=message):
        load("", bounds).launch("k", grid, block, 0, **options)


@pytest.mark.parametrize(("capability", "kilobytes"), [(80, 163), (86, 99), (90, 227)])
def test_shared_memory_limit_of_each_chip(capability, kilobytes):
    size = kilobytes * 1024 - 4112
    with ptxsim.device(capability):
        module = load(f"st.shared.u32 [dynamic+{size - 4}], 0;")
        module.allow_shared("k", size)
        module.launch("k", 1, 1, 0, shared=size)
        with pytest.raises(DriverError, match="has at most"):
            module.allow_shared("k", size + 1)


def test_module_needs_its_chip_and_a_context():
    with ptxsim.device(80), pytest.raises(DriverError, match="for sm_90, but the device is sm_80"):
        load("", target="sm_90")
    with pytest.raises(DriverError, match="NO_BINARY_FOR_GPU"):
        ptxsim.Module("\177ELF")
    context = ctypes.c_void_p()
    ptxsim.call("cuCtxPopCurrent_v2", ctypes.byref(context))
    try:
        with pytest.raises(DriverError, match="INVALID_CONTEXT"):
            load("")
    finally:
        ptxsim.call("cuCtxPushCurrent_v2", context)


@pytest.mark.parametrize(
    ("store", "stride", "conflicts"),
    [
        ("u32 [%r1], 0", 4, 0),
        ("u32 [%r1], 0", 0, 0),
        ("u8 [%r1], 0", 1, 0),
        ("u32 [%r1], 0", 8, 1),
        ("u32 [%r1], 0", 12, 0),
        ("u32 [%r1], 0", 128, 31),
        ("u64 [%r1], 0", 8, 0),
        ("v4.u32 [%r1], {0,0,0,0}", 16, 0),
        ("v4.u32 [%r1], {0,0,0,0}", 80, 0),
        ("v4.u32 [%r1], {0,0,0,0}", 128, 4 * 7),
    ],
)
def test_bank_conflicts(store, stride, conflicts):
    with ptxsim.count() as counts:
        run(f"mad.lo.u32 %r1, %t, {stride}, %s; st.shared.{store};", block=32)
    assert (counts.shared_requests, counts.bank_conflicts) == (1, conflicts)


@pytest.mark.parametrize(
    ("what", "stride", "offset", "sectors", "size"),
    [
        ("u32 %r0", 4, 0, 4, 128),
        ("u32 %r0", 4, 4, 5, 128),
        ("u32 %r0", 0, 0, 1, 4),
        ("u32 %r0", 64, 0, 32, 128),
        ("v4.u32 {%r0,%r1,%r2,%r3}", 16, 0, 16, 512),
    ],
)
def test_global_sectors(what, stride, offset, sectors, size):
    with ptxsim.count() as counts:
        run(f"mad.wide.u32 %d, %t, {stride}, %x; ld.global.{what}, [%d+{offset}];", block=32)
    assert (counts.global_requests, counts.global_sectors, counts.global_bytes) == (
        1,
        sectors,
        size,
    )
    assert counts.narrow_global_requests == (size < 512)


def test_lanes_meet_again_after_branches_and_loops():
    body = """mov.u32 %r0, 0; and.b32 %r1, %t, 3;
    loop: setp.eq.u32 %p, %r1, 0; @%p bra cold; add.u32 %r0, %r0, 10; sub.u32 %r1, %r1, 1; bra loop;
    done: st.global.u32 [%own], %r0; ret;
    cold: and.b32 %r1, %t, 1; list: .branchtargets done, odd; brx.idx %r1, list;
    odd: add.u32 %r0, %r0, 1; bra done;"""
    with ptxsim.count() as counts:
        result = run(body)
    np.testing.assert_array_equal(result[:64], np.arange(64) % 4 * 10 + np.arange(64) % 2)
    assert counts.global_requests == 2


def test_threads_that_leave_early_do_not_hold_up_a_barrier():
    body = f"setp.ge.u32 %p, %t, 20; @%p bra end; {WRITE}{BARRIER}{read(1)}{OUTPUT} end:"
    np.testing.assert_array_equal(run(body)[:22], [*(np.arange(20) ^ 1), 20, 21])


LANES = np.arange(32)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.up.b32 %r0, %t, 2, 0x1800, -1;", np.where(LANES % 8 < 2, LANES, LANES - 2)),
        ("shfl.sync.down.b32 %r0, %t, 3, 31, -1;", np.where(LANES > 28, LANES, LANES + 3)),
        ("mov.u32 %r0, %t; shfl.sync.bfly.b32 %r0, %r0, 5, 31, -1;", LANES ^ 5),
        ("shfl.sync.idx.b32 %r0, %t, 3, 0x101f, -1;", LANES // 16 * 16 + 3),
        ("vote.sync.ballot.b32 %r0, !%first, -1;", -2),
        ("vote.sync.any.pred %p, %first, -1; selp.u32 %r0, 1, 0, %p;", 1),
        ("vote.sync.all.pred %p, %first, -1; selp.u32 %r0, 1, 0, %p;", 0),
        ("shr.u32 %r1, %t, 2; match.any.sync.b32 %r0, %r1, -1;", 15 << LANES // 4 * 4),
        ("sub.s32 %r1, %t, 9; redux.sync.min.s32 %r0, %r1, -1;", -9),
        ("mov.u32 %r0, %lanemask_lt;", (1 << LANES) - 1),
    ],
)
def test_collectives(body, expected):
    result = run(body + OUTPUT, block=32)[:32]
    np.testing.assert_array_equal(result, np.asarray(expected).astype(np.int32))


def test_device_arrays_pass_through_dlpack_as_views():
    host = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    view = ptxsim.to_device(host)[1:, ::2].transpose(2, 0, 1)
    imported = ptxsim.from_dlpack(view)
    assert (imported.ptr, view.__dlpack_device__()) == (view.ptr, (2, 0))
    del view
    np.testing.assert_array_equal(imported.numpy(), host[1:, ::2].transpose(2, 0, 1))
