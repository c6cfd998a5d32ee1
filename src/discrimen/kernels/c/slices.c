// Scatter matrices, Cholesky's method and solves for WIDTH small problems at once, one in each lane.
//
// A strip here is one cell of WIDTH slices, so the loops are those that a textbook gives for one matrix.
// A lane whose matrix is not positive definite fills with NaN, and disturbs no other.

#include "strips.h"

// Products are summed for TALL by BROAD pairs of lines at once, which is as many as the registers hold.
#define TALL 2
#define BROAD (GROUP / TALL)

// As `_Stack` in slices.py. The three matrices have a line for each feature, and then lines of zeros up to
// a whole group. Only the lower halves of the square ones are used.
typedef struct {
    const strip *numbers; // (n_rows, n_features)
    intp n_features;
    strip *centred; // one class's rows, transposed
    intp centred_step;
    strip *scatter; // of that class
    strip *pooled;  // a sum of scatters, and then its factor
    intp step;      // between the lines of those two
} Stack;

typedef struct {
    strip sum[TALL][BROAD];
} Products;

// The dot products of TALL lines with BROAD others. Lines are `step` strips apart.
INLINE Products dot_products(const strip *tall, const strip *broad, intp step, intp length) {
    Products products;
    UNROLLED
    for (int k = 0; k < GROUP; k++) products.sum[k / BROAD][k % BROAD] = broadcast(0.0);
    for (intp m = 0; m < length; m++) {
        UNROLLED
        for (int k = 0; k < GROUP; k++)
            products.sum[k / BROAD][k % BROAD] += tall[k / BROAD * step + m] * broad[k % BROAD * step + m];
    }
    return products;
}

// Copy some rows to `centred`, less their mean. Going by way of the first row makes a constant exactly zero.
static void centre(const Stack *stack, const intp *rows, intp n_rows, strip *mean) {
    const strip *first = stack->numbers + rows[0] * stack->n_features;
    for (intp i = 0; i < n_rows; i++) {
        const strip *row = stack->numbers + rows[i] * stack->n_features;
        for (intp j = 0; j < stack->n_features; j++)
            stack->centred[j * stack->centred_step + i] = row[j] - first[j];
    }
    for (intp j = 0; j < stack->n_features; j++) {
        strip *line = stack->centred + j * stack->centred_step;
        strip sum = broadcast(0.0);
        for (intp i = 0; i < n_rows; i++) sum += line[i];
        strip shift = sum / (double)n_rows;
        for (intp i = 0; i < n_rows; i++) line[i] -= shift;
        mean[j] = first[j] + shift;
    }
}

// The lower half of the scatter of the centred rows.
static void multiply(const Stack *stack, intp n_rows) {
    intp step = stack->centred_step;
    for (intp left = 0; left < stack->n_features; left += BROAD) {
        for (intp top = left; top < stack->n_features; top += TALL) {
            Products products =
                dot_products(stack->centred + top * step, stack->centred + left * step, step, n_rows);
            UNROLLED
            for (int k = 0; k < GROUP; k++)
                stack->scatter[(top + k / BROAD) * stack->step + left + k % BROAD] =
                    products.sum[k / BROAD][k % BROAD];
        }
    }
}

// Find the scatter of some rows. Write their mean, the scatter's diagonal, and two sums that leave constant
// features out: the squared norm of their correlations, and the fourth powers of their standardised lengths.
//
// `sums` has room for those two, and then scratch for one strip for each feature and each row.
EXPORT void scatter_slices(const Stack *stack, const intp *rows, intp n_rows, strip *mean, strip *squares,
                           strip *sums) {
    centre(stack, rows, n_rows, mean);
    multiply(stack, n_rows);

    strip *inverses = sums + 2;
    strip *lengths = inverses + stack->n_features;
    strip squared_norm = broadcast(0.0);
    for (intp i = 0; i < n_rows; i++) lengths[i] = broadcast(0.0);
    for (intp j = 0; j < stack->n_features; j++) {
        const strip *line = stack->scatter + j * stack->step;
        squares[j] = line[j];
        strip inverse = where(line[j] > 0.0, 1.0 / line[j], broadcast(0.0));
        inverses[j] = inverse;

        strip off_diagonal = broadcast(0.0);
        for (intp m = 0; m < j; m++) off_diagonal += line[m] * line[m] * inverses[m];
        squared_norm += (2.0 * off_diagonal + line[j]) * inverse;

        const strip *centred = stack->centred + j * stack->centred_step;
        for (intp i = 0; i < n_rows; i++) lengths[i] += centred[i] * centred[i] * inverse;
    }
    strip fourth_powers = broadcast(0.0);
    for (intp i = 0; i < n_rows; i++) fourth_powers += lengths[i] * lengths[i];
    sums[0] = squared_norm;
    sums[1] = fourth_powers * (double)n_rows * (double)n_rows;
}

