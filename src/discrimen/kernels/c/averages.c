// The log of a weighted average of several members' posteriors. averages.py gives the formula.

#include "elementary.h"
#include "tables.h"

typedef struct {
    intp n_members;
    const double *log_weights; // (n_members)
    const intp *columns;       // (n_members, n_classes) where the table has each class's distance
    const double *offsets;     // (n_members, n_classes), as are the next two
    const double *slopes;
    const double *rates; // 0 for a normal class
    double limit;        // on the size of a score
} Members;

// log(sum(exp(x))) over `count` strips that are `step` apart, as the largest and what the others add.
typedef struct {
    strip largest;
    strip rest;
} LogSum;

INLINE LogSum log_sum(const strip *x, intp count, intp step) {
    strip largest = x[0];
    for (intp i = 1; i < count; i++) largest = maximum(x[i * step], largest);
    strip total = broadcast(0.0);
    for (intp i = 0; i < count; i++) total += strip_exp(x[i * step] - largest);
    return (LogSum){largest, corrected_log(total, broadcast(0.0))};
}

// Returns whether every score was within the limit.
// Scratch: a strip for each column of the table, and for each class of each member.
EXPORT intp average_posteriors(const Members *given, const Table *table, const Table *output, void *scratch) {
    const Members members = *given;
    intp n_classes = output->n_columns;
    strip *distances = aligned_strips(scratch);
    strip *logs = distances + table->n_columns;
    bool are_within = true;
    for (intp row = 0; row < table->n_rows; row += WIDTH) {
        read_tile(table, row, 0, table->n_columns, NULL, distances);
        strip size = broadcast(0.0);
        for (intp at = 0; at < members.n_members * n_classes; at++) {
            strip fall = distances[members.columns[at]];
            if (members.rates[at] != 0) fall = strip_log1p(fall * members.rates[at]);
            logs[at] = members.offsets[at] - members.slopes[at] * fall;
            size += absolute(logs[at]);
        }
        for (intp lane = 0; lane < min(WIDTH, table->n_rows - row); lane++)
            are_within &= size[lane] <= members.limit;

        for (intp m = 0; m < members.n_members; m++) {
            strip *own = logs + m * n_classes;
            LogSum total = log_sum(own, n_classes, 1);
            for (intp k = 0; k < n_classes; k++)
                own[k] = (own[k] - total.largest) + (members.log_weights[m] - total.rest);
        }
        for (intp k = 0; k < n_classes; k++) {
            LogSum average = log_sum(logs + k, members.n_members, n_classes);
            logs[k] = average.largest + average.rest;
        }
        write_tile(output, row, logs);
    }
    return are_within;
}
