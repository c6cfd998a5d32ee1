// Growing regression trees from histograms of gradients, the best split first.
//
// A tree comes out in the form that classifier/trees.py explains, and tree_growing.py gives the formulas.

#include "strips.h"

#define N_BINS 256
#define MOST_LEAVES 48 // so that the leaves fit one page of the stack, past which Windows needs its C runtime

// What is summed over rows. It is a vector so that a row is added to a histogram in one instruction.
typedef float Sums __attribute__((vector_size(16), aligned(4), may_alias));
enum { GRADIENT, HESSIAN, COUNT };

typedef struct {
    intp n_inputs;
    intp n_rows;
    intp n_fitted;  // The other rows come last, and are only sorted into the leaves.
    intp n_offered; // inputs for each tree
    intp n_cuts;    // for each offered input
    intp n_leaves;  // at most
    intp fewest_rows;
    double penalty;
    const uint8_t *bins;        // (n_inputs, n_rows)
    const uint8_t *bins_by_row; // (n_fitted, n_inputs)
    // Scratch.
    Sums *row_sums;     // (n_fitted)
    int32_t *rows;      // (2, n_fitted) those of each leaf together, and then room to sort them
    uint8_t *intervals; // (n_offered, N_BINS) 0 for a missing value, or one more than the cuts below the bin
    Sums *histograms;   // (n_leaves, n_offered, n_cuts + 2)
} Grower;

// What one tree may split on.
typedef struct {
    const intp *inputs;  // (n_offered)
    const uint8_t *cuts; // (n_offered, n_cuts)
} Offer;

typedef struct {
    intp start; // in `rows`
    intp stop;
    Sums *histogram;
    Sums total;
    // Its best split, if the gain is positive.
    float gain;
    intp input; // with the mirrors counted after the inputs
    uint8_t cut;
} Leaf;

static intp histogram_size(const Grower *grower) { return grower->n_offered * (grower->n_cuts + 2); }

static void find_intervals(const Grower *grower, Offer offer) {
    for (intp j = 0; j < grower->n_offered; j++) {
        uint8_t *intervals = grower->intervals + j * N_BINS;
        intervals[0] = 0;
        intp bin = 1;
        for (intp k = 0; k <= grower->n_cuts; k++) {
            intp last = k < grower->n_cuts ? offer.cuts[j * grower->n_cuts + k] : N_BINS - 1;
            for (; bin <= last; bin++) intervals[bin] = (uint8_t)(k + 1);
        }
    }
}

static void fill_histogram(const Grower *shared, Offer offer, const Leaf *leaf) {
    const Grower grower = *shared; // A copy stays in registers while the histogram is written.
    const intp stop = leaf->stop;
    Sums *restrict histogram = leaf->histogram;
    for (intp i = 0; i < histogram_size(&grower); i++) histogram[i] = (Sums){0};
    for (intp i = leaf->start; i < stop; i++) {
        const uint8_t *bins = grower.bins_by_row + grower.rows[i] * grower.n_inputs;
        const Sums sums = grower.row_sums[grower.rows[i]];
        for (intp j = 0; j < grower.n_offered; j++) {
            intp interval = grower.intervals[j * N_BINS + bins[offer.inputs[j]]];
            histogram[j * (grower.n_cuts + 2) + interval] += sums;
        }
    }
}

// Twice the loss that a Newton step on these rows would save. Subtraction can round a Hessian below zero.
INLINE float saving(Sums sums, float penalty) {
    float hessian = sums[HESSIAN] > 0 ? sums[HESSIAN] : 0;
    return sums[GRADIENT] * sums[GRADIENT] / (hessian + penalty);
}

// Sum a leaf's histogram, and try each offered cut, with the missing values on either side of it.
static void find_best_split(const Grower *grower, Offer offer, Leaf *leaf) {
    const intp n_cuts = grower->n_cuts;
    const float penalty = (float)grower->penalty;
    const float fewest = (float)grower->fewest_rows;
    Sums total = {0};
    for (intp k = 0; k < n_cuts + 2; k++) total += leaf->histogram[k];
    leaf->total = total;
    leaf->gain = 0;
    if (total[COUNT] < 2 * fewest) return;

    const float unsplit = saving(total, penalty);
    float best = unsplit;
    for (intp j = 0; j < grower->n_offered; j++) {
        const Sums *histogram = leaf->histogram + j * (n_cuts + 2);
        const bool has_missing = histogram[0][COUNT] > 0;
        // Interval 0 holds the missing values, so a scan that starts at 1 leaves them on the high side.
        for (intp first = 0; first <= has_missing; first++) {
            Sums low = {0};
            for (intp k = first; k <= n_cuts; k++) {
                if (histogram[k][COUNT] == 0) continue;
                low += histogram[k];
                Sums high = total - low;
                if (low[COUNT] < fewest) continue;
                if (high[COUNT] < fewest) break;
                float split = saving(low, penalty) + saving(high, penalty);
                if (!(split > best)) continue;

                // The side without the missing values moves. If none was seen, they join the larger side.
                bool low_moves = has_missing ? first == 1 : low[COUNT] < high[COUNT];
                uint8_t cut = k == 0 ? 0 : offer.cuts[j * n_cuts + k - 1];
                best = split;
                leaf->gain = split - unsplit;
                leaf->input = offer.inputs[j] + (low_moves ? grower->n_inputs : 0);
                leaf->cut = low_moves ? (uint8_t)(N_BINS - 1 - cut) : cut;
            }
        }
    }
}

