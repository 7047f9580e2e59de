#include "analysis/diff.h"

#include <stdio.h>

#include "analysis/stable_name.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"

#define UNSEEN_NAME "[not sampled]"
/* A function or node with fewer samples cannot stand out, so it does not count as a comparison. */
#define FEWEST_TO_STAND_OUT 7

struct sums {
	struct measure self[2], total[2];
	uint64_t last_path; /* so that recursion counts once */
};

typedef VEC(struct sums) sums_list;

struct side {
	const struct bd_profile *profile;
	uint16_t event;
	struct frame_names frame_names;
	double scale; /* from a weight to an amount of the diff's quantity */
	/* By frame name: its function, doubled, plus one if it is a piece of that function. */
	frame_name_path functions;
};

struct diff_builder {
	struct diff *diff;
	struct side sides[2];
	struct hash_index function_index;
	sums_list of_function, of_node;
	frame_name_path path;
	uint64_t paths;
	bool past_kernel; /* as frame_names_leaf() takes it */
};

static void builder_deinit(struct diff_builder *builder)
{
	for (size_t i = 0; i < 2; i++) {
		frame_names_deinit(&builder->sides[i].frame_names);
		vec_free(&builder->sides[i].functions);
	}
	index_deinit(&builder->function_index);
	vec_free(&builder->of_function);
	vec_free(&builder->of_node);
	vec_free(&builder->path);
}

static int intern_function(struct diff_builder *builder, const char *text,
			   enum frame_name_kind kind)
{
	struct diff *diff = builder->diff;
	int name = strings_intern(&diff->names, text);
	uint64_t hash = hash_pair(name, kind);
	int at = vec_find(known, &diff->functions, &builder->function_index, hash,
			  (int)known->name == name && known->kind == kind);

	if (at >= 0)
		return at;
	if (name < 0 || index_add(&builder->function_index, hash, diff->functions.count) ||
	    vec_push(&diff->functions, (struct diff_function){.name = name, .kind = kind}) ||
	    vec_push(&builder->of_function, (struct sums){0}))
		return -ENOMEM;
	return (int)diff->functions.count - 1;
}

/* Whether the other side has another build of this file, in which offsets mean something else. */
static bool was_rebuilt(const struct bd_profile *ours, const struct profile_module *module,
			const struct bd_profile *other)
{
	const char *file = path_base(profile_string(ours, module->path));
	bool found = false;

	vec_for_each(theirs, &other->modules) {
		if (strcmp(file, path_base(profile_string(other, theirs->path))) != 0)
			continue;
		if (!theirs->build_id || strcmp(profile_string(ours, module->build_id),
						profile_string(other, theirs->build_id)) == 0)
			return false;
		found = true;
	}
	return found && module->build_id;
}

static int match_frame_names(struct diff_builder *builder, struct side *side,
			     const struct bd_profile *other)
{
	const struct frame_names *frame_names = &side->frame_names;
	/* By module: 0 until it is asked about, then 1 or -1. */
	AUTO_FREE int8_t *rebuilt = calloc(side->profile->modules.count, 1);

	for (frame_name_id id = 0; rebuilt && id < frame_names->all.count; id++) {
		const struct frame_name *frame_name = &frame_names->all.items[id];
		const struct profile_module *module =
			&side->profile->modules.items[frame_name->module];
		char name[STRING_MAX], *offset;
		bool is_piece;
		int function;

		snprintf(name, sizeof(name), "%s", frame_name_text(frame_names, id));
		is_piece = frame_name_is_function(frame_names, id) && !frame_name->unnamed &&
			   stable_name(name);
		offset = frame_name->unnamed ? strrchr(name, '+') : NULL;
		if (offset && !rebuilt[frame_name->module])
			rebuilt[frame_name->module] =
				was_rebuilt(side->profile, module, other) ? 1 : -1;
		if (offset && rebuilt[frame_name->module] > 0) {
			memcpy(offset, "]", 2);
			is_piece = true;
		}
		function = intern_function(builder, name,
					   frame_name->kind == NAME_INLINED ? NAME_USER
									    : frame_name->kind);
		if (function < 0 || vec_push(&side->functions, 2U * function + is_piece))
			return -ENOMEM;
	}
	return rebuilt ? 0 : -ENOMEM;
}

