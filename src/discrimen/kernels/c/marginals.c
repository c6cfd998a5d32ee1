// Distances and log-determinants of rows with missing values, from those of the rows with the values filled
// in. marginals.py gives the formulas.
//
// Each row lacks columns of its own, but lacks them under every class. So here the lanes of a strip are
// classes, and the rows are taken one at a time.

#define ONE_REGISTER_STRIPS
#include "elementary.h"
#include "tables.h"

// So many pivots can be multiplied without underflow, unless one is too small to be trusted anyway.
#define PIVOTS_PER_LOG 8

// With a precision for each class, an array of shape (...) is really (n_groups, ..., WIDTH), with a group of
// WIDTH classes side by side.
typedef struct {
    intp is_shared;
    intp n_classes;
    intp most_missing;
    double cancellation;         // how many times a distance the numbers that were subtracted may be
    const double *fill;          // (n_features) plain: what stood in for the missing values
    const double *origins;       // (n_features) each class's mean, or `fill` if the precision is shared
    const double *scales;        // (n_features) the roots of the precision's diagonal
    const double *log_diagonals; // (n_features) the logs of that diagonal
    const double *precisions;    // (n_features, n_features) scaled to a unit diagonal
    const strip *mean_gradients; // (n_groups, n_features) if shared: the precision times (mean - fill)
} Model;

// One row, and the scratch to solve for it.
typedef struct {
    intp n_features;
    intp n_missing;
    intp *missing;     // (n_features) the columns that it lacks
    double *cells;     // (n_features) with those filled in
    strip *residuals;  // (n_features)
    strip *gradients;  // (most_missing) b
    strip *reciprocal; // (most_missing) one over each pivot
    strip *triangle;   // U without its unit diagonal, row after row
} Row;

EXPORT intp register_lanes(void) { return WIDTH; }

// Element `at` of one of the model's arrays of `size` elements, for each class of a group.
INLINE strip element(const double *array, bool is_shared, intp group, intp size, intp at) {
    return is_shared ? broadcast(array[at]) : ((const strip *)array)[group * size + at];
}

INLINE strip *row_of(strip *triangle, intp i) { return triangle + i * (i - 1) / 2; }

// b = (P r)_M.
INLINE void find_gradients(const Model *model, bool is_shared, intp group, const Row *row) {
    intp p = row->n_features;
    for (intp j = 0; j < p; j++) {
        strip residual = row->cells[j] - element(model->origins, is_shared, group, p, j);
        row->residuals[j] = residual * element(model->scales, is_shared, group, p, j);
    }
    for (intp i = 0; i < row->n_missing; i++) {
        intp start = row->missing[i] * p;
        // Two sums, so that neither waits for its own last addition.
        strip even = broadcast(0.0);
        strip odd = broadcast(0.0);
        for (intp j = 0; j < p; j += 2) {
            even += row->residuals[j] * element(model->precisions, is_shared, group, p * p, start + j);
            if (j + 1 < p)
                odd += row->residuals[j + 1] *
                       element(model->precisions, is_shared, group, p * p, start + j + 1);
        }
        row->gradients[i] = even + odd;
    }
}

// Find a unit lower triangle U and pivots D with inverse(P_MM) = U' inverse(D) U, adding one missing column
// at a time. Returns log|P_MM|, and sets `inflation` to the mean of that inverse's diagonal.
INLINE strip invert_block(const Model *model, bool is_shared, intp group, const Row *row, strip *inflation) {
    intp p = row->n_features;
    strip log_determinant = broadcast(0.0);
    strip product = broadcast(1.0);
    strip trace = broadcast(0.0);
    for (intp i = 0; i < row->n_missing; i++) {
        intp start = row->missing[i] * p;
        strip *border = row->residuals; // They have been used.
        strip *own = row_of(row->triangle, i);
        for (intp j = 0; j < i; j++)
            border[j] = element(model->precisions, is_shared, group, p * p, start + row->missing[j]);

        strip pivot = element(model->precisions, is_shared, group, p * p, start + row->missing[i]);
        for (intp j = 0; j < i; j++) {
            const strip *earlier = row_of(row->triangle, j);
            strip along = border[j];
            for (intp l = 0; l < j; l++) along += earlier[l] * border[l];
            strip coefficient = along * row->reciprocal[j];
            pivot -= along * coefficient;
            for (intp l = 0; l < j; l++) own[l] -= coefficient * earlier[l];
            own[j] = -coefficient;
        }
        row->reciprocal[i] = where(pivot > 0.0, 1.0 / pivot, broadcast(__builtin_nan("")));

        strip squares = broadcast(1.0);
        for (intp j = 0; j < i; j++) squares += own[j] * own[j];
        trace += squares * row->reciprocal[i];
        log_determinant += element(model->log_diagonals, is_shared, group, p, row->missing[i]);
        product *= pivot;
        if ((i + 1) % PIVOTS_PER_LOG == 0 || i + 1 == row->n_missing) {
            log_determinant += corrected_log(product, broadcast(0.0));
            product = broadcast(1.0);
        }
    }
    *inflation = trace / (double)row->n_missing;
    return log_determinant;
}

