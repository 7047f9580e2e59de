/* Sends datagrams over loopback to a socket of its own, which never reads them, until killed. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "check.h"

int main(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int sink = socket(AF_INET, SOCK_DGRAM, 0), source = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(address);

	CHECK(bind(sink, (struct sockaddr *)&address, size) == 0);
	CHECK(getsockname(sink, (struct sockaddr *)&address, &size) == 0);
	CHECK(connect(source, (struct sockaddr *)&address, size) == 0);
	for (;;)
		send(source, "x", 1, 0);
}
