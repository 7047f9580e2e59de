#include "capture/perf/discover.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/proc.h"
#include "capture/ring/decode.h"

#define LIST_BYTES_MAX (64 * MIB)
/* A thread born before its parent was attached to is found by the next pass. */
#define PASSES_MAX 4

typedef VEC(uint32_t) id_list;

static int list_ids(const char *path, id_list *out)
{
	CLEANUP(close_directory) DIR *directory = opendir(path);
	int status = !directory && errno == ENOMEM ? -ENOMEM : 0;

	for (uint32_t id; !status && (id = proc_next_id(directory));)
		status = vec_push(out, id);
	return status;
}

/* Unlike /proc/PID/stat, a thread's own file does not make the kernel visit every thread. */
static bool read_stat(uint32_t pid, uint32_t tid, struct proc_stat *stat)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/stat", pid, tid);
	return proc_stat_at(AT_FDCWD, path, stat);
}

bool thread_read_name(uint32_t pid, uint32_t tid, char comm[RECORD_COMM_SIZE])
{
	struct proc_stat stat;

	if (!read_stat(pid, tid, &stat))
		return false;
	memcpy(comm, stat.comm, RECORD_COMM_SIZE);
	return stat.state != 'Z' && stat.state != 'X';
}

static int add_process(uint32_t pid, const struct process_target *target, thread_list *out)
{
	AUTO_VEC id_list tids = {0};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);

	int status = list_ids(path, &tids);

	vec_for_each(tid, &tids) {
		struct found_thread thread = {.pid = pid, .tid = *tid, .target = target};

		if (!status && thread_read_name(pid, *tid, thread.comm))
			status = vec_push(out, thread);
	}
	return status;
}

/* `parents` has an entry for each of `pids`, which is cleared once it has been used. */
static int add_descendants(const struct process_target *target, const id_list *pids,
			   uint32_t *parents, thread_list *out)
{
	AUTO_VEC id_list tree = {0};
	int status = vec_push(&tree, target->pid);

	for (size_t next = 0; !status && next < tree.count; next++) {
		for (size_t i = 0; !status && i < pids->count; i++) {
			if (parents[i] != tree.items[next])
				continue;
			parents[i] = 0;
			status = vec_push(&tree, pids->items[i])
					 ?: add_process(pids->items[i], target, out);
		}
	}
	return status;
}

static bool has_descendants(const struct process_target *target)
{
	return target->with_children && !target->from_exec;
}

static int add_process_trees(const struct capture_targets *targets, thread_list *out)
{
	AUTO_VEC id_list pids = {0};
	bool any_descendants = false;
	int status = 0;

	vec_for_each(target, &targets->processes) {
		any_descendants |= has_descendants(target);
		status = status ?: add_process(target->pid, target, out);
	}
	if (status || !any_descendants)
		return status;
	status = list_ids("/proc", &pids);

	AUTO_FREE uint32_t *parents = calloc(pids.count + 1, sizeof(*parents));
	struct proc_stat stat;

	if (!parents)
		return -ENOMEM;
	for (size_t i = 0; i < pids.count; i++)
		parents[i] = read_stat(pids.items[i], pids.items[i], &stat) ? stat.parent : 0;
	vec_for_each(target, &targets->processes) {
		if (!status && has_descendants(target))
			status = add_descendants(target, &pids, parents, out);
	}
	return status;
}

/* Calls `visit` for `top` and each directory below it. It returns 1 to skip what lies lower. */
static int walk_cgroups(char *top, int (*visit)(const FTSENT *directory, void *context),
			void *context)
{
	FTS *tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	int status = tree ? 0 : -ENOMEM;

	for (FTSENT *entry; status >= 0 && (entry = fts_read(tree));) {
		status = entry->fts_info == FTS_D ? visit(entry, context) : 0;
		if (status > 0)
			fts_set(tree, entry, FTS_SKIP);
	}
	if (tree)
		fts_close(tree);
	return MIN(status, 0);
}

static int list_members(const FTSENT *directory, void *context)
{
	id_list *pids = context;
	AUTO_FREE char *text = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.procs", directory->fts_path);

	int status = read_file_at(AT_FDCWD, path, LIST_BYTES_MAX, &text, NULL);

	if (status)
		return status == -ENOMEM ? status : 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint32_t pid = strtoul(line, NULL, 10);

		if (pid && vec_push(pids, pid))
			return -ENOMEM;
	}
	return 0;
}

