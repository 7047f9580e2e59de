/* Checks of how the kernel is set up. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/kernel_fs.h"
#include "base/mount_table.h"
#include "capture/events/kinds.h"
#include "command/doctor/checks.h"

/* Per-CPU variables come first in kallsyms, and their addresses may truly be small. */
#define KALLSYMS_LINES_TRIED 64

void check_kernel(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct utsname system = {0};

	uname(&system);
	conclude(finding, FINDING_OK, "Linux %s on %s, %ld CPU%s", system.release, system.machine,
		 cpus, cpus == 1 ? "" : "s");
}

/* Negative if the file cannot be read. */
static int kallsyms_show_addresses(void)
{
	AUTO_CLOSE int fd = kernel_fs_open("/proc/kallsyms", O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	bool found = false;
	char line[1024];

	if (!file)
		return fd < 0 ? fd : last_errno();
	take_fd(&fd);
	for (int i = 0; i < KALLSYMS_LINES_TRIED && !found && fgets(line, sizeof(line), file); i++)
		found = strtoull(line, NULL, 16) != 0;
	fclose(file);
	return found;
}

void check_kallsyms(struct check_state *facts, struct finding *finding)
{
	int shown = kallsyms_show_addresses();

	if (shown > 0) {
		conclude(finding, FINDING_OK, "/proc/kallsyms gives addresses");
	} else if (shown < 0) {
		conclude(finding, FINDING_LIMITED, "/proc/kallsyms: %s; kernel frames stay unnamed",
			 errno_text(shown));
		set_cure(finding, "use a kernel built with CONFIG_KALLSYMS");
	} else if (read_sysctl("kernel/kptr_restrict", 0) >= 2) {
		conclude(finding, FINDING_LIMITED,
			 "hidden even from root; kernel frames stay unnamed");
		set_cure(finding, "run `sudo sysctl kernel.kptr_restrict=1`");
	} else if (!facts->may_trace) {
		conclude_unprivileged(finding);
	} else {
		conclude(finding, FINDING_LIMITED,
			 "addresses are hidden; kernel frames stay unnamed");
		set_cure(finding, "run as root, or add CAP_SYSLOG");
	}
}

void check_lockdown(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	AUTO_FREE char *modes = NULL;

	if (kernel_fs_read("/sys/kernel/security/lockdown", 256, &modes, NULL)) {
		conclude(finding, FINDING_OK, "the kernel reports none");
	} else if (strstr(modes, "[confidentiality]")) {
		conclude(finding, FINDING_BLOCKING,
			 "confidentiality mode: BPF may not read the kernel");
		set_cure(finding, "boot with lockdown=integrity");
	} else {
		conclude(finding, FINDING_OK, "%s",
			 strstr(modes, "[integrity]") ? "integrity mode, which allows profiling"
						      : "off");
	}
}

static void count_event(const struct event_entry *entry __attribute__((unused)), void *count)
{
	++*(size_t *)count;
}

void check_tracefs(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	struct bd_error error;
	size_t count = 0;

	if (tracepoints_visit(count_event, &count, &error) == 0) {
		conclude(finding, FINDING_OK, "%zu tracepoints", count);
		return;
	}
	conclude(finding, FINDING_ABSENT, "cannot be read (%s); sampling CPU time does not need it",
		 errno_text(error.code));
	set_cure(finding, error.code == -ENODEV
				  ? "for tracepoints, use a kernel with CONFIG_FTRACE"
				  : "for tracepoints, run with sudo, or mount tracefs on "
				    "/sys/kernel/tracing");
}

void check_cgroups(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	CLEANUP(mount_table_deinit) struct mount_table table;
	bool v1 = false, v2 = false;

	mount_table_init(&table);
	for (struct mount_entry mount; mount_table_next(&table, &mount);) {
		v1 |= strcmp(mount.type, "cgroup") == 0;
		v2 |= strcmp(mount.type, "cgroup2") == 0;
	}
	if (v1 || v2) {
		conclude(finding, FINDING_OK, "%s",
			 !v1  ? "v2"
			 : v2 ? "v1 and v2 side by side"
			      : "v1");
		return;
	}
	conclude(finding, FINDING_LIMITED,
		 "none is mounted, so --cgroup, --container and --pod find nothing");
	set_cure(finding, "run `sudo mount -t cgroup2 none /sys/fs/cgroup`, or mount the host's "
			  "/sys/fs/cgroup into the container");
}
