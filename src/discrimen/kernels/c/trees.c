// Sums of trees over binned inputs. classifier/trees.py explains the arrays.
//
// Bins and leaves are bytes, so a split moves a few registers' worth of rows at once and never branches.

#include "strips.h"

// A tile here is four registers of rows. trees.py allows for the largest.
#define TILE_ROWS (32 * LANES)
// As a cut it moves no row, and so pads a small tree.
#define LAST_BIN 255

typedef uint8_t bytes __attribute__((vector_size(TILE_ROWS), aligned(1), may_alias));

typedef struct {
    intp n_inputs;
    intp n_trees;
    intp most_splits;
    const intp *classes;   // (n_trees)
    const uint8_t *leaves; // (n_trees, most_splits)
    const intp *inputs;    // (n_trees, most_splits)
    const uint8_t *cuts;   // (n_trees, most_splits)
    const double *values;  // (n_trees, most_splits + 1)
} Forest;

// The number of ascending edges below each value.
//
// This is a binary search whose steps do not depend on the value, so no branch is mispredicted. WIDTH
// values take each step together, so that none waits for its own last comparison.
INLINE void count_below(const double *values, intp count, const double *edges, intp n_edges, intp *below) {
    for (intp i = 0; i < count; i++) below[i] = 0;
    for (intp left = n_edges; left > 0; left /= 2) {
        intp step = (left + 1) / 2;
        for (intp i = 0; i < count; i++) below[i] += edges[below[i] + step - 1] < values[i] ? step : 0;
    }
}

// For `inputs` (n_inputs, n_rows) and `edges` (n_inputs, n_edges), fill `bins` (n_inputs, n_rows) with one
// more than the number of edges below each value, or 0 for NaN.
EXPORT void find_bins(const double *inputs, intp n_inputs, intp n_rows, const double *edges, intp n_edges,
                      uint8_t *bins) {
    for (intp j = 0; j < n_inputs; j++) {
        for (intp first = 0; first < n_rows; first += WIDTH) {
            const double *values = inputs + j * n_rows + first;
            intp count = min(WIDTH, n_rows - first);
            intp below[WIDTH];
            if (count == WIDTH)
                count_below(values, WIDTH, edges + j * n_edges, n_edges, below); // unrolled
            else
                count_below(values, count, edges + j * n_edges, n_edges, below);
            for (intp i = 0; i < count; i++)
                bins[j * n_rows + first + i] = values[i] == values[i] ? (uint8_t)(below[i] + 1) : 0;
        }
    }
}

// Add the trees' values to `sums` (n_classes, n_rows), for the rows `start` to `stop` of `bins`
// (n_inputs, n_rows). Scratch: a tile's bytes for each input, and for its mirror.
EXPORT void sum_trees(const Forest *model, const uint8_t *bins, intp n_rows, intp start, intp stop,
                      void *scratch, double *sums) {
    const Forest forest = *model;
    bytes *tile = (bytes *)aligned_strips(scratch);
    for (intp first = start; first < stop; first += TILE_ROWS) {
        intp height = min(TILE_ROWS, stop - first);
        for (intp j = 0; j < forest.n_inputs; j++) {
            tile[j] = (bytes){0};
            for (intp i = 0; i < height; i++) ((uint8_t *)&tile[j])[i] = bins[j * n_rows + first + i];
            tile[forest.n_inputs + j] = -tile[j];
        }
        for (intp tree = 0; tree < forest.n_trees; tree++) {
            intp n_splits = forest.most_splits;
            while (n_splits > 0 && forest.cuts[tree * forest.most_splits + n_splits - 1] == LAST_BIN)
                n_splits--;
            bytes leaf = {0};
            for (intp split = 0; split < n_splits; split++) {
                intp at = tree * forest.most_splits + split;
                bytes moves =
                    (bytes)((leaf == forest.leaves[at]) & (tile[forest.inputs[at]] > forest.cuts[at]));
                leaf = (leaf & ~moves) | (moves & (uint8_t)(split + 1));
            }
            uint8_t leaf_of_row[TILE_ROWS];
            *(bytes *)leaf_of_row = leaf;
            const double *restrict values = forest.values + tree * (forest.most_splits + 1);
            double *restrict totals = sums + forest.classes[tree] * n_rows + first;
            for (intp i = 0; i < height; i++) totals[i] += values[leaf_of_row[i]];
        }
    }
}
