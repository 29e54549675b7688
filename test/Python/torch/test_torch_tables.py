"""The table-batched module against a list of PyTorch's bags and its optimizers."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.library import opcheck

import mp_mlir as mp
import mp_mlir.torch as mpt
from torch_modules import assert_equal, draw_bags, fill, integers, traces, widen

LR = 0.25


def make_bags(rng, mode="sum"):
    """The last shares the table of the first."""
    first = nn.EmbeddingBag(6, 5, mode=mode, padding_idx=2)
    second = nn.EmbeddingBag(9, 16, mode=mode, include_last_offset=True)
    return fill(rng, nn.ModuleList([first, second, first]))


def draw_lists(rng, samples=7):
    (a, starts), (b, ends) = draw_bags(rng, 6, samples), draw_bags(rng, 9, samples)
    indices = [a, b, torch.from_numpy(rng.integers(0, 6, (samples, 2)))]
    return indices, [starts[:-1], ends, None]


def look_up(bags, indices, offsets, weights=(None,) * 3):
    features = zip(bags, indices, offsets, weights, strict=True)
    return torch.cat([bag(*batch) for bag, *batch in features], 1)


def assert_same_tables(ours, theirs):
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for mine, exact in zip(ours.state_dict().values(), theirs.state_dict().values(), strict=True):
        assert_equal(mine, exact)


def train_both(rng, call, theirs, samples=7):
    """One weighted step of SGD."""
    indices, offsets = draw_lists(rng, samples)
    weights = [integers(rng, *x.shape).requires_grad_() for x in indices[:2]]
    wide = [w.detach().double().requires_grad_() for w in weights]
    output, exact = (
        call(indices, offsets, [*weights, None]),
        look_up(theirs, indices, offsets, [*wide, None]),
    )
    assert_equal(output, exact)
    grad = integers(rng, *output.shape)
    theirs.zero_grad()
    output.backward(grad)
    exact.backward(grad.double())
    torch.optim.SGD(theirs.parameters(), LR).step()
    for mine, other in zip(weights, wide, strict=True):
        assert_equal(mine.grad, other.grad)


@pytest.mark.parametrize("backend", [None, "mp"])
def test_training(rng, backend):
    torch.compiler.reset()
    bags = make_bags(rng)
    ours, theirs = mpt.EmbeddingTables(bags, optimizer=mp.SGD(LR)), widen(bags)
    call = torch.compile(ours, backend=backend, fullgraph=True, dynamic=True) if backend else ours
    for samples in (7, 12):
        train_both(rng, call, theirs, samples)
        assert_same_tables(ours, theirs)


@pytest.mark.parametrize("backend", [None, "aot_eager", "mp"])
def test_each_use_is_a_step_and_nothing_is_copied(backend):
    torch.compiler.reset()
    bags = [nn.EmbeddingBag.from_pretrained(torch.zeros(2**16, 4), freeze=False, mode="sum")]
    tables = mpt.EmbeddingTables(bags, optimizer=mp.SGD(1))

    def twice(*batch):
        return (tables(*batch) + tables(*batch)).sum()

    call = torch.compile(twice, backend=backend, fullgraph=True) if backend else twice
    batch = torch.tensor([3]), torch.tensor([0, 1])
    call(*batch).backward()
    tables.optimizer.param_groups[0]["lr"] = 4
    with (
        torch.compiler.set_stance("fail_on_recompile"),
        torch.profiler.profile(profile_memory=True, acc_events=True) as profile,
    ):
        call(*batch).backward()
    assert tables[0].weight[3].tolist() == [-10] * 4
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 2**16


def test_adagrad_follows_pytorch_under_a_scheduler(rng):
    bags = make_bags(rng, "mean")
    ours, theirs = mpt.EmbeddingTables(bags, optimizer=mp.Adagrad(LR)), widen(bags)
    optimizers = [ours.optimizer, torch.optim.Adagrad(theirs.parameters(), LR, eps=1e-8)]
    schedulers = [torch.optim.lr_scheduler.ExponentialLR(each, 0.5) for each in optimizers]
    for _ in range(3):
        batch, grad = draw_lists(rng), torch.from_numpy(rng.random((7, 26)))
        with torch.autocast("cpu"):
            ours(*batch).backward(grad.float())
        look_up(theirs, *batch).backward(grad)
        for each in (*optimizers, *schedulers):
            each.step()
        theirs.zero_grad()
    for t in range(3):
        # Three steps of a few roundings each, on values up to 4.
        torch.testing.assert_close(ours[t].weight.double(), theirs[t].weight, rtol=0, atol=2.0**-19)


@pytest.mark.parametrize("backend", [None, "mp"])
def test_bags_of_fixed_sizes(rng, backend):
    torch.compiler.reset()
    bags = make_bags(rng)
    ours = mpt.EmbeddingTables(bags).share_memory()
    assert all(table.weight.is_shared() for table in ours)
    call = torch.compile(ours, backend=backend, fullgraph=True, dynamic=True) if backend else ours
    indices = [torch.from_numpy(rng.integers(0, 6, (7, size))) for size in (3, 1, 4)]
    assert_equal(call(indices), look_up(bags, indices, [None] * 3))


def test_tables_that_are_not_trained(rng):
    bags = make_bags(rng)
    frozen = mpt.EmbeddingTables(bags, optimizer=mp.SGD(LR)).requires_grad_(False)
    for ours in (frozen, mpt.EmbeddingTables(bags)):
        train_both(rng, ours, widen(bags))
        assert_same_tables(ours, bags)
        assert not ours(*draw_lists(rng)).requires_grad


def test_weights_cannot_be_differentiated_after_another_update(rng):
    tables = mpt.EmbeddingTables(make_bags(rng), optimizer=mp.SGD(LR))
    indices, offsets = draw_lists(rng)
    stale = tables(indices, offsets, [None, None, torch.ones(7, 2, requires_grad=True)])
    tables(indices, offsets).sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.sum().backward()


def test_state_dicts_go_both_ways(rng):
    bags = nn.ModuleDict({"user": nn.EmbeddingBag(6, 5), "item": nn.EmbeddingBag(9, 2)})
    ours = nn.Sequential(mpt.EmbeddingTables(bags, optimizer=mp.Adam(LR), dtype=torch.float16))
    theirs = fill(rng, nn.Sequential(bags))
    ours.load_state_dict(theirs.state_dict(), assign=True)
    assert_equal(ours[0]([torch.tensor([[4]])] * 2)[0, :5], bags["user"].weight[4])
    ours[0]["item"].weight.add_(1)
    theirs.load_state_dict(ours.state_dict())
    assert_same_tables(ours, theirs)
    with pytest.raises(
        RuntimeError, match=r"(?s)Missing.*0.item.weight.*Unexpected.*0.x.*mismatch"
    ):
        ours.load_state_dict({"0.user.weight": torch.ones(2), "0.x.weight": torch.ones(2)})


def load_into_a_new_one(tables):
    with torch.device("meta"):
        first, second = (
            nn.EmbeddingBag(6, 5, padding_idx=2),
            nn.EmbeddingBag(9, 16, include_last_offset=True),
        )
    new = mpt.EmbeddingTables([first, second, first], optimizer=mp.Adagrad(9))
    new.load_state_dict(tables.state_dict())
    new.optimizer.load_state_dict(tables.optimizer.state_dict())
    return new


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t)), load_into_a_new_one]
)
def test_resumed_training_has_the_same_bits(rng, duplicate):
    tables = mpt.EmbeddingTables(make_bags(rng, "mean"), optimizer=mp.Adagrad(LR))
    tables(*draw_lists(rng)).sum().backward()
    resumed, batch = duplicate(tables), draw_lists(rng)
    for each in (tables, resumed):
        each(*batch).square().sum().backward()
    assert_same_tables(resumed, tables)
    assert resumed.optimizer.state_dict()["step"] == 2


def test_a_wrong_optimizer_state_changes_nothing(rng):
    optimizer = mpt.EmbeddingTables(make_bags(rng), optimizer=mp.Adagrad(LR)).optimizer
    for damage, message in [
        (lambda state: state["state"].pop("1"), "lacks '1'"),
        (lambda state: state["state"]["1"].update(adagrad_m=torch.ones(2)), "must have shape"),
        (lambda state: state["param_groups"][0].update(eps=-1), "eps must be"),
    ]:
        state = copy.deepcopy(optimizer.state_dict())
        state["state"]["0"]["adagrad_m"] += 1
        state["param_groups"][0]["lr"] = 9
        damage(state)
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(state)
        assert not optimizer.state_dict()["state"]["0"]["adagrad_m"].any()
        assert optimizer.param_groups[0]["lr"] == LR


def test_half_converts_the_tables_and_keeps_the_state(rng):
    bags = make_bags(rng)
    ours, theirs = mpt.EmbeddingTables(bags, optimizer=mp.SGD(LR)), widen(bags)
    train_both(rng, ours, theirs)
    train_both(rng, ours.half(), theirs)
    assert ours[2].weight.dtype == torch.float16
    assert_same_tables(ours, theirs)
    assert ours.optimizer.state_dict()["step"] == 2


def test_bags_on_the_meta_device_are_drawn():
    def draw(seed):
        torch.manual_seed(seed)
        bags = [nn.EmbeddingBag(1000, 16, padding_idx=3, device="meta") for _ in range(2)]
        return [table.weight for table in mpt.EmbeddingTables(bags)]

    first, second = draw(0)
    assert abs(first.std() - 1) < 0.03
    assert not first[3].any()
    assert torch.equal(first, draw(0)[0])
    assert not torch.equal(first, draw(1)[0])
    assert not torch.equal(first, second)


@traces
def test_opcheck(rng):
    tables = mpt.EmbeddingTables(make_bags(rng), optimizer=mp.SGD(0))
    indices, offsets = draw_bags(rng, 6, 6, lengths=[2, 4])
    weights, grad, handle = (
        integers(rng, len(indices)),
        integers(rng, 2, 26),
        tables.optimizer._handle,
    )
    batch, padding = (tables._flat, tables._layout, tables._features, indices, offsets), [2, -1, 2]
    opcheck(torch.ops.mp.update_embedding_tables, (grad, indices, offsets, weights, handle))
    opcheck(
        torch.ops.mp.embedding_tables_weights_backward, (grad, *batch, weights, padding, "error")
    )
    rest = (tables.anchor, handle, padding, 26, "sum", "error", torch.float32)
    opcheck(torch.ops.mp.embedding_tables, (*batch, weights.requires_grad_(), *rest))


Bag, Tables, ONE = nn.EmbeddingBag, mpt.EmbeddingTables, torch.tensor([1])
MISTAKES = {
    "at least one EmbeddingBag": lambda: Tables([]),
    "bags must be a list or a dict": lambda: Tables(Bag(2, 2)),
    "bag 0 must be an EmbeddingBag, but is Tensor": lambda: Tables([torch.ones(2, 2)]),
    "mode of bag 0 must be 'sum' or 'mean'": lambda: Tables([Bag(2, 2, mode="max")]),
    "attribute 'optimizer' already exists": lambda: Tables({"optimizer": Bag(2, 2)}),
    "bag 0 has a max_norm": lambda: Tables([Bag(2, 2, max_norm=1)]),
    "bag '1' must have the mode of bag '0'": lambda: Tables([Bag(2, 2), Bag(2, 2, mode="sum")]),
    "must have the dtype of": lambda: Tables([Bag(2, 2), Bag(2, 2).half()]),
    "must have the requires_grad of": lambda: Tables(
        [Bag(2, 2), Bag(2, 2).requires_grad_(False)], optimizer=mp.SGD(1)
    ),
    "padding_idx needs bounds 'error'": lambda: Tables([Bag(2, 2, padding_idx=0)], bounds="warn"),
    "out_dtype must be a torch.dtype": lambda: Tables([Bag(2, 2)], out_dtype="f16"),
    "optimizer must be mp.SGD": lambda: Tables([Bag(2, 2)], optimizer=torch.optim.SGD),
    "an entry for each of 1 features": lambda: Tables([Bag(2, 2)])([ONE, ONE]),
    "of feature 1 must be tensors of i32 or i64": lambda: Tables([Bag(2, 2)] * 2)(
        [ONE, ONE], [ONE * 0, ONE / 2]
    ),
    "offsets and any weights must be tensors": lambda: Tables([Bag(2, 2)])(ONE),
    r"as many bags, but they have \[1, 2\]": lambda: Tables([Bag(2, 2)] * 2)(
        [ONE[None], torch.tensor([[0], [1]])]
    ),
    "offsets of each feature must start at 0": lambda: Tables([Bag(2, 2)] * 2)(
        [ONE, ONE], [ONE * 0, ONE]
    ),
    "index 2 at position 1 of feature 1": lambda: Tables([Bag(2, 2, padding_idx=1)] * 2)(
        [ONE[None], ONE[None] * 2]
    ),
    "no longer exists": lambda: (
        Tables([Bag(2, 2)], optimizer=mp.SGD(1))([ONE[None]]).sum().backward()
    ),
    "trains only its tables": lambda: Tables(
        [Bag(2, 2)], optimizer=mp.SGD(1)
    ).optimizer.add_param_group({}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises(
        (TypeError, ValueError, LookupError, RuntimeError, ReferenceError), match=message
    ):
        MISTAKES[message]()


@pytest.mark.parametrize("base", [torch.amp.GradScaler, type("Own", (torch.amp.GradScaler,), {})])
def test_a_grad_scaler_is_refused_before_any_update(rng, base):
    theirs = make_bags(rng)
    tables = mpt.EmbeddingTables(theirs, optimizer=mp.SGD(LR))
    theirs, disabled = widen(theirs), base("cpu", enabled=False)
    train_both(rng, lambda *batch: disabled.scale(tables(*batch)), theirs)

    scaler = base("cpu")
    with pytest.raises(RuntimeError, match="a GradScaler is enabled"):
        scaler.scale(tables(*draw_lists(rng)).sum()).backward()
    assert_same_tables(tables, theirs)

    tables.optimizer.allow_grad_scaler = True
    train_both(rng, tables, theirs)
    tables.optimizer.allow_grad_scaler = False
    scaler.cycle = scaler
    del scaler
    train_both(rng, tables, theirs)
    assert_same_tables(tables, theirs)
