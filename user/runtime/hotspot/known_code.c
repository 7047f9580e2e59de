#include "runtime/hotspot/known_code.h"

#define WANTED_MAX (1 << 16)
/* An id is given when a compilation is queued. One that has waited this long is hardly met. */
#define COMPILATION_NS (500 * NS_PER_MS)
/* A JVM that has freed nothing for this long is taken not to in its last moments either. */
#define CALM_NS NS_PER_S
#define HASH_PAUSE_MAX_NS (60 * NS_PER_S)

static size_t bytes_of_blob(const struct blob *blob)
{
	return sizeof(struct known_blob) + sizeof(struct blob_place) + blob_bytes(blob);
}

static size_t bytes_of_frames(const struct java_method *method)
{
	return (method->line_count + 1) * sizeof(uint32_t);
}

static size_t bytes_of_method(const struct java_method *method)
{
	return sizeof(struct known_method) + bytes_of_frames(method) + method->bytes;
}

static void free_blob(struct known_code *code, struct known_blob *known)
{
	code->bytes -= bytes_of_blob(&known->blob);
	blob_deinit(&known->blob);
	free(known);
}

static void free_method(struct known_code *code, struct known_method *known)
{
	if (!known)
		return;
	code->bytes -= bytes_of_method(known->method);
	method_release(known->method);
	free(known);
}

struct known_blob *known_blob_at(const struct known_code *code, uint64_t address)
{
	size_t count = vec_count_up_to(&code->blobs, start, address);

	return count && address < code->blobs.items[count - 1].end
		       ? code->blobs.items[count - 1].known
		       : NULL;
}

static int want(struct map *set, uint64_t address)
{
	return set->count >= WANTED_MAX || map_get(set, address) ? 0 : map_put(set, address, set);
}

int known_code_want_pc(struct known_code *code, uint64_t pc)
{
	return want(&code->wanted_pcs, pc);
}

int known_code_want_method(struct known_code *code, uint64_t address)
{
	return want(&code->wanted_methods, address);
}

static int compare_requests(const void *left, const void *right)
{
	return COMPARE(((const struct code_request *)left)->pc,
		       ((const struct code_request *)right)->pc);
}

static struct code_request request_for(const struct known_code *code, uint64_t pc, uint64_t now)
{
	struct known_blob *known = known_blob_at(code, pc);

	if (!known)
		return (struct code_request){.pc = pc};

	/* The JVM fills a blob of stubs after making it, so one is compared at doubling intervals.
	 */
	bool is_due = now - known->hashed_at >=
		      MIN(known->hashed_at - known->found_at, HASH_PAUSE_MAX_NS);

	known->life.wanted_at = now;
	return (struct code_request){pc, known->blob.identity,
				     .known_hash = is_due ? known->blob.code_hash : 0};
}

int known_code_ask(struct known_code *code, struct jvm_reading *reading, uint64_t now)
{
	if (vec_reserve(&reading->code, code->wanted_pcs.count) ||
	    vec_reserve(&reading->methods, code->wanted_methods.count))
		return -ENOMEM;
	map_for_each(entry, &code->wanted_pcs)
		reading->code.items[reading->code.count++] = request_for(code, entry->key, now);
	vec_sort(&reading->code, compare_requests);
	map_for_each(entry, &code->wanted_methods) {
		struct known_method *known = map_get(&code->methods, entry->key);

		/* A class that has run since the last unloading cannot go without another. */
		reading->methods.items[reading->methods.count++] = (struct method_request){
			entry->key,
			.is_trusted = known && known->ran_at > code->methods_quiet_since};
		if (known)
			known->life.wanted_at = now;
	}
	map_deinit(&code->wanted_pcs);
	map_deinit(&code->wanted_methods);
	return 0;
}

