// Weight, mean and centred scatter of each class. moments.py cuts the rows into pieces, each of which is
// summed into a subtotal, and the subtotals are merged in order.
//
// A run is up to DEPTH - 1 rows of one class. It is copied into panels of WIDTH columns, centred on its own
// mean and multiplied by itself. Merging its mean into the class's adds a term of rank one to the scatter,
// which joins the panels as one more row. Nothing is ever subtracted from a sum of squares.

#define SHORT_STRIPS
#include "products.h"
#include "tables.h"

// In the order of FORMS in moments.py.
enum { DIAGONAL, POOLED, PER_CLASS };

// The most rows, in bytes, that are prefetched as one stream. They must fit the second-level cache.
#define STRETCH_BYTES (1 << 21)
#define MIRROR_BLOCK 32

// A mean is high + low, so that differences between means survive a large offset.
typedef struct {
    double *weight; // (n_classes)
    strip *high;    // (n_classes, n_panels)
    strip *low;
} Means;

// The moments of some rows. They start as zeros.
typedef struct {
    intp form;
    intp n_classes;
    intp n_features;
    intp scatter_size; // in strips
    Means means;
    strip *scatters; // (n_classes or 1, scatter_size) a diagonal, or each panel from the diagonal down
    strip *panels;   // (n_panels or 1, DEPTH) scratch
} Subtotal;

// Some rows of a table, sorted by class.
typedef struct {
    Table table;
    const int32_t *rows;
    const double *weights; // of each of `rows`, or NULL if all are 1
    intp n_rows;
} Piece;

// The memory that will be read next: some spans of one length.
typedef struct {
    intp starts[DEPTH];
    intp count;
    intp length;
} Spans;

EXPORT intp panel_width(void) { return WIDTH; }

EXPORT intp panel_group_size(void) { return GROUP; }

// Counting sort. `bounds` holds n_classes + 1 zeros. Afterwards the rows of class k are order[bounds[k]] up
// to order[bounds[k + 1]], ascending. Returns whether every code was in range.
EXPORT intp sort_by_class(const intp *codes, intp n_rows, intp n_classes, int32_t *order, intp *bounds) {
    for (intp row = 0; row < n_rows; row++) {
        if (codes[row] < 0 || codes[row] >= n_classes) return false;
        bounds[codes[row]]++;
    }
    for (intp k = 1; k <= n_classes; k++) bounds[k] += bounds[k - 1];
    for (intp row = n_rows - 1; row >= 0; row--) order[--bounds[codes[row]]] = (int32_t)row;
    return true;
}

// Merge one panel of another mean, high + low, into class k's. Returns the row whose square the scatter
// gains.
INLINE strip merge_mean(const Means *means, intp k, intp at, double weight, strip high, strip low) {
    double own_weight = means->weight[k];
    strip step = (high - means->high[at]) + (low - means->low[at]);
    double lighter = weight < own_weight ? weight : own_weight;
    double heavier = weight < own_weight ? own_weight : weight;
    double share = heavier > 0 ? lighter / (lighter + heavier) : 0.0;
    // Step from the heavier mean: the lighter one may be an outlier.
    if (weight > own_weight) {
        low -= step * share;
    } else {
        high = means->high[at];
        low = means->low[at] + step * share;
    }
    strip rounded = high + low;
    means->high[at] = rounded;
    means->low[at] = low - (rounded - high);
    return step * __builtin_sqrt(share * heavier);
}

static strip *scatter_of(const Subtotal *subtotal, intp k) {
    return subtotal->scatters + (subtotal->form == POOLED ? 0 : k * subtotal->scatter_size);
}

// Add the products of the first `depth` rows of the panels to class k's scatter, and prefetch meanwhile.
static void add_products(const Subtotal *subtotal, intp k, intp depth, const Spans *spans) {
    intp n_features = subtotal->n_features;
    intp groups_per_span = subtotal->scatter_size / (GROUP * spans->count);
    Upcoming upcoming = {0, divide_up(spans->length, groups_per_span * depth)};
    intp span = 0;
    intp groups_left = 0;
    strip *scatter = scatter_of(subtotal, k);
    for (intp left = 0; left < n_features; left += WIDTH) {
        const strip *panel = subtotal->panels + left / WIDTH * DEPTH;
        for (intp column = left; column < n_features; column += GROUP) {
            if (groups_left-- == 0) {
                upcoming.address = spans->starts[min(span++, spans->count - 1)];
                groups_left = groups_per_span - 1;
            }
            const double *factors =
                (const double *)(subtotal->panels + column / WIDTH * DEPTH) + column % WIDTH;
            Group sums = sum_products(panel, depth, factors, WIDTH, upcoming);
            add_to_group(&sums, scatter);
            store_group(scatter, &sums);
            scatter += GROUP;
            upcoming.address += depth * upcoming.pace;
        }
    }
}

