#include "capture/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "backdraft.skel.h"
#include "base/file.h"
#include "base/hash.h"
#include "capture/bpf/kernel_types.h"
#include "capture/bpf/lockup.h"
#include "capture/bpf/memory_hooks.h"
#include "capture/bpf/walks.h"
#include "capture/ring/decode.h"
#include "compatible.skel.h"
#include "no_tail_calls.skel.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define KPROBE_PMU "/sys/bus/event_source/devices/kprobe/type"
/* The main object allocates entries on demand. The compatible one preallocates them. */
#define WAITING_THREADS_MAX (1U << 18)
#define WAITING_THREADS_MAX_COMPATIBLE (1U << 15)
/* One read is limited, so that a flood of metadata cannot keep the reader from the samples. */
#define METADATA_BATCH_BYTES (32 * MIB)

/* The process tables get one entry for this many bytes of the metadata ringbuf. */
#define BYTES_PER_GROWING_ENTRY 32
#define BYTES_PER_FIXED_ENTRY 256
#define PROCESSES_MIN 256
#define PROCESSES_MAX (1U << 22) /* the kernel has no more pids */

/*
 * libbpf has one print callback for the whole process, and prints by default. It is replaced for
 * as long as a collector loads, one collector at a time. Other threads' messages are passed on.
 */
static pthread_mutex_t print_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic libbpf_print_fn_t host_print;
static __thread const struct logger *print_log;

__attribute__((format(printf, 2, 0))) static int print_to_log(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	libbpf_print_fn_t host = host_print;
	AUTO_FREE char *text = NULL;

	if (!print_log)
		return host ? host(level, format, arguments) : 0;
	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			log_debug(print_log, "%s", line);
	}
	return 0;
}

static bool has_tracepoint(const struct btf *kernel, const char *name)
{
	char type[80];

	snprintf(type, sizeof(type), "btf_trace_%s", name);
	return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

static struct bpf_program *entry_for(const struct backdraft_bpf *skeleton, enum event_source source)
{
	switch (source) {
	case SOURCE_TRACEPOINT:
		return skeleton->progs.on_tracepoint;
	case SOURCE_KPROBE:
		return skeleton->progs.on_kprobe;
	case SOURCE_UPROBE:
	case SOURCE_USDT:
		return skeleton->progs.on_uprobe;
	default:
		return skeleton->progs.on_overflow;
	}
}

/* Old kernels have no cookie to tell an event's number, so each event has an entry of its own. */
static struct bpf_program *sampler_for(const struct programs *programs, enum event_source source,
				       size_t event)
{
	struct bpf_program *entry = entry_for(programs->skeleton, source);
	char name[64];

	if (!programs->compatible && source == SOURCE_USDT)
		return programs->skeleton->progs.on_usdt;
	if (!programs->compatible || !event)
		return entry;
	snprintf(name, sizeof(name), "%s_%zu", bpf_program__name(entry), event);
	return bpf_object__find_program_by_name(programs->skeleton->obj, name);
}

static bool has_waits(const struct programs *programs)
{
	return programs->skeleton->rodata->settings.has_waits;
}

static void choose_samplers(const struct programs *programs, const struct capture_options *options)
{
	struct backdraft_bpf *skeleton = programs->skeleton;

	for (enum event_source source = SOURCE_COUNTER; source <= SOURCE_UPROBE; source++)
		bpf_program__set_autoload(entry_for(skeleton, source), false);
	for (size_t event = 0; event < options->event_count; event++) {
		enum event_source source = options->events[event].source;

		if (source != SOURCE_OFF_CPU && !event_is_memory(&options->events[event]))
			bpf_program__set_autoload(sampler_for(programs, source, event), true);
	}
	bpf_program__set_autoload(skeleton->progs.on_switch, has_waits(programs));
	bpf_program__set_autoload(skeleton->progs.on_wakeup, has_waits(programs));
	bpf_program__set_autoload(skeleton->progs.sweep, has_waits(programs));
	bpf_program__set_autoload(skeleton->progs.recount, has_waits(programs));
}

static void choose_waker_hooks(const struct programs *programs, const struct settings *settings,
			       const struct btf *kernel)
{
	const typeof(programs->skeleton->progs) *all = &programs->skeleton->progs;

	bpf_program__set_autoload(all->on_waking, settings->has_wakers);
	bpf_program__set_autoload(all->on_vain_release,
				  settings->has_wakers && has_tracepoint(kernel, "sys_exit"));
	bpf_program__set_autoattach(all->on_vain_release, false);
	if (!settings->has_wakers)
		bpf_map__set_max_entries(programs->skeleton->maps.watched_futexes, 1);
}

/* It costs every system call a little, and only the GIL needs it. */
static void attach_release_hook(struct backdraft_bpf *skeleton)
{
	if (bpf_program__autoload(skeleton->progs.on_vain_release) &&
	    !skeleton->links.on_vain_release)
		skeleton->links.on_vain_release =
			bpf_program__attach(skeleton->progs.on_vain_release);
}

/* A kprobe stands in for the tracepoint that Linux 6.15 added, if the kernel has kprobes. */
static void choose_resume_hook(const struct programs *programs,
			       const struct capture_options *options, const struct btf *kernel)
{
	const typeof(programs->skeleton->progs) *all = &programs->skeleton->progs;
	bool wanted = has_waits(programs) && !options->no_resume_hook;
	bool by_tracepoint = has_tracepoint(kernel, "sched_exit_tp");

	bpf_program__set_autoload(all->on_resume, wanted && by_tracepoint);
	bpf_program__set_autoload(all->on_resume_probe,
				  wanted && !by_tracepoint && access(KPROBE_PMU, F_OK) == 0);
}

static bool attach_resume_hook(struct backdraft_bpf *skeleton)
{
	/* The compiler may have given the function a suffix. */
	static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch"};
	const struct bpf_program *probe = skeleton->progs.on_resume_probe;
	struct bpf_link **link = &skeleton->links.on_resume_probe;

	for (size_t i = 0; i < ARRAY_SIZE(names) && bpf_program__autoload(probe) && !*link; i++)
		*link = bpf_program__attach_kprobe(probe, false, names[i]);
	return *link || skeleton->links.on_resume;
}

/* The hooks that report mappings on kernels that have no maple tree. */
#define VMA_HOOKS(members)                                                                         \
	{                                                                                          \
		&(members).on_vma_link, &(members).on_vma_adjust, &(members).on_vma_protect,       \
			&(members).on_mm_copy                                                      \
	}

/* They are attached apart from the others, since a kernel may load them and refuse only that. */
static void choose_vma_hooks(const struct programs *programs)
{
	struct bpf_program *const *hooks[] = VMA_HOOKS(programs->skeleton->progs);

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		bpf_program__set_autoload(*hooks[i], programs->has_vma_hooks);
		bpf_program__set_autoattach(*hooks[i], false);
	}
}