static int add_to_node(struct diff_builder *builder, int which, const uint32_t *functions,
		       size_t depth, struct measure measure)
{
	int node = call_tree_add(&builder->diff->tree, functions, depth, 0);

	while (node >= 0 && builder->of_node.count < builder->diff->tree.nodes.count) {
		if (vec_push(&builder->of_node, (struct sums){0}))
			return -ENOMEM;
	}
	if (node >= 0)
		measure_add(&builder->of_node.items[node].self[which], measure);
	return MIN(node, 0);
}

static int add_path(struct diff_builder *builder, int which, const struct profile_sample *sample,
		    struct measure measure)
{
	const struct side *side = &builder->sides[which];
	frame_name_path *path = &builder->path;
	size_t depth = 0;
	uint32_t leaf;

	if (frame_names_path(&side->frame_names, sample->task, sample->stack, path))
		return -ENOMEM;
	if (!path->count && vec_push(path, frame_names_of_frame(&side->frame_names, 0).items[0]))
		return -ENOMEM;
	builder->paths++;
	vec_for_each(frame_name, path) {
		uint32_t function = side->functions.items[*frame_name] / 2;
		struct sums *sums = &builder->of_function.items[function];

		/* "f" calling "f.part.0" is what another build shows as just "f". */
		if (side->functions.items[*frame_name] % 2 && depth &&
		    path->items[depth - 1] == function)
			continue;
		path->items[depth++] = function;
		if (sums->last_path != builder->paths)
			measure_add(&sums->total[which], measure);
		sums->last_path = builder->paths;
	}
	leaf = path->items[depth - 1];
	if (side->profile->stacks.items[sample->stack].depth)
		leaf = side->functions.items[frame_names_leaf(&side->frame_names, sample->stack,
							      builder->past_kernel)] /
		       2;
	measure_add(&builder->of_function.items[leaf].self[which], measure);
	return add_to_node(builder, which, path->items, depth, measure);
}

/* CPU time that got no sample stands beside the functions, so that they add up to the total. */
static int add_unseen(struct diff_builder *builder, int which)
{
	const struct diff *diff = builder->diff;
	double amount = which ? diff->after.unseen * diff->scale : diff->before.unseen;
	const struct measure measure = {amount, amount * builder->sides[which].scale};
	int function = amount ? intern_function(builder, UNSEEN_NAME, NAME_UNKNOWN) : 0;

	if (function <= 0)
		return function;
	measure_add(&builder->of_function.items[function].self[which], measure);
	measure_add(&builder->of_function.items[function].total[which], measure);
	return add_to_node(builder, which, &(uint32_t){function}, 1, measure);
}

/* A stack's samples, for as long as they come from one task. */
struct pending {
	const struct profile_sample *sample;
	struct measure measure;
};

static int add_samples(struct diff_builder *builder, int which)
{
	const struct side *side = &builder->sides[which];
	const struct bd_profile *profile = side->profile;
	AUTO_FREE struct pending *by_stack = calloc(profile->stacks.count + 1, sizeof(*by_stack));
	int err = by_stack ? 0 : -ENOMEM;

	for (size_t i = 0; i < profile->samples.count && !err; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];
		struct pending *pending = &by_stack[sample->stack];

		if (sample->event != side->event)
			continue;
		if (pending->sample && pending->sample->task != sample->task &&
		    frame_names_of_task(&side->frame_names, sample->task).count) {
			err = add_path(builder, which, pending->sample, pending->measure);
			pending->measure = (struct measure){0};
		}
		pending->sample = sample;
		measure_add(&pending->measure, diff_sample_measure(profile, sample, side->scale));
	}
	for (size_t i = 0; i < profile->stacks.count && !err; i++) {
		if (by_stack[i].sample)
			err = add_path(builder, which, by_stack[i].sample, by_stack[i].measure);
	}
	return err;
}

static struct diff_change change_of(const struct noise_model *model, const struct measure sides[2],
				    double z)
{
	return (struct diff_change){sides[0].value, sides[1].value, noise_margin(model, sides, z)};
}

static double z_for(const struct noise_model *model, const sums_list *list)
{
	size_t comparisons = 0;

	vec_for_each(sums, list) {
		const struct measure *both[] = {sums->self, sums->total};

		for (size_t i = 0; i < 2; i++)
			comparisons += both[i][0].value / model->quantum[0] +
					       both[i][1].value / model->quantum[1] >=
				       FEWEST_TO_STAND_OUT;
	}
	return noise_z(DIFF_RISK, comparisons);
}

static int compare_names(const struct call_node *a, const struct call_node *b, const void *diff)
{
	if (a->key == b->key)
		return 0;
	return strcmp(diff_name(diff, a->key), diff_name(diff, b->key)) ?: COMPARE(a->key, b->key);
}

