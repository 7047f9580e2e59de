/* bpf_spin NAME MS: loads a BPF program of that name, and runs it for that much CPU time. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "bpf_program.h"

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	int program = load_program(argv[1], LONG_PROGRAM);

	prctl(PR_SET_NAME, argv[1]);
	run_program(program, atol(argv[2]));
	prctl(PR_SET_NAME, "done");
	return 0;
}
