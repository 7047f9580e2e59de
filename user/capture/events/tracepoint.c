/* Finds tracepoints in tracefs, mounted or not. */
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel_fs.h"
#include "base/text.h"
#include "capture/events/kinds.h"

#define LIST_MAX (16 * MIB)

/* The mount is attached nowhere, so no one else sees it, and it ends with its descriptor. */
static int mount_privately(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return last_errno();

	int root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return root < 0 ? last_errno() : root;
}

static int open_tracefs(struct bd_error *error)
{
	AUTO_CLOSE int mounted = kernel_fs_open("/sys/kernel/tracing", O_PATH | O_DIRECTORY);

	if (file_system_of(mounted) == TRACEFS_MAGIC)
		return take_fd(&mounted);

	int root = mount_privately();

	if (root == -ENODEV)
		return fail(error, root, "this kernel has no tracefs, and so no tracepoints");
	if (root < 0)
		return fail(error, root,
			    "cannot look up tracepoints (%s): run as root, or mount tracefs on "
			    "/sys/kernel/tracing",
			    errno_text(root));
	return root;
}

static int unreadable(int code, struct bd_error *error)
{
	return fail(error, code, "cannot read tracefs: %s%s", errno_text(code),
		    code == -EACCES ? "; run as root, or with sudo" : "");
}

int tracepoints_visit(event_visit_fn *visit, void *context, struct bd_error *error)
{
	AUTO_CLOSE int root = open_tracefs(error);
	AUTO_FREE char *list = NULL;

	if (root < 0)
		return root;

	int status = read_file_at(root, "available_events", LIST_MAX, &list, NULL);

	if (status)
		return unreadable(status, error);
	for (char *rest = list, *name; (name = strsep(&rest, "\n"));) {
		if (*name)
			visit(&(struct event_entry){EVENT_TRACEPOINT, name, "", ""}, context);
	}
	return 0;
}

/* What `perf probe` defines looks like a tracepoint, but takes a probe's program. */
static enum event_source source_of(int root, const char *system, const char *name,
				   const struct event_format *format)
{
	AUTO_FREE char *uprobes = NULL;
	char entry[PATH_MAX];

	if (!format->fields.count || !text_starts_with(format->fields.items[0].name, "__probe_"))
		return SOURCE_TRACEPOINT;
	snprintf(entry, sizeof(entry), ":%s/%s ", system, name);
	read_file_at(root, "uprobe_events", LIST_MAX, &uprobes, NULL);
	return uprobes && strstr(uprobes, entry) ? SOURCE_UPROBE : SOURCE_KPROBE;
}

/*
 * A system call's program is handed only the arguments, on the kernel's stack. The strings that
 * newer kernels append to the record are not there, and reading for them runs off that stack.
 */
static void drop_appended_fields(struct event_format *format)
{
	while (format->fields.count &&
	       format->fields.items[format->fields.count - 1].place != FIELD_IN_PLACE)
		format->fields.count--;
}

int tracepoint_parse(const char *system, const char *name, struct event_spec *spec,
		     struct bd_error *error)
{
	AUTO_CLOSE int root = open_tracefs(error);
	AUTO_FREE char *text = NULL;
	char path[PATH_MAX];

	if (root < 0)
		return root;
	snprintf(path, sizeof(path), "events/%s/%s/format", system, name);

	int status = read_file_at(root, path, MIB, &text, NULL);

	if (status == -ENOENT || status == -ENOTDIR || status == -ENAMETOOLONG)
		return -ENOENT;
	status = status ?: event_format_parse(&spec->format, text);
	if (status)
		return unreadable(status, error);
	spec->is_system_call = strcmp(system, "syscalls") == 0;
	if (spec->is_system_call)
		drop_appended_fields(&spec->format);
	spec->source = source_of(root, system, name, &spec->format);
	spec->hits_are_timed =
		strcmp(system, "sched") == 0 && text_starts_with(name, "sched_stat_");
	spec->attr.type = PERF_TYPE_TRACEPOINT;
	spec->attr.config = spec->format.id;
	if (spec->source == SOURCE_TRACEPOINT)
		spec->fields_size = event_format_size(&spec->format);
	return 0;
}