/* Drops the blobs that overlap a range. Returns the latest time at which one of them was seen. */
static uint64_t drop_blobs(struct known_code *code, uint64_t start, uint64_t end)
{
	size_t last = vec_count_up_to(&code->blobs, start, end - 1), first = last;
	struct blob_place *places = code->blobs.items;
	uint64_t seen_at = 0;

	for (; first && places[first - 1].end > start; first--) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each place has its blob */
		seen_at = MAX(seen_at, places[first - 1].known->life.until);
		free_blob(code, places[first - 1].known);
	}
	if (first < last)
		memmove(places + first, places + last,
			(code->blobs.count - last) * sizeof(*places));
	code->blobs.count -= last - first;
	return seen_at;
}

/* Since when a blob that has just been found must have been there. */
static uint64_t blob_there_since(const struct known_code *code, const struct blob *blob)
{
	uint64_t from = code->code_quiet_since;

	/* A stub can take an nmethod's place only where they share one heap. */
	if (blob->kind != BLOB_NMETHOD)
		return blob->kind == BLOB_STUB && code->facts.heaps.count == 1 ? from : 0;
	for (size_t i = 1; i < ID_MARKS && code->marks[i].id >= blob->identity.compile_id; i++)
		from = MIN(from, code->marks[i].time + COMPILATION_NS);
	return from;
}

static int add_blob(struct known_code *code, struct code_request *request, uint64_t began,
		    uint64_t ended, size_t room)
{
	const struct blob *blob = request->found;
	const struct blob_place place = {blob->identity.address,
					 blob->identity.address + blob->identity.size, NULL};
	const struct known_blob *old = known_blob_at(code, request->pc);
	bool has_grown =
		old && blob->kind != BLOB_NMETHOD && old->blob.identity.name == blob->identity.name;
	struct lifetime life = {has_grown ? old->life.from : blob_there_since(code, blob), began,
				began};
	uint64_t found_at = has_grown ? old->found_at : began;
	uint64_t other_seen_at = drop_blobs(code, place.start, place.end);

	/* Code that has just been replaced is proof that the JVM is freeing it fast. */
	if (other_seen_at && !has_grown)
		life.from = MAX(life.from, MIN(other_seen_at + CALM_NS, ended));
	if (code->bytes + bytes_of_blob(blob) > room)
		return 0;

	struct known_blob *known = vec_reserve(&code->blobs, 1) ? NULL : malloc(sizeof(*known));
	size_t at = vec_count_up_to(&code->blobs, start, place.start);

	if (!known)
		return -ENOMEM;
	*known = (struct known_blob){*blob, life, found_at, began, 0};
	free(TAKE(request->found));
	memmove(code->blobs.items + at + 1, code->blobs.items + at,
		(code->blobs.count++ - at) * sizeof(place));
	code->blobs.items[at] = (struct blob_place){place.start, place.end, known};
	code->bytes += bytes_of_blob(&known->blob);
	code->marks[0].id = MAX(code->marks[0].id, known->blob.identity.compile_id);
	return 1;
}

static int take_blob(struct known_code *code, struct code_request *request, uint64_t began,
		     uint64_t ended, size_t room)
{
	struct known_blob *known = known_blob_at(code, request->pc);

	if (request->verdict == VERDICT_NEW)
		return add_blob(code, request, began, ended, room);
	if (request->verdict == VERDICT_SAME && known) {
		known->life.until = began;
		known->hashed_at = request->known_hash ? began : known->hashed_at;
	} else if (request->verdict == VERDICT_GONE && !code->has_ended) {
		drop_blobs(code, request->pc, request->pc + 1);
	}
	return 0;
}

static int take_method(struct known_code *code, struct method_request *request, uint64_t began,
		       size_t room)
{
	struct known_method *known = map_get(&code->methods, request->address);
	const struct java_method *found = request->found;

	if (known &&
	    (request->verdict == VERDICT_SAME || (found && method_is_same(known->method, found)))) {
		known->life.until = began;
		return 0;
	}
	if (code->has_ended)
		return 0;
	free_method(code, map_remove(&code->methods, request->address));
	if (!found || code->bytes + bytes_of_method(found) > room)
		return 0;
	known = calloc(1, sizeof(*known) + bytes_of_frames(found));
	if (!known || map_put(&code->methods, request->address, known)) {
		free(known);
		return -ENOMEM;
	}
	/* Only a class of the same shape could be taken for another, and none of the JDK's is. */
	known->life = (struct lifetime){
		found->loader == code->facts.boot_loader ? 0 : code->methods_quiet_since, began,
		began};
	known->method = TAKE(request->found);
	code->bytes += bytes_of_method(found);
	return 1;
}

