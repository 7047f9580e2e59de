/* The public functions that choose an output format and write a profile in it. */
#include "analysis/frame_names.h"
#include "base/caller_state.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "export/export.h"

#define KNOWN_GROUPS                                                                               \
	(BD_GROUP_CONTAINER | BD_GROUP_PROCESS | BD_GROUP_THREAD | BD_GROUP_THREAD_NAME |          \
	 BD_GROUP_LABELS)

#define FORMAT_ROW(...) {__VA_ARGS__},
static const struct export_format formats[] = {EXPORT_FORMATS(FORMAT_ROW)};

const char *bd_format_name(size_t index)
{
	return index < ARRAY_SIZE(formats) ? formats[index].name : NULL;
}

const char *bd_format_for_path(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(formats); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].endings); j++) {
			if (formats[i].endings[j] && text_ends_with(path, formats[i].endings[j]))
				return formats[i].name;
		}
	}
	return NULL;
}

const struct export_format *export_format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	}
	return NULL;
}

static int fail_unknown_format(const char *name, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		writer_printf(&list, "%s%s", i ? ", " : "", formats[i].name);
	if (writer_flush(&list))
		return fail_no_memory(error);
	return fail(error, -EINVAL, "there is no format called '%.64s': choose one of %.*s", name,
		    (int)list.buffer.count, list.buffer.items);
}

static int write_to(struct writer *out, const struct bd_profile *profile,
		    const struct bd_write_options *options, struct bd_error *error)
{
	CLEANUP(caller_state_restore) struct caller_state saved = caller_state_save();
	struct bd_write_options whole = {0};
	const struct export_format *format;
	char title[STRING_MAX];
	int failed = options ? sized_read(&whole, sizeof(whole), options, error) : 0;

	if (failed)
		return failed;
	if (whole.group & ~KNOWN_GROUPS)
		return fail(error, -EINVAL, "unknown grouping %#x: use the bits of enum bd_group",
			    whole.group);
	whole.format = whole.format ? whole.format : "folded";
	format = export_format_named(whole.format);
	if (!format)
		return fail_unknown_format(whole.format, error);

	whole = with_default_roots(&whole, BD_GROUP_THREAD_NAME);
	whole.title = whole.title && *whole.title ? whole.title : "backdraft";
	text_clean(title, sizeof(title), whole.title, strlen(whole.title));
	whole.title = title;

	failed = format->write(profile, &whole, out, error);
	if (!failed && writer_flush(out))
		return fail(error, out->error, "cannot write %s output: %s", format->name,
			    errno_text(out->error));
	return failed;
}

int bd_profile_write(const struct bd_profile *profile, int fd,
		     const struct bd_write_options *options, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(fd);

	if (fd < 0)
		return fail(error, -EBADF, "cannot write a profile to descriptor %d", fd);
	return write_to(&out, profile, options, error);
}

int bd_profile_export(const struct bd_profile *profile, const struct bd_write_options *options,
		      void **data, size_t *size, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	int status = write_to(&out, profile, options, error);

	*data = NULL;
	*size = 0;
	if (status)
		return status;
	if (vec_push(&out.buffer, '\0'))
		return fail_no_memory(error);
	*size = out.buffer.count - 1;
	*data = TAKE(out.buffer.items);
	return 0;
}

void bd_free(void *data)
{
	free(data);
}
