/* Hardware trace in perf.data, for perf's own decoders. */
#include "aux/spe.h"
#include "base/map.h"
#include "export/perf/records.h"

#define RECORD_AUXTRACE_INFO 70
#define RECORD_AUXTRACE 71
#define RECORD_TIME_CONV 79
#define AUXTRACE_INTEL_PT 1
#define AUXTRACE_ARM_SPE 4
#define NONE UINT32_MAX

/* In the event's configuration, which is the processor's control register. */
#define PT_TSC (1 << 10)
#define PT_NO_RETURN_COMPRESSION (1 << 11)

struct streams {
	const struct bd_profile *profile;
	struct perf_section *section;
	struct map indexes;    /* from a thread and a CPU to its stream, plus one */
	VEC(uint64_t) lengths; /* of each stream so far */
};

static void streams_deinit(struct streams *streams)
{
	map_deinit(&streams->indexes);
	vec_free(&streams->lengths);
}

static void put_record(struct streams *streams, uint32_t type, const void *body, size_t size)
{
	perf_put_header(streams->section, type, 0, size);
	perf_put(streams->section, body, size);
}

/* perf computes zero + (ticks * multiplier >> shift), with a multiplier of 32 bits. */
static void put_time_conversion(struct streams *streams, const struct tick_line *clock)
{
	struct {
		uint64_t shift, multiplier, zero, cycles, mask;
		uint8_t has_zero, is_short, reserved[6];
	} body = {.shift = 32, .multiplier = MAX(clock->scale, 1), .has_zero = 1};

	for (; body.multiplier > UINT32_MAX; body.shift--)
		body.multiplier >>= 1;

	uint64_t low = clock->ticks & ((1ULL << body.shift) - 1);

	body.zero = clock->time - (clock->ticks >> body.shift) * body.multiplier -
		    (low * body.multiplier >> body.shift);
	put_record(streams, RECORD_TIME_CONV, &body, sizeof(body));
}

static void put_description(struct streams *streams, const struct aux_description *trace)
{
	/* The type and its padding; the PMU; and that each stream is one CPU's. */
	const uint64_t spe[] = {AUXTRACE_ARM_SPE, trace->pmu_type, 1};
	/*
	 * The type; the PMU; four values that convert no times; two bits of the configuration; and
	 * that there are no switch records, no overlapping snapshots, and a stream for each thread.
	 */
	const uint64_t pt[11] = {AUXTRACE_INTEL_PT, trace->pmu_type, [6] = PT_TSC,
				 PT_NO_RETURN_COMPRESSION};

	if (trace->format == AUX_INTEL_PT) {
		put_record(streams, RECORD_AUXTRACE_INFO, pt, sizeof(pt));
		return;
	}
	put_time_conversion(streams, &trace->clock);
	put_record(streams, RECORD_AUXTRACE_INFO, spe, sizeof(spe));
}

static int put_bytes(struct streams *streams, const struct profile_chunk *chunk,
		     const uint8_t *bytes, size_t size)
{
	const struct bd_profile *profile = streams->profile;
	bool has_thread = !(chunk->flags & BD_AUX_UNATTRIBUTED);
	struct {
		uint64_t size, offset, reference;
		uint32_t index, tid, cpu, reserved;
	} body = {
		.size = ALIGN_UP(size, 8),
		.reference = chunk->end,
		.tid = has_thread ? profile->tasks.items[chunk->task].tid : NONE,
		/* Without times, Intel PT can only be followed thread by thread. */
		.cpu = has_thread && profile->aux.description.format == AUX_INTEL_PT ? NONE
										     : chunk->cpu,
	};
	uint64_t key = (uint64_t)body.tid << 32 | body.cpu;

	if (!size)
		return 0;
	if (!map_get(&streams->indexes, key) &&
	    (vec_push(&streams->lengths, 0) ||
	     map_put(&streams->indexes, key, (void *)(uintptr_t)streams->lengths.count)))
		return -ENOMEM;
	body.index = (uintptr_t)map_get(&streams->indexes, key) - 1;
	body.offset = streams->lengths.items[body.index];
	streams->lengths.items[body.index] += body.size;
	put_record(streams, RECORD_AUXTRACE, &body, sizeof(body));
	perf_put(streams->section, bytes, size);
	perf_put(streams->section, &(uint64_t){0}, body.size - size);
	return 0;
}

/* Only whole records: perf would take a broken one for the start of the next. */
static int put_spe(struct streams *streams, const struct profile_chunk *chunk, const uint8_t *bytes)
{
	struct cursor stream = cursor_over(bytes, chunk->flags & BD_AUX_TORN ? 0 : chunk->length);
	struct spe_record record;
	size_t begin = 0;
	int status = 0;

	while (!status && cursor_left(&stream)) {
		size_t end = stream.at;

		if (spe_next(&stream, &record) != SPE_DAMAGED)
			continue;
		status = put_bytes(streams, chunk, bytes + begin, end - begin);
		begin = stream.at;
	}
	return status ?: put_bytes(streams, chunk, bytes + begin, stream.at - begin);
}

int perf_write_trace(const struct bd_profile *profile, struct perf_section *section)
{
	CLEANUP(streams_deinit) struct streams streams = {.profile = profile, .section = section};
	const struct profile_aux *aux = &profile->aux;
	int status = 0;

	put_description(&streams, &aux->description);
	for (size_t i = 0; !status && i < aux->chunks.count; i++) {
		const struct profile_chunk *chunk = &aux->chunks.items[i];
		const uint8_t *bytes = aux->bytes.items + chunk->at;

		status = aux->description.format == AUX_ARM_SPE
				 ? put_spe(&streams, chunk, bytes)
				 : put_bytes(&streams, chunk, bytes, chunk->length);
	}
	return status;
}