// Give a new leaf the rows that an old one's split moves.
static void move_rows(const Grower *grower, Leaf *leaves, uint8_t from, uint8_t to,
                      uint8_t *restrict leaf_of_row) {
    const intp n_rows = grower->n_rows;
    const uint8_t *restrict bins = grower->bins + leaves[from].input % grower->n_inputs * n_rows;
    const bool is_mirror = leaves[from].input >= grower->n_inputs;
    const uint8_t cut = leaves[from].cut;
    for (intp row = 0; row < n_rows; row++) {
        uint8_t bin = is_mirror ? (uint8_t)-bins[row] : bins[row];
        bool moves = (leaf_of_row[row] == from) & (bin > cut);
        leaf_of_row[row] = moves ? to : leaf_of_row[row];
    }

    // Each row is written to both lists and kept in one, which takes no branch.
    int32_t *stayed = grower->rows + leaves[from].start;
    int32_t *moved = grower->rows + grower->n_fitted;
    const intp count = leaves[from].stop - leaves[from].start;
    intp n_moved = 0;
    for (intp i = 0; i < count; i++) {
        int32_t row = stayed[i];
        stayed[i - n_moved] = row;
        moved[n_moved] = row;
        n_moved += leaf_of_row[row] == to;
    }
    for (intp i = 0; i < n_moved; i++) stayed[count - n_moved + i] = moved[i];
    leaves[to].stop = leaves[from].stop;
    leaves[from].stop -= n_moved;
    leaves[to].start = leaves[from].stop;
}

// The smaller of two new leaves is summed into `spare`, and the larger has what is left of their parent's.
static void split_histogram(const Grower *grower, Offer offer, Leaf *old, Leaf *young, Sums *spare) {
    bool is_young_smaller = young->stop - young->start < old->stop - old->start;
    Leaf *smaller = is_young_smaller ? young : old;
    Leaf *larger = is_young_smaller ? old : young;
    Sums *parent = old->histogram;
    const intp size = histogram_size(grower);
    smaller->histogram = spare;
    larger->histogram = parent;
    fill_histogram(grower, offer, smaller);
    for (intp i = 0; i < size; i++) parent[i] -= spare[i];
}

// One tree's results. Entries past its last split are left as they were.
typedef struct {
    uint8_t *leaves;      // (n_leaves - 1)
    intp *inputs;         // (n_leaves - 1)
    uint8_t *cuts;        // (n_leaves - 1)
    float *gains;         // (n_leaves - 1)
    Sums *totals;         // (n_leaves)
    uint8_t *leaf_of_row; // (n_rows) zeros at first
} Tree;

static void grow_tree(const Grower *grower, Offer offer, Tree tree) {
    Leaf leaves[MOST_LEAVES];
    leaves[0].start = 0;
    leaves[0].stop = grower->n_fitted;
    leaves[0].histogram = grower->histograms;
    find_intervals(grower, offer);
    fill_histogram(grower, offer, &leaves[0]);
    find_best_split(grower, offer, &leaves[0]);

    intp n_leaves = 1;
    for (; n_leaves < grower->n_leaves; n_leaves++) {
        intp best = 0;
        for (intp i = 1; i < n_leaves; i++) best = leaves[i].gain > leaves[best].gain ? i : best;
        Leaf *old = &leaves[best];
        Leaf *young = &leaves[n_leaves];
        if (old->gain <= 0) break;

        intp split = n_leaves - 1;
        tree.leaves[split] = (uint8_t)best;
        tree.inputs[split] = old->input;
        tree.cuts[split] = old->cut;
        tree.gains[split] = old->gain;
        move_rows(grower, leaves, (uint8_t)best, (uint8_t)n_leaves, tree.leaf_of_row);
        split_histogram(grower, offer, old, young, grower->histograms + n_leaves * histogram_size(grower));
        find_best_split(grower, offer, old);
        find_best_split(grower, offer, young);
    }
    for (intp i = 0; i < n_leaves; i++) tree.totals[i] = leaves[i].total;
}

// Grow a tree for each line of `gradients` and `hessians` (n_trees, n_fitted). The arrays of `offers` and
// `trees` have one more axis in front, for the tree.
EXPORT void grow_trees(const Grower *grower, intp n_trees, const float *gradients, const float *hessians,
                       const Offer *offers, const Tree *trees) {
    const intp n_fitted = grower->n_fitted;
    const intp n_splits = grower->n_leaves - 1;
    for (intp t = 0; t < n_trees; t++) {
        for (intp row = 0; row < n_fitted; row++) {
            grower->row_sums[row] = (Sums){gradients[t * n_fitted + row], hessians[t * n_fitted + row], 1, 0};
            grower->rows[row] = (int32_t)row;
        }
        Offer offer = {
            offers->inputs + t * grower->n_offered,
            offers->cuts + t * grower->n_offered * grower->n_cuts,
        };
        Tree tree = {
            trees->leaves + t * n_splits,         trees->inputs + t * n_splits,
            trees->cuts + t * n_splits,           trees->gains + t * n_splits,
            trees->totals + t * grower->n_leaves, trees->leaf_of_row + t * grower->n_rows,
        };
        grow_tree(grower, offer, tree);
    }
}
