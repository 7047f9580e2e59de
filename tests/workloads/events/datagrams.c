/* datagrams SECONDS: sends over loopback to a socket of its own, which never reads. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "check.h"

int main(int argc, char **argv)
{
	/* Several packets' worth, for the receiving side to put together. */
	static const char payload[16384];
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int sink = socket(AF_INET, SOCK_DGRAM, 0), source = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(address);

	CHECK(bind(sink, (struct sockaddr *)&address, size) == 0);
	CHECK(getsockname(sink, (struct sockaddr *)&address, &size) == 0);
	CHECK(connect(source, (struct sockaddr *)&address, size) == 0);
	CHECK(argc == 2);
	for (time_t end = time(NULL) + strtol(argv[1], NULL, 10); time(NULL) < end;)
		send(source, payload, sizeof(payload), 0);
	return 0;
}
