"""The simulator as the device of gpu-check. Tensors stay on the CPU, and each has a mirror."""

import os
import time

import numpy as np
import torch

import ptxsim
import torch_on_ptxsim
from gpu_check.device import Device


def _view_storage(tensor):
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()


class SimulatedDevice(Device):
    def __init__(self):
        torch.set_num_threads(1)
        self.capability, self.name, self.torch_device = 90, "simulator", torch.device("cpu")
        self.stream = ptxsim.create_stream()
        self._mirrors = {}

    def get_address(self, tensor, *, is_input):
        host = _view_storage(tensor)
        mirror = ptxsim.to_device(host) if is_input else ptxsim.empty(host.shape, np.uint8)
        # Holding the tensor keeps its id from being reused.
        self._mirrors.setdefault(id(tensor), (tensor, []))[1].append(mirror)
        return mirror.ptr + tensor.storage_offset() * tensor.itemsize

    def allocate_pinned(self, size):
        return torch.from_numpy(ptxsim.pinned(size))

    def finish(self, written):
        ptxsim.call("cuStreamSynchronize", self.stream)
        for tensor in written:
            if id(tensor) in self._mirrors:
                _view_storage(tensor)[:] = self._mirrors[id(tensor)][1][-1].numpy()

    def time(self, function):
        """A simulated run yields no times."""
        function()
        return 1.0

    def measure_bandwidth(self):
        return 1.0


class TorchDevice(Device):
    """The real class, on PyTorch's CUDA tensors."""

    seconds_per_trial = 0

    def __init__(self):
        torch_on_ptxsim.install()
        super().__init__()
        self._filler = torch.ones(4, device=self.torch_device)


class CrashingDevice(SimulatedDevice):
    """Takes its process down when it meets an int8 tensor."""

    def get_address(self, tensor, *, is_input):
        if tensor.dtype == torch.int8:
            self.fail()
        return super().get_address(tensor, is_input=is_input)

    def fail(self):
        os._exit(7)


class HangingDevice(CrashingDevice):
    def fail(self):
        time.sleep(600)