int discover_threads(const struct capture_targets *targets,
		     const struct cgroup_directories *directories, thread_list *out)
{
	AUTO_VEC id_list pids = {0};
	int status = targets->machine ? list_ids("/proc", &pids) : add_process_trees(targets, out);

	vec_for_each(path, &directories->paths)
		status = status ?: walk_cgroups(*path, list_members, &pids);
	vec_for_each(pid, &pids)
		status = status ?: add_process(*pid, NULL, out);
	return status;
}

int attach_to_each_thread(const struct capture_targets *targets, thread_attach_fn *attach,
			  void *context, struct map *attached, thread_list *found,
			  struct bd_error *error)
{
	size_t known = SIZE_MAX;
	int status = 0;

	for (int pass = 0; !status && pass < PASSES_MAX && known != attached->count; pass++) {
		known = attached->count;
		found->count = 0;
		if (discover_threads(targets, &(struct cgroup_directories){0}, found))
			return fail_no_memory(error);
		vec_for_each(thread, found) {
			if (!status && !map_get(attached, thread->tid))
				status = map_put(attached, thread->tid, attached)
						 ? fail_no_memory(error)
						 : attach(context, thread, pass > 0, error);
		}
	}
	return status;
}

const struct cgroup_mount *perf_cgroup_mount(const struct cgroup_mounts *mounts)
{
	return cgroup_mount_with(mounts, "perf_event") ?: cgroup_mount_numbered(mounts, 0);
}

struct cgroup_search {
	const struct capture_targets *targets;
	struct cgroup_directories *found;
};

static int keep_if_target(const FTSENT *directory, void *context)
{
	struct cgroup_search *search = context;

	vec_for_each(cgroup, &search->targets->cgroups) {
		if (cgroup->id != directory->fts_statp->st_ino)
			continue;

		char *path = strdup(directory->fts_path);

		if (path && !vec_push(&search->found->paths, path))
			return 1;
		free(path);
		return -ENOMEM;
	}
	return 0;
}

int cgroup_directories_find(struct cgroup_directories *directories,
			    const struct capture_targets *targets, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts;
	int status = cgroup_mounts_init(&mounts, error);
	const struct cgroup_mount *mount = perf_cgroup_mount(&mounts);

	if (status)
		return status;
	if (!mount)
		return fail(error, -ENODEV,
			    "perf events need cgroup v2, or v1's perf_event controller: mount one "
			    "of them");
	vec_for_each(cgroup, &targets->cgroups) {
		if (cgroup->hierarchy != mount->hierarchy)
			return fail(error, -EXDEV,
				    "the perf backend follows only the cgroups under %s: name a "
				    "directory there",
				    mount->point);
	}
	if (walk_cgroups(mount->point, keep_if_target,
			 &(struct cgroup_search){targets, directories}))
		return fail_no_memory(error);
	if (directories->paths.count)
		return 0;
	return fail(error, -ENOENT, "the cgroup is no longer to be found under %s", mount->point);
}

void cgroup_directories_deinit(struct cgroup_directories *directories)
{
	vec_for_each(path, &directories->paths)
		free(*path);
	vec_free(&directories->paths);
}

int discover_cgroup(const struct cgroup_mount *mount, uint32_t tid, uint64_t time,
		    struct record **record)
{
	AUTO_FREE char *text = NULL;

	*record = NULL;
	if (proc_read(tid, "cgroup", MIB, &text))
		return 0;

	const char *path = cgroup_membership(text, mount->hierarchy);
	uint64_t id = path ? cgroup_id_of(mount, path) : 0;

	if (!id)
		return 0;
	/* Samples name only this hierarchy, so the record says v2 even if it is one of v1. */
	*record = cgroup_from_path(time, id, path);
	return *record ? 0 : -ENOMEM;
}

int discover_cgroups(struct record_list *listing)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts;
	CLEANUP(map_deinit) struct map seen = {0};
	const struct cgroup_mount *mount =
		cgroup_mounts_init(&mounts, NULL) ? NULL : perf_cgroup_mount(&mounts);
	struct record_list cgroups = {0};
	int status = 0;

	queue_for_each(alive, listing) {
		AUTO_FREE struct record *record = NULL;

		if (mount && !status)
			status = discover_cgroup(mount, alive->tid, alive->time, &record);
		if (record && !map_get(&seen, record->cgroup.id)) {
			status = map_put(&seen, record->cgroup.id, record);
			record_list_push(&cgroups, TAKE(record));
		}
	}
	record_list_move(listing, &cgroups);
	return status;
}
