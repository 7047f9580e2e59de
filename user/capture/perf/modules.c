#include "capture/perf/modules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/hash.h"
#include "base/kernel_fs.h"
#include "base/util.h"
#include "capture/ring/decode.h"

/* A module gets a new inode number each time that it is loaded. 0 if there are no entries. */
static uint64_t read_digest(int directory)
{
	_Alignas(struct dirent64) char entries[4 * KIB];
	uint64_t digest = 0;

	lseek(directory, 0, SEEK_SET);
	for (ssize_t size; (size = getdents64(directory, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);

			digest += entry->d_name[0] == '.' ? 0 : hash_u64(entry->d_ino);
			at += entry->d_reclen;
		}
	}
	return digest;
}

bool module_watch_open(struct module_watch *watch)
{
	AUTO_CLOSE int directory = kernel_fs_open("/sys/module", O_RDONLY | O_DIRECTORY);
	uint64_t digest = directory < 0 ? 0 : read_digest(directory);

	/* Parts of the image are listed too, so an empty directory is a mask. */
	if (digest)
		*watch = (struct module_watch){true, take_fd(&directory), digest};
	return watch->is_open;
}

void module_watch_close(struct module_watch *watch)
{
	if (watch->is_open)
		close(watch->directory);
	watch->is_open = false;
}

int module_watch_check(struct module_watch *watch, uint64_t since, struct record_list *out)
{
	uint64_t digest = watch->is_open ? read_digest(watch->directory) : watch->digest;

	if (digest != watch->digest &&
	    append_record(out, &(struct record){.kind = RECORD_METADATA_LOST,
						.time = since,
						.loss.end = now_ns()}))
		return -ENOMEM;
	watch->digest = digest;
	return 0;
}
