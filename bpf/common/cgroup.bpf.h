/* Tests whether a task's cgroups are targets, and sends their paths to user space. */
#pragma once

#include "common/path.bpf.h"

#define HIERARCHIES_MAX 24
/* Ancestor cgroups are searched in batches. All batches together cover the deepest valid path. */
#define CGROUP_BATCHES_MAX 64
#define CGROUP_BATCH 32
#define CGROUP_FOUND 1
/* A cgroup is sent again this often. User space forgets it after several such intervals. */
#define CGROUP_REMINDER_NS (60 * NS_PER_S)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 13);
	__type(key, struct cgroup_key);
	__type(value, __u8);
} target_cgroups SEC(".maps");

/* The time at which each cgroup was last sent. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 12);
	__type(key, struct cgroup_key);
	__type(value, __u64);
} known_cgroups SEC(".maps");

/*
 * A css_set's cgroup in a v1 hierarchy, or 0. The verifier checks a global function once, not at
 * each call, but lets it take only numbers.
 */
__noinline __u64 v1_cgroup(__u64 css_set, int hierarchy)
{
	struct list_head *head =
		(void *)css_set + bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *node = head;

	for (int i = 0; i < HIERARCHIES_MAX; i++) {
		const struct cgrp_cset_link *link;
		const struct cgroup *cgroup;

		node = BPF_CORE_READ(node, next);
		if (!node || node == head)
			break;
		link = (void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		cgroup = BPF_CORE_READ(link, cgrp);
		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy)
			return (__u64)cgroup;
	}
	return 0;
}

/*
 * Like v1_cgroup(), for the hierarchy that labels samples. Every sample needs it, so this goes
 * through one of the hierarchy's controllers: that takes a few reads, and the list takes dozens.
 */
__noinline __u64 label_cgroup(__u64 css_set)
{
	const struct cgroup_subsys_state *state = NULL;
	const struct cgroup *cgroup;
	__u64 controller = shared.label_controller, mask;

	if (controller) {
		bpf_probe_read_kernel(&state, sizeof(__u64),
				      (void *)css_set +
					      bpf_core_field_offset(struct css_set, subsys) +
					      sizeof(__u64) * (controller - 1));
		cgroup = BPF_CORE_READ(state, cgroup);
		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.label_hierarchy)
			return (__u64)cgroup;
	}
	cgroup = (const struct cgroup *)v1_cgroup(css_set, (int)settings.label_hierarchy);
	mask = (__u32)BPF_CORE_READ(cgroup, root, subsys_mask);
	if (mask)
		shared.label_controller = __builtin_popcount(mask ^ (mask - 1));
	return (__u64)cgroup;
}

static __always_inline struct cgroup *task_cgroup(const struct task_struct *task, __u32 hierarchy)
{
	const struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!hierarchy)
		return BPF_CORE_READ(set, dfl_cgrp);
	if (hierarchy == settings.label_hierarchy)
		return (struct cgroup *)label_cgroup((__u64)set);
	return (struct cgroup *)v1_cgroup((__u64)set, (int)hierarchy);
}

static __always_inline __u64 cgroup_id(const struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, kn, id);
}

/* Searches one batch. Returns CGROUP_FOUND, or else the next ancestor, or 0 past the root. */
__noinline __u64 search_cgroups(__u64 address, __u32 hierarchy)
{
	const struct cgroup *cgroup = (const struct cgroup *)address;

	for (int i = 0; i < CGROUP_BATCH && cgroup; i++) {
		struct cgroup_key key = {cgroup_id(cgroup), hierarchy};

		if (bpf_map_lookup_elem(&target_cgroups, &key))
			return CGROUP_FOUND;
		cgroup = cgroup_parent(cgroup);
	}
	return (__u64)cgroup;
}

__noinline int within_target_cgroup(__u64 address, __u32 hierarchy)
{
	for (int i = 0; i < CGROUP_BATCHES_MAX && address > CGROUP_FOUND; i++)
		address = search_cgroups(address, hierarchy);
	return address == CGROUP_FOUND;
}

static __always_inline bool in_target_cgroup(const struct task_struct *task)
{
	for (int i = 0; i < TARGET_HIERARCHIES_MAX && i < settings.target_hierarchy_count; i++) {
		__u32 hierarchy = settings.target_hierarchies[i];

		if (within_target_cgroup((__u64)task_cgroup(task, hierarchy), hierarchy))
			return true;
	}
	return false;
}

static __noinline void describe_cgroup(struct record_buffer *buffer, struct cgroup *cgroup)
{
	struct cgroup_metadata *record = &buffer->cgroup_record;

	record->header = (struct metadata){.kind = METADATA_CGROUP, .time = bpf_ktime_get_ns()};
	record->key.id = cgroup_id(cgroup);
	record->key.hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);
	buffer->used = sizeof(*record);
	append_cgroup_path(buffer, cgroup);
}

__noinline int announce_cgroup(__u64 address, __u32 owner)
{
	struct cgroup *cgroup = (struct cgroup *)address;
	struct cgroup_key key = {cgroup_id(cgroup), BPF_CORE_READ(cgroup, root, hierarchy_id)};
	__u64 now = bpf_ktime_get_ns(), *sent = bpf_map_lookup_elem(&known_cgroups, &key);
	struct record_buffer *buffer = record_buffer_of(owner);

	if (!cgroup || !buffer || (sent && now - *sent < CGROUP_REMINDER_NS))
		return 0;
	describe_cgroup(buffer, cgroup);
	/* A container's names vanish with it, so a new one is looked up at once. */
	if (send_buffer(buffer, !sent))
		bpf_map_update_elem(&known_cgroups, &key, &now, BPF_ANY);
	return 0;
}

static __always_inline void announce_cgroups(const struct task_struct *task,
					     enum buffer_owner owner)
{
	announce_cgroup((__u64)task_cgroup(task, 0), owner);
	if (settings.label_hierarchy)
		announce_cgroup((__u64)task_cgroup(task, settings.label_hierarchy), owner);
}
