/*
 * The text of `perf script`. A sample is a header, and then its frames from the innermost on:
 *
 *	COMM [PID/]TID [[CPU]] SECONDS: [PERIOD] [EVENT:] [the event's fields, or its only frame]
 *		ADDRESS SYMBOL[+OFFSET] [(FILE) | (inlined)]
 *	  [SOURCE:LINE [(inlined)]]
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/selection.h"
#include "recording/foreign.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define INLINED " (inlined)"
/* `perf script --header` writes a line for each function of every BPF program. */
#define HEAD_SIZE (1 * MIB)
#define TITLE_LINES_MAX 8
#define DEPTH_MAX UINT16_MAX

struct header {
	const char *comm, *event, *rest;
	size_t comm_length, event_length;
	uint64_t time, period; /* the period is 0 if it is not given */
	uint32_t pid, tid;
	uint16_t cpu;
};

/* One line of a stack. */
struct script_frame {
	uint64_t address, offset;
	struct profile_line line;
	string_id path;
	bool is_inlined;
};

struct script_parser {
	struct line_reader *reader;
	struct bd_profile *profile;
	struct map events; /* from a name's id to the index plus one */
	struct profile_sample sample;
	bool in_sample, frame_is_in_header;
	VEC(struct script_frame) frames;
	VEC(uint32_t) stack;
	uint64_t total, skipped, first_skipped;
};

static void parser_deinit(struct script_parser *parser)
{
	map_deinit(&parser->events);
	vec_free(&parser->frames);
	vec_free(&parser->stack);
}

static const char *next_word(const char *word)
{
	word += strcspn(word, BLANKS);
	return word + strspn(word, BLANKS);
}

static bool ends_word(const char *at)
{
	return strchr(BLANKS, *at);
}

/* "12.345678:" */
static bool parse_time(const char *word, uint64_t *time)
{
	size_t whole = strspn(word, DIGITS);
	size_t decimals = word[whole] == '.' ? strspn(word + whole + 1, DIGITS) : 0;
	const char *end = word + whole + 1 + decimals;

	if (!whole || whole > 10 || !decimals || decimals > 9 || *end != ':' || !ends_word(end + 1))
		return false;
	*time = strtoull(word + whole + 1, NULL, 10);
	while (decimals++ < 9)
		*time *= 10;
	*time += strtoull(word, NULL, 10) * NS_PER_S;
	*time = MAX(*time, 1);
	return *time < FOREIGN_TOTAL_MAX;
}

/* "12" or "12/13". perf writes -1 for a thread that has ended. */
static bool parse_ids(const char *word, struct header *header)
{
	char *end;
	long pid = strtol(word, &end, 10), tid = pid;

	if (end > word && *end == '/')
		tid = strtol(end + 1, &end, 10);
	header->pid = MAX(pid, 0);
	header->tid = MAX(tid, 0);
	return end > word && ends_word(end) && pid <= INT32_MAX && tid <= INT32_MAX;
}

/* A thread's name may hold anything, so the words are told apart from the time backwards. */
static bool parse_header(const char *line, struct header *header)
{
	const char *word = line + strspn(line, BLANKS), *ids = NULL, *before = NULL;

	*header = (struct header){.comm = word, .event = ""};
	for (; *word; before = ids, ids = word, word = next_word(word)) {
		if (!ids || !parse_time(word, &header->time))
			continue;

		bool has_cpu = *ids == '[' && before;

		if (!parse_ids(has_cpu ? before : ids, header))
			continue;
		header->cpu = has_cpu ? strtoul(ids + 1, NULL, 10) : 0;
		header->comm_length = (has_cpu ? before : ids) - header->comm;
		break;
	}
	if (!*word)
		return false;
	while (header->comm_length && ends_word(header->comm + header->comm_length - 1))
		header->comm_length--;
	word = next_word(word);

	const char *after = next_word(word);

	/* Without an event's name, a number may be the address of the only frame. */
	if (*word && ends_word(word + strspn(word, DIGITS)) &&
	    (!*after || after[strcspn(after, BLANKS) - 1] == ':')) {
		header->period = strtoull(word, NULL, 10);
		word = after;
	}
	if (*word && word[strcspn(word, BLANKS) - 1] == ':') {
		header->event = word;
		header->event_length = strcspn(word, BLANKS) - 1;
		word = next_word(word);
	}
	header->rest = word;
	return true;
}