static void sum_tree(struct diff_builder *builder)
{
	for (size_t i = builder->diff->tree.nodes.count; i-- > 0;) {
		struct sums *sums = &builder->of_node.items[i];
		struct sums *parent =
			&builder->of_node.items[builder->diff->tree.nodes.items[i].parent];

		for (size_t side = 0; side < 2; side++) {
			measure_add(&sums->total[side], sums->self[side]);
			if (i)
				measure_add(&parent->total[side], sums->total[side]);
		}
	}
}

double diff_total_deviation(const struct diff *diff, double scale)
{
	return sqrt(diff->before.variance + diff->after.variance * scale * scale);
}

struct diff_change diff_total_change(const struct diff *diff, double before, double after,
				     double scale)
{
	double between_runs = diff->run_variation * hypot(before, after * scale);
	double deviation = hypot(diff_total_deviation(diff, scale), between_runs);

	return (struct diff_change){before, after * scale, noise_z(DIFF_RISK, 1) * deviation};
}

static int compute_changes(struct diff_builder *builder)
{
	struct diff *diff = builder->diff;
	struct noise_model model = {.run_variation = diff->run_variation};
	const struct measure *all = builder->of_node.items[0].total;
	double z;

	if (call_tree_sort(&diff->tree, compare_names, diff) ||
	    vec_reserve(&diff->of_node, builder->of_node.count))
		return -ENOMEM;
	sum_tree(builder);
	for (size_t i = 0; i < 2; i++)
		model.quantum[i] =
			all[i].value ? all[i].variance / all[i].value : builder->sides[i].scale;

	z = z_for(&model, &builder->of_function);
	vec_for_each(sums, &builder->of_function) {
		struct diff_function *function =
			&diff->functions.items[sums - builder->of_function.items];

		function->self = change_of(&model, sums->self, z);
		function->total = change_of(&model, sums->total, z);
	}
	z = z_for(&model, &builder->of_node);
	vec_for_each(sums, &builder->of_node)
		diff->of_node.items[diff->of_node.count++] = (struct diff_share){
			change_of(&model, sums->self, z), change_of(&model, sums->total, z)};
	/* The whole is one comparison, and better known than its parts. */
	if (!diff->normalized)
		diff->of_node.items[0].total =
			diff_total_change(diff, diff->before.total, diff->after.total, diff->scale);
	diff->functions.items[0].total = *diff_total(diff);
	return 0;
}

/* The one name at the root of every stack, or NULL. */
static const char *sole_root(const struct bd_profile *profile)
{
	vec_for_each(task, &profile->tasks) {
		if (task->comm != profile->tasks.items[0].comm)
			return NULL;
	}
	return profile->tasks.count ? profile_string(profile, profile->tasks.items[0].comm) : NULL;
}

/*
 * Threads' names are left out, since two builds often have different names. But the first word of
 * another tool's folded stacks may be a function, so it stays unless the two then share no root.
 */
static unsigned int default_group(const struct bd_profile *before, const struct bd_profile *after)
{
	const char *first = sole_root(before), *second = sole_root(after);

	if ((!profile_is_folded(before) && !profile_is_folded(after)) ||
	    (first && second && strcmp(first, second) != 0 && before->stack_frames.count &&
	     after->stack_frames.count))
		return 0;
	return BD_GROUP_THREAD_NAME;
}

static int choose_quantity(struct diff *diff, const struct profile_event *before,
			   const struct profile_event *after, struct bd_error *error)
{
	enum quantity first = event_quantity(before), second = event_quantity(after);
	bool known = first != QUANTITY_SAMPLES && second != QUANTITY_SAMPLES;

	/* Another tool's amounts compare with whatever stands for the same quantity. */
	bool is_plain_amount =
		known && (event_is_plain_amount(before) || event_is_plain_amount(after));

	if ((before->unit != after->unit && !is_plain_amount) || (known && first != second))
		return fail(error, -EINVAL, "the two events are not measured in the same unit");
	diff->quantity = known ? first : QUANTITY_SAMPLES;
	diff->is_heap = event_is_heap(before);
	return 0;
}

double diff_scale_for(const struct diff *diff, enum diff_basis basis)
{
	if (basis != DIFF_PER_SECOND || !diff->before.duration_ns || !diff->after.duration_ns)
		return 1;
	return (double)diff->before.duration_ns / (double)diff->after.duration_ns;
}