// How to read one panel's columns from any row.
typedef struct {
    strip_bits is_column; // The last panel may have lanes to spare, which get zeros.
    intp left;
    intp width;
    intp last_safe; // A strip that runs past the end of its row is safe to read if it ends within the table.
} Columns;

INLINE Columns columns_at(const Table *table, intp left) {
    Columns columns = {.left = left, .width = min(WIDTH, table->n_columns - left), .last_safe = PTRDIFF_MIN};
    strip lanes = broadcast(0.0);
    UNROLLED
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = lane;
    columns.is_column = lanes < (double)columns.width;
    intp last_in_memory = table->row_step > 0 ? table->n_rows - 1 : 0;
    if (are_adjacent(table, table->column_step))
        columns.last_safe = cell_address(table, last_in_memory, table->n_columns - WIDTH);
    return columns;
}

// Copy those columns of `count` rows into a panel.
INLINE void gather(const Table *table, const int32_t *rows, intp count, const Columns *columns,
                   strip *panel) {
    const Table copy = *table; // No store can change it, so its fields stay in registers.
    for (intp i = 0; i < count; i++) {
        intp address = cell_address(&copy, rows[i], columns->left);
        if (address <= columns->last_safe)
            panel[i] = where(columns->is_column, read_strip(&copy, address), broadcast(0.0));
        else
            read_lanes(table, address, copy.column_step, columns->width, &panel[i]);
    }
}

// The rows of a class are scattered, so the processor cannot guess where the next run lies.
INLINE intp upcoming_cell(const Piece *piece, intp position, intp column) {
    return cell_address(&piece->table, piece->rows[min(position, piece->n_rows - 1)], column);
}

// Whether a run has a group of products for each row of the next run, during which to prefetch that row.
static bool has_long_rows(const Piece *piece, const Subtotal *subtotal) {
    return are_adjacent(&piece->table, piece->table.column_step) && subtotal->form != DIAGONAL &&
           subtotal->scatter_size >= GROUP * DEPTH;
}

// Merge the `count` rows at `start` into class k's mean. This leaves count + 1 rows to be multiplied in the
// panels from row `filled` on, or in the diagonal form adds their squares to the scatter.
static void add_run(const Piece *source, intp start, intp count, const Subtotal *subtotal, intp k,
                    intp filled, bool prefetches) {
    const Piece piece = *source;
    const double *weights = piece.weights ? piece.weights + start : NULL;
    double roots[DEPTH];
    double total = weights ? 0.0 : (double)count;
    intp heaviest = 0;
    for (intp i = 0; weights && i < count; i++) {
        roots[i] = __builtin_sqrt(weights[i]);
        total += weights[i];
        if (weights[i] > weights[heaviest]) heaviest = i;
    }

    intp n_panels = divide_up(subtotal->n_features, WIDTH);
    for (intp index = 0; index < n_panels; index++) {
        strip *run = subtotal->panels + (subtotal->form == DIAGONAL ? 0 : index * DEPTH) + filled;
        intp left = index * WIDTH;
        intp middle = min(left + WIDTH / 2, subtotal->n_features - 1);
        Columns columns = columns_at(&piece.table, left);
        gather(&source->table, piece.rows + start, count, &columns, run);

        // Measured from one of the rows, a constant column is exactly zero. The heaviest row lies within
        // sqrt(count) deviations of the run's mean, so it costs no accuracy even when it is an outlier.
        strip anchor = run[heaviest];
        strip shift = broadcast(0.0);
        for (intp i = 0; i < count; i++) {
            shift += weights ? (run[i] - anchor) * weights[i] : run[i] - anchor;
            if (prefetches) prefetch(upcoming_cell(&piece, start + count + i, left));
        }
        if (total > 0) shift /= total;
        for (intp i = 0; i < count; i++) {
            run[i] = run[i] - anchor - shift;
            if (weights) run[i] *= roots[i];
            if (prefetches) prefetch(upcoming_cell(&piece, start + count + i, middle));
        }
        run[count] = merge_mean(&subtotal->means, k, k * n_panels + index, total, anchor, shift);

        if (subtotal->form == DIAGONAL) {
            strip squares = broadcast(0.0);
            for (intp i = 0; i <= count; i++) squares += run[i] * run[i];
            scatter_of(subtotal, k)[index] += squares;
        }
    }
    subtotal->means.weight[k] += total;
}

