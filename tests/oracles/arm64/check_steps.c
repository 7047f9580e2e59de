/*
 * check_steps QEMU-COMMAND...
 *
 * As ../check_steps.c, for an arm64 program on any machine. It is stepped through the debugger's
 * socket of qemu-aarch64, whose own memory holds the program's at the same addresses.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "oracles/steps.h"

#define CONNECT_TRIES 6000
#define DEBUGGER_SIGTRAP 5
#define SVC 0xd4000001

struct debugger {
	FILE *in;
	int fd;
	char reply[4096];
};

static pid_t start_emulator(char **command, struct debugger *debugger)
{
	char directory[] = "/tmp/backdraft-steps-XXXXXX";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	pid_t pid;

	CHECK(mkdtemp(directory));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
	pid = fork();
	CHECK(pid >= 0);
	if (!pid) {
		CHECK(freopen("/dev/null", "w", stdout) && !prctl(PR_SET_PDEATHSIG, SIGKILL));
		CHECK(!setenv("QEMU_GDB", address.sun_path, true));
		execvp(command[0], command);
		err(2, "%s", command[0]);
	}
	debugger->fd = socket(AF_UNIX, SOCK_STREAM, 0);
	for (int tries = 0; connect(debugger->fd, (void *)&address, sizeof(address)); tries++)
		CHECK(tries < CONNECT_TRIES && !usleep(10000));
	CHECK(!unlink(address.sun_path) && !rmdir(directory));
	debugger->in = fdopen(debugger->fd, "r");
	CHECK(debugger->in);
	return pid;
}

/* The emulator waits for a reply to be acknowledged, which the next request begins by doing. */
static const char *ask(struct debugger *debugger, const char *request)
{
	char packet[sizeof(debugger->reply)];
	uint8_t sum = 0;
	int size;

	for (const char *at = request; *at; at++)
		sum += *at;
	size = snprintf(packet, sizeof(packet), "+$%s#%02x", request, sum);
	CHECK(write(debugger->fd, packet, size) == size);
	CHECK(fscanf(debugger->in, "%*[^$]$%4095[^#]#%*2c", debugger->reply) == 1);
	return debugger->reply;
}

static struct user_registers read_registers(struct debugger *debugger)
{
	const char *text = ask(debugger, "g");
	struct user_registers registers;

	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		CHECK(sscanf(text + 16 * i, "%16" SCNx64, &registers.value[i]) == 1);
		registers.value[i] = __builtin_bswap64(registers.value[i]);
	}
	return registers;
}

/* A step makes an exclusive store fail for ever, so this does it for the program. */
static bool store_exclusive(struct run *run, struct debugger *debugger, uint32_t word,
			    struct user_registers *registers)
{
	uint64_t *values = registers->value, stored = (word & 31) == 31 ? 0 : values[word & 31];
	struct iovec ours = {&stored, 1U << (word >> 30)};
	struct iovec theirs = {(void *)values[word >> 5 & 31], ours.iov_len};
	char request[2 + 16 * REGISTER_COUNT] = "G";

	if ((word & 0x3fe00000) != 0x08000000)
		return false;
	CHECK(process_vm_writev(run->tracee.tid, &ours, 1, &theirs, 1, 0) > 0);
	values[word >> 16 & 31] = 0;
	values[REGISTER_PC] += 4;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		sprintf(request + 1 + 16 * i, "%016" PRIx64, __builtin_bswap64(values[i]));
	ask(debugger, request);
	return true;
}

static void track(struct run *run, uint32_t word, const uint64_t *before, const uint64_t *after,
		  bool signalled)
{
	const struct caller *callers = run->callers.items;
	size_t count = run->callers.count;

	if (signalled) {
		add_caller(run, before[REGISTER_PC], before[REGISTER_SP]);
		add_caller(run, after[REGISTER_LINK], after[REGISTER_SP]);
	} else if (word >> 26 == 0x25 || word >> 16 == 0xd63f) { /* bl, blr */
		add_caller(run, before[REGISTER_PC] + 4, before[REGISTER_SP]);
	} else if (count && callers[count - 1].pc == after[REGISTER_PC] &&
		   callers[count - 1].sp == after[REGISTER_SP]) {
		run->callers.count--;
	}
}

int main(int argc, char **argv)
{
	struct user_registers before, after;
	struct debugger debugger;
	struct run run = {0};
	int status, pending = 0;
	uint64_t initial_sp;
	char step[24];
	pid_t pid;

	if (argc < 2)
		errx(2, "usage: check_steps QEMU-COMMAND...");
	pid = start_emulator(argv + 1, &debugger);
	before = read_registers(&debugger);
	initial_sp = before.value[REGISTER_SP];
	tracee_refresh(&run.tracee, pid);
	for (;; before = after) {
		uint32_t word = (uint32_t)read_word(&run, before.value[REGISTER_PC]);

		run.tracee.initial_sp = initial_sp;
		compare(&run, &before);
		after = before;
		if (store_exclusive(&run, &debugger, word, &after))
			continue;
		snprintf(step, sizeof(step), pending ? "vCont;S%02x" : "s", pending);
		if (ask(&debugger, step)[0] != 'T')
			break;

		bool signalled = pending;

		CHECK(sscanf(debugger.reply, "T%2x", &pending) == 1);
		pending = pending == DEBUGGER_SIGTRAP ? 0 : pending;
		after = read_registers(&debugger);
		if (word == SVC)
			tracee_refresh(&run.tracee, pid);
		track(&run, word, before.value, after.value, signalled);
	}
	fclose(debugger.in);
	CHECK(waitpid(pid, &status, 0) == pid);
	finish(&run, status);
	return 0;
}
