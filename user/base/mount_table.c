#include "base/mount_table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/util.h"

#define TABLE_BYTES_MAX (64 * MIB)

int mount_table_init(struct mount_table *table)
{
	char *text = NULL;
	int err = read_file_at(AT_FDCWD, MOUNT_TABLE_PATH, TABLE_BYTES_MAX, &text, NULL);

	*table = (struct mount_table){text, text};
	return err;
}

void mount_table_deinit(struct mount_table *table)
{
	free(table->text);
}

/* Works in place. The table writes a space, a tab, a newline and a backslash as \NNN. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

/* A line is "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE FS_OPTIONS". */
static bool parse_line(char *line, struct mount_entry *mount)
{
	char *tail = strstr(line, " - "), *fields[5], *colon;

	if (!tail)
		return false;
	*tail = '\0';
	tail += strlen(" - ");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!fields[4])
		return false;

	unsigned int major = strtoul(fields[2], &colon, 10);

	mount->id = strtoull(fields[0], NULL, 10);
	mount->device = makedev(major, *colon ? strtoul(colon + 1, NULL, 10) : 0);
	mount->root = unescape(fields[3]);
	mount->point = unescape(fields[4]);
	mount->type = strsep(&tail, " ");
	strsep(&tail, " ");
	mount->options = tail ?: "";
	return *mount->root && *mount->point;
}

bool mount_table_next(struct mount_table *table, struct mount_entry *mount)
{
	for (char *line; (line = strsep(&table->rest, "\n"));) {
		if (parse_line(line, mount))
			return true;
	}
	return false;
}

uint64_t mount_id_of(int directory, const char *path)
{
	struct statx status;

	if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status))
		return 0;
	return status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0;
}