static void take_facts(struct known_code *code, const struct jvm_facts *facts, uint64_t began,
		       uint64_t ended)
{
	bool sweeps_often = facts->release <= SWEEPER_RELEASE_MAX && facts->heaps.is_tight;

	if (facts->epochs.methods != code->facts.epochs.methods)
		code->methods_quiet_since = ended;
	if (facts->epochs.code != code->facts.epochs.code || (sweeps_often && facts->heaps.count))
		code->code_quiet_since = ended;
	if (!code->read_at)
		code->since = code->code_quiet_since;
	code->facts = *facts;
	code->read_at = began;
	if (ended - code->marks[1].time >= COMPILATION_NS / 2) {
		code->marks[0].time = ended;
		memmove(code->marks + 1, code->marks, sizeof(code->marks) - sizeof(*code->marks));
	}
}

int known_code_take(struct known_code *code, struct jvm_reading *reading, uint64_t began,
		    uint64_t ended, size_t room)
{
	int count = 0, status = 0;

	code->has_ended = reading->is_gone;
	if (!reading->is_gone && reading->facts.release)
		take_facts(code, &reading->facts, began, ended);
	for (size_t i = 0; i < reading->code.count && status >= 0; i++)
		count += status = take_blob(code, &reading->code.items[i], began, ended, room);
	for (size_t i = 0; i < reading->methods.count && status >= 0; i++)
		count += status = take_method(code, &reading->methods.items[i], began, room);
	return status < 0 ? status : count;
}

bool known_code_held_at(const struct known_code *code, const struct lifetime *life, uint64_t time,
			bool is_corroborated)
{
	uint64_t quiet_since = code->code_quiet_since;
	bool is_calm = quiet_since == code->since && !code->facts.heaps.is_tight;

	/* Nothing was read before the first samples, so the readings after them have to vouch. */
	if (time < life->from && !(is_calm && life->from == code->since))
		return false;
	if (time <= life->until)
		return true;
	return code->has_ended && life->until >= quiet_since &&
	       (is_calm || code->read_at >= quiet_since + CALM_NS) &&
	       (is_corroborated || time < life->until + CALM_NS);
}

struct pruning {
	struct known_code *code;
	uint64_t time;
};

static bool prune_method(void *value, void *argument)
{
	const struct pruning *pruning = argument;
	struct known_method *known = value;

	if (known->life.wanted_at >= pruning->time)
		return false;
	free_method(pruning->code, known);
	return true;
}

void known_code_prune(struct known_code *code, uint64_t time)
{
	size_t kept = 0;

	vec_for_each(place, &code->blobs) {
		if (place->known->life.wanted_at >= time)
			code->blobs.items[kept++] = *place;
		else
			free_blob(code, place->known);
	}
	code->blobs.count = kept;
	map_remove_if(&code->methods, prune_method, &(struct pruning){code, time});
}

void known_code_forget_frames(struct known_code *code)
{
	code->call_stub_frame = 0;
	vec_for_each(place, &code->blobs) {
		place->known->frame = 0;
		vec_for_each(scope, &place->known->blob.scopes)
			scope->frame = 0;
	}
	map_for_each(entry, &code->methods) {
		struct known_method *known = entry->value;

		memset(known->frames, 0, bytes_of_frames(known->method));
	}
}

void known_code_deinit(struct known_code *code)
{
	known_code_prune(code, UINT64_MAX);
	vec_free(&code->blobs);
	map_deinit(&code->methods);
	map_deinit(&code->wanted_pcs);
	map_deinit(&code->wanted_methods);
}