void programs_detach_vma_hooks(struct programs *programs)
{
	struct bpf_link **links[] = VMA_HOOKS(programs->skeleton->links);

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		bpf_link__destroy(TAKE(*links[i]));
	programs->has_vma_hooks = false;
}

static void attach_vma_hooks(struct programs *programs)
{
	struct bpf_program *const *hooks[] = VMA_HOOKS(programs->skeleton->progs);
	struct bpf_link **links[] = VMA_HOOKS(programs->skeleton->links);

	for (size_t i = 0; i < ARRAY_SIZE(hooks) && programs->has_vma_hooks; i++) {
		*links[i] = bpf_program__attach(*hooks[i]);
		if (!*links[i])
			programs_detach_vma_hooks(programs);
	}
}

static void choose_hooks(const struct programs *programs, const struct settings *settings,
			 const struct btf *kernel)
{
	struct backdraft_bpf *skeleton = programs->skeleton;
	bool modules = has_tracepoint(kernel, "module_load");

	bpf_program__set_autoload(skeleton->progs.on_module_load, modules);
	bpf_program__set_autoload(skeleton->progs.on_module_free, modules);
	bpf_program__set_autoload(skeleton->progs.on_tree_store, !programs->compatible);
	bpf_program__set_autoload(skeleton->progs.on_mmap_unlock, !programs->compatible);
	bpf_program__set_autoload(skeleton->progs.on_new_cgroup, settings->watch_cgroups);
	bpf_program__set_autoload(skeleton->progs.on_free, settings->target_processes);
}

/*
 * The tables grow with the ringbuf's size, so that one setting cures any loss of metadata. The main
 * object allocates their entries on demand; older kernels do not let a hook allocate.
 */
