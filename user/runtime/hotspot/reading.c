#include "runtime/hotspot/reading.h"

#include <fcntl.h>

/* Following code costs far more than copying it. Past this, blobs are left for the next reading. */
#define TRACED_BYTES_MAX (8 * MIB)

static void drop_blob(struct code_request *request)
{
	if (request->found)
		blob_deinit(request->found);
	free(TAKE(request->found));
}

/* Returns whether a class has been unloaded since the last time. */
static bool read_epochs(struct jvm_reading *reading, const struct vm *vm)
{
	uint64_t before = reading->facts.epochs.methods;

	reading->facts.epochs = counters_read(&reading->counters, vm);
	return reading->facts.epochs.methods != before;
}

static bool is_unchanged(struct vm *vm, const struct code_request *request,
			 const struct blob_identity *identity)
{
	return blob_is_same(identity, &request->known) &&
	       (!request->known_hash || request->known_hash == blob_hash_code(vm, identity));
}

static void read_code(struct jvm_reading *reading, struct vm *vm)
{
	struct blob_identity last = {0};
	size_t traced = 0;

	vec_for_each(request, &reading->code) {
		if (request->pc - last.address < last.size)
			continue;

		uint64_t address = code_heaps_find(&reading->facts.heaps, vm, request->pc);

		request->verdict = VERDICT_GONE;
		if (!address || address == last.address)
			continue;
		last = blob_identify(vm, address);
		/* It may lie in the block's header or padding. */
		if (request->pc - last.address >= last.size) {
			last = (struct blob_identity){0};
			continue;
		}
		if (is_unchanged(vm, request, &last)) {
			request->verdict = VERDICT_SAME;
			continue;
		}
		if (traced >= TRACED_BYTES_MAX ||
		    !vm_check(vm, (request->found = malloc(sizeof(struct blob))) ? 0 : -ENOMEM))
			continue;
		if (blob_read(request->found, vm, &last, &reading->compiled_methods))
			request->verdict = VERDICT_NEW;
		traced += request->found->code_size;
		if (request->verdict != VERDICT_NEW)
			drop_blob(request);
	}
}

static void read_methods(struct jvm_reading *reading, struct vm *vm, bool has_unloaded)
{
	vec_for_each(request, &reading->methods) {
		request->verdict = VERDICT_SAME;
		if (request->is_trusted && !has_unloaded)
			continue;
		request->found = method_read(vm, request->address);
		request->verdict = request->found ? VERDICT_NEW : VERDICT_GONE;
	}
}

/* A blob may have been freed while it was being read, and so may the methods that it refers to. */
static void check_code(struct jvm_reading *reading, const struct vm *vm, bool has_unloaded)
{
	vec_for_each(request, &reading->code) {
		const struct blob *blob = request->found;

		if (!blob)
			continue;

		const struct blob_identity now =
			blob_identify(vm, code_heaps_find(&reading->facts.heaps, vm, request->pc));

		if (blob_is_same(&now, &blob->identity) &&
		    !(has_unloaded && blob->kind == BLOB_NMETHOD))
			continue;
		drop_blob(request);
		request->verdict = VERDICT_GONE;
	}
}

static int compare_threads(const void *left, const void *right)
{
	return COMPARE(((const struct java_thread *)left)->own_tid,
		       ((const struct java_thread *)right)->own_tid);
}

static void read_threads(struct jvm_reading *reading, struct vm *vm)
{
	vec_for_each(tid, &reading->new_tids) {
		const struct java_thread thread = {
			.own_tid = runtime_reader_own_tid(vm->reader, *tid)};

		if (thread.own_tid)
			vm_check(vm, vec_push(&reading->threads, thread));
	}
	vec_sort(&reading->threads, compare_threads);
	if (reading->threads.count)
		threads_read_names(&reading->threads, &reading->thread_fields, vm);
}

static bool is_denied(struct runtime_reader *reader)
{
	AUTO_CLOSE int memory = openat(runtime_reader_proc(reader), "mem", O_RDONLY | O_CLOEXEC);

	return memory < 0 && (errno == EACCES || errno == EPERM);
}

static int read_layout(struct jvm_reading *reading, struct runtime_reader *reader)
{
	if (!runtime_reader_is_alive(reader) && is_denied(reader))
		return fail(&reading->error, -ENOTSUP, "its memory may not be read");
	return vm_layout_read(&reading->layout, reader, reading->symbols, &reading->error);
}

void jvm_read(struct jvm_reading *reading, struct runtime_reader *reader)
{
	struct vm vm = {reader, &reading->layout, 0};
	struct jvm_facts *facts = &reading->facts;
	int status = reading->layout.release ? 0 : read_layout(reading, reader);

	if (!status) {
		facts->release = reading->layout.release;
		facts->call_stub_return =
			facts->call_stub_return ?: vm_read(&vm, 0, VM_CALL_STUB_RETURN);
		facts->boot_loader = facts->boot_loader
					     ?: vm_read(&vm, vm_read(&vm, 0, VM_STRING_KLASS),
							KLASS_LOADER_DATA);

		bool has_unloaded = read_epochs(reading, &vm);

		reading->compiled_methods.turn++;
		code_heaps_read(&facts->heaps, &vm);
		read_code(reading, &vm);
		read_methods(reading, &vm, has_unloaded);
		read_threads(reading, &vm);
		runtime_reader_forget(reader);
		check_code(reading, &vm, read_epochs(reading, &vm));
	}
	reading->is_gone = !runtime_reader_is_alive(reader);
	reading->status = status == -ENOTSUP ? status : vm.status;
}

void jvm_reading_clear(struct jvm_reading *reading)
{
	vec_for_each(request, &reading->code)
		drop_blob(request);
	vec_for_each(request, &reading->methods)
		method_release(request->found);
	vec_for_each(thread, &reading->threads)
		free(thread->name);
	vec_free(&reading->code);
	vec_free(&reading->methods);
	vec_free(&reading->threads);
	vec_free(&reading->new_tids);
}

void jvm_reading_destroy(struct jvm_reading *reading)
{
	if (!reading)
		return;
	jvm_reading_clear(reading);
	method_cache_deinit(&reading->compiled_methods);
	free(reading);
}
