"""Ctrl-C, the interpreter's exit, and being killed."""

import os
import signal

import pytest

from processes import run_python

# It takes minutes to compile.
_LONG_SOURCE = """
import numpy as np, mp_mlir as mp
long_source = "".join(
    f'''func.func @f{i}(%x: tensor<?x{i}xf32>) -> tensor<?x?xf32> {{
      %y = mp.matmul %x, %x acc f32 transpose_b
          : tensor<?x{i}xf32>, tensor<?x{i}xf32> -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }}'''
    for i in range(1, 400)
)
"""


def test_ctrl_c_ends_a_compilation(tmp_path):
    source = """
import os, signal
# As SIGINT, after some time in the compiler, however busy the machine is.
signal.signal(signal.SIGVTALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
try:
    mp.compile(long_source)
except KeyboardInterrupt:
    print(os.listdir(os.environ["MP_CACHE_DIR"]))

x = np.ones((2, 2), np.float32)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
try:
    mp.matmul(x, x)
except KeyboardInterrupt:
    print(mp.matmul(x, x).tolist())
"""
    output = run_python(_LONG_SOURCE + source, MP_CACHE_DIR=str(tmp_path))
    assert output == ["[]", "[[2.0, 2.0], [2.0, 2.0]]"]


@pytest.mark.parametrize(
    "work",
    [
        "mp.cast(x, 'f16')",
        "mp.cast(x[:, ::2], 'f16')",
        "tables.backward(x[:1], *batch); tables.state_dict()",
        "mp.compile(long_source)",
        "mp.cast(x[:1, :1], Slow())",
        "mp.cast(Slow(), 'f16')",
        "with mp.testing.checked(): mp.cast(x[:1], 'f16')",
    ],
)
def test_exit_with_daemon_threads_at_work(work):
    source = f"""
import os, sys, threading, time
x = np.ones((300, 300), np.float32)
tables, batch = mp.EmbeddingTables([x], optimizer=mp.SGD(1)), (np.arange(9), np.array([0, 9]))
started = threading.Barrier(3)

class Slow:
    "Keeps a thread in Python code that a native call has called."
    def __repr__(self, **options):
        while True:
            time.sleep(0.001)
    __dlpack__ = __repr__

class Last:
    "Gives the threads time to want the GIL while the interpreter finalizes."
    def __del__(self, sleep=time.sleep, write=os.write, tables=tables, batch=batch):
        sleep(0.1)
        write(1, b"%d" % tables.forward(*batch).size)

def serve():
    started.wait()
    while True:
        {work}

mp.cast(x, "f16"), tables.forward(*batch), tables.backward(x[:1], *batch)
for _ in range(2):
    threading.Thread(target=serve, daemon=True).start()
started.wait()
time.sleep(0.1)
# This is the first object to go.
sys.ps1 = Last()
"""
    assert run_python(_LONG_SOURCE + source) == ["300"]


def test_exit_with_daemon_threads_on_tensors():
    run_python("""
        import threading, time, torch, mp_mlir as mp
        x = torch.ones(2, 2)
        mp.cast(x, "f16")

        def serve():
            while True:
                mp.cast(x, "f16")

        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
    """)


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_save_leaves_nothing(tmp_path, exists):
    path = tmp_path / "weights"
    if exists:
        path.write_text("old")
    output = run_python(f"""
        import os, resource, signal, numpy as np, mp_mlir as mp
        weights = {{"w": mp.pack_weights(np.ones((512, 512), np.float32))}}
        if not os.fork():
            # The kernel kills a process whose file outgrows the limit.
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
            mp.save_weights({str(path)!r}, weights)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert output == [str(-signal.SIGXFSZ)]
    assert os.listdir(tmp_path) == ["weights"] * exists
    assert not exists or path.read_text() == "old"