static void size_process_tables(const struct programs *programs, const struct settings *settings,
				const struct capture_options *options)
{
	const typeof(programs->skeleton->maps) *maps = &programs->skeleton->maps;
	uint32_t room = options->metadata_bytes /
			(programs->compatible ? BYTES_PER_FIXED_ENTRY : BYTES_PER_GROWING_ENTRY);
	uint32_t processes = MIN(MAX(room, PROCESSES_MIN), PROCESSES_MAX);

	bpf_map__set_max_entries(maps->spaces, processes);
	bpf_map__set_max_entries(maps->processes, settings->target_processes ? processes : 1);
	/* A process with an interpreter takes megabytes, so there are far fewer of those. */
	bpf_map__set_max_entries(maps->interpreters, programs->compatible
							     ? processes
							     : MAX(processes / 4, PROCESSES_MIN));
	if (programs->compatible) {
		bpf_map__set_max_entries(
			bpf_object__find_map_by_name(programs->skeleton->obj, "owned_spaces"),
			processes);
		return;
	}
	bpf_map__set_map_flags(maps->spaces, BPF_F_NO_PREALLOC);
	bpf_map__set_map_flags(maps->processes, BPF_F_NO_PREALLOC);
	bpf_map__set_type(maps->interpreters, BPF_MAP_TYPE_HASH);
	bpf_map__set_map_flags(maps->interpreters, BPF_F_NO_PREALLOC);
}

static void size_maps(const struct programs *programs, const struct settings *settings,
		      const struct capture_options *options)
{
	struct backdraft_bpf *skeleton = programs->skeleton;
	uint32_t lanes = settings->cpus * settings->lanes_per_cpu;
	bool grows = bpf_map__map_flags(skeleton->maps.thread_waits) & BPF_F_NO_PREALLOC;
	uint32_t threads = grows ? WAITING_THREADS_MAX : WAITING_THREADS_MAX_COMPATIBLE;

	bpf_map__set_max_entries(skeleton->maps.metadata, options->metadata_bytes);
	bpf_map__set_max_entries(skeleton->maps.rings, 2 * settings->cpus);
	bpf_map__set_max_entries(skeleton->maps.lanes, lanes);
	bpf_map__set_max_entries(skeleton->maps.scratches, lanes);
	bpf_map__set_max_entries(skeleton->maps.interpreter_walks, lanes);
	bpf_map__set_max_entries(skeleton->maps.thread_waits,
				 has_waits(programs) ? MAX(threads, settings->cpus * 1024) : 1);
	if (!settings->target_hierarchy_count)
		bpf_map__set_max_entries(skeleton->maps.target_cgroups, 1);
}

static int refused(struct bd_error *error, int code, const char *action)
{
	if (code == -EPERM)
		return fail(error, code,
			    "not permitted to %s: run as root, with sudo, or with CAP_BPF and "
			    "CAP_PERFMON",
			    action);
	return fail(error, code, "cannot %s: %s; `backdraft doctor` tells what this kernel lacks",
		    action, errno_text(code));
}

/* Threads that exit together may each see that none is left, and each report the exit. */
static bool repeats_exit(struct programs *programs, const struct exit_metadata *exit, size_t size)
{
	if (size < sizeof(*exit) || exit->header.kind != METADATA_EXIT)
		return false;

	uint64_t process = hash_pair(exit->header.pid, exit->start_time);
	uint64_t *known = &programs->exits[process % ARRAY_SIZE(programs->exits)];
	bool repeated = *known == process;

	*known = process;
	return repeated;
}

static int on_metadata(void *context, void *bytes, size_t size)
{
	struct programs *programs = context;
	int error = repeats_exit(programs, bytes, size)
			    ? 0
			    : decode_metadata(bytes, size, programs->metadata_out);

	return !error && programs->metadata_out->bytes > METADATA_BATCH_BYTES ? -EAGAIN : error;
}

static int map_memory(struct programs *programs, struct bd_error *error)
{
	struct backdraft_bpf *skeleton = programs->skeleton;
	size_t count = bpf_map__max_entries(skeleton->maps.lanes);
	void *lanes = mmap(NULL, count * sizeof(struct lane), PROT_READ, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.lanes), 0);

	if (lanes == MAP_FAILED)
		return refused(error, last_errno(), "map the sampler's counters");
	programs->lanes = lanes;
	programs->lane_count = count;
	programs->shared = &skeleton->bss->shared;
	programs->interpreters = (struct interpreter_tables){
		.files_fd = bpf_map__fd(skeleton->maps.interpreter_files),
		.spaces_fd = bpf_map__fd(skeleton->maps.interpreters),
		.programs = programs,
		.covers_containers = skeleton->rodata->settings.target_machine ||
				     skeleton->rodata->settings.target_hierarchy_count,
	};
	programs->metadata = ring_buffer__new(programs->metadata_fd, on_metadata, programs, NULL);
	return programs->metadata ? 0 : refused(error, last_errno(), "map the metadata ringbuf");
}

