#include "capture/perf/modules.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/kernel_fs.h"
#include "base/util.h"
#include "capture/ring/decode.h"

/* A module gets a new inode number each time that it is loaded. 0 if there are no entries. */
static uint64_t read_digest(DIR *directory)
{
	uint64_t digest = 0;

	rewinddir(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		digest += entry->d_name[0] == '.' ? 0 : hash_u64(entry->d_ino);
	return digest;
}

bool module_watch_open(struct module_watch *watch)
{
	watch->directory = directory_from(kernel_fs_open("/sys/module", O_RDONLY | O_DIRECTORY));
	watch->digest = watch->directory ? read_digest(watch->directory) : 0;
	/* Built-in modules are listed too, so an empty directory means that it is masked. */
	if (!watch->digest)
		module_watch_close(watch);
	return watch->directory;
}

void module_watch_close(struct module_watch *watch)
{
	close_directory(&watch->directory);
	watch->directory = NULL;
}

int module_watch_check(struct module_watch *watch, uint64_t since, struct record_list *out)
{
	uint64_t digest = watch->directory ? read_digest(watch->directory) : watch->digest;

	if (digest != watch->digest &&
	    append_record(out, &(struct record){.kind = RECORD_METADATA_LOST,
						.time = since,
						.loss.end = now_ns()}))
		return -ENOMEM;
	watch->digest = digest;
	return 0;
}
