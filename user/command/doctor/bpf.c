/* Checks of BTF and BPF, made by loading programs that do nothing. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/error.h"
#include "capture/bpf/lockup.h"
#include "command/doctor/checks.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

void check_btf(struct check_state *facts, struct finding *finding)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);

	facts->has_btf = btf;
	if (btf) {
		conclude(finding, FINDING_OK, KERNEL_BTF " describes %u types", btf__type_cnt(btf));
		btf__free(btf);
		return;
	}
	conclude(finding, FINDING_BLOCKING, KERNEL_BTF ": %s", errno_text(last_errno()));
	set_cure(finding, "use a kernel built with CONFIG_DEBUG_INFO_BTF, as those of the main "
			  "distributions are; in a container, mount /sys");
}

/* A descriptor, or a negative errno. */
static int load_idle_program(enum bpf_prog_type type, struct bpf_prog_load_opts *options)
{
	const struct bpf_insn return_zero[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
		{.code = BPF_JMP | BPF_EXIT},
	};

	return bpf_prog_load(type, "bd_doctor", "GPL", return_zero, ARRAY_SIZE(return_zero),
			     options);
}

static int try_sampler_program(void)
{
	AUTO_CLOSE int program = load_idle_program(BPF_PROG_TYPE_PERF_EVENT, NULL);

	return MIN(program, 0);
}

static int try_tracepoint_program(void)
{
	struct bpf_prog_load_opts options = {.sz = sizeof(options),
					     .expected_attach_type = BPF_TRACE_RAW_TP};
	int id = libbpf_find_vmlinux_btf_id("sched_process_exec", BPF_TRACE_RAW_TP);
	AUTO_CLOSE int program = -1;
	AUTO_CLOSE int link = -1;

	if (id < 0)
		return id;
	options.attach_btf_id = id;
	program = load_idle_program(BPF_PROG_TYPE_TRACING, &options);
	link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);
	return MIN(link, 0);
}

static int try_ring_buffer(void)
{
	AUTO_CLOSE int map =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "bd_doctor", 0, 0, getpagesize(), NULL);

	return MIN(map, 0);
}

void check_bpf(struct check_state *facts, struct finding *finding)
{
	static const struct {
		const char *name;
		int (*attempt)(void);
		bool needs_btf;
	} features[] = {
		{"perf_event programs", try_sampler_program, false},
		{"tp_btf programs", try_tracepoint_program, true},
		{"ring buffers", try_ring_buffer, false},
	};
	struct bd_error error;

	if (!facts->may_trace) {
		conclude_unprivileged(finding);
		return;
	}
	if (lockup_check(&error)) {
		conclude(finding, FINDING_BLOCKING, "sampling with it could hang this kernel");
		set_cure(finding, "%s", error.message);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		int err;

		if (features[i].needs_btf && !facts->has_btf) {
			conclude(finding, FINDING_UNTESTED, "%s cannot be tried without BTF",
				 features[i].name);
			return;
		}
		err = features[i].attempt();
		if (!err)
			continue;
		conclude(finding, FINDING_BLOCKING, "%s: %s", features[i].name, errno_text(err));
		set_cure(finding, "%s",
			 err == -EPERM || err == -EACCES
				 ? "allow bpf() in the seccomp, SELinux or AppArmor policy"
				 : "use Linux 5.10 or later, built with CONFIG_BPF_EVENTS");
		return;
	}
	conclude(finding, FINDING_OK, "perf_event and tp_btf programs, ring buffers");
}
