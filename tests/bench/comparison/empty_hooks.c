/*
 * empty_hooks COMMAND...: runs it with programs that do nothing on the tracepoints that report
 * mappings. No profiler that uses them can cost less.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <unistd.h>

static void attach(const char *tracepoint)
{
	const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					{.code = BPF_JMP | BPF_EXIT}};
	int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "GPL", code, 2, NULL);
	int link = program < 0 ? program : bpf_raw_tracepoint_open(tracepoint, program);

	/* The copy outlasts the exec. */
	if (link < 0 || dup(link) < 0)
		err(1, "cannot attach to %s", tracepoint);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	attach("ma_write");
	attach("mmap_lock_released");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
