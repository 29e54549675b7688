"""The steps of generated graphs that take the general path: scans, folds and guarded reads."""

from generators.linalg_nests import Access, along, whole
from generators.linalg_steps import LinalgSteps


class OrderedSteps(LinalgSteps):
    def _scan(self, x):
        """A running result along any loop, which may be wider than what is stored."""
        x = self._raise_rank(x, 1)
        reduced = [int(self._rng.integers(len(x.dims)))]
        carried = self._total(self._pick_acc(x.dtype), x.dims, reduced)
        each = whole(self._dest(self._vary_type(x.dtype), x.dims))
        is_inclusive = self._flip(0.8)

        def compute(given, old):
            step = self._combine_into(old[1], self._convert(given[0], old[1].dtype))
            return [self._convert(step if is_inclusive else old[1], old[0].dtype), step]

        results = self._generic(x.dims, [whole(x)], [each, carried], compute, reduced)
        return results[self._flip(0.15)]

    def _fold(self, x):
        """A reduction with any body, or one that selects by any test."""
        x = self._raise_rank(x, 1)
        reduced = self._shuffle(range(len(x.dims)))[: 1 + self._flip(0.25)]
        reduced = [len(x.dims) - 1] if self._flip() else reduced
        selects = self._flip(0.6)

        def compute(given, old):
            new = self._compute(given + ([] if selects else old), x.dtype)
            if not selects:
                return [new]
            return [self._select(self._compare(new, old[0]), *self._shuffle([new, old[0]]))]

        total = self._total(x.dtype, x.dims, reduced)
        return self._generic(x.dims, [whole(x)], [total], compute, reduced)[0]

    def _reduce_gathered(self, x):
        """A reduction of elements that its body reads, at positions that it computes."""
        if not x.dims or not self._has_elements(x):
            return self._elementwise(x)
        reduced = [i for i in range(len(x.dims)) if self._flip()] or [0]
        total = self._total(self._pick_acc(x.dtype), x.dims, reduced)

        def compute(_, old):
            return [self._combine_into(old[0], self._convert(self._extract(x), old[0].dtype))]

        return self._generic(x.dims, [whole(x)], [total], compute, reduced)[0]

    def _read_where_inside(self, x):
        """A branch that neighbours take differently, around a read that only some may make."""
        x = self._raise_rank(x, 1)
        axis, factor = int(self._rng.integers(len(x.dims))), self._pick([1, 1, 1, -1, 2, 3])
        offset = self._pick([-2, -1, 1, 5])

        def compute(*_):
            position = [get() for _, get in self._positions]
            scaled = self._apply("arith.muli", position[axis], self._constant("index", factor))
            position[axis] = self._apply("arith.addi", scaled, self._constant("index", offset))
            size = self._as_index(self._size(x.dims[axis]))
            inside, other = self._compare(position[axis], size, "ult"), self._term(x.dtype)
            with self._region() as taken:
                self._yield([self._extract(x, position)])
            result = self._add_scalar(x.dtype)
            self._lines += [
                f"{result.name} = scf.if {inside.name} -> ({x.dtype}) {{",
                *taken,
                f"}} else {{ scf.yield {self._operands([other])} }}",
            ]
            return [result]

        return self._generic(x.dims, [], [whole(self._dest(x.dtype, x.dims))], compute)[0]

    def _normalize_blocks(self, x):
        """As in a group norm: reductions over the last dimensions, each of which meets x again."""
        x = self._raise_rank(x, 3)
        rank = len(x.dims)
        reduced = list(range(rank - 2 - self._flip(0.2), rank))
        for _ in range(1 + self._flip()):
            loops = [None if i in reduced else i for i in range(rank)]
            total = Access(
                self._initial(x.dtype, [1 if i is None else x.dims[i] for i in loops]), along(loops)
            )
            (y,) = self._generic(
                x.dims,
                [whole(x)],
                [total],
                lambda given, old: [self._combine_into(old[0], given[0])],
                reduced,
            )
            x = self._elementwise(x, inputs=[whole(x), Access(y, total.position)])
            if len(x.dims) != rank:
                break
        return x