// Add a multiple of the latest scatter to the pooled one, or start that anew.
EXPORT void pool_scatter(const Stack *stack, const strip *multiple, intp is_first) {
    for (intp i = 0; i < stack->n_features; i++) {
        const strip *line = stack->scatter + i * stack->step;
        strip *pooled = stack->pooled + i * stack->step;
        if (is_first)
            for (intp j = 0; j <= i; j++) pooled[j] = *multiple * line[j];
        else
            for (intp j = 0; j <= i; j++) pooled[j] += *multiple * line[j];
    }
}

INLINE strip inverse_root(strip x) {
    for (int lane = 0; lane < WIDTH; lane++) x[lane] = __builtin_sqrt(x[lane]);
    return 1.0 / x;
}

// Add a ridge to the pooled scatter, and replace it by its Cholesky factor L, with the diagonal inverted.
// BROAD columns are found at a time, so that most of the work is dot products of finished lines.
EXPORT void factor_slices(const Stack *stack, const strip *ridge) {
    intp size = stack->n_features;
    intp step = stack->step;
    strip *lower = stack->pooled;
    for (intp left = 0; left < size; left += BROAD) {
        for (intp top = left; top < size; top += TALL) {
            Products products = dot_products(lower + top * step, lower + left * step, step, left);
            UNROLLED
            for (int k = 0; k < GROUP; k++)
                lower[(top + k / BROAD) * step + left + k % BROAD] -= products.sum[k / BROAD][k % BROAD];
        }
        for (intp j = left; j < min(left + BROAD, size); j++) {
            strip *own = lower + j * step;
            strip pivot = own[j] + ridge[j];
            for (intp m = left; m < j; m++) pivot -= own[m] * own[m];
            strip inverse = inverse_root(pivot);
            own[j] = inverse;
            for (intp i = j + 1; i < size; i++) {
                strip *line = lower + i * step;
                strip rest = line[j];
                for (intp m = left; m < j; m++) rest -= line[m] * own[m];
                line[j] = rest * inverse;
            }
        }
    }
}

// Replace x by the inverse of L times it. x is taken to be zero before `first`.
static void substitute_forwards(const Stack *stack, strip *x, intp first) {
    for (intp i = first; i < stack->n_features; i++) {
        const strip *line = stack->pooled + i * stack->step;
        strip rest = x[i];
        for (intp m = first; m < i; m++) rest -= line[m] * x[m];
        x[i] = rest * line[i];
    }
}

// Replace each of the (n_sides, n_features) right-hand sides by the factored matrix's inverse times it.
EXPORT void solve_slices(const Stack *stack, strip *sides, intp n_sides) {
    for (intp side = 0; side < n_sides; side++) {
        strip *x = sides + side * stack->n_features;
        substitute_forwards(stack, x, 0);
        for (intp i = stack->n_features - 1; i >= 0; i--) {
            const strip *line = stack->pooled + i * stack->step;
            strip solved = x[i] * line[i];
            x[i] = solved;
            for (intp m = 0; m < i; m++) x[m] -= line[m] * solved;
        }
    }
}

// The diagonal of the factored matrix's inverse. The scratch has a strip for each feature.
EXPORT void invert_diagonal(const Stack *stack, strip *scratch, strip *diagonal) {
    for (intp j = 0; j < stack->n_features; j++) {
        for (intp i = j; i < stack->n_features; i++) scratch[i] = broadcast(i == j ? 1.0 : 0.0);
        substitute_forwards(stack, scratch, j);
        diagonal[j] = broadcast(0.0);
        for (intp i = j; i < stack->n_features; i++) diagonal[j] += scratch[i] * scratch[i];
    }
}
