/* How far two measurements of the same thing may differ by chance. */
#pragma once

#include <stddef.h>

/* A sum of samples. Each of value v adds v to `value`, and v squared to `variance`. */
struct measure {
	double value, variance;
};

static inline void measure_add(struct measure *sum, struct measure part)
{
	sum->value += part.value;
	sum->variance += part.variance;
}

struct noise_model {
	double quantum[2]; /* a typical sample's value on each side */
	double run_variation;
};

/* The largest difference within `z` standard deviations, with run-to-run variation. */
double noise_margin(const struct noise_model *model, const struct measure sides[2], double z);
/* Returns the two-sided z at which `comparisons` tests have a joint false-positive `risk`. */
double noise_z(double risk, size_t comparisons);
