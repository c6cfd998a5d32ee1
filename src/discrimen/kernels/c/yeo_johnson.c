// The Yeo-Johnson transform of a table. power.py gives the formula.

#include "elementary.h"
#include "tables.h"

// A value that would overflow becomes this.
#define HUGE_VALUE 1e300
#define LOG_OF_HUGE 700.0

// Each of `centres`, `scales` and `exponents` has an element for each column. Scratch: DEPTH strips.
EXPORT void transform_powers(const Table *table, const Table *output, void *scratch, const double *centres,
                             const double *scales, const double *exponents) {
    strip *tile = aligned_strips(scratch);
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        for (intp start = 0; start < table->n_columns; start += DEPTH) {
            intp depth = min(DEPTH, table->n_columns - start);
            read_tile(table, row, start, depth, centres, tile);
            for (intp j = 0; j < depth; j++) {
                strip standard = tile[j] / scales[start + j];
                strip_bits is_negative = standard < 0.0;
                strip power = where(is_negative, broadcast(2.0 - exponents[start + j]),
                                    broadcast(exponents[start + j]));
                strip log_size = strip_log1p(minimum(broadcast(__DBL_MAX__), absolute(standard)));
                strip size = strip_expm1(minimum(broadcast(LOG_OF_HUGE), power * log_size)) / power;
                size = minimum(broadcast(HUGE_VALUE), size);
                tile[j] = where(is_negative, -size, size);
            }
            Table part = *output;
            part.address = cell_address(output, 0, start);
            part.n_columns = depth;
            write_tile(&part, row, tile);
        }
    }
}
