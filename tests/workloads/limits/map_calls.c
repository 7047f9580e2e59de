/* map_calls MS: updates a BPF map of its own for that much CPU time. */
#include <linux/bpf.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

FRAME static void updating(int map, long ms)
{
	static char value[4096];
	int64_t deadline = THREAD_CPU_NS() + ms * 1000000;
	uint32_t key = 0;
	union bpf_attr update = {.map_fd = map, .key = (uintptr_t)&key, .value = (uintptr_t)value};

	while (THREAD_CPU_NS() < deadline) {
		for (int i = 0; i < 1000; i++)
			CHECK(!syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)));
	}
}

int main(int argc, char **argv)
{
	static union bpf_attr create = {
		.map_type = BPF_MAP_TYPE_HASH, .key_size = 4, .value_size = 4096, .max_entries = 1};
	int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));

	CHECK(argc == 2 && map >= 0);
	updating(map, strtol(argv[1], NULL, 10));
	return 0;
}
