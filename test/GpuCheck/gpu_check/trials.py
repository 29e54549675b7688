"""The list of cases, and how one is run at one shape."""

import statistics
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from . import attention, contractions, convolutions, embeddings, optimizers, rows
from .abi import Argument, Call, KernelError, Library
from .case import Bench, Case, Shape, Trial

CASES = [
    *contractions.CASES,
    *convolutions.CASES,
    *rows.CASES,
    *attention.CASES,
    *embeddings.CASES,
    *optimizers.CASES,
]


@dataclass
class Outcome:
    case: str
    shape: Shape
    # Empty if the kernel is right.
    fault: str = ""
    # The worst error, as a share of its bound.
    error: float | None = None
    seconds: float | None = None
    peer_seconds: float | None = None
    # The median of the peer's time over ours.
    ratio: float | None = None
    target: float | None = None
    operations: int = 0
    traffic: int = 0
    copy_target: float | None = None
    # Why PyTorch could not do the same work, which is no fault of the kernel's.
    peer_fault: str = ""


def _get_bits(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1).view(torch.uint8)


def _time(outcome: Outcome, trial: Trial, call: Call, library: Library) -> None:
    """Alternates the two sides, after a first call of each."""
    sides: list[Callable[[], object]] = [call.start]
    library.device.time(call.start)
    try:
        library.device.time(trial.peer)
        sides.append(trial.peer)
    except (RuntimeError, AttributeError) as error:
        outcome.peer_fault = str(error).partition("\n")[0] or type(error).__name__
    rounds: list[list[float]] = []
    end = time.monotonic() + library.device.seconds_per_trial
    while len(rounds) < 3 or (len(rounds) < 100 and time.monotonic() < end):
        rounds.append([library.device.time(side) for side in sides])
    outcome.seconds = statistics.median(times[0] for times in rounds)
    if not outcome.peer_fault:
        outcome.peer_seconds = statistics.median(peer for _, peer in rounds)
        outcome.ratio = statistics.median(peer / own for own, peer in rounds)


def _is_refused(library: Library, name: str, arguments: Sequence[Argument]) -> bool:
    """Whether the host and the device tell of the same failure."""
    messages = []
    for defers in (False, True):
        call = Call(library, name, arguments)
        if defers:
            call.defer_reports()
        try:
            call.finish()
        except KernelError as error:
            messages.append(str(error))
    return len(messages) == 2 and messages[0] == messages[1]


def run_trial(library: Library, case: Case, shape: Shape, *, timed: bool) -> Outcome:
    outcome = Outcome(case.name, shape, target=case.targets.get(shape))
    outcome.copy_target = case.copy_targets.get(shape)
    trial = case.make_trial(Bench(library, zlib.crc32(f"{case.name}{shape}".encode())), *shape)
    first = Call(library, case.name, trial.arguments)
    results = first.finish()
    errors = [e.measure(result) for e, result in zip(trial.expected, results, strict=True)]
    outcome.error = max(errors)
    if outcome.error > 1:
        outcome.fault = f"output {errors.index(outcome.error)} is wrong"
        return outcome

    # With another fill, equal bits also show that every byte was written.
    call = Call(library, case.name, trial.arguments, fill=0x55)
    call.use_workspace()
    call.defer_reports()
    if not all(map(torch.equal, map(_get_bits, results), map(_get_bits, call.finish()))):
        outcome.fault = "a second run, with a workspace, gave other bits"
    elif not sum(first.warnings) == sum(call.warnings) == trial.warnings:
        outcome.fault = f"it counts the warnings {first.warnings}, and deferred {call.warnings}"
    elif trial.bad_arguments and not _is_refused(library, case.name, trial.bad_arguments):
        outcome.fault = "bad input is not refused alike with and without a wait"
    if outcome.fault:
        return outcome

    tensors = [x for x in [*trial.arguments, *results] if isinstance(x, Tensor)]
    outcome.traffic = trial.traffic or sum(tensor.nbytes for tensor in tensors)
    outcome.operations = trial.operations
    if timed:
        _time(outcome, trial, call, library)
    return outcome
