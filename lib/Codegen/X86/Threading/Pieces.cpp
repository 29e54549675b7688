#include "Pieces.h"

using namespace mlir;
using namespace mlir::mp;

Pieces::Pieces(const LoopGroup &rows, Index columns,
               std::optional<int64_t> granule)
    : rows(rows), columns(columns), granule(granule.value_or(0)),
      perRow(granule ? max(ceilDiv(columns, *granule), 1)
                     : columns.getEmitter().index(1)) {}

void Pieces::forEachRow(Span own, const Point &origin,
                        function_ref<void(const Point &, Span)> body) const {
  Emitter &e = columns.getEmitter();
  auto emitRow = [&](const Point &start, Index row) {
    if (perRow.getConstant() == 1)
      return body(start, {e.index(0), columns});
    Index first = row * perRow;
    body(start, {max(own.begin - first, 0) * granule,
                 min((own.end - first) * granule, columns)});
  };
  Span numbers = {own.begin / perRow, ceilDiv(own.end, perRow)};
  if (rows.loops.size() < 2)
    return e.loop(numbers.begin, numbers.end, 1,
                  [&](Index row) { emitRow(rows.place(origin, row), row); });

  // Finding a row's place takes divisions, which cost more than a short row.
  Index height = max(rows.sizes.back(), 1);
  e.loop(numbers.begin / height, ceilDiv(numbers.end, height), 1,
         [&](Index run) {
           Index top = run * height;
           Point start = rows.place(origin, top);
           e.loop(max(numbers.begin - top, 0), min(numbers.end - top, height),
                  1, [&](Index i) {
                    start[rows.loops.back()] = i;
                    emitRow(start, top + i);
                  });
         });
}
