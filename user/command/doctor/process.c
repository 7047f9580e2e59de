/* Checks of what this process was started with: privileges, limits, namespaces, environment. */
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "command/doctor/checks.h"
#include "command/session/privileges.h"

/* The kernel gives the initial namespaces fixed inode numbers (PROC_*_INIT_INO). */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFD
#define INITIAL_PID_NAMESPACE 0xEFFFFFFC

/* Generous bounds: two rings, a notices ring and an event for each CPU, and the open binaries. */
#define DESCRIPTORS_PER_CPU 8
#define DESCRIPTORS_BESIDE 512

static bool has_capability(const struct check_state *facts, unsigned int capability)
{
	return facts->capabilities >> capability & 1;
}

static bool is_nested(const char *link, ino_t initial)
{
	struct stat status;

	return stat(link, &status) == 0 && status.st_ino != initial;
}

void check_privileges(struct check_state *facts, struct finding *finding)
{
	bool is_root = geteuid() == 0, is_admin;

	if (is_nested("/proc/self/ns/user", INITIAL_USER_NAMESPACE)) {
		conclude(finding, FINDING_BLOCKING,
			 "inside a user namespace, where no capability allows tracing");
		set_cure(finding,
			 "run on the host, or in a container with --privileged --userns=host");
		return;
	}
	facts->capabilities = privileges_effective();
	is_admin = has_capability(facts, CAP_SYS_ADMIN);
	facts->may_trace =
		is_admin || (has_capability(facts, CAP_BPF) && has_capability(facts, CAP_PERFMON));
	if (facts->may_trace) {
		conclude(finding, FINDING_OK, "%s, with %s", is_root ? "root" : "not root",
			 is_admin ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
		return;
	}
	conclude(finding, FINDING_BLOCKING, "%s CAP_BPF and CAP_PERFMON",
		 is_root ? "root, but without" : "not root, and without");
	set_cure(finding, "%s",
		 is_root ? "start the container with --privileged, or add those capabilities"
			 : "run `sudo backdraft doctor`, and record with sudo");
}

void check_limits(struct check_state *facts, struct finding *finding)
{
	long cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	unsigned long long needed = DESCRIPTORS_BESIDE + DESCRIPTORS_PER_CPU * cpus;
	struct rlimit files = {0}, locked = {0};

	getrlimit(RLIMIT_NOFILE, &files);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	if (files.rlim_max < needed) {
		conclude(finding, FINDING_LIMITED, "only %llu files can be open at once",
			 (unsigned long long)files.rlim_max);
		set_cure(finding,
			 "raise the hard limit: `ulimit -Hn %llu`, or LimitNOFILE= in a unit",
			 needed);
	} else if (!facts->may_trace) {
		conclude(finding, FINDING_OK, "%llu open files",
			 (unsigned long long)files.rlim_max);
	} else if (has_capability(facts, CAP_IPC_LOCK) || locked.rlim_cur == RLIM_INFINITY ||
		   read_sysctl("kernel/perf_event_paranoid", 2) < 0) {
		conclude(finding, FINDING_OK, "%llu open files, and rings of any size",
			 (unsigned long long)files.rlim_max);
	} else {
		conclude(finding, FINDING_LIMITED,
			 "the rings must fit in %llu KiB of locked memory",
			 locked.rlim_cur / KIB +
				 cpus * read_sysctl("kernel/perf_event_mlock_kb", 0));
		set_cure(finding, "add CAP_IPC_LOCK, raise `ulimit -l`, or lower --buffer-size");
	}
}

void check_pid_namespace(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid()) {
		conclude(finding, FINDING_LIMITED,
			 "/proc does not show this namespace's processes");
		set_cure(finding,
			 "mount its own: `mount -t proc proc /proc`, or `unshare --mount-proc`");
	} else if (is_nested("/proc/self/ns/pid", INITIAL_PID_NAMESPACE)) {
		conclude(finding, FINDING_LIMITED,
			 "a nested one: only its processes can be profiled");
		set_cure(finding,
			 "to see the others, use `docker run --pid=host` or `hostPID: true`");
	} else {
		conclude(finding, FINDING_OK, "the host's: every process is visible");
	}
}

/* The addresses are not shown, since they may hold passwords and this report gets shared. */
void check_debuginfod(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";
	unsigned int servers = 0;

	for (; *(urls += strspn(urls, " ")); urls += strcspn(urls, " "))
		servers++;
	if (servers) {
		conclude(finding, FINDING_OK, "DEBUGINFOD_URLS names %u server%s (not contacted)",
			 servers, servers == 1 ? "" : "s");
		return;
	}
	conclude(finding, FINDING_ABSENT, "no server is set, so names come from local files only");
	set_cure(finding, "to name stripped binaries, set DEBUGINFOD_URLS to your distribution's "
			  "server, and use `sudo --preserve-env=DEBUGINFOD_URLS`");
}
