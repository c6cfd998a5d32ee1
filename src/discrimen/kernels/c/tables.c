// Moving cells between tables and tiles.

#include "tables.h"

// Rows up to this long are over before the processor has guessed where the next ones lie.
#define SHORT_ROW_BYTES 256

// One register. Transposing works on squares of LANES of them.
typedef double vector __attribute__((vector_size(8 * LANES), aligned(1), may_alias));
typedef float float32_vector __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

// The lanes that interleave the first halves of two vectors, and the second halves.
#if LANES == 8
#define LOG2_LANES 3
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#elif LANES == 4
#define LOG2_LANES 2
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#else
#define LOG2_LANES 1
#define FIRST_HALVES 0, 2
#define SECOND_HALVES 1, 3
#endif

// A square is transposed by log2(LANES) perfect shuffles of its cells.
INLINE void transpose(vector square[LANES]) {
    UNROLLED
    for (int round = 0; round < LOG2_LANES; round++) {
        vector shuffled[LANES];
        UNROLLED
        for (int i = 0; i < LANES / 2; i++) {
            shuffled[2 * i] = __builtin_shufflevector(square[i], square[i + LANES / 2], FIRST_HALVES);
            shuffled[2 * i + 1] = __builtin_shufflevector(square[i], square[i + LANES / 2], SECOND_HALVES);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++) square[i] = shuffled[i];
    }
}

void read_cells(const Table *table, intp address, intp step, intp count, double *cells) {
#define READ(stored, meant)                                                                                  \
    for (intp i = 0; i < count; i++) cells[i] = (double)(meant) * (const stored *)(address + i * step);      \
    break
    switch (table->cell_type) {
        case FLOAT64: READ(float64_cell, double);
        case FLOAT32: READ(float32_cell, float);
        case INT64: READ(bits64_cell, int64_t);
        case INT32: READ(bits32_cell, int32_t);
        case INT16: READ(bits16_cell, int16_t);
        case INT8: READ(uint8_t, int8_t);
        case UINT64: READ(bits64_cell, uint64_t);
        case UINT32: READ(bits32_cell, uint32_t);
        case UINT16: READ(bits16_cell, uint16_t);
        case UINT8: READ(uint8_t, uint8_t);
        case BOOL: READ(uint8_t, bool);
    }
}

// `read_tile` for WIDTH rows whose floats are adjacent, and at least LANES columns.
INLINE void read_squares(Table table, intp row, intp start, intp depth, const double *centre, strip *tile) {
    for (intp next = 0; next < depth; next += LANES) {
        intp left = min(next, depth - LANES); // The last square may overlap the one before.
        vector shift = centre ? *(const vector *)(centre + start + left) : (vector){0};
        UNROLLED
        for (int top = 0; top < WIDTH; top += LANES) {
            vector square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                intp address = cell_address(&table, row + top + i, start + left);
                if (table.cell_type == FLOAT64)
                    square[i] = *(const vector *)address;
                else
                    square[i] = __builtin_convertvector(*(const float32_vector *)address, vector);
                square[i] -= shift;
            }
            transpose(square);
            UNROLLED
            for (int j = 0; j < LANES; j++) ((vector *)&tile[left + j])[top / LANES] = square[j];
        }
    }
}

void read_tile(const Table *table, intp row, intp start, intp depth, const double *centre, strip *tile) {
    intp height = min(WIDTH, table->n_rows - row);
    if (0 < table->row_step && table->row_step <= SHORT_ROW_BYTES && table->column_step < table->row_step) {
        intp upcoming = cell_address(table, row + 4 * WIDTH, 0);
        for (intp offset = 0; offset < WIDTH * table->row_step; offset += CACHE_LINE)
            prefetch(upcoming + offset);
    }
    if (height == WIDTH && depth >= LANES && are_adjacent(table, table->column_step)) {
        read_squares(*table, row, start, depth, centre, tile);
        return;
    }
    bool is_column_major = height == WIDTH && are_adjacent(table, table->row_step);
    for (intp j = 0; j < depth; j++) {
        intp address = cell_address(table, row, start + j);
        if (is_column_major) {
            for (intp i = 0; i < WIDTH; i += CACHE_LINE / 8)
                prefetch(cell_address(table, row + 2 * WIDTH + i, start + j));
            tile[j] = read_strip(table, address);
        } else {
            read_lanes(table, address, table->row_step, height, &tile[j]);
        }
    }
    if (centre)
        for (intp j = 0; j < depth; j++) tile[j] -= centre[start + j];
}

// The reverse of `read_squares`.
INLINE void write_squares(Table table, intp row, const strip *tile) {
    UNROLLED
    for (int top = 0; top < WIDTH; top += LANES) {
        for (intp next = 0; next < table.n_columns; next += LANES) {
            intp left = min(next, table.n_columns - LANES);
            vector square[LANES];
            UNROLLED
            for (int j = 0; j < LANES; j++) square[j] = ((const vector *)&tile[left + j])[top / LANES];
            transpose(square);
            UNROLLED
            for (int i = 0; i < LANES; i++) {
                intp address = cell_address(&table, row + top + i, left);
                if (table.cell_type == FLOAT64)
                    *(vector *)address = square[i];
                else
                    *(float32_vector *)address = __builtin_convertvector(square[i], float32_vector);
            }
        }
    }
}

void write_tile(const Table *destination, intp row, const strip *tile) {
    // The compiler must assume that a store changes what a pointer points to, but not a copy.
    const Table table = *destination;
    intp height = min(WIDTH, table.n_rows - row);
    if (height == WIDTH && table.n_columns >= LANES && are_adjacent(&table, table.column_step)) {
        write_squares(table, row, tile);
        return;
    }
    for (intp j = 0; j < table.n_columns; j++) {
        intp address = cell_address(&table, row, j);
        const double *lanes = (const double *)&tile[j];
        if (table.cell_type == FLOAT32)
            for (intp i = 0; i < height; i++)
                *(float32_cell *)(address + i * table.row_step) = (float)lanes[i];
        else if (height == WIDTH && table.row_step == 8)
            *(float64_strip *)address = tile[j];
        else
            for (intp i = 0; i < height; i++) *(float64_cell *)(address + i * table.row_step) = lanes[i];
    }
}
