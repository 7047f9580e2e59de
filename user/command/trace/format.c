#include "command/trace/format.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "export/json.h"

#define COMM_WIDTH 15
#define IDS_WIDTH 13
#define CLOCK_STEP_NS (10 * (int64_t)NS_PER_MS)

/* Copies clean text, perhaps with escapes. */
typedef void text_fn(struct writer *out, const char *text);

void trace_clock_adjust(struct trace_clock *clock)
{
	int64_t offset = (int64_t)(clock_ns(CLOCK_REALTIME) - now_ns());
	int64_t again = (int64_t)(clock_ns(CLOCK_REALTIME) - now_ns());

	/* Being preempted between two clocks must not make the log's times jump. */
	if (llabs(MAX(offset, again) - clock->offset) > CLOCK_STEP_NS)
		clock->offset = MAX(offset, again);
}

static void write_time(struct writer *out, struct trace_clock *clock, uint64_t time)
{
	uint64_t wall = time + clock->offset;
	time_t second = (time_t)(wall / NS_PER_S);
	struct tm parts;

	if (second != clock->second && localtime_r(&second, &parts))
		strftime(clock->text, sizeof(clock->text), "%T", &parts);
	clock->second = second;
	writer_printf(out, "%s.%06u", clock->text, (unsigned int)(wall % NS_PER_S / NS_PER_US));
}

/* As folded stacks spell it. */
static void write_frame_name(struct writer *out, const struct bd_frame *frame, text_fn *write_text)
{
	const char *file = path_base(frame->module);
	int length = (int)strlen(file), bracketed = length > 2 && text_ends_with(file, "]");
	char made_up[320];

	if (*frame->name) {
		write_text(out, frame->name);
	} else if (frame->kind == BD_FRAME_JIT || !length) {
		writer_text(out, frame->kind == BD_FRAME_JIT ? "[jit]" : "[unknown]");
	} else {
		bracketed &= *file == '[';
		text_clean(made_up, sizeof(made_up), file + bracketed, length - 2 * bracketed);
		writer_char(out, '[');
		write_text(out, made_up);
		writer_printf(out, "+0x%" PRIx64 "]", frame->function_start);
	}
	if (frame->kind == BD_FRAME_KERNEL)
		writer_text(out, "_[k]");
	else if (frame->inlined)
		writer_text(out, "_[i]");
	else if (frame->kind == BD_FRAME_JIT)
		writer_text(out, "_[j]");
}

static void write_number(struct writer *out, const struct bd_field *field)
{
	if (field->kind == BD_FIELD_ADDRESS)
		writer_printf(out, "0x%" PRIx64, field->number);
	else if (field->kind == BD_FIELD_SIGNED)
		writer_printf(out, "%" PRId64, (int64_t)field->number);
	else
		json_digits(out, field->number);
}

/* Quoted wherever it could be taken for more than one word, or for another field. */
static void write_word(struct writer *out, const char *text)
{
	if (!*text || strpbrk(text, " \"="))
		json_quote(out, text);
	else
		writer_text(out, text);
}

static void write_padding(struct writer *out, size_t from, size_t width)
{
	size_t used = out->buffer.count - from;

	writer_printf(out, "%*s", (int)(width - MIN(width, used)) + 1, "");
}

static void write_task(struct writer *out, const struct bd_occurrence *occurrence)
{
	size_t from;

	writer_printf(out, " %3" PRIu32 " ", occurrence->cpu);
	from = out->buffer.count;
	write_word(out, occurrence->comm);
	write_padding(out, from, COMM_WIDTH);
	from = out->buffer.count;
	writer_printf(out, "%d", occurrence->pid);
	if (occurrence->tid != occurrence->pid)
		writer_printf(out, "/%d", occurrence->tid);
	write_padding(out, from, IDS_WIDTH);
}

