#include "capture/bpf/walks.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "backdraft.skel.h"
#include "compatible_walks.skel.h"
#include "walks.skel.h"

#define WALK_NAME(kind, name) [kind] = #name,

/* Each loaded sampler has one of these tables, which needs an entry of the same program type. */
static const struct bpf_map *table_of(const struct backdraft_bpf *sampler,
				      const struct bpf_program *program)
{
	if (!bpf_program__autoload(program))
		return NULL;
	switch (bpf_program__type(program)) {
	case BPF_PROG_TYPE_PERF_EVENT:
		return sampler->maps.perf_event_walks;
	case BPF_PROG_TYPE_TRACEPOINT:
		return sampler->maps.tracepoint_walks;
	case BPF_PROG_TYPE_KPROBE:
		return sampler->maps.kprobe_walks;
	default:
		return program == sampler->progs.on_switch	   ? sampler->maps.switch_walks
		       : program == sampler->progs.on_waking	   ? sampler->maps.waking_walks
		       : program == sampler->progs.on_vain_release ? sampler->maps.release_walks
		       : program == sampler->progs.on_resume	   ? sampler->maps.resume_walks
								   : NULL;
	}
}

static struct bpf_program *entry_for(const struct walks_bpf *walks, enum runtime_kind kind,
				     const struct bpf_map *table)
{
	static const char *const languages[] = {FOR_EACH_WALK(WALK_NAME)};
	char name[64];

	snprintf(name, sizeof(name), "%s_%s", languages[kind], bpf_map__name(table));
	return bpf_object__find_program_by_name(walks->obj, name);
}

/* Makes the walk use the sampler's instance of each map that both objects declare. */
static int share_maps(struct walks_bpf *walks, const struct backdraft_bpf *sampler)
{
	struct bpf_map *map;
	int status = 0;

	walks->rodata->settings = sampler->rodata->settings;
	bpf_object__for_each_map(map, walks->obj)
	{
		const struct bpf_map *same =
			bpf_object__find_map_by_name(sampler->obj, bpf_map__name(map));

		if (!status && same && !bpf_map__is_internal(map))
			status = bpf_map__reuse_fd(map, bpf_map__fd(same));
	}
	return status;
}

static int load_entries(struct walks_bpf *walks, const struct backdraft_bpf *sampler,
			enum runtime_kind kind)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, sampler->obj)
	{
		const struct bpf_map *table = table_of(sampler, program);

		if (table)
			bpf_program__set_autoload(entry_for(walks, kind, table), true);
	}

	int status = share_maps(walks, sampler) ?: walks_bpf__load(walks);

	bpf_object__for_each_program(program, sampler->obj)
	{
		const struct bpf_map *table = table_of(sampler, program);

		if (table && !status)
			status = bpf_map_update_elem(
				bpf_map__fd(table), &kind,
				&(int){bpf_program__fd(entry_for(walks, kind, table))}, BPF_ANY);
	}
	return status;
}

/* The tables keep the programs alive, and those their maps, so the object is closed at once. */
int walks_load(const struct programs *programs, enum runtime_kind kind)
{
	struct walks_bpf *walks = calloc(1, sizeof(*walks));
	int status = walks ? walks_bpf__create_skeleton(walks) : -ENOMEM;

	if (!status && programs->compatible)
		walks->skeleton->data = compatible_walks_bpf__elf_bytes(&walks->skeleton->data_sz);
	status = status ?: bpf_object__open_skeleton(walks->skeleton, NULL)
			?: load_entries(walks, programs->skeleton, kind);
	walks_bpf__destroy(walks);
	return status;
}