/* The compatible object has all the names of the other, so one skeleton fits both. */
static int open_object(struct programs *programs, const struct bpf_object_open_opts *options)
{
	struct backdraft_bpf *skeleton = programs->skeleton = calloc(1, sizeof(*skeleton));

	if (!skeleton || backdraft_bpf__create_skeleton(skeleton))
		return -ENOMEM;
	if (programs->walks_built_in)
		skeleton->skeleton->data =
			no_tail_calls_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	else if (programs->compatible)
		skeleton->skeleton->data = compatible_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	return bpf_object__open_skeleton(skeleton->skeleton, options);
}

/* libbpf 1.4.0 to 1.4.2 leaves them open across an exec. */
static void close_maps_on_exec(const struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) fcntl(bpf_map__fd(map), F_SETFD, FD_CLOEXEC);
}

static int load(struct programs *programs, const struct settings *settings,
		const struct capture_options *options, const struct btf *kernel,
		struct bd_error *error)
{
	CLEANUP(kernel_types_file_deinit) struct kernel_types_file types = {.fd = -1};
	const struct bpf_object_open_opts opening = {
		.sz = sizeof(opening), .btf_custom_path = kernel_types_file_init(&types)};
	int status = open_object(programs, &opening);
	struct backdraft_bpf *skeleton = programs->skeleton;

	if (status)
		return refused(error, status, "open the BPF object");
	if (kernel_types_file_fill(&types, kernel, bpf_object__btf(skeleton->obj)))
		return fail_no_memory(error);
	skeleton->rodata->settings = *settings;
	choose_hooks(programs, settings, kernel);
	choose_vma_hooks(programs);
	choose_samplers(programs, options);
	choose_resume_hook(programs, options, kernel);
	choose_waker_hooks(programs, settings, kernel);
	memory_hooks_choose(skeleton, programs->compatible);
	size_maps(programs, settings, options);
	size_process_tables(programs, settings, options);
	status = backdraft_bpf__load(skeleton);
	/* If a feature probe gets no descriptor, libbpf thinks that the feature is missing. */
	if (status &&
	    !has_spare_descriptors(skeleton->skeleton->map_cnt + skeleton->skeleton->prog_cnt))
		status = -EMFILE;
	if (status)
		return refused(error, status, "load BPF programs");
	close_maps_on_exec(skeleton->obj);
	status = backdraft_bpf__attach(skeleton);
	if (status)
		return refused(error, status, "attach BPF programs");
	attach_vma_hooks(programs);
	skeleton->bss->shared.has_resume_hook = attach_resume_hook(skeleton);
	programs->sweep_fd = has_waits(programs) ? bpf_link__fd(skeleton->links.sweep) : -1;
	programs->recount_fd = has_waits(programs) ? bpf_link__fd(skeleton->links.recount) : -1;
	programs->metadata_fd = bpf_map__fd(skeleton->maps.metadata);
	programs->rings_fd = bpf_map__fd(skeleton->maps.rings);
	programs->process_scan_fd = bpf_link__fd(skeleton->links.scan);
	programs->extents_fd = bpf_link__fd(skeleton->links.extents);
	return map_memory(programs, error);
}

/* Whether the verifier has rejected a program. */
static bool is_rejection(int status)
{
	return status == -EINVAL || status == -EACCES || status == -E2BIG;
}

