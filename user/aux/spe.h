/* Decodes the records of Arm's Statistical Profiling Extension. Any bytes are safe to give it. */
#pragma once

#include "base/cursor.h"

/* Bits of a record's `events`, as the architecture numbers them. */
enum spe_event {
	SPE_L1D_ACCESS = 1 << 2,
	SPE_L1D_MISS = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_MISS = 1 << 5,
	SPE_NOT_TAKEN = 1 << 6,
	SPE_BRANCH_MISS = 1 << 7,
	SPE_LLC_ACCESS = 1 << 8,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE_ACCESS = 1 << 10,
};

enum spe_operation {
	SPE_OTHER,
	SPE_LOAD,
	SPE_STORE,
	SPE_BRANCH,
};

/* One sampled operation. What the record did not hold is 0. */
struct spe_record {
	uint64_t pc, branch_target, data_address;
	uint64_t ticks; /* of the system counter */
	uint64_t events;
	uint32_t context; /* the thread's id in the initial pid namespace */
	uint16_t latency; /* in cycles, from dispatch to completion */
	enum spe_operation operation;
	bool in_kernel, has_pc, has_ticks, has_context;
};

enum spe_result {
	SPE_NO_MORE, /* at most padding was left */
	SPE_RECORD,
	SPE_DAMAGED, /* it has stepped to where records begin again, or to the end */
};

/* Reads the next record, with the padding before it. */
enum spe_result spe_next(struct cursor *stream, struct spe_record *record);

/* For bytes that start inside a record: the offset of the first certain record, or `size`. */
size_t spe_synchronize(const uint8_t *bytes, size_t size);
