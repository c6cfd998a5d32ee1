// Gaussian scores and posteriors of a block of rows, a tile at a time. scores.py gives the formulas.
//
// Each `score_` function returns the number of rows that it flagged. No product is skipped for a zero
// weight, so a cell that is not finite always reaches the scores, and flags its row.

#include "elementary.h"
#include "products.h"
#include "tables.h"

// What becomes of the scores.
typedef struct {
    Table scores;          // (n_rows, n_classes)
    Table distances;       // the same shape, or no rows if the squared distances are not wanted
    bool *flags;           // (n_rows)
    const double *offsets; // (n_classes), or NULL for zeros
    const double *slopes;  // (n_classes), or NULL if the scores are the distances themselves
    const double *rates;   // (n_classes) for Student's classes, or NULL for normal ones
    double limit;          // on the size of a row's largest score
    bool normalise;        // whether to take the softmax
} Output;

// Replace a tile's scores by their softmax. Returns the sum that it divided by.
INLINE strip normalise(strip *scores, intp n_classes, strip largest) {
    for (intp k = 0; k < n_classes; k++) scores[k] = strip_exp(scores[k] - largest);
    // Kahan's sum, or thousands of small shares would be rounded away beside the largest.
    strip total = broadcast(0.0);
    strip excess = broadcast(0.0);
    for (intp k = 0; k < n_classes; k++) {
        strip addend = scores[k] - excess;
        strip sum = total + addend;
        excess = (sum - total) - addend;
        total = sum;
    }
    strip scale = 1.0 / total;
    for (intp k = 0; k < n_classes; k++) scores[k] *= scale;
    return total;
}

// Add the offsets to a tile's scores, normalise them if asked, write them and flag their rows.
static intp finish_scores(strip *scores, intp row, const Output *output, bool allow_minus_infinity) {
    intp n_classes = output->scores.n_columns;
    const double *offsets = output->offsets;
    strip largest = broadcast(-__builtin_inf());
    strip poison = broadcast(0.0); // Zero times anything that is not finite turns it to NaN.
    for (intp k = 0; k < n_classes; k++) {
        if (!allow_minus_infinity) poison += scores[k] * 0.0;
        if (offsets) scores[k] += offsets[k];
        largest = maximum(scores[k], largest);
    }
    if (output->normalise) poison += normalise(scores, n_classes, largest) * 0.0;
    write_tile(&output->scores, row, scores);

    double sizes[WIDTH];
    *(strip *)sizes = absolute(largest + poison);
    bool *restrict flags = output->flags + row;
    double limit = output->limit;
    intp height = min(WIDTH, output->scores.n_rows - row);
    intp n_flagged = 0;
    for (intp i = 0; i < height; i++) {
        flags[i] = !(sizes[i] <= limit);
        n_flagged += flags[i];
    }
    return n_flagged;
}

// Turn a tile's squared distances into scores, and finish those.
static intp finish_distances(strip *distances, intp row, const Output *output) {
    intp n_classes = output->scores.n_columns;
    const double *slopes = output->slopes;
    const double *rates = output->rates;
    if (output->distances.n_rows) write_tile(&output->distances, row, distances);
    for (intp k = 0; k < n_classes; k++) {
        if (rates) distances[k] = strip_log1p(distances[k] * rates[k]);
        if (slopes) distances[k] *= -slopes[k];
    }
    return finish_scores(distances, row, output, false);
}

// The table holds the scores themselves. Scratch: n_classes strips.
EXPORT intp score_given(const Table *table, const Output *output, void *scratch) {
    strip *scores = aligned_strips(scratch);
    intp n_flagged = 0;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        read_tile(table, row, 0, table->n_columns, NULL, scores);
        n_flagged += finish_scores(scores, row, output, true);
    }
    return n_flagged;
}

