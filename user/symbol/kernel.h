/*
 * Names for kernel addresses, at a given time: modules and BPF programs come and go, and their
 * addresses are reused. Nothing here reads a file. One thread uses it at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One reading of the kernel's symbols. */
struct kernel_listing;

/* From the contents of /proc/kallsyms, /proc/modules and /sys/kernel/notes; each may be empty. */
int kernel_listing_parse(const char *kallsyms, const char *modules, const void *notes,
			 size_t notes_size, struct kernel_listing **listing);
void kernel_listing_destroy(struct kernel_listing *listing);
/* True if the kernel showed zeros in place of addresses. */
bool kernel_listing_is_hidden(const struct kernel_listing *listing);
/* Leaves out BPF programs and trampolines. */
void kernel_listing_drop_generated(struct kernel_listing *listing);

struct kernel_symbols;

/* NULL without memory. */
struct kernel_symbols *kernel_symbols_create(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/*
 * Takes `listing` over, also on failure. The modules in it that were not known yet count as
 * loaded at `since`, which is 0 for the first listing. So do its BPF programs, if it is the first
 * of all or the first after a loss; otherwise they are not used.
 */
int kernel_symbols_add_listing(struct kernel_symbols *symbols, struct kernel_listing *listing,
			       uint64_t since);

/* What PERF_RECORD_KSYMBOL and the module tracepoints report, in order of time. */
int kernel_symbols_code_added(struct kernel_symbols *symbols, uint64_t time, uint64_t address,
			      uint64_t size, const char *name);
int kernel_symbols_code_removed(struct kernel_symbols *symbols, uint64_t time, uint64_t address);
int kernel_symbols_module_removed(struct kernel_symbols *symbols, uint64_t time, const char *name);
/* Reports from `time` to `until` may be lost, so only the kernel image keeps its names. */
void kernel_symbols_lose(struct kernel_symbols *symbols, uint64_t time, uint64_t until);

/* Gives its true size to a BPF program that the last listing brought. */
void kernel_symbols_code_sized(struct kernel_symbols *symbols, uint64_t address, uint64_t size);

/* Frees what was removed before `time`. */
void kernel_symbols_forget(struct kernel_symbols *symbols, uint64_t time);

/* The strings are valid until the next change. */
struct kernel_symbol {
	const char *name;
	const char *module;   /* "[kernel.kallsyms]", "[ext4]", "[bpf]" */
	const char *build_id; /* hex, or empty */
	uint64_t identity;    /* of the module or program: differs wherever its names could */
	/* Relative to the module, so that no output gives the kernel's random base away. */
	uint64_t address, function_start;
};

/* False where no name is certain. */
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, uint64_t time,
			 struct kernel_symbol *symbol);