static int choose_basis(struct diff *diff, enum diff_basis asked, struct bd_error *error)
{
	enum bd_ending first = diff->before.ending, second = diff->after.ending;
	enum bd_ending ending = first ?: second;
	bool is_timed = diff->before.duration_ns && diff->after.duration_ns;
	bool tells = is_timed && !diff->normalized &&
		     (ending == BD_ENDING_EXIT || ending == BD_ENDING_CLOCK);

	/* A heap is a level, however long it was watched. */
	if (diff->is_heap && !asked)
		asked = DIFF_PER_RUN;
	if (asked == DIFF_PER_SECOND && !is_timed)
		return fail(
			error, -EINVAL,
			"only recordings can be compared per second: folded stacks have no times");
	diff->basis_was_asked = asked;
	diff->basis_is_known = asked || (tells && first == second);
	diff->basis_is_likely = tells && (!first || !second);
	diff->basis = asked ?: DIFF_PER_RUN;
	if (!asked && ending == BD_ENDING_CLOCK && (diff->basis_is_known || diff->basis_is_likely))
		diff->basis = DIFF_PER_SECOND;
	diff->scale = diff_scale_for(diff, diff->basis);
	if (diff->normalized && diff->before.total && diff->after.total)
		diff->scale = diff->before.total / diff->after.total;
	return 0;
}

static int measure_sides(struct diff_builder *builder, const struct diff_options *options,
			 struct bd_error *error)
{
	struct diff *diff = builder->diff;
	struct diff_side *sums[] = {&diff->before, &diff->after};
	int err;

	builder->past_kernel = true;
	for (size_t i = 0; i < 2; i++) {
		const struct side *side = &builder->sides[i];
		const struct profile_event *event = &side->profile->events.items[side->event];

		if (diff_side_init(sums[i], side->profile, side->event, diff->quantity))
			return fail_no_memory(error);
		diff->has_varying_period |=
			side->profile->info.start && event_quantity(event) == QUANTITY_SAMPLES;
		builder->past_kernel &=
			!sums[i]->samples || frame_names_pass_kernel(side->profile, side->event);
	}
	diff_side_match(&diff->before, &diff->after);
	diff_side_match(&diff->after, &diff->before);
	err = choose_basis(diff, options->basis, error);
	builder->sides[0].scale = diff->before.weight_scale;
	builder->sides[1].scale = diff->after.weight_scale * diff->scale;
	return err;
}

int diff_init(struct diff *diff, const struct bd_profile *before, const struct bd_profile *after,
	      const struct diff_options *options, struct bd_error *error)
{
	CLEANUP(builder_deinit)
	struct diff_builder builder = {
		.diff = diff,
		.sides = {{.profile = before, .event = options->before_event},
			  {.profile = after, .event = options->after_event}},
	};
	const struct bd_write_options asked = {.group = options->group,
					       .no_inline = options->no_inline,
					       .group_labels = options->group_labels};
	const struct bd_write_options roots =
		with_default_roots(&asked, default_group(before, after));
	const struct profile_event *event;
	int err, name;

	*diff = (struct diff){.normalized = options->normalize,
			      .run_variation = options->run_variation};
	if (options->before_event >= before->events.count ||
	    options->after_event >= after->events.count)
		return fail(error, -ENOENT, "there is no such event to compare");
	event = &before->events.items[options->before_event];
	err = choose_quantity(diff, event, &after->events.items[options->after_event], error)
		      ?: measure_sides(&builder, options, error);
	if (err)
		return err;

	name = strings_intern(&diff->names, profile_string(before, event->name));
	if (name < 0 || intern_function(&builder, "all", NAME_EVENT) < 0 ||
	    call_tree_init(&diff->tree) || vec_push(&builder.of_node, (struct sums){0}))
		return fail_no_memory(error);
	diff->event = name;
	for (int i = 0; i < 2; i++) {
		struct side *side = &builder.sides[i];

		if (frame_names_init_for(&side->frame_names, side->profile, &roots) ||
		    match_frame_names(&builder, side, builder.sides[!i].profile) ||
		    add_samples(&builder, i) || add_unseen(&builder, i))
			return fail_no_memory(error);
	}
	return compute_changes(&builder) ? fail_no_memory(error) : 0;
}

void diff_deinit(struct diff *diff)
{
	strings_deinit(&diff->names);
	vec_free(&diff->functions);
	call_tree_deinit(&diff->tree);
	vec_free(&diff->of_node);
}
