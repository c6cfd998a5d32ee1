// Cholesky's method, and the inverse of a lower triangle L.
//
// Both are forward substitution with L, on WIDTH right-hand sides at once. Rows of the matrix give rows of
// L, and columns of the identity give columns of its inverse. L is kept as a stack of tiles.

#include "products.h"
#include "tables.h"

typedef struct {
    strip *tiles;
    intp length; // of a tile: the size of L, in whole groups
} Lower;

// Scratch, for each function here: zeros for one more tile than L has.
static Lower lower_in(void *scratch, intp size) {
    return (Lower){aligned_strips(scratch), round_up(size, GROUP)};
}

INLINE strip *tile_at(Lower lower, intp row) { return lower.tiles + row / WIDTH * lower.length; }

INLINE const double *cell(Lower lower, intp row, intp column) {
    return (const double *)(tile_at(lower, row) + column) + row % WIDTH;
}

// From the strips `top` to `bottom`, in whole groups, subtract what the solved strips `first` to `last`
// explain.
static void subtract_solved(Lower lower, strip *sides, intp first, intp last, intp top, intp bottom) {
    for (intp start = first; start < last; start += DEPTH) {
        for (intp row = top; row < bottom; row += GROUP) {
            const double *factors = cell(lower, row, start);
            Upcoming next_tile = {(intp)factors + lower.length * 8 * WIDTH, 8 * WIDTH};
            Group sums = sum_products(sides + start, min(DEPTH, last - start), factors, WIDTH, next_tile);
            UNROLLED
            for (int j = 0; j < GROUP; j++) sides[row + j] -= sums.member[j];
        }
    }
}

// Strip j, less what the solved strips from `first` on explain. It must be called for each j in turn,
// since it does the work for a whole tile or group of strips when it meets the first of them.
INLINE strip unexplained(Lower lower, strip *sides, intp first, intp j) {
    intp top = j - j % WIDTH;
    intp group = j - j % GROUP;
    if (j == top)
        subtract_solved(lower, sides, first, top, top, min(top + WIDTH, lower.length));
    else if (j == group)
        subtract_solved(lower, sides, top, group, group, group + GROUP);
    strip rest = sides[j];
    for (intp i = group; i < j; i++) rest -= sides[i] * *cell(lower, j, i);
    return rest;
}

// Find the Cholesky factor of a square table, whose upper half is ignored. Returns whether every pivot was
// positive.
static bool factor(const Table *matrix, Lower lower) {
    for (intp top = 0; top < matrix->n_rows; top += WIDTH) {
        strip *tile = tile_at(lower, top);
        intp bottom = min(top + WIDTH, matrix->n_rows);
        read_tile(matrix, top, 0, bottom, NULL, tile);
        for (intp j = 0; j < bottom; j++) {
            tile[j] = unexplained(lower, tile, 0, j);
            double pivot = *cell(lower, j, j);
            if (j >= top) {
                if (!(pivot > 0)) return false;
                pivot = __builtin_sqrt(pivot);
            }
            tile[j] /= pivot;
        }
    }
    return true;
}

// Write `scale` times the inverse of L to the lower half of a (size, size) matrix.
static void invert(Lower lower, intp size, double scale, double *inverse) {
    strip *sides = tile_at(lower, round_up(size, WIDTH));
    for (intp left = 0; left < size; left += WIDTH) {
        for (intp j = left; j < size; j++) sides[j] = broadcast(0.0);
        for (intp lane = 0; lane < min(WIDTH, size - left); lane++)
            ((double *)&sides[left + lane])[lane] = scale;
        for (intp j = left; j < size; j++) {
            sides[j] = unexplained(lower, sides, left, j) / *cell(lower, j, j);
            double *cells = inverse + j * size + left;
            if (j >= left + WIDTH)
                *(strip *)cells = sides[j];
            else
                for (intp lane = 0; lane <= j - left; lane++) cells[lane] = ((double *)&sides[j])[lane];
        }
    }
}

// The inverse of the lower half of a square table.
EXPORT void invert_triangle(const Table *triangle, void *scratch, double *inverse) {
    intp size = triangle->n_rows;
    Lower lower = lower_in(scratch, size);
    for (intp top = 0; top < size; top += WIDTH)
        read_tile(triangle, top, 0, min(top + WIDTH, size), NULL, tile_at(lower, top));
    invert(lower, size, 1.0, inverse);
}

// `scale` times the inverse of the Cholesky factor. Returns whether there is one.
EXPORT intp invert_cholesky(const Table *matrix, void *scratch, double *inverse, double scale) {
    Lower lower = lower_in(scratch, matrix->n_rows);
    if (!factor(matrix, lower)) return false;
    invert(lower, matrix->n_rows, scale, inverse);
    return true;
}

// Solve L z = x for each row x of `vectors`, and write z to `solved` and the diagonal of L to `diagonal`.
// Returns whether the Cholesky factor L exists.
EXPORT intp solve_cholesky(const Table *matrix, void *scratch, const Table *vectors, const Table *solved,
                           double *diagonal) {
    intp size = matrix->n_rows;
    Lower lower = lower_in(scratch, size);
    if (!factor(matrix, lower)) return false;
    for (intp j = 0; j < size; j++) diagonal[j] = *cell(lower, j, j);
    strip *sides = tile_at(lower, round_up(size, WIDTH));
    for (intp row = 0; row < vectors->n_rows; row += WIDTH) {
        read_tile(vectors, row, 0, size, NULL, sides);
        for (intp j = 0; j < size; j++) sides[j] = unexplained(lower, sides, 0, j) / diagonal[j];
        write_tile(solved, row, sides);
    }
    return true;
}