// Fill a subtotal, whose class k is the piece's rows from starts[k] up to stops[k]. This uses up `starts`.
//
// The classes advance through the table side by side, a stretch at a time. If a stretch fits the cache,
// the next can be prefetched as one stream, which is much faster than fetching scattered rows. Long rows
// are streams in themselves, so their classes go one after another.
EXPORT void sum_subtotal(const Piece *piece, intp *starts, const intp *stops, const Subtotal *subtotal) {
    const Table *table = &piece->table;
    bool is_long = has_long_rows(piece, subtotal);
    intp stretch = is_long ? table->n_rows : subtotal->n_classes * DEPTH;
    bool is_streamed = !is_long && piece->n_rows == table->n_rows && table->column_step < table->row_step &&
                       table->row_step <= STRETCH_BYTES / stretch;
    Spans spans;
    intp filled = 0; // rows in the panels
    intp done = 0;   // rows of the piece
    for (intp frontier = stretch; frontier < table->n_rows + stretch; frontier += stretch) {
        for (intp k = 0; k < subtotal->n_classes; k++) {
            while (starts[k] < stops[k]) {
                intp count = min(stops[k] - starts[k], DEPTH - 1 - filled);
                if (piece->rows[starts[k] + count - 1] >= frontier) break;
                add_run(piece, starts[k], count, subtotal, k, filled, !is_long && !is_streamed);
                starts[k] += count;
                done += count;
                if (subtotal->form == DIAGONAL) continue;

                // Pooled classes share the panels, so that many small ones still make deep products.
                filled += count + 1;
                if (subtotal->form == POOLED && filled < DEPTH - 1 && done < piece->n_rows) continue;
                if (is_long) {
                    for (intp i = 0; i < filled; i++)
                        spans.starts[i] = upcoming_cell(piece, starts[k] + i, 0);
                    spans.count = filled;
                    spans.length = table->n_columns * table->column_step;
                } else {
                    spans.starts[0] =
                        is_streamed ? cell_address(table, done + 2 * stretch, 0) : table->address;
                    spans.count = 1;
                    spans.length = is_streamed ? filled * table->row_step : 0;
                }
                add_products(subtotal, k, filled, &spans);
                filled = 0;
            }
        }
    }
}

// Add a subtotal's scatter to the lower triangle of a (size, size) matrix.
static void add_lower_triangle(const strip *scatter, intp size, double *matrix) {
    for (intp left = 0; left < size; left += WIDTH) {
        for (intp row = left; row < size; row++) {
            double *cells = matrix + row * size + left;
            const strip *addend = &scatter[row - left];
            if (row >= left + WIDTH)
                *(strip *)cells += *addend;
            else
                for (intp lane = 0; lane <= row - left; lane++) cells[lane] += ((const double *)addend)[lane];
        }
        scatter += round_up(size - left, GROUP);
    }
}

// Merge a subtotal into the totals, where its classes are those from `first_class` on.
// By the form, `scatters` holds a diagonal for each class, one lower triangle, or one for each class.
EXPORT void merge_subtotal(const Subtotal *subtotal, intp first_class, const Means *means, double *scatters) {
    static const Spans nothing = {.count = 1};
    intp n_features = subtotal->n_features;
    intp n_panels = divide_up(n_features, WIDTH);
    intp filled = 0;
    for (intp k = 0; k < subtotal->n_classes; k++) {
        intp total_k = first_class + k;
        double weight = subtotal->means.weight[k];
        strip *scatter = scatter_of(subtotal, k);
        for (intp index = 0; index < n_panels; index++) {
            strip high = subtotal->means.high[k * n_panels + index];
            strip low = subtotal->means.low[k * n_panels + index];
            strip step = merge_mean(means, total_k, total_k * n_panels + index, weight, high, low);
            if (subtotal->form == DIAGONAL)
                scatter[index] += step * step;
            else
                subtotal->panels[index * DEPTH + filled] = step;
        }
        means->weight[total_k] += weight;

        if (subtotal->form == DIAGONAL) {
            for (intp j = 0; j < n_features; j++)
                scatters[total_k * n_features + j] += ((double *)scatter)[j];
            continue;
        }
        filled++;
        bool is_complete = subtotal->form == PER_CLASS || k == subtotal->n_classes - 1;
        if (is_complete || filled == DEPTH) {
            add_products(subtotal, k, filled, &nothing);
            filled = 0;
        }
        if (is_complete) {
            intp matrix = subtotal->form == POOLED ? 0 : total_k;
            add_lower_triangle(scatter, n_features, scatters + matrix * n_features * n_features);
        }
    }
}

// Copy the lower triangle of each (size, size) matrix to its upper one, a band of columns at a time.
EXPORT void mirror(double *matrices, intp n_matrices, intp size) {
    for (intp k = 0; k < n_matrices; k++) {
        double *matrix = matrices + k * size * size;
        for (intp left = 0; left < size; left += MIRROR_BLOCK) {
            intp right = min(left + MIRROR_BLOCK, size);
            for (intp row = 0; row < right; row++)
                for (intp column = row < left ? left : row + 1; column < right; column++)
                    matrix[row * size + column] = matrix[column * size + row];
        }
    }
}
