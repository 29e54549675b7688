"""Times two sides in alternating turns, so that a drifting machine slows both alike."""

import contextlib
import functools
import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch

import mp_mlir as mp

from . import machine
from .suite import Arithmetic, Measurement, Settings, is_at_limit
from .worker import Call, Host, Worker, get_worker, take_turn

Value = TypeVar("Value")

_PAIRS = 9
_MIN_TURN_SECONDS = 0.004


@dataclass(frozen=True)
class Peer:
    name: str
    make: Callable[[], Call]
    """Sets the peer up for `torch.get_num_threads()` threads, and returns the call to time.

    It is pickled, and runs in the library's process.
    """
    library: str | None = "PyTorch"
    """Peers of one library share a process. None is for mp itself, which runs in this one."""
    pieces: Sequence[Callable[[], Call]] = ()
    """Like `make`, for growing parts of the work. A peer that loses on one is not run in full."""


def bind(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Callable[[], Call]:
    """Returns `make` for a peer that needs no setting up."""
    return functools.partial(functools.partial, function, *arguments, **keywords)


def count_copies(rows: int, weight_bytes: int) -> int:
    """Returns how many copies of the weights a product with that many rows should go through.

    A GEMV is bound by reading them, and in a model the other layers evict them between calls.
    Weights too small for a layer stay in the cache.
    """
    if rows > 8 or weight_bytes < 2**18:
        return 1
    return -(-machine.count_uncached_bytes() // weight_bytes)


def rotate(make: Callable[[], Callable[[], Value]], copies: int) -> Callable[[], Value]:
    """Returns a call that goes round several results of `make`, each with weights of its own."""
    if copies == 1:
        return make()
    calls = [make() for _ in range(copies)]
    for call in calls:
        call()
    cycle = itertools.cycle(calls)
    return lambda: next(cycle)()


class _Loaded(NamedTuple):
    name: str
    host: Host | Worker
    slots: range
    """Where the host has its pieces, and then the whole."""

    def take_turn(self, seconds: float) -> float:
        return self.host.take_turn(self.slots[-1], seconds)

    def is_hopeless(self, rival_seconds: float) -> bool:
        # Twice, because a first call may set things up.
        return any(
            all(self.host.time(slot) > 3 * rival_seconds + 1e-3 for _ in range(2))
            for slot in self.slots
        )


@contextlib.contextmanager
def _load(peers: Sequence[Peer], threads: int, copies: int) -> Iterator[list[_Loaded]]:
    libraries = {peer.library for peer in peers}
    hosts = {name: get_worker(name, threads) if name else Host() for name in libraries}
    makers: dict[str | None, list[Callable[[], Call]]] = {name: [] for name in libraries}
    loaded = []
    for peer in peers:
        held = makers[peer.library]
        first = len(held)
        held += [*peer.pieces, functools.partial(rotate, peer.make, copies)]
        loaded.append(_Loaded(peer.name, hosts[peer.library], range(first, len(held))))
    with contextlib.ExitStack() as stack:
        for name, host in hosts.items():
            host.load(makers[name])
            stack.callback(host.unload)
        yield loaded


def _find_contenders(peers: Sequence[_Loaded]) -> list[_Loaded]:
    first, *others = peers
    seconds = min(first.host.time(first.slots[-1]) for _ in range(2))
    return [first, *(peer for peer in others if not peer.is_hopeless(seconds))]


def _choose(peers: Sequence[_Loaded], turn_seconds: float) -> _Loaded:
    if len(peers) == 1:
        return peers[0]
    rounds = [[peer.take_turn(turn_seconds) for peer in peers] for _ in range(3)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    return peers[medians.index(min(medians))]


def compare(
    ours: Callable[[], Value],
    peers: Sequence[Peer],
    verify: Callable[[Value], None],
    settings: Settings,
    *,
    footprint: int,
    flops: int = 0,
    arithmetic: Arithmetic = "f32",
    copies: int = 1,
    from_memory: bool = False,
    verify_peer: Callable[[Any], float | None] | None = None,
) -> Iterator[Measurement]:
    """Checks our result and times it against the fastest peer, on each thread count.

    The first peer must be one that is never very slow. `footprint` counts the bytes of one call's
    operands and result. Each peer rotates through `copies`, as `ours` must. `from_memory` says
    that the calls miss the caches by other means. `verify_peer` may return the share of a peer's
    outputs that are wrong.
    """
    turn_seconds = max(settings.seconds / (2 * _PAIRS), _MIN_TURN_SECONDS)
    from_memory |= copies > 1
    for threads in settings.threads:
        torch.set_num_threads(threads)
        mp.set_num_threads(threads)
        verify(ours())
        with _load(peers, threads, copies) as loaded:
            contenders = _find_contenders(loaded)
            wrong = {
                peer.name: verify_peer(peer.host.run(peer.slots[-1]))
                for peer in contenders
                if verify_peer
            }
            peer = _choose(contenders, turn_seconds / 2)
            pairs = [
                (take_turn(ours, turn_seconds), peer.take_turn(turn_seconds)) for _ in range(_PAIRS)
            ]
        seconds = statistics.median(mine for mine, _ in pairs)
        work = flops, arithmetic, footprint, from_memory, threads
        least, limit = machine.find_limit(*work)
        if is_at_limit(least / seconds, limit):
            # A probe that ran while the machine was busy must not excuse a row.
            machine.probe_again()
            least, limit = machine.find_limit(*work)
        yield Measurement(
            threads=threads,
            seconds=seconds,
            peer=peer.name,
            peer_seconds=statistics.median(theirs for _, theirs in pairs),
            ratio=statistics.median(theirs / mine for mine, theirs in pairs),
            share=least / seconds,
            limit=limit,
            flops=flops,
            peer_wrong=wrong.get(peer.name),
        )
