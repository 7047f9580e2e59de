/* A profile's hardware trace: chunks of bytes, and what another tool needs to decode them. */
#pragma once

#include "backdraft.h"
#include "base/strings.h"
#include "event/aux_description.h"

/* No chunk is longer. */
#define AUX_CHUNK_MAX (1 << 20)

struct profile_chunk {
	uint64_t start, end;
	size_t at; /* in `bytes` */
	uint32_t length, task;
	uint16_t cpu;
	uint8_t flags; /* enum bd_aux_flag bits */
};

/* Unlike frames, a trace holds run-time addresses, so it needs these. The struct has no padding. */
struct traced_mapping {
	uint64_t time; /* when it was mapped */
	uint64_t start, size, file_offset;
	uint32_t pid, reserved;
	string_id path, build_id;
};

struct profile_aux {
	bool present; /* if not, the rest is zero */
	uint16_t event;
	struct aux_description description;
	struct bd_aux_info ledger;	  /* without its `size` and `event` */
	VEC(struct profile_chunk) chunks; /* in order of time, once through profile_select() */
	VEC(uint8_t) bytes;
	VEC(struct traced_mapping) mappings;
	struct hash_index mapping_index;
};

void profile_aux_deinit(struct profile_aux *aux);
size_t profile_aux_bytes(const struct profile_aux *aux);

/* These return 0 or -ENOMEM. The chunk's `at` is ignored. */
int profile_aux_add_chunk(struct profile_aux *aux, struct profile_chunk chunk, const void *bytes);
int profile_aux_add_mapping(struct profile_aux *aux, const struct traced_mapping *mapping);

/* As the public API shows a chunk of the profile's, with `bytes` for its contents. */
struct bd_aux_chunk profile_show_chunk(const struct bd_profile *profile,
				       const struct profile_chunk *chunk, const void *bytes);