// `weights` is (n_groups, n_features, GROUP): the classes' weights, interleaved a group at a time.
// The `n_empty` columns in `empty` must hold NaN. Scratch: DEPTH + n_classes strips, in whole groups.
EXPORT intp score_linear(const Table *table, const Output *output, void *scratch, const double *centre,
                         const double *weights, const intp *empty, intp n_empty) {
    intp n_features = table->n_columns;
    intp n_groups = divide_up(output->scores.n_columns, GROUP);
    strip *tile = aligned_strips(scratch);
    strip *scores = tile + DEPTH;
    // The next tile's rows are prefetched evenly over this tile's products.
    bool is_row_major = table->column_step < table->row_step;
    intp pace = is_row_major ? divide_up(WIDTH * table->column_step, n_groups) : 0;

    intp n_flagged = 0;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        Upcoming upcoming = {cell_address(table, row + WIDTH, 0), pace};
        for (intp start = 0; start < n_features; start += DEPTH) {
            intp depth = min(DEPTH, n_features - start);
            read_tile(table, row, start, depth, centre, tile);
            for (intp i = 0; i < n_empty; i++) {
                intp j = empty[i] - start;
                // NaN and values change places, which flags a row that has a value here.
                if (0 <= j && j < depth)
                    tile[j] = where(tile[j] != tile[j], broadcast(0.0), broadcast(__builtin_nan("")));
            }
            for (intp group = 0; group < n_groups; group++) {
                const double *factors = weights + (group * n_features + start) * GROUP;
                Group sums = sum_products(tile, depth, factors, GROUP, upcoming);
                if (start) add_to_group(&sums, scores + group * GROUP);
                store_group(scores + group * GROUP, &sums);
                upcoming.address += depth * pace;
            }
        }
        n_flagged += finish_scores(scores, row, output, false);
    }
    return n_flagged;
}

// `means` is (n_classes, n_features), and `whiteners` has a row for each class or one for all.
// Scratch: DEPTH + n_classes strips.
EXPORT intp score_diagonal(const Table *table, const Output *output, void *scratch, const double *means,
                           const double *whiteners, intp n_whiteners) {
    intp n_features = table->n_columns;
    intp n_classes = output->scores.n_columns;
    strip *tile = aligned_strips(scratch);
    strip *distances = tile + DEPTH;

    intp n_flagged = 0;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        for (intp start = 0; start < n_features; start += DEPTH) {
            intp depth = min(DEPTH, n_features - start);
            read_tile(table, row, start, depth, NULL, tile);
            for (intp k = 0; k < n_classes; k++) {
                const double *mean = means + k * n_features + start;
                const double *whitener = whiteners + min(k, n_whiteners - 1) * n_features + start;
                strip distance = broadcast(0.0);
                for (intp j = 0; j < depth; j++) {
                    strip white = (tile[j] - mean[j]) * whitener[j];
                    distance += white * white;
                }
                if (start) distance += distances[k];
                distances[k] = distance;
            }
        }
        n_flagged += finish_distances(distances, row, output);
    }
    return n_flagged;
}

// A packed triangle holds a lower triangular matrix a group of rows at a time, interleaved, and each
// group only as far as its diagonal. Zeros pad it to whole groups. This is where a group starts.
INLINE intp packed_start(intp group) { return GROUP * GROUP * (group * (group + 1) / 2); }

// Pack (count, size, size) matrices into `packed`, which holds zeros.
EXPORT void pack_triangles(const double *matrices, intp count, intp size, double *packed) {
    for (intp k = 0; k < count; k++) {
        double *triangle = packed + k * packed_start(divide_up(size, GROUP));
        for (intp row = 0; row < size; row++) {
            const double *cells = matrices + (k * size + row) * size;
            double *own = triangle + packed_start(row / GROUP) + row % GROUP;
            for (intp column = 0; column <= row; column++) own[column * GROUP] = cells[column];
        }
    }
}

// Multiply a group of a packed triangle's rows by up to DEPTH columns, which are those from `start` on.
// `white` has the sums over the columns before. Returns whether this reached the diagonal.
INLINE bool whiten_group(const strip *centred, intp start, const double *triangle, intp group,
                         const strip *white, Group *sums) {
    intp depth = min(DEPTH, group * GROUP - start);
    const double *factors = triangle + packed_start(group) + start * GROUP;
    Upcoming next_group = {(intp)factors + 8 * GROUP * GROUP * (group + 1), 8 * GROUP};
    *sums = sum_products(centred, depth, factors, GROUP, next_group);
    if (start) add_to_group(sums, white + group * GROUP);
    if (depth == DEPTH) return false;

    // The corner on the diagonal is half zeros.
    UNROLLED
    for (int i = 0; i < GROUP; i++) {
        UNROLLED
        for (int j = i; j < GROUP; j++)
            sums->member[j] += centred[depth + i] * factors[(depth + i) * GROUP + j];
    }
    return true;
}

