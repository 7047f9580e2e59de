#include "runtime/hotspot/counters.h"

#define ENTRIES_MAX 4096

/* The performance counters have a published format, which is at version 2 since Java 5. */
struct perf_data_prologue {
	uint32_t magic;
	uint8_t byte_order, major_version, minor_version, accessible;
	uint32_t used, overflow;
	uint64_t modified;
	uint32_t entry_offset, entry_count;
};

struct perf_data_entry {
	uint32_t length, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

static void find_counters(struct jvm_counters *counters, const struct vm *vm)
{
	uint64_t at = vm_read(vm, 0, VM_PERF_MEMORY);
	struct perf_data_prologue prologue;
	struct perf_data_entry entry = {0};

	if (!runtime_read_exact(vm->reader, at, &prologue, sizeof(prologue)) ||
	    prologue.major_version != 2)
		return;
	at += prologue.entry_offset;
	for (size_t i = 0; i < MIN(prologue.entry_count, ENTRIES_MAX); i++, at += entry.length) {
		char name[40];

		runtime_read_exact(vm->reader, at, &entry, sizeof(entry));
		runtime_read_string(vm->reader, at + entry.name_offset, name, sizeof(name));
		/* Collector 0 takes the young generation, and never unloads. */
		if (strcmp(name, "java.cls.unloadedClasses") == 0)
			counters->unloaded_classes = at + entry.data_offset;
		else if (strcmp(name, "sun.gc.collector.1.invocations") == 0)
			counters->old_collections[0] = at + entry.data_offset;
		else if (strcmp(name, "sun.gc.collector.2.invocations") == 0)
			counters->old_collections[1] = at + entry.data_offset;
	}
}

static uint64_t read_counter(const struct vm *vm, uint64_t address)
{
	return address ? runtime_read_u64(vm->reader, address) : 0;
}

struct free_epochs counters_read(struct jvm_counters *counters, const struct vm *vm)
{
	/* The counters are made before the interpreter is. */
	if (!counters->has_looked && !vm_read(vm, 0, VM_INTERPRETER))
		return (struct free_epochs){0};
	if (!counters->has_looked)
		find_counters(counters, vm);
	counters->has_looked = true;
	/* With -XX:-UsePerfData, any collection may be the one. */
	if (!counters->unloaded_classes) {
		uint64_t all = vm_read(vm, vm_read(vm, 0, VM_COLLECTED_HEAP), HEAP_COLLECTIONS);

		return (struct free_epochs){all, all};
	}

	uint64_t unloaded = read_counter(vm, counters->unloaded_classes);

	if (vm->layout->release <= SWEEPER_RELEASE_MAX)
		return (struct free_epochs){unloaded, unloaded};
	return (struct free_epochs){unloaded,
				    unloaded + read_counter(vm, counters->old_collections[0]) +
					    read_counter(vm, counters->old_collections[1])};
}
