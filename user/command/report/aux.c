/* The views of hardware trace in `backdraft report`: --aux, --aux-extract and --aux-records. */
#include <inttypes.h>

#include "aux/spe.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/writer.h"
#include "command/report/json.h"

#define NO_THREAD UINT64_MAX

static int option_stream(const char *text, void *field, struct bd_error *error)
{
	uint64_t *stream = field;

	if (strcmp(text, "unattributed") == 0)
		*stream = NO_THREAD;
	else if (parse_number(text, 0, INT32_MAX, stream, NULL) == 0)
		++*stream;
	else
		return fail(error, -EINVAL, "'%s' is neither a thread's id nor 'unattributed'",
			    text);
	return 0;
}

const struct cli_option aux_view_options[] = {
	{"aux", 0, NULL, "list the bytes of hardware trace for each thread",
	 OPTION(flag, struct view_settings, aux_threads)},
	{"aux-extract", 0, "TID",
	 "write one thread's trace, or what is 'unattributed', to standard output",
	 OPTION(stream, struct view_settings, aux_stream)},
	{"aux-records", 0, NULL, "list Arm SPE's records, with their addresses and latencies",
	 OPTION(flag, struct view_settings, aux_records)},
	{0},
};

static uint64_t stream_of(const struct bd_aux_chunk *chunk)
{
	return chunk->flags & BD_AUX_UNATTRIBUTED ? NO_THREAD : (uint32_t)chunk->tid + 1ULL;
}

struct thread_total {
	struct bd_aux_chunk last; /* for its labels */
	uint64_t key, bytes, chunks;
};

static int compare_totals(const void *left, const void *right)
{
	const struct thread_total *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->last.tid, b->last.tid);
}

static json_t *id_json(const struct bd_aux_chunk *chunk, int id)
{
	return stream_of(chunk) == NO_THREAD ? json_null() : json_integer(id);
}

static json_t *thread_json(const struct thread_total *total)
{
	const struct bd_aux_chunk *last = &total->last;

	return json_pack("{so so ss so sI sI}", "pid", id_json(last, last->pid), "tid",
			 id_json(last, last->tid), "name", last->comm, "container",
			 report_json_string(last->container), "bytes", (json_int_t)total->bytes,
			 "chunks", (json_int_t)total->chunks);
}

static int print_threads(const struct input *input, bool as_json, struct bd_error *error)
{
	AUTO_VEC VEC(struct thread_total) totals = {0};
	CLEANUP(index_deinit) struct hash_index index = {0};
	const struct page page = page_on(stdout);
	struct bd_aux_chunk chunk = {.size = sizeof(chunk)};

	for (size_t i = 0; bd_profile_aux_chunk(input->profile, i, &chunk) == 0; i++) {
		uint64_t key = stream_of(&chunk) ^ (uint64_t)chunk.pid << 32, hash = hash_u64(key);
		int at = vec_find(known, &totals, &index, hash, known->key == key);

		if (at < 0)
			at = vec_push_indexed(&totals, &index, hash,
					      (struct thread_total){.key = key});
		if (at < 0)
			return fail_no_memory(error);
		totals.items[at].last = chunk;
		totals.items[at].bytes += chunk.length;
		totals.items[at].chunks++;
	}
	vec_sort(&totals, compare_totals);
	if (as_json) {
		json_auto_t *all = report_json_join(
			report_json_input(input, "aux"),
			json_pack("{so}", "threads",
				  page_list(i, totals.count, thread_json(&totals.items[i]))));

		return report_json_print(all, error);
	}
	report_print_header(&page, input);
	printf("\n%s%14s %7s %8s %8s %8s  Thread%s\n", page.colours->dim, "Bytes", "Share",
	       "Chunks", "Pid", "Tid", page.colours->reset);
	vec_for_each(total, &totals) {
		const struct bd_aux_chunk *last = &total->last;

		printf("%14s %7s %8s ", show_count(total->bytes).text,
		       show_share(total->bytes, input->profile->aux.bytes.count).text,
		       show_count(total->chunks).text);
		if (stream_of(last) == NO_THREAD)
			printf("%8s %8s", "-", "-");
		else
			printf("%8d %8d", last->pid, last->tid);
		printf("  %s%s%s\n", last->comm, *last->container ? " in " : "", last->container);
	}
	return 0;
}

