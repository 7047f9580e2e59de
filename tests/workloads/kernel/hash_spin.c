/* hash_spin ALGORITHM MS: has the kernel hash for that much CPU time, under that thread name. */
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

int main(int argc, char **argv)
{
	static char data[1 << 20];
	struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
	int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0), hash;
	int64_t deadline;

	CHECK(argc == 3 && algorithm >= 0);
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	CHECK(bind(algorithm, (struct sockaddr *)&address, sizeof(address)) == 0);
	hash = accept(algorithm, NULL, NULL);
	CHECK(hash >= 0);

	prctl(PR_SET_NAME, argv[1]);
	deadline = THREAD_CPU_NS() + atol(argv[2]) * 1000000;
	while (THREAD_CPU_NS() < deadline)
		CHECK(write(hash, data, sizeof(data)) > 0);
	prctl(PR_SET_NAME, "done");
	return 0;
}
