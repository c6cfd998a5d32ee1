// Similarities of rows to landmarks, and their weighted sums. landmarks.py gives the formulas.
//
// Along the first `n_ordered` coordinates a difference counts by its size, and along the others as 1.

#include "elementary.h"
#include "tables.h"

// The landmarks that are taken at once, so that a row's coordinates are loaded once for all of them.
#define BUNCH (GROUP / 2)

typedef struct {
    intp n_landmarks; // in whole bunches
    intp n_coordinates;
    intp n_ordered;
    const double *points;       // (n_landmarks, n_coordinates)
    const double *coefficients; // (n_landmarks, n_classes)
    // The rest serve the product form, and are NULL without it.
    const double *unlike; // (n_coordinates) the factor for a code that differs
    const intp *raised;   // (n_bunches, n_ordered) the coordinates where a landmark of the bunch is over 1
    const intp *n_raised; // (n_bunches)
} Landmarks;

// The tile holds the rows' coordinates, and then their weights.
INLINE void by_distance(const Landmarks *model, intp first, const strip *tile, strip similarities[BUNCH]) {
    intp width = model->n_coordinates;
    const double *points = model->points + first * width;
    const strip *weights = tile + width;
    strip distances[BUNCH];
    UNROLLED
    for (int l = 0; l < BUNCH; l++) distances[l] = broadcast(0.0);
    for (intp j = 0; j < model->n_ordered; j++) {
        UNROLLED
        for (int l = 0; l < BUNCH; l++)
            distances[l] += absolute(tile[j] - points[l * width + j]) * weights[j];
    }
    for (intp j = model->n_ordered; j < width; j++) {
        UNROLLED
        for (int l = 0; l < BUNCH; l++)
            distances[l] = where(tile[j] != points[l * width + j], distances[l] + weights[j], distances[l]);
    }
    UNROLLED
    for (int l = 0; l < BUNCH; l++) similarities[l] = strip_exp(-distances[l]);
}

// The tile's ordered coordinates are at least 1, so one where each landmark has 1 changes no product.
INLINE void by_product(const Landmarks *model, intp first, const strip *tile, strip products[BUNCH]) {
    intp width = model->n_coordinates;
    const double *points = model->points + first * width;
    const intp *raised = model->raised + first / BUNCH * model->n_ordered;
    UNROLLED
    for (int l = 0; l < BUNCH; l++) products[l] = broadcast(1.0);
    for (intp i = 0; i < model->n_raised[first / BUNCH]; i++) {
        intp j = raised[i];
        UNROLLED
        for (int l = 0; l < BUNCH; l++) products[l] *= minimum(tile[j], broadcast(points[l * width + j]));
    }
    for (intp j = model->n_ordered; j < width; j++) {
        UNROLLED
        for (int l = 0; l < BUNCH; l++)
            products[l] =
                where(tile[j] != points[l * width + j], products[l] * model->unlike[j], products[l]);
    }
}

// Write to `output` the similarities' sums (n_rows, n_classes), or without coefficients the similarities
// themselves. Scratch: a strip for each column of both tables, and a bunch more.
EXPORT void compare_with_landmarks(const Landmarks *landmarks, const Table *table, const Table *output,
                                   void *scratch) {
    const Landmarks model = *landmarks;
    intp n_classes = output->n_columns;
    strip *tile = aligned_strips(scratch);
    strip *results = tile + table->n_columns;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        read_tile(table, row, 0, table->n_columns, NULL, tile);
        for (intp k = 0; k < n_classes; k++) results[k] = broadcast(0.0);
        for (intp first = 0; first < model.n_landmarks; first += BUNCH) {
            strip similarities[BUNCH];
            if (model.unlike)
                by_product(&model, first, tile, similarities);
            else
                by_distance(&model, first, tile, similarities);
            if (!model.coefficients) {
                UNROLLED
                for (int l = 0; l < BUNCH; l++) results[first + l] = similarities[l];
                continue;
            }
            const double *coefficients = model.coefficients + first * n_classes;
            for (intp k = 0; k < n_classes; k++) {
                strip sum = results[k];
                UNROLLED
                for (int l = 0; l < BUNCH; l++) sum += similarities[l] * coefficients[l * n_classes + k];
                results[k] = sum;
            }
        }
        write_tile(output, row, results);
    }
}

// Replace each line of `values` (n_lines, n_values) by its heights on straight lines between its own knots
// (n_lines, n_knots). `slopes` is (n_lines, n_knots - 1), and `lowest` has the height at each first knot.
//
// Adding up every segment's rise is faster than searching for the right one.
EXPORT void interpolate(double *values, intp n_lines, intp n_values, const double *knots, intp n_knots,
                        const double *slopes, const double *lowest) {
    for (intp line = 0; line < n_lines; line++) {
        const double *own_knots = knots + line * n_knots;
        const double *own_slopes = slopes + line * (n_knots - 1);
        for (intp first = 0; first < n_values; first += WIDTH) {
            double *cells = values + line * n_values + first;
            intp count = min(WIDTH, n_values - first);
            double lanes[WIDTH];
            for (intp lane = 0; lane < WIDTH; lane++) lanes[lane] = lane < count ? cells[lane] : 0.0;
            strip x = *(strip *)lanes;
            strip height = where(x == x, broadcast(lowest[line]), x);
            for (intp i = 0; i + 1 < n_knots; i++) {
                strip clipped = minimum(broadcast(own_knots[i + 1]), maximum(broadcast(own_knots[i]), x));
                height += (clipped - own_knots[i]) * own_slopes[i];
            }
            *(strip *)lanes = height;
            for (intp lane = 0; lane < count; lane++) cells[lane] = lanes[lane];
        }
    }
}
