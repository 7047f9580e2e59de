#include "capture/jitter.h"

#include "base/hash.h"
#include "base/util.h"
#include "capture/hotplug.h"
#include "shared/thinning.h"

/* A clock's period is shortened by a fraction between these two. */
#define SHORTENING_MIN 0.03
#define SHORTENING_MAX 0.08
#define CANDIDATES 64
#define HARMONICS 512
/* The continued fraction [0; 1, 15, 1, 1, 1, ...], which no simple ratio comes close to. */
#define COUNT_RATIO 0.93982
/* A smaller prime would divide too many loops' periods. */
#define PRIME_MIN 7

static struct jittered_rate shortened(uint64_t period, uint64_t to)
{
	return (struct jittered_rate){to, (unsigned __int128)(period - to) * SHARE_SCALE / period};
}

/* How unevenly ticks cover a loop: the sum in the Erdos-Turan bound on their discrepancy. */
static double resonance(double tick, double loop)
{
	double sum = 0;

	for (int harmonic = 1; harmonic <= HARMONICS; harmonic++) {
		double cycles = harmonic * tick / loop, phase = cycles - (double)(uint64_t)cycles;

		sum += 1 / (harmonic * MIN(phase, 1 - phase) + 1e-9);
	}
	return sum;
}

struct jittered_rate jitter_clock(uint64_t period, uint64_t shortest, uint64_t seed)
{
	/* The period itself, and those of common timers and displays. */
	const double loops[] = {(double)period, 1e5, 1e6, 1e7, 1e9 / 60};
	uint64_t low = period - (uint64_t)((double)period * SHORTENING_MAX);
	uint64_t high = period - (uint64_t)((double)period * SHORTENING_MIN), best = period;
	double least = 0;

	if (shortest > low) {
		low = MIN(shortest, period);
		high = period;
	}
	for (uint64_t i = 0; i < CANDIDATES; i++) {
		uint64_t candidate = low + hash_pair(seed, i) % (high - low + 1);
		double sum = 0;

		for (size_t loop = 0; loop < ARRAY_SIZE(loops); loop++)
			sum += resonance((double)candidate, loops[loop]);
		if (!i || sum < least) {
			least = sum;
			best = candidate;
		}
	}
	return shortened(period, best);
}

/* Factors past 16 bits are not looked for: a loop with such a period is too rare to matter. */
static bool has_factor(uint64_t number)
{
	for (uint64_t factor = 2; factor <= UINT16_MAX && factor * factor <= number; factor++) {
		if (number % factor == 0)
			return true;
	}
	return false;
}

/* A prime number of occurrences reaches every place in a loop whose period it does not divide. */
struct jittered_rate jitter_count(uint64_t period)
{
	uint64_t prime = (uint64_t)((double)period * COUNT_RATIO);

	while (has_factor(prime))
		prime--;
	return shortened(period, prime < PRIME_MIN ? 1 : prime);
}

/* The kernel steers a counter towards its frequency, which in a busy loop is as good as a clock. */
struct jittered_rate jitter_frequency(uint64_t frequency, uint64_t highest)
{
	uint64_t prime = (uint64_t)((double)frequency * (1 + SHORTENING_MIN)) + 1;

	while (prime < PRIME_MIN || has_factor(prime))
		prime++;
	if (prime > highest)
		return (struct jittered_rate){frequency, 0};
	return (struct jittered_rate){prime, shortened(prime, frequency).discard_share};
}

struct jittered_rate jitter(const struct event_spec *spec, uint64_t rate)
{
	struct perf_event_attr fastest = {.freq = 1, .sample_freq = NS_PER_S / CLOCK_PERIOD_MIN};

	/* Software events may be rarer than their frequency, and then each one is to be kept. */
	if (!rate || (spec->attr.freq && spec->attr.type == PERF_TYPE_SOFTWARE))
		return (struct jittered_rate){rate, 0};
	if (!spec->attr.freq && !spec->period_is_time)
		return jitter_count(rate);
	hotplug_limit_rate(&fastest);
	if (spec->attr.freq)
		return jitter_frequency(rate, fastest.sample_freq);
	return jitter_clock(rate, NS_PER_S / fastest.sample_freq, now_ns());
}
