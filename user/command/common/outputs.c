#include "command/common/outputs.h"

#include <signal.h>

#include "base/spelling.h"
#include "command/common/message.h"
#include "export/export.h"

#define ENDINGS ".html, .svg, .folded, .pb.gz, .data, .trace.json, .speedscope.json or .bdr"

int outputs_add(struct outputs *outputs, const char *path, struct bd_error *error)
{
	if (!*path)
		return fail(error, -EINVAL, "the file's name is empty");
	return vec_push(&outputs->list, (struct output){.path = path}) ? fail_no_memory(error) : 0;
}

static int option_output(const char *text, void *field, struct bd_error *error)
{
	return outputs_add(container_of(field, struct outputs, list), text, error);
}

static int option_format(const char *text, void *field, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer names = writer_to_memory();
	struct spelling spelling = spelling_of(text);
	const char *name;

	for (size_t i = 0; (name = bd_format_name(i)); i++) {
		if (strcmp(text, name) == 0)
			return option_single_text(name, field, error);
		spelling_offer(&spelling, name);
		writer_printf(&names, "%s%s", i ? ", " : "", name);
	}
	if (spelling.nearest)
		return fail(error, -EINVAL, "unknown format '%s': did you mean '%s'?", text,
			    spelling.nearest);
	return fail(error, -EINVAL, "unknown format '%s': choose from %.*s", text,
		    (int)names.buffer.count, names.buffer.items);
}

#define LABEL_LEVEL "label:"
#define LABEL_KEYS_BYTES_MAX 1024

static int add_label_level(struct outputs *outputs, const char *key, int length,
			   struct bd_error *error)
{
	const char *earlier = outputs->group_labels ?: "";
	char *longer;

	if (!length)
		return fail(error, -EINVAL, "name the label to group by, as in label:tenant");
	if (strlen(earlier) + length >= LABEL_KEYS_BYTES_MAX)
		return fail(error, -E2BIG, "the labels' keys may take at most %d bytes",
			    LABEL_KEYS_BYTES_MAX);
	if (asprintf(&longer, "%s%s%.*s", earlier, *earlier ? "," : "", length, key) < 0)
		return fail_no_memory(error);
	free(outputs->group_labels);
	outputs->write.group_labels = outputs->group_labels = longer;
	return 0;
}

static int add_level(struct outputs *outputs, const char *text, int length, struct bd_error *error)
{
	static const struct {
		const char *name;
		enum bd_group bit;
	} levels[] = {
		{"container", BD_GROUP_CONTAINER},
		{"process", BD_GROUP_PROCESS},
		{"thread", BD_GROUP_THREAD},
		{"comm", BD_GROUP_THREAD_NAME},
	};

	if (text_starts_with(text, LABEL_LEVEL))
		return add_label_level(outputs, text + strlen(LABEL_LEVEL),
				       length - (int)strlen(LABEL_LEVEL), error);
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		if ((int)strlen(levels[i].name) == length &&
		    text_starts_with(text, levels[i].name)) {
			outputs->write.group |= levels[i].bit;
			return 0;
		}
	}
	return fail(error, -EINVAL,
		    "cannot group by '%.*s': choose from container, process, thread and comm, or "
		    "label:KEY",
		    length, text);
}

int option_groups(const char *text, void *field, struct bd_error *error)
{
	int err;

	do {
		int length = (int)strcspn(text, ",");

		err = add_level(field, text, length, error);
		text += length;
	} while (!err && *text++);
	return err;
}

const struct cli_option output_options[] = {
	{"output", 'o', "FILE",
	 "write FILE, in the format of its ending: " ENDINGS
	 "; - is standard output; may be repeated",
	 OPTION(output, struct outputs, list)},
	{"format", 0, "NAME", "use this format whatever the ending; for -o - the default is folded",
	 OPTION(format, struct outputs, write.format)},
	{"title", 0, "TEXT", "the flame graph's title", OPTION(text, struct outputs, write.title)},
	{"group-by", 0, "LEVELS",
	 "what stands at the root of each stack: any of label:KEY, container, process, thread and "
	 "comm (the "
	 "thread's name, the default), joined by commas",
	 option_groups, 0},
	{"no-inline", 0, NULL, "leave inlined functions out",
	 OPTION(flag, struct outputs, write.no_inline)},
	{0},
};

