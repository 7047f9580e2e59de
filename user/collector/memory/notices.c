#include "collector/memory/notices.h"

#include "profile/language.h"

enum notice {
	NOTICE_COST,
	NOTICE_GO_COST,
	NOTICE_GO_HEAP,
	NOTICE_LATE,
	NOTICE_FAILED,
	NOTICE_TOO_MANY,
	NOTICE_NO_ALLOCATOR,
	NOTICE_LANGUAGE, /* plus an enum language */
};

static void mark(struct probing *probing, bool is_sampled, size_t event, enum bd_unseen unseen)
{
	if (is_sampled)
		probing->context->profile->events.items[event].unseen |= unseen;
}

static bool is_first(struct probing *probing, unsigned int notice)
{
	bool was_told = probing->told >> notice & 1;

	probing->told |= 1ULL << notice;
	return !was_told;
}

/* Marks both events, and returns whether to give the notice. */
static bool misses(struct probing *probing, enum bd_unseen unseen, unsigned int notice)
{
	const struct memory_settings *settings = &probing->hooks->settings;

	mark(probing, settings->has_alloc, settings->alloc_event, unseen);
	mark(probing, settings->has_heap, settings->heap_event, unseen);
	return is_first(probing, notice);
}

void notice_probed(struct probing *probing, const char *name, const struct allocator_file *file)
{
	const struct logger *log = probing->context->log;

	if (file->is_go && !file->go_samples && is_first(probing, NOTICE_GO_COST))
		log_notice(
			log,
			"Go's linker has turned sampling off in %s, so every allocation is probed, "
			"for 1 to 10 us each: importing net/http/pprof turns it on",
			name);
	else if (!file->is_go && is_first(probing, NOTICE_COST))
		log_notice(
			log,
			"probing every call of the allocator in %s, for 1 to 10 us each: a program "
			"that allocates often runs many times slower meanwhile",
			name);
}

void notice_probed_late(struct probing *probing, const char *name)
{
	if (misses(probing, BD_UNSEEN_ALLOCATIONS, NOTICE_LATE))
		log_warning(
			probing->context->log,
			"the first allocations of %s are missing: the preloaded library does not "
			"cover it, and it ran before its probes were set",
			name);
}

void notice_probe_failed(struct probing *probing, const char *name, int status)
{
	if (misses(probing, BD_UNSEEN_ALLOCATIONS, NOTICE_FAILED))
		log_warning(probing->context->log, "cannot probe the allocations of %s: %s%s", name,
			    errno_text(status),
			    status == -EACCES || status == -EPERM
				    ? "; uprobes may need CAP_SYS_ADMIN"
				    : "");
}

void notice_too_many(struct probing *probing)
{
	if (misses(probing, BD_UNSEEN_ALLOCATIONS, NOTICE_TOO_MANY))
		log_warning(probing->context->log,
			    "only %d processes can have their allocators probed at once, and the "
			    "others are left out: choose fewer, or start them as the command",
			    PROBED_PROCESSES_MAX);
}

void notice_no_allocator(struct probing *probing, const char *name)
{
	if (misses(probing, BD_UNSEEN_ALLOCATIONS, NOTICE_NO_ALLOCATOR))
		log_warning(
			probing->context->log,
			"found no allocator in %s, so its memory is not shown: it may be static "
			"and stripped, or 32-bit, or use no malloc()",
			name);
}

void notice_unseen_heap(struct probing *probing, const char *path,
			const struct allocator_file *file, bool has_preload)
{
	const struct memory_settings *settings = &probing->hooks->settings;
	const struct logger *log = probing->context->log;
	enum language language = language_of_file(path);

	if (file->is_go && !file->go_samples && settings->has_heap) {
		mark(probing, true, settings->heap_event, BD_UNSEEN_MANAGED_HEAP);
		if (is_first(probing, NOTICE_GO_HEAP))
			log_warning(log, "Go's heap cannot be followed unless the program imports "
					 "net/http/pprof; `-e alloc` works without that");
	}
	/* Perl takes all its memory from malloc(). */
	if (language == LANGUAGE_NONE || language == LANGUAGE_PERL ||
	    (language == LANGUAGE_PYTHON && has_preload) ||
	    !misses(probing, BD_UNSEEN_MANAGED_HEAP, NOTICE_LANGUAGE + language))
		return;
	if (language == LANGUAGE_PYTHON)
		log_warning(log, "Python's objects of up to 512 bytes are not shown: start it as "
				 "the command, or with PYTHONMALLOC=malloc");
	else
		log_warning(log,
			    "%s's own heap cannot be seen: the profile shows only what native code "
			    "takes from malloc()",
			    language_table[language].name);
}
