/* Three float32 operators. Each reads `rows` dense rows of `length` elements, and writes as many. */

#include <math.h>
#include <stddef.h>

void relu(const float *x, float *y, size_t rows, size_t length) {
    /* In this form a NaN stays a NaN. */
    for (size_t i = 0; i < rows * length; i++) y[i] = x[i] < 0 ? 0 : x[i];
}

void sigmoid(const float *x, float *y, size_t rows, size_t length) {
    for (size_t i = 0; i < rows * length; i++) {
        float small = expf(-fabsf(x[i])); /* never overflows */
        y[i] = (x[i] < 0 ? small : 1) / (1 + small);
    }
}

void softmax(const float *x, float *y, size_t rows, size_t length) {
    for (size_t row = 0; row < rows; row++, x += length, y += length) {
        float largest = -INFINITY;
        for (size_t i = 0; i < length; i++) largest = fmaxf(largest, x[i]);
        double sum = 0;
        for (size_t i = 0; i < length; i++) sum += y[i] = expf(x[i] - largest);
        for (size_t i = 0; i < length; i++) y[i] = (float)(y[i] / sum);
    }
}