void outputs_deinit(struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		output_file_deinit(&output->file);
	vec_free(&outputs->list);
	free(outputs->group_labels);
}

static const char *format_for(const struct outputs *outputs, const char *path)
{
	const char *format = outputs->write.format ?: bd_format_for_path(path);

	if (!format && (strcmp(path, "-") == 0 || text_starts_with(path, "/dev/")))
		return "folded";
	return format;
}

bool output_is_recording(const struct output *output)
{
	return strcmp(output->format, "bdr") == 0;
}

int outputs_check(struct outputs *outputs, const char *command)
{
	struct bd_error error;

	vec_for_each(output, &outputs->list) {
		output->format = format_for(outputs, output->path);
		if (!output->format)
			return usage_error(
				command,
				"cannot tell the format of '%s': end its name in " ENDINGS
				", or give --format",
				output->path);
	}
	vec_for_each(output, &outputs->list) {
		if (output_file_init(&output->file, output->path, &error))
			return failure(&error);
		if (output->file.in_place && isatty(output->file.fd) &&
		    !export_format_named(output->format)->media_type)
			return usage_error(command,
					   "the %s format is not text: send it to a file or a pipe",
					   output->format);
		for (const struct output *other = outputs->list.items; other < output; other++)
			if (output_file_collides(&other->file, &output->file))
				return usage_error(command, "'%s' is given twice as an output",
						   output->path);
	}
	return STATUS_OK;
}

static int protect_inputs(const char *path, char *const *inputs, const char *command)
{
	for (; *inputs; inputs++)
		if (output_path_is_input(path, *inputs))
			return usage_error(
				command,
				"the output '%s' is the same file as the input '%s', and "
				"would destroy it: choose another name",
				path, *inputs);
	return STATUS_OK;
}

int outputs_protect_inputs(const struct outputs *outputs, char *const *inputs, const char *command)
{
	int status = STATUS_OK;

	vec_for_each(output, &outputs->list)
		status = status ?: protect_inputs(output->path, inputs, command);
	return status;
}

int output_protect_program(const char *path, char *const *argv, const char *command)
{
	if (!path || !argv)
		return STATUS_OK;
	return protect_inputs(path, argv + 1, command)
		       ?: protect_inputs(path, (char *[]){"-", NULL}, command);
}

static int write_one(struct output *output, struct bd_write_options options,
		     const struct bd_profile *profile, struct bd_error *error)
{
	struct bd_error cause;
	int err = output_file_open(&output->file, error);

	if (err)
		return err;
	if (output->file.in_place)
		status_line_erase();
	options.size = sizeof(options);
	options.format = output->format;
	err = bd_profile_write(profile, output->file.fd, &options, &cause);
	if (err == -ENOSPC || err == -EDQUOT || err == -EFBIG)
		return output_file_fail(&output->file, err, error);
	if (err)
		return fail(error, err, "%s: %s", output->path, cause.message);
	return output_file_publish(&output->file, error);
}

int outputs_write(struct outputs *outputs, const struct bd_profile *profile)
{
	/* Either would end the process, and with it the outputs that follow. */
	sighandler_t on_closed_pipe = signal(SIGPIPE, SIG_IGN);
	sighandler_t on_size_limit = signal(SIGXFSZ, SIG_IGN);
	int status = STATUS_OK;

	vec_for_each(output, &outputs->list) {
		struct bd_error error;
		int err;

		if (output->streamed)
			continue;
		err = write_one(output, outputs->write, profile, &error);
		output->written = !err;
		/* Half a file may hold the space that the next one needs. */
		if (err)
			output_file_discard(&output->file);
		/* A reader such as `head` has had all that it wants. */
		if (err && err != -EPIPE)
			status = failure(&error);
	}
	signal(SIGPIPE, on_closed_pipe);
	signal(SIGXFSZ, on_size_limit);
	return status;
}
