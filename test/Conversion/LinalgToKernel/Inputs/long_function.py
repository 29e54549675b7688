"""Prints a function of many elementwise ops. Usage: long_function.py halves|gap <ops>"""

import sys


def add(result, a, b):
    print(f"%v{result} = linalg.add ins(%v{a}, %v{b} : !t, !t) outs(%out : !t) -> !t")


kind, count = sys.argv[1], int(sys.argv[2])
print("!t = tensor<3x8xf32>\nfunc.func @f(%v0: !t, %c: i1) -> !t {\n%out = tensor.empty() : !t")
if kind == "halves":
    # Each op also reads the value half as far along.
    for i in range(1, count + 1):
        add(i, i - 1, i // 2)
else:
    # Two ops that could fuse, with `count` others between them.
    add(1, 0, 0)
    print('cf.assert %c, "between"\n' * count)
    add(count, 1, 1)
print(f"return %v{count} : !t\n}}")
