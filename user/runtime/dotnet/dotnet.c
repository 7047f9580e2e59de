/*
 * .NET's CoreCLR. Its managed code is named by its assemblies' metadata, and unwound by the
 * information that the runtime itself uses. Precompiled code is read from its files, and the rest
 * from the process's memory. See docs/languages/dotnet.md.
 */
#include "profile/language.h"
#include "runtime/dotnet/catalog.h"
#include "runtime/dotnet/steps.h"
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtime/notices.h"
#include "runtime/table.h"

#define SITES_MAX (128 * 1024)

/* The frame at one address, and the way to its caller. */
struct site {
	uint64_t mapping_version;
	int frame;
	struct departure departure;
};

struct dotnet {
	struct catalog catalog;
	struct map sites;    /* of code that lasts */
	struct site passing; /* the latest of any other code */
};

static void forget_sites(struct dotnet *dotnet)
{
	map_for_each(entry, &dotnet->sites) {
		struct site *site = entry->value;

		free(site->departure.rule);
		free(site);
	}
	map_deinit(&dotnet->sites);
}

static void init(struct runtime_process *process)
{
	struct dotnet *dotnet = process->state;

	catalog_init(&dotnet->catalog, process->shared, *process->host->now);
	process->is_read_directly = process->interpreter;
}

static void deinit(struct runtime_process *process)
{
	struct dotnet *dotnet = process->state;

	forget_sites(dotnet);
	free(dotnet->passing.departure.rule);
	catalog_deinit(&dotnet->catalog);
}

/* The site in which to keep what is found for `key`. NULL without memory. */
static struct site *lasting_site(struct dotnet *dotnet, uint64_t key)
{
	struct site *site = map_get(&dotnet->sites, key);

	if (site)
		return site;
	if (dotnet->sites.count >= SITES_MAX)
		forget_sites(dotnet);
	site = calloc(1, sizeof(*site));
	if (site && map_put(&dotnet->sites, key, site))
		free(TAKE(site));
	return site;
}

/* Sets `found` to the walk's current site. Returns an enum step_result, or -ENOMEM. */
static int find_site(struct runtime_process *process, const struct runtime_step *step,
		     const struct site **found)
{
	struct dotnet *dotnet = process->state;
	bool is_caller = step->walk->pc_kind == PC_RETURN, lost;
	uint64_t address = step->walk->pc - is_caller, key = address << 1 | is_caller;
	const struct mapping *mapping = space_view_find(step->view, address, &lost);
	struct site *site = map_get(&dotnet->sites, key);
	struct managed_code code;

	if (!mapping || !process->is_read_directly)
		return STEP_NOT_MINE;
	*found = site;
	if (site && site->mapping_version == mapping->version + 1)
		return STEP_DONE;

	int result = catalog_find(&dotnet->catalog, step, mapping, address, &code);

	if (result < 0 || result == CODE_NEEDS_READING)
		return result < 0 ? result : STEP_NEEDS_READING;
	*found = site = result == CODE_LASTS ? lasting_site(dotnet, key) : &dotnet->passing;
	if (!site)
		return -ENOMEM;
	free(site->departure.rule);

	const struct source_line line = {.name = result == CODE_UNKNOWN ? NULL : code.name,
					 .file = ""};

	*site = (struct site){
		.frame = runtime_frame(*process->host->profile, MODULE_DOTNET, &line, !!line.name)};
	if (site->frame < 0 ||
	    departure_init(&site->departure, step, result == CODE_UNKNOWN ? NULL : &code))
		return -ENOMEM;
	site->departure.is_doubted = result == CODE_DOUBTED;
	/* Whether the instructions were copied may differ from sample to sample. */
	if (site->departure.way != BY_RULE_UNLESS_LEAVING || !step->sample->sample.stack.code.size)
		site->mapping_version = mapping->version + 1;
	return STEP_DONE;
}

static int name_frame(struct runtime_process *process, struct runtime_step *step)
{
	const struct site *site;
	int result = find_site(process, step, &site);

	if (result == STEP_DONE)
		step->frame = site->frame;
	return result;
}

/* A method calls its own `finally` blocks, and is still only one frame. */
static int unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	const struct dotnet *dotnet = process->state;
	const struct unwind_walk start = *step->walk;
	const struct site *site;
	int result;

	while ((result = find_site(process, step, &site)) == STEP_DONE &&
	       (result = departure_take(&site->departure, &dotnet->catalog.blocks, step)) ==
		       STEP_DONE) {
		if (!step->moved || step->walk->pc <= site->departure.method_start ||
		    step->walk->pc > site->departure.method_end)
			return STEP_DONE;
	}
	*step->walk = start;
	return result;
}

static void *begin_reading(struct runtime_process *process, const struct space *space)
{
	struct dotnet *dotnet = process->state;

	if (!process->is_read_directly)
		return NULL;
	return catalog_begin_reading(&dotnet->catalog, process, space);
}

static int end_reading(struct runtime_process *process, void *reading)
{
	struct dotnet *dotnet = process->state;
	int status = catalog_end_reading(&dotnet->catalog, process, reading);

	if (dotnet->catalog.progress.stage == LAYOUT_REFUSED)
		runtime_give_up(process, "its description of its own structures is not understood");
	return status;
}

static void remap(struct runtime_process *process, const struct selection *selection)
{
	(void)selection;
	forget_sites(process->state);
}

static const struct interpreter_type coreclr = {
	.walk = NO_WALK,
	.module = MODULE_DOTNET,
	.recognise = clr_recognise,
};

const struct runtime dotnet_runtime = {
	.name = ".NET",
	.remedy = "DOTNET_PerfMapEnabled=1 with DOTNET_ReadyToRun=0 would name its methods",
	.state_size = sizeof(struct dotnet),
	.shared_size = sizeof(struct catalog_totals),
	.init = init,
	.deinit = deinit,
	.name_frame = name_frame,
	.unwind_frame = unwind_frame,
	.begin_reading = begin_reading,
	.read = clr_read,
	.end_reading = end_reading,
	.free_reading = clr_free_reading,
	.remap = remap,
	.appends_code = clr_is_bundle,
	.interpreter = &coreclr,
};