static int extract(const struct input *input, uint64_t stream, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(STDOUT_FILENO);
	struct bd_aux_chunk chunk = {.size = sizeof(chunk)};
	bool found = stream == NO_THREAD;

	if (isatty(STDOUT_FILENO))
		return fail(error, -ENOTTY,
			    "trace is not text: redirect standard output to a file");
	for (size_t i = 0; bd_profile_aux_chunk(input->profile, i, &chunk) == 0; i++) {
		if (stream_of(&chunk) != stream)
			continue;
		writer_bytes(&out, chunk.bytes, chunk.length);
		found = true;
	}
	if (!found)
		return fail(error, -ENOENT,
			    "%s has no trace of thread %" PRIu64 ": --aux lists those that it has",
			    input->name, stream - 1);
	if (writer_flush(&out) && out.error != -EPIPE)
		return fail(error, out.error, "cannot write the trace: %s", errno_text(out.error));
	return 0;
}

static void print_record(const struct bd_aux_chunk *chunk, const struct tick_line *clock,
			 const struct spe_record *record, const char *json_before)
{
	static const char *const operations[] = {"other", "load", "store", "branch"};
	static const struct {
		enum spe_event bit;
		const char *name;
	} events[] = {
		{SPE_L1D_ACCESS, "l1d-access"},	      {SPE_L1D_MISS, "l1d-miss"},
		{SPE_LLC_ACCESS, "llc-access"},	      {SPE_LLC_MISS, "llc-miss"},
		{SPE_TLB_ACCESS, "tlb-access"},	      {SPE_TLB_MISS, "tlb-miss"},
		{SPE_BRANCH_MISS, "branch-miss"},     {SPE_NOT_TAKEN, "not-taken"},
		{SPE_REMOTE_ACCESS, "remote-access"},
	};
	const char *separator = "";

	/* Addresses are strings, since not every parser keeps the 64 bits of a number. */
	fputs(json_before ?: "", stdout);
	printf(json_before ? "{\"time_ns\":%" PRIu64
			     ",\"cpu\":%u,\"tid\":%d,\"operation\":\"%s\",\"pc\":\"%#" PRIx64
			     "\",\"data\":\"%#" PRIx64 "\",\"target\":\"%#" PRIx64
			     "\",\"latency\":%u,\"events\":["
			   : "%" PRIu64 "\t%u\t%d\t%s\t%#" PRIx64 "\t%#" PRIx64 "\t%#" PRIx64
			     "\t%u\t",
	       record->has_ticks ? tick_line_time(clock, record->ticks) : 0, chunk->cpu,
	       stream_of(chunk) == NO_THREAD ? -1 : chunk->tid, operations[record->operation],
	       record->pc, record->data_address, record->branch_target, record->latency);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (record->events & events[i].bit) {
			printf(json_before ? "%s\"%s\"" : "%s%s", separator, events[i].name);
			separator = ",";
		}
	}
	fputs(json_before ? "]}" : "\n", stdout);
}

/* There may be many millions, so their JSON is printed as it is made. */
static int print_records(const struct input *input, bool as_json, struct bd_error *error)
{
	const struct aux_description *trace = &input->profile->aux.description;
	struct bd_aux_chunk chunk = {.size = sizeof(chunk)};
	const char *json_before = as_json ? "\n" : NULL;
	struct spe_record record;

	if (trace->format != AUX_ARM_SPE)
		return fail(error, -EINVAL,
			    "the trace in %s is not Arm SPE's: use -o FILE.data and perf, or "
			    "--aux-extract",
			    input->name);
	if (as_json) {
		json_auto_t *head = report_json_input(input, "aux-records");

		if (!head)
			return fail_no_memory(error);
		putchar('{');
		json_dumpf(head, stdout, REPORT_JSON_FLAGS | JSON_EMBED);
	}
	fputs(as_json ? ",\"records\":["
		      : "time_ns\tcpu\ttid\toperation\tpc\tdata\ttarget\tlatency\tevents\n",
	      stdout);
	for (size_t i = 0; !ferror(stdout) && bd_profile_aux_chunk(input->profile, i, &chunk) == 0;
	     i++) {
		struct cursor stream =
			cursor_over(chunk.bytes, chunk.flags & BD_AUX_TORN ? 0 : chunk.length);

		while (cursor_left(&stream)) {
			if (spe_next(&stream, &record) != SPE_RECORD)
				continue;
			print_record(&chunk, &trace->clock, &record, json_before);
			json_before = as_json ? ",\n" : NULL;
		}
	}
	fputs(as_json ? "]}\n" : "", stdout);
	return 0;
}

int report_print_aux(const struct view_settings *view, const struct input *input,
		     struct bd_error *error)
{
	if (!input->profile->aux.present)
		return fail(error, -ENODATA, "%s has no hardware trace%s", input->name,
			    input->filtered ? " that passes the filters" : "");
	if (view->aux_stream)
		return extract(input, view->aux_stream, error);
	return view->aux_records ? print_records(input, view->json, error)
				 : print_threads(input, view->json, error);
}
