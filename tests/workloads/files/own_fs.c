/*
 * own_fs FILE MOUNTPOINT USER: a FUSE file system in which every name is a copy of FILE. It belongs
 * to USER, as if that user had mounted it, and so lets no one else in. Prints "mounted".
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "check.h"
#include "copy_fs.h"

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {.getattr = copy_getattr,
							  .read = copy_read};
	int device = open("/dev/fuse", O_RDWR);
	char settings[96], mounted[32];

	CHECK(argc == 4 && device >= 0);
	original = open(argv[1], O_RDONLY);
	snprintf(settings, sizeof(settings), "fd=%d,rootmode=40000,user_id=%s,group_id=%s", device,
		 argv[3], argv[3]);
	CHECK(original >= 0 && mount("own_fs", argv[2], "fuse", MS_RDONLY, settings) == 0);
	dprintf(STDOUT_FILENO, "mounted\n");
	snprintf(mounted, sizeof(mounted), "/dev/fd/%d", device);

	char *options[] = {argv[0], "-f", mounted, NULL};

	return fuse_main(3, options, &operations, NULL);
}