INLINE void pad_to_whole_groups(strip *strips, intp count) {
    for (intp j = count; j % GROUP; j++) strips[j] = broadcast(0.0);
}

// |triangle (tile - mean)|^2. `centred` and `white` are scratch.
INLINE strip squared_distance(const strip *tile, intp n_features, const double *mean, const double *triangle,
                              strip *centred, strip *white) {
    strip distance = broadcast(0.0);
    for (intp start = 0; start < n_features; start += DEPTH) {
        intp depth = min(DEPTH, n_features - start);
        for (intp j = 0; j < depth; j++) centred[j] = tile[start + j] - mean[start + j];
        pad_to_whole_groups(centred, depth);
        for (intp group = start / GROUP; group * GROUP < n_features; group++) {
            Group sums;
            if (whiten_group(centred, start, triangle, group, white, &sums)) {
                strip squares = broadcast(0.0);
                UNROLLED
                for (int j = 0; j < GROUP; j++) squares += sums.member[j] * sums.member[j];
                distance += squares;
            } else {
                store_group(white + group * GROUP, &sums);
            }
        }
    }
    return distance;
}

// `means` is (n_classes, n_features), and `triangles` has a packed whitener for each class.
// A `batch` of tiles goes through each class in turn, so that its whitener is fetched once for all of them.
// Scratch: DEPTH + n_features strips in whole groups, and n_features + n_classes for each tile of a batch.
EXPORT intp score_triangular(const Table *table, const Output *output, void *scratch, const double *means,
                             const double *triangles, intp batch) {
    intp n_features = table->n_columns;
    intp n_classes = output->scores.n_columns;
    intp triangle_size = packed_start(divide_up(n_features, GROUP));
    strip *centred = aligned_strips(scratch);
    strip *white = centred + DEPTH;
    strip *tiles = white + round_up(n_features, GROUP);
    strip *distances = tiles + batch * n_features;

    intp n_flagged = 0;
    for (intp row = 0; row < table->n_rows; row += batch * WIDTH) {
        intp n_tiles = min(batch, divide_up(table->n_rows - row, WIDTH));
        for (intp t = 0; t < n_tiles; t++)
            read_tile(table, row + t * WIDTH, 0, n_features, NULL, tiles + t * n_features);
        for (intp k = 0; k < n_classes; k++) {
            const double *mean = means + k * n_features;
            const double *triangle = triangles + k * triangle_size;
            for (intp t = 0; t < n_tiles; t++) {
                const strip *tile = tiles + t * n_features;
                distances[t * n_classes + k] =
                    squared_distance(tile, n_features, mean, triangle, centred, white);
            }
        }
        for (intp t = 0; t < n_tiles; t++)
            n_flagged += finish_distances(distances + t * n_classes, row + t * WIDTH, output);
    }
    return n_flagged;
}

// Whiten each tile once, by one packed triangle, and measure it from the whitened means. Those `positions`
// are interleaved as the linear weights are. Scratch: DEPTH + n_features + n_classes strips, in whole groups.
EXPORT intp score_shared(const Table *table, const Output *output, void *scratch, const double *centre,
                         const double *triangle, const double *positions) {
    intp n_features = table->n_columns;
    intp n_classes = output->scores.n_columns;
    strip *tile = aligned_strips(scratch);
    strip *white = tile + DEPTH;
    strip *distances = white + round_up(n_features, GROUP);

    intp n_flagged = 0;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        for (intp start = 0; start < n_features; start += DEPTH) {
            intp depth = min(DEPTH, n_features - start);
            read_tile(table, row, start, depth, centre, tile);
            pad_to_whole_groups(tile, depth);
            for (intp group = start / GROUP; group * GROUP < n_features; group++) {
                Group sums;
                whiten_group(tile, start, triangle, group, white, &sums);
                store_group(white + group * GROUP, &sums);
            }
        }
        for (intp first = 0; first < n_classes; first += GROUP) {
            const double *points = positions + first * n_features;
            Group sums;
            UNROLLED
            for (int k = 0; k < GROUP; k++) sums.member[k] = broadcast(0.0);
            for (intp j = 0; j < n_features; j++) {
                UNROLLED
                for (int k = 0; k < GROUP; k++) {
                    strip difference = white[j] - points[j * GROUP + k];
                    sums.member[k] += difference * difference;
                }
            }
            store_group(distances + first, &sums);
        }
        n_flagged += finish_distances(distances, row, output);
    }
    return n_flagged;
}