/* Before Linux 5.11 BPF's memory counts as locked, and too much of it is "not permitted". */
static bool may_lack_locked_memory(const struct btf *kernel)
{
	struct rlimit limit;

	return btf__find_by_name_kind(kernel, "bpf_map_memory", BTF_KIND_STRUCT) > 0 &&
	       getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* The kernel may lack fentry, or a function that a hook needs. Perf then reports the mappings. */
static int load_compatible(struct programs *programs, const struct settings *settings,
			   const struct capture_options *options, const struct btf *kernel,
			   struct bd_error *error)
{
	if (!options->perf_mappings &&
	    btf__find_by_name_kind(kernel, "__vma_link_list", BTF_KIND_FUNC) > 0) {
		programs->compatible = programs->has_vma_hooks = true;
		if (!load(programs, settings, options, kernel, error))
			return 0;
		programs_unload(programs);
	}
	programs->compatible = true;
	return load(programs, settings, options, kernel, error);
}

static int load_best(struct programs *programs, const struct settings *settings,
		     const struct capture_options *options, struct bd_error *error)
{
	struct btf *kernel = btf__parse_raw(KERNEL_BTF);

	if (!kernel)
		return fail(error, -ENOTSUP,
			    "cannot read the kernel's BTF from " KERNEL_BTF
			    ": mount sysfs, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");

	/* The maple tree is the newest thing that the main object needs. */
	bool compatible = options->compatible_bpf || !has_tracepoint(kernel, "ma_write");

	if (compatible && options->given.raise_memlock)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});

	int status =
		(compatible ? load_compatible : load)(programs, settings, options, kernel, error);

	/* A vendor's kernel may have the maple tree and still lack an older feature. */
	if (!compatible && is_rejection(status)) {
		programs_unload(programs);
		status = load_compatible(programs, settings, options, kernel, error);
		if (!status)
			log_notice(print_log,
				   "this kernel rejects the main BPF programs; using those "
				   "for old kernels, as `backdraft doctor` explains");
	}
	if (is_rejection(status)) {
		programs_unload(programs);
		programs->compatible = programs->walks_built_in = true;
		status = load(programs, settings, options, kernel, error);
	}
	if (status == -EPERM && may_lack_locked_memory(kernel))
		status = fail(error, status,
			      "not permitted to load BPF programs: run as root, with sudo, or with "
			      "CAP_BPF and CAP_PERFMON; this kernel also needs CAP_SYS_RESOURCE or "
			      "`ulimit -l unlimited`");
	btf__free(kernel);
	return status;
}

/* What libbpf may change for the whole process while it loads an object. */
struct load_guard {
	struct rlimit locked;
	bool keeps_limit;
};

static struct load_guard begin_loading(const struct logger *log, bool raise_memlock)
{
	struct load_guard guard = {.keeps_limit = !raise_memlock};

	pthread_mutex_lock(&print_lock);
	print_log = log;
	host_print = libbpf_set_print(print_to_log);
	getrlimit(RLIMIT_MEMLOCK, &guard.locked);
	return guard;
}

static void end_loading(const struct load_guard *guard)
{
	/* libbpf may raise RLIMIT_MEMLOCK, and version 1.1 exports no way to forbid that. */
	if (guard->keeps_limit)
		setrlimit(RLIMIT_MEMLOCK, &guard->locked);
	libbpf_set_print(host_print);
	print_log = NULL;
	pthread_mutex_unlock(&print_lock);
}

int programs_load(struct programs *programs, const struct settings *settings,
		  const struct capture_options *options, struct bd_error *error)
{
	CLEANUP(end_loading)
	struct load_guard guard = begin_loading(options->log, options->given.raise_memlock);

	return lockup_check(error) ?: load_best(programs, settings, options, error);
}

bool programs_load_walk(struct programs *programs, enum runtime_kind kind, const struct logger *log)
{
	if (programs->has_walk[kind])
		return true;

	CLEANUP(end_loading) struct load_guard guard = begin_loading(log, false);

	if (kind == RUNTIME_PYTHON)
		attach_release_hook(programs->skeleton);
	programs->has_walk[kind] = programs->walks_built_in;
	if (programs->walks_built_in)
		return true;

	uint64_t began = now_ns();
	int status = walks_load(programs, kind);

	if (status)
		log_warning(log,
			    "cannot load the BPF program that reads an interpreter's frames: %s; "
			    "its native frames are shown instead",
			    errno_text(status));
	else
		log_debug(log, "loaded an interpreter's walk in %.1f ms",
			  (double)(now_ns() - began) / 1e6);
	programs->has_walk[kind] = !status;
	return !status;
}

void programs_detach(struct programs *programs)
{
	if (programs->skeleton && programs->skeleton->skeleton)
		backdraft_bpf__detach(programs->skeleton);
	programs->extents_fd = -1;
	programs->process_scan_fd = programs->sweep_fd = programs->recount_fd = -1;
}

