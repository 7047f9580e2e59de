#include "capture/bpf/memory_hooks.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "backdraft.skel.h"
#include "base/error.h"
#include "capture/events/kinds.h"
#include "capture/ring/perf_ring.h"

#define THREADS_MAX 16384
#define GO_PROCESSES_MAX 1024
#define SWEEP_BATCH 1024

static struct bpf_program *program_for(const struct backdraft_bpf *skeleton, enum probe_role role)
{
	const typeof(skeleton->progs) *all = &skeleton->progs;
	struct bpf_program *const programs[PROBE_ROLES] = {
		[ROLE_MALLOC] = all->on_malloc,
		[ROLE_CALLOC] = all->on_calloc,
		[ROLE_MEMALIGN] = all->on_memalign,
		[ROLE_POSIX_MEMALIGN] = all->on_posix_memalign,
		[ROLE_REALLOC] = all->on_realloc,
		[ROLE_FREE] = all->on_block_free,
		[ROLE_RETURN] = all->on_allocator_return,
		[ROLE_NEW] = all->on_new,
		[ROLE_NEW_RETURN] = all->on_new_return,
		[ROLE_PRELOADED_SAMPLE] = all->on_preloaded_sample,
		[ROLE_GO_SAMPLE] = all->on_go_sample,
		[ROLE_GO_FREE] = all->on_go_free,
		[ROLE_GO_MALLOC] = all->on_go_malloc,
	};

	return programs[role];
}

void memory_hooks_choose(struct backdraft_bpf *skeleton, bool compatible)
{
	const struct memory_settings *settings = &skeleton->rodata->settings.memory;

	if (!settings->mean)
		return;
	for (enum probe_role role = 0; role < PROBE_ROLES; role++)
		bpf_program__set_autoload(program_for(skeleton, role), true);
	bpf_map__set_max_entries(skeleton->maps.allocating_threads, THREADS_MAX);
	bpf_map__set_max_entries(skeleton->maps.go_rates, GO_PROCESSES_MAX);
	if (settings->has_heap)
		bpf_map__set_max_entries(skeleton->maps.blocks, FOLLOWED_BLOCKS_MAX);
	if (!compatible)
		bpf_map__set_map_flags(skeleton->maps.blocks, BPF_F_NO_PREALLOC);
}

void memory_hooks_init(struct memory_hooks *hooks, struct backdraft_bpf *skeleton)
{
	*hooks = (struct memory_hooks){
		.settings = skeleton->rodata->settings.memory,
		.shared = &skeleton->bss->shared,
		.blocks_fd = bpf_map__fd(skeleton->maps.blocks),
		.go_rates_fd = bpf_map__fd(skeleton->maps.go_rates),
	};
	for (enum probe_role role = 0; role < PROBE_ROLES; role++)
		hooks->programs[role] = bpf_program__fd(program_for(skeleton, role));
}

int memory_hooks_check(const struct event_spec *spec, struct bd_error *error)
{
	struct perf_event_attr attr = {0};

	if (pmu_type("uprobe", &attr.type))
		return fail(error, -EOPNOTSUPP,
			    "%s needs uprobes, and this kernel has none (CONFIG_UPROBE_EVENTS), or "
			    "/sys is not mounted",
			    spec->name);

	/* The kernel checks the privilege before it finds that the probe has no place. */
	int status = event_try(attr);

	if (status == -EACCES || status == -EPERM)
		return fail(error, status,
			    "%s needs uprobes, which are not permitted: run as root, or with "
			    "CAP_SYS_ADMIN",
			    spec->name);
	return 0;
}

void prober_init(struct prober *prober, const struct memory_hooks *hooks)
{
	for (enum probe_role role = 0; role < PROBE_ROLES; role++)
		prober->programs[role] = fcntl(hooks->programs[role], F_DUPFD_CLOEXEC, 0);
	prober->go_rates_fd = fcntl(hooks->go_rates_fd, F_DUPFD_CLOEXEC, 0);
	prober->follows_frees = hooks->settings.has_heap;
}

void prober_deinit(struct prober *prober)
{
	for (enum probe_role role = 0; role < PROBE_ROLES; role++)
		close_fd(&prober->programs[role]);
	close_fd(&prober->go_rates_fd);
}

/* A probe that is opened for one thread is set in all of its address space, and in no other. */
static int attach_one(const struct prober *prober, struct perf_event_attr attr,
		      enum probe_role role, int pid, fd_list *probes)
{
	/* The uprobe PMU's only flag asks for a return probe. */
	attr.config = role == ROLE_RETURN;

	AUTO_CLOSE int fd = perf_event_open(&attr, pid, pid < 0 ? sched_getcpu() : -1);

	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, prober->programs[role]) != 0)
		return last_errno();
	if (vec_push(probes, fd))
		return -ENOMEM;
	take_fd(&fd);
	return 0;
}

/* Frees come first and allocations last, so that no block is sampled whose free could be missed. */
static int turn_of(enum probe_role role)
{
	return role_frees(role) ? 0 : role == ROLE_REALLOC ? 1 : 2;
}

static int attach_all(const struct prober *prober, struct perf_event_attr attr,
		      const struct allocator_file *file, uint64_t wanted, int pid, fd_list *probes)
{
	int status = 0;

	for (int turn = !prober->follows_frees; turn <= 2; turn++) {
		for (size_t i = 0; !status && i < file->count; i++) {
			enum probe_role role = file->entries[i].role;

			if (!(wanted >> i & 1) || turn_of(role) != turn)
				continue;
			attr.probe_offset = file->entries[i].offset;
			if (role <= ROLE_REALLOC)
				status = attach_one(prober, attr, ROLE_RETURN, pid, probes);
			status = status ?: attach_one(prober, attr, role, pid, probes);
		}
	}
	return status;
}

int prober_attach(const struct prober *prober, int fd, const struct allocator_file *file,
		  uint64_t wanted, int pid, fd_list *probes)
{
	char path[32];
	struct perf_event_attr attr = {.disabled = 1, .uprobe_path = (uintptr_t)path};
	size_t before = probes->count;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (file->go_rate_distance)
		bpf_map_update_elem(prober->go_rates_fd, &pid, &file->go_rate_distance, BPF_ANY);
	else if (file->is_go)
		bpf_map_delete_elem(prober->go_rates_fd, &pid);

	int status = pmu_type("uprobe", &attr.type)
			     ?: attach_all(prober, attr, file, wanted, pid, probes);

	while (status && probes->count > before)
		close(probes->items[--probes->count]);
	return status;
}

bool memory_hooks_hold(const struct memory_hooks *hooks, struct block_key key, uint64_t id)
{
	uint64_t held;

	return bpf_map_lookup_elem(hooks->blocks_fd, &key, &held) == 0 && held == id;
}

void memory_hooks_forget(const struct memory_hooks *hooks, struct block_key key)
{
	bpf_map_delete_elem(hooks->blocks_fd, &key);
}

void memory_hooks_sweep(const struct memory_hooks *hooks,
			bool (*is_gone)(uint64_t space, void *context), void *context)
{
	struct block_key keys[SWEEP_BATCH];
	uint64_t ids[SWEEP_BATCH], position;
	int status = 0;

	for (void *from = NULL; !status; from = &position) {
		uint32_t count = SWEEP_BATCH;

		status = bpf_map_lookup_batch(hooks->blocks_fd, from, &position, keys, ids, &count,
					      NULL);
		for (uint32_t i = 0; (!status || status == -ENOENT) && i < count; i++) {
			if (is_gone(keys[i].space, context))
				memory_hooks_forget(hooks, keys[i]);
		}
	}
}