// b' inverse(P_MM) b.
INLINE strip explained_by(const strip *gradients, const Row *row) {
    strip explained = broadcast(0.0);
    for (intp i = 0; i < row->n_missing; i++) {
        const strip *own = row_of(row->triangle, i);
        strip along = gradients[i];
        for (intp j = 0; j < i; j++) along += own[j] * gradients[j];
        explained += along * along * row->reciprocal[i];
    }
    return explained;
}

// Subtract from a group's squared distances. One that this leaves too few digits becomes NaN.
INLINE void subtract(const Model *model, intp group, strip explained, strip inflation, double *squared) {
    for (intp lane = 0; lane < min(WIDTH, model->n_classes - group * WIDTH); lane++) {
        double whole = squared[group * WIDTH + lane];
        double rest = whole - explained[lane];
        bool is_trusted = whole * inflation[lane] < model->cancellation * (rest + 1.0);
        squared[group * WIDTH + lane] = is_trusted ? rest : __builtin_nan("");
    }
}

static void solve_shared(const Model *model, const Row *row, double *squared, double *log_determinant) {
    strip inflation;
    find_gradients(model, true, 0, row);
    *log_determinant += invert_block(model, true, 0, row, &inflation)[0];
    for (intp group = 0; group * WIDTH < model->n_classes; group++) {
        const strip *of_means = model->mean_gradients + group * row->n_features;
        strip *gradients = row->residuals;
        for (intp i = 0; i < row->n_missing; i++)
            gradients[i] = row->gradients[i] - of_means[row->missing[i]];
        subtract(model, group, explained_by(gradients, row), inflation, squared);
    }
}

static void solve_each(const Model *model, const Row *row, double *squared, double *log_determinants) {
    for (intp group = 0; group * WIDTH < model->n_classes; group++) {
        strip inflation;
        find_gradients(model, false, group, row);
        strip growth = invert_block(model, false, group, row, &inflation);
        subtract(model, group, explained_by(row->gradients, row), inflation, squared);
        for (intp lane = 0; lane < min(WIDTH, model->n_classes - group * WIDTH); lane++)
            log_determinants[group * WIDTH + lane] += growth[lane];
    }
}

// Amend `squared` (n_rows, n_classes) and `log_determinants` (n_rows, 1 or n_classes). A row that lacks more
// than `most_missing` columns gets NaN. Scratch, in these strips: 3 n_features + m (m + 3) / 2 for that most.
EXPORT void integrate_missing(const Model *model, const Table *table, void *scratch, double *squared,
                              double *log_determinants) {
    intp p = table->n_columns;
    Row row = {.n_features = p, .residuals = aligned_strips(scratch)};
    row.cells = (double *)(row.residuals + p);
    row.missing = (intp *)(row.residuals + 2 * p);
    row.gradients = row.residuals + 3 * p;
    row.reciprocal = row.gradients + model->most_missing;
    row.triangle = row.reciprocal + model->most_missing;

    for (intp i = 0; i < table->n_rows; i++) {
        read_cells(table, cell_address(table, i, 0), table->column_step, p, row.cells);
        row.n_missing = 0;
        for (intp j = 0; j < p; j++) {
            row.missing[row.n_missing] = j;
            row.n_missing += row.cells[j] != row.cells[j];
        }
        if (row.n_missing == 0) continue;
        for (intp j = 0; j < row.n_missing; j++) row.cells[row.missing[j]] = model->fill[row.missing[j]];

        double *own_squared = squared + i * model->n_classes;
        if (row.n_missing > model->most_missing) {
            own_squared[0] = __builtin_nan("");
        } else if (model->is_shared) {
            solve_shared(model, &row, own_squared, log_determinants + i);
        } else {
            solve_each(model, &row, own_squared, log_determinants + i * model->n_classes);
        }
    }
}
