"""Several threads on one set of tables.

Each step adds 1 to every weight, so all weights are equal unless a step is seen half done.
"""

import copy
import os
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import mp_mlir as mp
import mp_mlir.torch as mpt

ROWS, WIDTH = 2000, 64
GRAD = -np.ones((ROWS, WIDTH), np.float32)
BATCH = np.arange(ROWS), np.arange(ROWS + 1)


@pytest.fixture
def tables():
    mp.set_num_threads(1)
    return mp.EmbeddingTables([np.zeros_like(GRAD)], optimizer=mp.SGD(1))


def repeat(step, threads, times):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: step(), range(times)))


@contextmanager
def training(step):
    """Takes steps on another thread."""
    step()
    stop = threading.Event()

    def train():
        while not stop.is_set():
            step()

    with ThreadPoolExecutor(1) as pool:
        trainer = pool.submit(train)
        try:
            yield
        finally:
            stop.set()
        trainer.result()


def test_no_update_is_lost(tables):
    repeat(lambda: tables.backward(GRAD, *BATCH), threads=4, times=800)
    assert tables.step == 800
    assert (tables.tables[0] == 800).all()


def test_a_lookup_sees_whole_steps(tables):
    flat = np.zeros(ROWS * WIDTH, np.float32)
    trained = mp.EmbeddingTables.from_buffer(flat, [GRAD.shape], optimizer=mp.SGD(1))
    served = mp.EmbeddingTables.from_buffer(flat, [GRAD.shape])
    with training(lambda: trained.backward(GRAD, *BATCH)):
        for _ in range(150):
            assert np.ptp(trained.forward(*BATCH)) == np.ptp(served.forward(*BATCH)) == 0


@pytest.mark.parametrize(
    "save",
    [
        mp.EmbeddingTables.state_dict,
        lambda tables: pickle.loads(pickle.dumps(tables)).state_dict(),
        lambda tables: copy.deepcopy(tables).state_dict(),
    ],
    ids=["state_dict", "pickle", "deepcopy"],
)
def test_a_copy_has_whole_steps(tables, save):
    with training(lambda: tables.backward(GRAD, *BATCH)):
        for _ in range(100):
            state = save(tables)
            assert (state["tables.0"] == state["step"]).all()
        assert np.shares_memory(copy.copy(tables).tables[0], tables.tables[0])


def test_a_state_is_loaded_between_steps(tables):
    start = tables.state_dict()
    with training(lambda: tables.backward(GRAD, *BATCH)):
        for _ in range(100):
            tables.load_state_dict(start)
            state = tables.state_dict()
            assert (state["tables.0"] == state["step"]).all()


def test_a_forked_child_has_whole_steps_and_can_go_on(tables):
    with training(lambda: tables.backward(GRAD, *BATCH)), warnings.catch_warnings(action="ignore"):
        for _ in range(10):
            if not (child := os.fork()):
                try:
                    tables.backward(GRAD, *BATCH)
                    os._exit(int((tables.tables[0] != tables.step).any()))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0


def test_only_a_conflict_waits(tables):
    other = copy.deepcopy(tables)
    with ThreadPoolExecutor(2) as pool:
        with tables._lock(writes=False):
            assert not pool.submit(tables.forward, *BATCH).result(120).any()
            pool.submit(other.backward, GRAD, *BATCH).result(120)
            update = pool.submit(tables.backward, GRAD, *BATCH)
            with pytest.raises(TimeoutError):
                update.result(0.1)
        update.result(120)
    assert tables.step == 1


def test_the_module():
    mp.set_num_threads(1)
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.zeros(GRAD.shape), freeze=False)
    module = mpt.EmbeddingTables([bag], optimizer=mp.SGD(1))
    grad, *batch = map(torch.from_numpy, (GRAD, *BATCH))

    def step(module=module):
        pooled = module(*batch)
        assert pooled.min() == pooled.max()
        pooled.backward(grad)

    repeat(step, threads=4, times=200)
    assert (module[0].weight == 200).all()
    with training(step):
        twins = [copy.deepcopy(module) for _ in range(10)]
    for twin in twins:
        step(twin)
        assert (twin(*batch) == twin.optimizer.state_dict()["step"]).all()
