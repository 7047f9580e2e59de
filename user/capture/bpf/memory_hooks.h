/* Sets probes on allocators, and reads the table of sampled blocks (bpf/memory/). */
#pragma once

#include "base/file.h"
#include "capture/memory/allocators.h"
#include "shared/events.h"

struct backdraft_bpf;
struct event_spec;

/* It borrows from the loaded BPF object. Any thread may use it. */
struct memory_hooks {
	struct memory_settings settings;
	volatile struct shared_state *shared;
	int programs[PROBE_ROLES];
	int blocks_fd, go_rates_fd;
};

/* Call this before the object is loaded. It chooses the programs, and sizes their maps. */
void memory_hooks_choose(struct backdraft_bpf *skeleton, bool compatible);
void memory_hooks_init(struct memory_hooks *hooks, struct backdraft_bpf *skeleton);

/* Fails if this kernel has no uprobes, or we may not set any. */
int memory_hooks_check(const struct event_spec *spec, struct bd_error *error);

/* What it takes to set probes. It has descriptors of its own, so a job can keep it. */
struct prober {
	int programs[PROBE_ROLES];
	int go_rates_fd;
	bool follows_frees;
};

void prober_init(struct prober *prober, const struct memory_hooks *hooks);
void prober_deinit(struct prober *prober);
/*
 * Probes the entries whose bits are set in `wanted`, of the file `fd`, in the process `pid` or in
 * all if that is -1. Adds the probes to `probes`, but none if it fails. Setting and closing a probe
 * can each take a tenth of a second.
 */
int prober_attach(const struct prober *prober, int fd, const struct allocator_file *file,
		  uint64_t wanted, int pid, fd_list *probes);

/* Whether the block with this id is still held. */
bool memory_hooks_hold(const struct memory_hooks *hooks, struct block_key key, uint64_t id);
void memory_hooks_forget(const struct memory_hooks *hooks, struct block_key key);
/* Forgets the blocks of all address spaces for which `is_gone` returns true. */
void memory_hooks_sweep(const struct memory_hooks *hooks,
			bool (*is_gone)(uint64_t space, void *context), void *context);
