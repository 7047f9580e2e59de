/* An SVG figure: each event's ledger, and its flame graph, coloured by kind and language. */
#include <stdio.h>

#include "analysis/breakdown.h"
#include "analysis/remarks.h"
#include "base/error.h"
#include "export/export.h"
#include "export/svg_figure.h"
#include "profile/language.h"

/* A frame is coloured by its kind, or else by its language. */
#define OF_LANGUAGE(language) (NAME_TRUNCATED + 1 + (language))

/* Neighbours of one colour differ in shade, and a function keeps its shade everywhere. */
static const struct {
	const char *meaning; /* NULL for a language, which has its name */
	const char *styles[3];
} colours[OF_LANGUAGE(LANGUAGES)] = {
	[NAME_USER] = {"user", {"user0", "user1", "user2"}},
	[NAME_KERNEL] = {"kernel", {"kernel0", "kernel1", "kernel2"}},
	[NAME_JIT] = {"JIT", {"jit0", "jit1", "jit2"}},
	[NAME_INLINED] = {"inlined", {"inlined0", "inlined1", "inlined2"}},
	[NAME_UNKNOWN] = {"unknown", {"unknown", "unknown", "unknown"}},
	[NAME_TRUNCATED] = {"cut stack", {"cut", "cut", "cut"}},
	[OF_LANGUAGE(LANGUAGE_DOTNET)] = {NULL, {"dotnet0", "dotnet1", "dotnet2"}},
	[OF_LANGUAGE(LANGUAGE_JAVA)] = {NULL, {"java0", "java1", "java2"}},
	[OF_LANGUAGE(LANGUAGE_JAVASCRIPT)] = {NULL, {"javascript0", "javascript1", "javascript2"}},
	[OF_LANGUAGE(LANGUAGE_PHP)] = {NULL, {"php0", "php1", "php2"}},
	[OF_LANGUAGE(LANGUAGE_PYTHON)] = {NULL, {"python0", "python1", "python2"}},
	[OF_LANGUAGE(LANGUAGE_RUBY)] = {NULL, {"ruby0", "ruby1", "ruby2"}},
};

/* An index in `colours`, or -1 for a group. */
static int colour_of(const struct frame_names *frame_names, frame_name_id id)
{
	const struct frame_name *name = &frame_names->all.items[id];
	const struct profile_frame frame = {.kind = FRAME_JIT, .module = name->module};
	int own;

	if (name->kind != NAME_JIT)
		return name->kind <= NAME_TRUNCATED ? name->kind : -1;
	own = OF_LANGUAGE(language_of_frame(frame_names->profile, &frame));
	return colours[own].styles[0] ? own : NAME_JIT;
}

struct event_graph {
	const struct frame_names *frame_names;
	const struct profile_event *event;
	struct call_tree tree;
	double *widths; /* by node */
	double total;
	struct bd_quality quality;
};

static void event_graph_deinit(struct event_graph *graph)
{
	call_tree_deinit(&graph->tree);
	free(graph->widths);
}

static struct phrase phrase_weight(const struct profile_event *event, double weight)
{
	if (event_weighs_time(event))
		return phrase_time(weight * NS_PER_US);
	if (event_weighs_bytes(event))
		return phrase_bytes(weight);
	return phrase_printf("%s %s", phrase_count(weight).text,
			     weight == 1 ? event_unit(event)->singular : event_unit(event)->plural);
}

static void look_of(const void *context, uint32_t index, struct frame_look *look)
{
	const struct event_graph *graph = context;
	const struct call_node *node = &graph->tree.nodes.items[index];
	double weight = graph->widths[index];

	*look = (struct frame_look){.name = "all", .style = "group"};
	if (node->depth) {
		int colour = colour_of(graph->frame_names, node->key);

		look->name = frame_name_text(graph->frame_names, node->key);
		look->note = phrase_share(weight, graph->total);
		if (colour >= 0)
			look->style =
				colours[colour].styles[hash_bytes(look->name, strlen(look->name)) %
						       ARRAY_SIZE(colours->styles)];
	}
	snprintf(look->detail, sizeof(look->detail), " (%s, %s)",
		 phrase_weight(graph->event, weight).text, phrase_share(weight, graph->total).text);
}

/* Adds "BEFORE TEXT AFTER" to a line of facts, unless `text` is empty. */
static void add_fact(struct writer *line, const char *before, const char *text, const char *after)
{
	if (*text)
		writer_printf(line, "%s%s%s%s", line->buffer.count ? " · " : "", before, text,
			      after);
}

static void write_facts(struct figure *figure, const char *style, struct writer *line)
{
	if (writer_flush(line))
		figure->body.error = line->error;
	else if (line->buffer.count)
		figure_line(figure, style, "%.*s", (int)line->buffer.count, line->buffer.items);
}

