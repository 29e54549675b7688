"""Real CUDA tensors of PyTorch, in the simulator's memory.

mp and gpu-check see their true DLPack export, device and pointers. PyTorch's own operators run on
copies in the CPU's memory, and refuse to mix devices as they would on a GPU. Its streams and events
are stand-ins. None of this can be undone, so it needs a process of its own.
"""

import contextlib
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import ptxsim

CUDA = torch.device("cuda", 0)
aten = torch.ops.aten
# These take tensors from both devices.
_BRIDGES = (aten.copy_, aten.index, aten.index_put_, aten._index_put_impl_)


def _view(storage, like):
    layout = {"size": like.shape, "stride": like.stride(), "storage_offset": like.storage_offset()}
    if storage.device.type == "cpu":
        return torch.empty(0, dtype=like.dtype).set_(source=storage, **layout)
    layout |= {"dtype": like.dtype, "device": CUDA}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout, storage)


def _upload(to, source):
    if size := source.nbytes():
        ptxsim.call("cuMemcpyHtoDAsync_v2", to.data_ptr(), source.data_ptr(), size, 0)


def _download(storage):
    size = storage.nbytes()
    host, written = torch.UntypedStorage(size), torch.UntypedStorage(size)
    if size:
        ptxsim.call("ptxsimInspect", host.data_ptr(), written.data_ptr(), storage.data_ptr(), size)
    return host


class _Operators(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        """Spares the seconds that importing it takes."""
        return False

    def __init__(self):
        super().__init__()
        self.memory = []

    def allocate(self, size):
        self.memory.append(ptxsim.empty(size, np.uint8))
        return torch._C._construct_storage_from_data_pointer(self.memory[-1].ptr, CUDA, size)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if kwargs.pop("pin_memory", False):
            plain = func(*args, **kwargs)
            return torch.from_numpy(ptxsim.pinned(plain.nbytes)).view(plain.dtype).copy_(plain)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        reads_device = any(x.is_cuda for x in tensors)
        to_device = kwargs["device"].type == "cuda" if kwargs.get("device") else reads_device
        if not reads_device and not to_device:
            return func(*args, **kwargs)
        if reads_device and func.overloadpacket not in _BRIDGES:
            assert all(x.is_cuda or x.ndim == 0 for x in tensors), f"{func} mixes devices"
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")

        storages = {x.untyped_storage()._cdata: x.untyped_storage() for x in tensors if x.is_cuda}
        copies = {key: _download(storage) for key, storage in storages.items()}
        originals = {copies[key]._cdata: storage for key, storage in storages.items()}
        given = {}

        def to_host(x):
            if not x.is_cuda:
                return x
            copy = _view(copies[x.untyped_storage()._cdata], x)
            given[id(copy)] = copy, x
            return copy

        def from_host(x):
            host = x.untyped_storage()
            if id(x) in given and func._schema.is_mutable:
                _upload(originals[host._cdata], host)
                return given[id(x)][1]
            if not to_device or any(x is tensor for tensor in tensors):
                return x
            if host._cdata not in originals:
                originals[host._cdata] = self.allocate(host.nbytes())
                if "empty" not in func.name():
                    _upload(originals[host._cdata], host)
            return _view(originals[host._cdata], x)

        args, kwargs = tree_map_only(torch.Tensor, to_host, (args, kwargs))
        return tree_map_only(torch.Tensor, from_host, func(*args, **kwargs))


class _Stream:
    def __init__(self, handle=None):
        self.cuda_stream = ptxsim.create_stream() if handle is None else handle


def install():
    current = [_Stream(0)]

    @contextlib.contextmanager
    def use_stream(stream):
        current.append(stream)
        with ptxsim.count() as counts:
            yield
        current.pop()
        assert counts.streams == {stream.cuda_stream}

    stand_ins = {
        "_lazy_init": lambda: None,
        "_sleep": lambda cycles: None,
        "is_available": lambda: True,
        "get_device_capability": lambda device=None: (9, 0),
        "get_device_name": lambda device=None: "simulator",
        "synchronize": lambda device=None: ptxsim.call("cuCtxSynchronize"),
        "current_stream": lambda device=None: current[-1],
        "set_stream": lambda stream: current.append(stream),
        "stream": use_stream,
    }
    for name, stand_in in stand_ins.items():
        # This checks each call against the real signature.
        setattr(
            torch.cuda, name, mock.create_autospec(getattr(torch.cuda, name), side_effect=stand_in)
        )
    torch.cuda.Stream, torch.cuda.Event = _Stream, mock.create_autospec(torch.cuda.Event)
    torch.cuda.Event.return_value.elapsed_time.return_value = 1.0
    generator = torch.Generator
    torch.Generator = lambda device=None: generator()
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    torch.autograd.set_multithreading_enabled(False)
    torch.set_num_threads(1)
    _Operators().__enter__()
