/*
 * A libdebuginfod.so.1 that never calls back and never returns, as elfutils' own does from 0.192 on
 * while no server has answered. It creates the file that $ASKED names when it is asked.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void *debuginfod_begin(void);
void debuginfod_end(void *client);
void debuginfod_set_user_data(void *client, void *data);
void *debuginfod_get_user_data(void *client);
void debuginfod_set_progressfn(void *client, void *function);
int debuginfod_find_debuginfo(void *client, const char *build_id, int size, char **path);
int debuginfod_find_executable(void *client, const char *build_id, int size, char **path);
int debuginfod_find_source(void *client, const char *build_id, int size, const char *source,
			   char **path);

#define UNUSED __attribute__((unused))

void *debuginfod_begin(void)
{
	static char client;

	return &client;
}

void debuginfod_end(void *client UNUSED)
{
	/* It is still in use. */
	abort();
}

void debuginfod_set_user_data(void *client UNUSED, void *data UNUSED)
{
}

void *debuginfod_get_user_data(void *client UNUSED)
{
	return NULL;
}

void debuginfod_set_progressfn(void *client UNUSED, void *function UNUSED)
{
}

int debuginfod_find_debuginfo(void *client UNUSED, const char *build_id UNUSED, int size UNUSED,
			      char **path UNUSED)
{
	close(creat(getenv("ASKED") ?: "", 0644));
	for (;;)
		pause();
}

int debuginfod_find_executable(void *client, const char *build_id, int size, char **path)
{
	return debuginfod_find_debuginfo(client, build_id, size, path);
}

int debuginfod_find_source(void *client, const char *build_id, int size, const char *source UNUSED,
			   char **path)
{
	return debuginfod_find_debuginfo(client, build_id, size, path);
}
