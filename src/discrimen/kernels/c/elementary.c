// The functions of elementary.h on whole strips in memory, in place, so that their accuracy can be tested.

#include "elementary.h"

EXPORT void apply_exp(strip *strips, intp n_strips) {
    for (intp i = 0; i < n_strips; i++) strips[i] = strip_exp(strips[i]);
}

EXPORT void apply_log1p(strip *strips, intp n_strips) {
    for (intp i = 0; i < n_strips; i++) strips[i] = strip_log1p(strips[i]);
}

EXPORT void apply_expm1(strip *strips, intp n_strips) {
    for (intp i = 0; i < n_strips; i++) strips[i] = strip_expm1(strips[i]);
}