static void write_stack(struct writer *out, const struct bd_occurrence *occurrence,
			const struct palette *colours)
{
	for (size_t i = 0; i < occurrence->frame_count; i++) {
		const struct bd_frame *frame = &occurrence->frames[i];

		writer_text(out, "    ");
		write_frame_name(out, frame, writer_text);
		if (*frame->file && frame->line)
			writer_printf(out, "  %s%s:%" PRIu32 "%s", colours->dim,
				      path_base(frame->file), frame->line, colours->reset);
		else if (*frame->name && *frame->module && frame->kind != BD_FRAME_KERNEL)
			writer_printf(out, "  %s%s%s", colours->dim, path_base(frame->module),
				      colours->reset);
		writer_char(out, '\n');
	}
	if (occurrence->cut)
		writer_printf(out, "    [truncated]  %s%s%s\n", colours->dim,
			      bd_cut_description(occurrence->cut), colours->reset);
}

void trace_format_heading(struct writer *out, const struct palette *colours)
{
	writer_printf(out, "%s%-15s CPU %-*s %-*s EVENT%s\n", colours->dim, "TIME", COMM_WIDTH,
		      "COMM", IDS_WIDTH, "PID/TID", colours->reset);
}

void trace_format_text(struct writer *out, const struct bd_occurrence *occurrence,
		       struct trace_clock *clock, const struct palette *colours)
{
	bool is_loss = occurrence->kind == BD_OCCURRENCE_LOSS;

	write_time(out, clock, occurrence->time);
	if (is_loss)
		writer_printf(out, "   - %-*s %-*s ", COMM_WIDTH, "-", IDS_WIDTH, "-");
	else
		write_task(out, occurrence);
	writer_printf(out, "%s%s%s", is_loss ? colours->bad : colours->bold, occurrence->event,
		      colours->reset);
	for (size_t i = 0; i < occurrence->field_count; i++) {
		const struct bd_field *field = &occurrence->fields[i];

		writer_printf(out, " %s%s=%s", colours->dim, field->name, colours->reset);
		if (field->kind == BD_FIELD_TEXT)
			write_word(out, field->text);
		else
			write_number(out, field);
	}
	if (*occurrence->container) {
		writer_printf(out, " %sin%s ", colours->dim, colours->reset);
		write_word(out, occurrence->container);
	}
	writer_char(out, '\n');
	write_stack(out, occurrence, colours);
}

static void write_json_field(struct writer *out, const struct bd_field *field)
{
	/* Many readers keep numbers as doubles, which would round an address. */
	const char *quote = field->kind == BD_FIELD_ADDRESS ? "\"" : "";

	json_quote(out, field->name);
	writer_char(out, ':');
	if (field->kind == BD_FIELD_TEXT) {
		json_quote(out, field->text);
		return;
	}
	writer_text(out, quote);
	write_number(out, field);
	writer_text(out, quote);
}

void trace_format_json(struct writer *out, const struct bd_occurrence *occurrence)
{
	writer_printf(
		out, "{\"time_ns\":%" PRIu64 ",\"cpu\":%" PRIu32 ",\"pid\":%d,\"tid\":%d,\"comm\":",
		occurrence->time, occurrence->cpu, occurrence->pid, occurrence->tid);
	json_quote(out, occurrence->comm);
	if (*occurrence->container) {
		writer_text(out, ",\"container\":");
		json_quote(out, occurrence->container);
	}
	writer_text(out, ",\"event\":");
	json_quote(out, occurrence->event);
	writer_text(out, ",\"fields\":{");
	for (size_t i = 0; i < occurrence->field_count; i++) {
		writer_text(out, i ? "," : "");
		write_json_field(out, &occurrence->fields[i]);
	}
	writer_text(out, "},\"stack\":[");
	for (size_t i = 0; i < occurrence->frame_count; i++) {
		writer_text(out, i ? ",\"" : "\"");
		write_frame_name(out, &occurrence->frames[i], json_escape);
		writer_char(out, '"');
	}
	if (occurrence->cut)
		writer_printf(out, "%s\"[truncated]\"", occurrence->frame_count ? "," : "");
	writer_text(out, "]}\n");
}