bool source_is_perf_script(struct source *source)
{
	size_t size = MIN(source_fill(source, HEAD_SIZE), HEAD_SIZE), tried = 0;
	const char *text = (const char *)source_bytes(source);

	for (size_t at = 0, end = 0; at < size && tried < TITLE_LINES_MAX; at = ++end) {
		struct header header;
		char line[256];

		while (end < size && text[end] != '\n' && text[end] != '\r')
			end++;
		snprintf(line, sizeof(line), "%.*s", (int)MIN(end - at, sizeof(line)), text + at);
		if (*line == '#' || !line[strspn(line, BLANKS)])
			continue;
		if (parse_header(line, &header))
			return !memchr(header.comm, ';', header.comm_length);
		tried++;
	}
	return false;
}

/* Leaves out the modifiers that perf adds by itself, as in "cpu-clock:pppH". */
static int event_for(struct script_parser *parser, const struct header *header)
{
	struct bd_profile *profile = parser->profile;
	char text[256];

	snprintf(text, sizeof(text), "%.*s", (int)header->event_length, header->event);

	char *colon = strrchr(text, ':'), *kept = colon;

	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGH")]) {
		for (const char *at = colon + 1; *at; at++) {
			if (strchr("ukh", *at))
				*++kept = *at;
		}
		kept[kept > colon] = '\0';
	}

	int name = strings_intern(&profile->strings, *text ? text : "samples");
	uintptr_t known = name < 0 ? 0 : (uintptr_t)map_get(&parser->events, name);

	if (known)
		return (int)known - 1;
	if (profile->events.count == FOREIGN_EVENTS_MAX)
		return -E2BIG;
	/* A tracepoint's header has no period, since every hit is a sample. */
	const struct profile_event event = {
		.name = name,
		.period = header->period ?: strchr(text, ':') && *header->rest,
		.period_is_time =
			text_starts_with(text, "cpu-clock") || text_starts_with(text, "task-clock"),
	};

	if (name < 0 || vec_push(&profile->events, event) ||
	    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	    map_put(&parser->events, name, (void *)profile->events.count))
		return -ENOMEM;
	return (int)profile->events.count - 1;
}

/* The bracket that opens a last word such as "(/lib/a.so (deleted))", or NULL. */
static const char *find_file(const char *text)
{
	const char *end = text + strlen(text), *found = NULL;

	if (end == text || end[-1] != ')')
		return NULL;
	for (const char *at = text; (at = strchr(at, '(')); at++) {
		if ((at == text || at[-1] == ' ') &&
		    (at[1] == '/' || at[1] == '[' || strcmp(at, &INLINED[1]) == 0))
			found = at;
	}
	return found;
}

static bool is_frame(const char *text)
{
	size_t digits = strspn(text, HEX_DIGITS);

	return digits && digits <= 16 && ends_word(text + digits);
}