/* A figure is for readers who cannot record again, so what the ledger counts is only summed up. */
static void write_remarks(struct figure *figure, const struct remarks *remarks,
			  struct writer *losses)
{
	for (size_t i = 0; i < remarks->count; i++) {
		const struct remark *remark = &remarks->items[i];

		if (remark->kind == REMARK_LOSS)
			add_fact(losses, "", remark->brief, "");
		else
			figure_line(figure, remark->kind == REMARK_NOTE ? "note" : "warning", "%s",
				    remark_line(remark).text);
	}
}

static void describe_origin(struct figure *figure, const struct bd_profile *profile)
{
	CLEANUP(writer_deinit) struct writer line = writer_to_memory();
	CLEANUP(writer_deinit) struct writer losses = writer_to_memory();
	const struct profile_info *info = &profile->info;
	time_t seconds = (time_t)(info->wall_start / NS_PER_S);
	char date[40] = "";
	struct remarks remarks;
	struct tm parts;

	/* A figure gets published, so the host's name is left out. */
	if (seconds && gmtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%Y-%m-%d %H:%M UTC", &parts);
	if (info->end > info->start)
		add_fact(&line, "", phrase_time((double)(info->end - info->start)).text,
			 " recorded");
	add_fact(&line, "", date, "");
	add_fact(&line, "", profile_string(profile, info->architecture), "");
	write_facts(figure, "note", &line);
	remarks_on_run(&remarks, profile);
	write_remarks(figure, &remarks, &losses);
	write_facts(figure, "warning", &losses);
}

static void describe_event(struct figure *figure, const struct event_graph *graph)
{
	CLEANUP(writer_deinit) struct writer heading = writer_to_memory();
	CLEANUP(writer_deinit) struct writer loss = writer_to_memory();
	const struct bd_profile *profile = graph->frame_names->profile;
	const struct profile_event *event = graph->event;
	uint64_t cut = graph->quality.samples - graph->quality.stacks[BD_CUT_NONE];
	struct remarks remarks;

	add_fact(&heading, "", profile_string(profile, event->name), "");
	add_fact(&heading, "",
		 graph->total > 0 ? phrase_weight(event, graph->total).text : "no samples", "");
	if (graph->total > 0 && event_is_timer(event))
		writer_printf(&heading, " ≈ %s",
			      phrase_time(graph->total * (double)event->period).text);
	write_facts(figure, "heading", &heading);

	remarks_on_event(&remarks, profile, event - profile->events.items);
	write_remarks(figure, &remarks, &loss);
	if (cut)
		add_fact(&loss, "", phrase_share((double)cut, (double)graph->quality.samples).text,
			 " in cut stacks");
	write_facts(figure, "warning", &loss);
}

/* Adds a bit to `used` for each colour in the event. */
static int draw_event(struct figure *figure, const struct frame_names *frame_names,
		      const total_list *totals, uint16_t event, unsigned int *used)
{
	const struct bd_profile *profile = frame_names->profile;
	CLEANUP(event_graph_deinit)
	struct event_graph graph = {.frame_names = frame_names,
				    .event = &profile->events.items[event]};

	if (breakdown_quality(profile, event, NULL, &graph.quality) ||
	    call_tree_init(&graph.tree) ||
	    call_tree_add_totals(&graph.tree, frame_names, totals, event, SIZE_MAX))
		return -ENOMEM;
	graph.widths = calloc(graph.tree.nodes.count, sizeof(*graph.widths));
	if (!graph.widths)
		return -ENOMEM;
	vec_for_each(node, &graph.tree.nodes) {
		int colour = node->depth ? colour_of(frame_names, node->key) : -1;

		graph.widths[node - graph.tree.nodes.items] = (double)node->weight.total;
		*used |= colour >= 0 ? 1U << colour : 0;
	}
	graph.total = graph.widths[0];
	describe_event(figure, &graph);
	return figure_graph(figure, &graph.tree, graph.widths, look_of, &graph);
}

int export_svg(const struct bd_profile *profile, const struct bd_write_options *options,
	       struct writer *out, struct bd_error *error)
{
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	AUTO_VEC total_list totals = {0};
	CLEANUP(figure_deinit) struct figure figure;
	unsigned int used = 0;

	figure_init(&figure, options->title);
	if (frame_names_init_for(&frame_names, profile, options) || totals_sum(profile, &totals))
		return fail_no_memory(error);

	describe_origin(&figure, profile);
	for (size_t event = 0; event < profile->events.count; event++) {
		if (draw_event(&figure, &frame_names, &totals, event, &used))
			return fail_no_memory(error);
	}

	for (size_t i = 0; i < ARRAY_SIZE(colours); i++) {
		if (used & 1U << i)
			figure_key(&figure, colours[i].styles[0],
				   colours[i].meaning ?: language_table[i - OF_LANGUAGE(0)].name);
	}
	return figure_write(&figure, options->title, out) ? fail_no_memory(error) : 0;
}
