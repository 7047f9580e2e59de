#include "analysis/noise.h"

#include <math.h>

#include "base/util.h"

static double quantum_of(const struct noise_model *model, const struct measure sides[2], int side)
{
	return sides[side].value > 0 ? sides[side].variance / sides[side].value
				     : model->quantum[side];
}

/*
 * Counts are taken as Poisson. With unequal rates and few samples, both usual estimates can be far
 * too small: the observed one when the coarser side saw nothing, the pooled one when it was lucky.
 */
double noise_margin(const struct noise_model *model, const struct measure sides[2], double z)
{
	double first = quantum_of(model, sides, 0), second = quantum_of(model, sides, 1);
	double pooled = sides[0].value * second + sides[1].value * first;
	double observed = sides[0].variance + sides[1].variance;
	double from_sampling = sqrt(MAX(pooled, observed));
	double between_runs = model->run_variation * hypot(sides[0].value, sides[1].value);

	return z * hypot(from_sampling, between_runs);
}

/* Bonferroni's bound, which holds however the comparisons depend on each other. */
double noise_z(double risk, size_t comparisons)
{
	double low = 0, high = 10;

	while (high - low > 1e-6) {
		double middle = (low + high) / 2;

		if (erfc(middle * M_SQRT1_2) * (double)MAX(comparisons, 1) > risk)
			low = middle;
		else
			high = middle;
	}
	return high;
}
