// A NumPy matrix of any real type and layout, read where it lies, and the tiles that scoring works on.
//
// A tile holds WIDTH rows, transposed: strip j is column j of each row. Every later step is then plain
// lane-by-lane arithmetic, whatever the numbers of features and classes.
#pragma once

#include "strips.h"

// In the order of CELL_TYPES in library.py.
enum { FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT64, UINT32, UINT16, UINT8, BOOL };

typedef struct {
    intp address;
    intp n_rows;
    intp n_columns;
    intp row_step; // in bytes, and possibly zero or negative
    intp column_step;
    intp cell_type;
} Table;

// NumPy does not promise that cells are aligned.
#define UNALIGNED(type, name) typedef type name __attribute__((aligned(1), may_alias))
UNALIGNED(double, float64_cell);
UNALIGNED(float, float32_cell);
UNALIGNED(uint64_t, bits64_cell);
UNALIGNED(uint32_t, bits32_cell);
UNALIGNED(uint16_t, bits16_cell);
typedef double float64_strip __attribute__((vector_size(8 * WIDTH), aligned(1), may_alias));
typedef float float32_strip __attribute__((vector_size(4 * WIDTH), aligned(1), may_alias));

INLINE intp cell_address(const Table *table, intp row, intp column) {
    return table->address + row * table->row_step + column * table->column_step;
}

// Whether cells that are `step` bytes apart are floats side by side, which can be read as vectors.
INLINE bool are_adjacent(const Table *table, intp step) {
    return (table->cell_type == FLOAT64 && step == 8) || (table->cell_type == FLOAT32 && step == 4);
}

// WIDTH adjacent floats.
INLINE strip read_strip(const Table *table, intp address) {
    if (table->cell_type == FLOAT64) return *(const float64_strip *)address;
    return __builtin_convertvector(*(const float32_strip *)address, strip);
}

// Convert `count` cells of any type, `step` bytes apart.
void read_cells(const Table *table, intp address, intp step, intp count, double *cells);

// The same into the first lanes of a strip, with zeros in the others.
INLINE void read_lanes(const Table *table, intp address, intp step, intp count, strip *destination) {
    *destination = broadcast(0.0);
    read_cells(table, address, step, count, (double *)destination);
}

// Fill tile[0] to tile[depth - 1] from the rows at `row` and the columns at `start`, less their `centre`
// if there is one. Rows past the end of the table are read as zeros.
void read_tile(const Table *table, intp row, intp start, intp depth, const double *centre, strip *tile);

// Copy a tile to the rows at `row` of a table of floats, as far as the table has rows.
void write_tile(const Table *table, intp row, const strip *tile);