static int add_frame(struct script_parser *parser, const char *text)
{
	struct strings *strings = &parser->profile->strings;
	struct script_frame frame = {.address = strtoull(text, NULL, 16)};
	const char *symbol = next_word(text), *file = find_file(symbol);
	size_t length = file ? (size_t)MAX(file - symbol, 1) - 1 : strlen(symbol);
	const char *plus = memrchr(symbol, '+', length);
	int name = 0, path = 0;

	if (plus && text_starts_with(plus, "+0x") &&
	    plus + 3 + strspn(plus + 3, HEX_DIGITS) == symbol + length) {
		frame.offset = strtoull(plus + 3, NULL, 16);
		length = plus - symbol;
	}
	frame.is_inlined = file && strcmp(file, &INLINED[1]) == 0;
	if (!text_starts_with(symbol, "[unknown]"))
		name = strings_intern_bytes(strings, symbol, length);
	if (file && !frame.is_inlined && strcmp(file, "([unknown])") != 0)
		path = strings_intern_bytes(strings, file + 1, strlen(file) - 2);
	frame.line.name = name;
	frame.path = path;
	if (parser->frames.count == DEPTH_MAX)
		return -E2BIG;
	return name < 0 || path < 0 ? -ENOMEM : vec_push(&parser->frames, frame);
}

/* Where perf knows no line, it writes "??:0", or a file and an address. */
static int add_source_line(struct script_parser *parser, char *text)
{
	struct script_frame *frame = &parser->frames.items[parser->frames.count - 1];
	char *colon;

	if (text_ends_with(text, INLINED)) {
		frame->is_inlined = true;
		text[strlen(text) - strlen(INLINED)] = '\0';
	}
	colon = strrchr(text, ':');
	if (!colon || !isdigit((uint8_t)colon[1]) || text_starts_with(text, "??"))
		return 0;

	int file = strings_intern_bytes(&parser->profile->strings, text, colon - text);

	frame->line.file = MAX(file, 0);
	frame->line.line = strtoul(colon + 1, NULL, 10);
	return MIN(file, 0);
}

/* `lines` are the functions at one address, from the innermost inlined one to the real one. */
static int intern_frame(struct bd_profile *profile, const struct script_frame *lines, size_t count)
{
	const struct script_frame *real = &lines[count - 1];
	int module = profile_intern_module(profile, &(struct profile_module){.path = real->path});
	struct profile_frame frame = {
		.address = real->address,
		.function_start = real->address - MIN(real->offset, real->address),
		.module = module,
		.first_line = profile->lines.count,
		.line_count = count > 1 || real->line.name ? count : 0,
		.kind = foreign_frame_kind(profile_string(profile, real->path), real->address),
	};

	if (module < 0 || (!module && !frame.line_count && frame.kind != FRAME_KERNEL))
		return module;
	for (size_t i = 0; i < frame.line_count; i++) {
		if (vec_push(&profile->lines, lines[i].line))
			return -ENOMEM;
	}
	return profile_place_frame(profile, &frame);
}

static int end_sample(struct script_parser *parser)
{
	const struct script_frame *frames = parser->frames.items;
	const size_t count = parser->frames.count;

	if (!parser->in_sample)
		return 0;
	parser->in_sample = false;
	parser->frames.count = parser->stack.count = 0;
	if (vec_reserve(&parser->stack, count))
		return -ENOMEM;
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && frames[end - 1].is_inlined &&
		       frames[end].address == frames[first].address)
			end++;

		int frame = intern_frame(parser->profile, frames + first, end - first);

		if (frame < 0)
			return frame;
		parser->stack.items[parser->stack.count++] = frame;
	}

	int stack =
		profile_intern_stack(parser->profile, parser->stack.items, parser->stack.count,
				     parser->frame_is_in_header ? BD_CUT_UNSPECIFIED : BD_CUT_NONE);

	parser->sample.stack = stack;
	return stack < 0 ? stack : vec_push(&parser->profile->samples, parser->sample);
}