void programs_unload(struct programs *programs)
{
	ring_buffer__free(programs->metadata);
	if (programs->lanes)
		munmap((void *)programs->lanes, programs->lane_count * sizeof(struct lane));
	backdraft_bpf__destroy(programs->skeleton);
	*programs = (struct programs){0};
}

int programs_attach_sampler(const struct programs *programs, enum event_source source, size_t event,
			    int fd, int *link)
{
	struct bpf_link_create_opts options = {.sz = sizeof(options)};
	int program = bpf_program__fd(sampler_for(programs, source, event));

	*link = -1;
	if (programs->compatible)
		return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ? last_errno() : 0;
	options.perf_event.bpf_cookie = event;
	*link = bpf_link_create(program, fd, BPF_PERF_EVENT, &options);
	return MIN(*link, 0);
}

int programs_attach_usdt(const struct programs *programs, const struct event_spec *spec,
			 size_t event, const struct logger *log, struct bpf_link **link)
{
	CLEANUP(end_loading) struct load_guard guard = begin_loading(log, false);
	const struct bpf_usdt_opts options = {.sz = sizeof(options), .usdt_cookie = event};
	/* libbpf searches for a name that has no slash. */
	AUTO_FREE char *path = realpath(spec->probed, NULL);

	*link = bpf_program__attach_usdt(sampler_for(programs, SOURCE_USDT, event), -1,
					 path ?: spec->probed, spec->provider, usdt_name(spec),
					 &options);
	return *link ? 0 : last_errno();
}

/* On arm64 the compatible object locks a lane without a barrier, so its stores may show late. */
static void wait_for_stores(const struct programs *programs)
{
	if (programs->compatible)
		usleep(1000);
}

void programs_stop_sampling(struct programs *programs)
{
	uint64_t deadline = now_ns() + NS_PER_S;

	programs->shared->sampling = false;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	wait_for_stores(programs);
	for (size_t lane = 0; lane < programs->lane_count; lane++) {
		while (programs->lanes[lane].holders && now_ns() < deadline)
			usleep(100);
	}
	wait_for_stores(programs);
}

int programs_probe(struct programs *programs, enum probe_command command)
{
	uint64_t arguments[] = {command, (uintptr_t)__builtin_frame_address(0)};
	struct bpf_test_run_opts run = {
		.sz = sizeof(run), .ctx_in = arguments, .ctx_size_in = sizeof(arguments)};
	int status = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.probe), &run);

	return !status && programs->compatible && !programs->shared->registers_offset ? -ENOTSUP
										      : status;
}

int programs_want_pid(struct programs *programs, uint32_t pid, uint64_t flags)
{
	return bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.wanted_pids), &pid, &flags,
				   BPF_ANY);
}

void programs_want_no_pids(struct programs *programs)
{
	int map = bpf_map__fd(programs->skeleton->maps.wanted_pids);

	for (uint32_t pid;
	     !bpf_map_get_next_key(map, NULL, &pid) && !bpf_map_delete_elem(map, &pid);)
		continue;
}

int programs_set_cgroup_target(struct programs *programs, struct cgroup_key key, bool target)
{
	int map = bpf_map__fd(programs->skeleton->maps.target_cgroups);
	uint8_t present = 1;

	return target ? bpf_map_update_elem(map, &key, &present, BPF_ANY)
		      : bpf_map_delete_elem(map, &key);
}

int programs_read_metadata(struct programs *programs, struct record_list *out)
{
	programs->metadata_out = out;

	int status = ring_buffer__consume(programs->metadata);

	programs->metadata_out = NULL;
	return status >= 0 || status == -EAGAIN ? 0 : status;
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);

	if (bpf_program__autoload(program))
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

uint64_t programs_skipped_hits(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, programs->skeleton->obj)
	{
		enum bpf_prog_type type = bpf_program__type(program);

		if (type == BPF_PROG_TYPE_TRACEPOINT || type == BPF_PROG_TYPE_KPROBE)
			skipped += misses_of(program);
	}
	return skipped;
}

uint64_t programs_skipped(const struct programs *programs)
{
	const typeof(programs->skeleton->progs) *all = &programs->skeleton->progs;
	const struct bpf_program *hooks[] = {
		all->on_tree_store, all->on_mmap_unlock, all->on_fork,	      all->on_rename,
		all->on_vma_link,   all->on_vma_adjust,	 all->on_vma_protect, all->on_mm_copy};
	uint64_t skipped = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		skipped += misses_of(hooks[i]);
	return skipped;
}
