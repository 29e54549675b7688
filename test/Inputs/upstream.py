"""Writes functions of upstream ops, and holds the interpreter to results from NumPy."""

import numpy as np
from capi import accept, reject
from harness import function, tensor_type


def element_of(array):
    kind, bits = array.dtype.kind, 8 * array.itemsize
    return "i1" if kind == "b" else f"{'f' if kind == 'f' else 'i'}{bits}"


def type_of(array):
    """A NumPy scalar is a scalar, and an array of any rank a tensor."""
    element = element_of(array)
    return tensor_type(array.shape, element) if isinstance(array, np.ndarray) else element


def write(body, arguments, results):
    """@f, in whose `body` `!a` is the type of the argument `%a`, and `!r0` that of `%0`."""
    types = {name: type_of(x) for name, x in arguments.items()}
    result_types = [type_of(x) for x in results]
    aliases = types | {f"r{i}": type_ for i, type_ in enumerate(result_types)}
    header = "".join(f"!{name} = {type_}\n" for name, type_ in aliases.items())
    return header + function(types, result_types, body)


def call(body, arguments, results):
    arrays = [[np.asarray(x) for x in group] for group in (arguments.values(), results)]
    return write(body, arguments, results), *arrays


def admits(body, *results, target="x86-64-v3", **arguments):
    accept(*call(body, arguments, results), target=target)


def refuses(body, *results, message="differs from the reference", target="x86-64-v3", **arguments):
    reject(message, *call(body, arguments, results), target=target)


def nudge(array, position, steps):
    """`array` with one element moved by `steps` of its last bit, or made a number if it is NaN."""
    moved = np.array(array, order="C")
    flat = moved.reshape(-1)
    if moved.dtype.kind == "b":
        flat[position] ^= True
    elif moved.dtype.kind == "f" and not np.isfinite(flat[position]):
        flat[position] = 0
    else:
        flat.view(f"u{moved.itemsize}")[position : position + 1] += steps
    return moved if isinstance(array, np.ndarray) else moved[()]


def gives(body, *results, slack=0, **arguments):
    """`results` pass, but not with their first or last element off by over `slack` last bits."""
    admits(body, *results, **arguments)
    for i, result in enumerate(results):
        for position in {0, result.size - 1} if result.size else ():
            wrong = nudge(result, position, slack + 1)
            refuses(body, *results[:i], wrong, *results[i + 1 :], **arguments)


def generic(maps, iterators, inputs, outputs, body, results="%0"):
    """A linalg.generic. `inputs` and `outputs` map values to types, and `p` is a parallel loop."""
    loops = ", ".join("ijkl"[: len(iterators)])
    spelled = ", ".join(f"affine_map<({loops}) -> ({m})>" for m in maps)
    kinds = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in iterators)
    ins, outs = (f"{', '.join(group)} : {', '.join(group.values())}" for group in (inputs, outputs))
    return (
        f"{results} = linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}} "
        f"{f'ins({ins}) ' if inputs else ''}outs({outs}) {{\n{body}\n}}"
        f" -> ({', '.join(outputs.values())})\n"
    )