/* Until settle_weights(), a sample weighs its period. */
static int begin_sample(struct script_parser *parser, const struct header *header)
{
	struct bd_profile *profile = parser->profile;
	int comm = strings_intern_bytes(&profile->strings, header->comm, header->comm_length);
	int event = event_for(parser, header);
	int task = comm < 0 ? comm
			    : profile_intern_task(profile, &(struct profile_task){
								   .pid = header->pid,
								   .tid = header->tid,
								   .comm = comm,
							   });

	if (event < 0 || task < 0)
		return MIN(event, task);
	parser->sample = (struct profile_sample){.time = header->time,
						 .weight = MAX(header->period, 1),
						 .task = task,
						 .event = event,
						 .cpu = header->cpu};
	if (parser->sample.weight > FOREIGN_TOTAL_MAX - parser->total)
		return -E2BIG;
	parser->total += parser->sample.weight;
	parser->in_sample = true;
	parser->frame_is_in_header = is_frame(header->rest) && find_file(header->rest);
	return parser->frame_is_in_header ? add_frame(parser, header->rest) : 0;
}

static int parse_line(struct script_parser *parser, char *line)
{
	char *text = line + strspn(line, BLANKS);
	struct header header;

	for (size_t length = strlen(text); length && ends_word(text + length - 1);)
		text[--length] = '\0';
	if (parse_header(text, &header))
		return end_sample(parser)
			       ?: text_starts_with(header.rest, "PERF_RECORD_")
				  ? 0
				  : begin_sample(parser, &header);
	if (!*text || *line == '#')
		return 0;
	if (parser->in_sample && is_frame(text)) {
		parser->frames.count -= parser->frame_is_in_header;
		parser->frame_is_in_header = false;
		return add_frame(parser, text);
	}
	if (parser->frames.count && text > line && strpbrk(text, ":["))
		return add_source_line(parser, text);
	if (!parser->skipped++)
		parser->first_skipped = parser->reader->number;
	/* If that was a header, its frames must not be added to the sample before. */
	return text == line ? end_sample(parser) : 0;
}

/* An event with one period counts samples. Under a frequency, each sample keeps its own period. */
static void settle_weights(struct bd_profile *profile)
{
	vec_for_each(sample, &profile->samples) {
		struct profile_event *event = &profile->events.items[sample->event];

		if (sample->weight != MAX(event->period, 1))
			event->unit = event->period_is_time ? UNIT_NANOSECONDS : UNIT_EVENTS;
	}
	vec_for_each(sample, &profile->samples) {
		if (event_counts_samples(&profile->events.items[sample->event]))
			sample->weight = 1;
	}
	vec_for_each(event, &profile->events) {
		event->period = event_counts_samples(event) ? event->period : 0;
		event->period_is_time &= event->period > 0;
	}
}

int perf_script_read(struct line_reader *reader, const struct logger *log,
		     struct bd_profile *profile, struct bd_error *error)
{
	CLEANUP(parser_deinit) struct script_parser parser = {.reader = reader, .profile = profile};
	int got, err = 0;
	char *line;

	while (!err && (got = line_reader_next(reader, &line, error)) > 0) {
		err = parse_line(&parser, line);
		if (foreign_is_bomb(reader->source, profile_bytes(profile)))
			return fail(error, -E2BIG, GZIP_BOMB, reader->name);
	}
	if (got < 0)
		return got;
	profile->info.incomplete = !err && line_reader_was_cut(reader, log);
	/* The last stack of a damaged file may lack its outer frames. */
	if (!err && !profile->info.incomplete)
		err = end_sample(&parser);
	if (err == -E2BIG)
		return fail(error, err,
			    "%s, line %" PRIu64 ": over %d events or %d frames in a stack, or "
			    "periods that are too large to add up",
			    reader->name, reader->number, FOREIGN_EVENTS_MAX, DEPTH_MAX);
	if (err)
		return fail_no_memory(error);
	if (!profile->samples.count)
		return fail(error, -ENODATA, "%s holds no samples", reader->name);
	if (parser.skipped)
		log_warning(log,
			    "%s: skipped %" PRIu64 " line%s that %s neither a sample nor a frame, "
			    "starting at line %" PRIu64,
			    reader->name, parser.skipped, parser.skipped == 1 ? "" : "s",
			    parser.skipped == 1 ? "is" : "are", parser.first_skipped);
	settle_weights(profile);
	return 0;
}
