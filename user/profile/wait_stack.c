#include "profile/wait_stack.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/language.h"

static bool matches_any(const char *const *patterns, const char *text)
{
	for (; *patterns; patterns++) {
		if ((**patterns == *text || **patterns == '*') && fnmatch(*patterns, text, 0) == 0)
			return true;
	}
	return false;
}

#define MATCHES(text, ...) matches_any((const char *const[]){__VA_ARGS__, NULL}, text)

enum frame_role role_of_module(const struct bd_profile *profile, const struct profile_frame *frame)
{
	const char *path = profile_module_path(profile, frame->module), *file = path_base(path);

	if (frame->kind == FRAME_KERNEL)
		return ROLE_KERNEL;
	if (frame->kind == FRAME_UNKNOWN || strcmp(path, "[vdso]") == 0 ||
	    MATCHES(file, "libc.so*", "libc-[0-9]*", "libc.musl*", "libpthread[.-]*", "librt[.-]*",
		    "ld-*.so*", "libgcc_s.so*"))
		return ROLE_SYSTEM;
	if (language_of_file(path) != LANGUAGE_NONE ||
	    MATCHES(file, "libstdc++.so*", "libc++.so*", "libgomp.so*", "libstd-*.so", "libjava.so",
		    "libjli.so", "libnio.so", "libnet.so", "libSystem.*.so", "libuv.so*",
		    "libffi.so*") ||
	    strstr(path, "/lib-dynload/"))
		return ROLE_RUNTIME;
	return ROLE_OWN;
}

static bool is_standard(enum language language, const char *name, const char *file)
{
	switch (language) {
	case LANGUAGE_JAVA:
		return MATCHES(name, "java.*", "jdk.*", "sun.*");
	case LANGUAGE_DOTNET:
		return MATCHES(name, "System.*", "Interop*");
	case LANGUAGE_JAVASCRIPT:
		return text_starts_with(file, "node:");
	case LANGUAGE_PYTHON:
		return MATCHES(file, "*/lib*/python[0-9]*", "<frozen *") &&
		       !strstr(file, "-packages/");
	case LANGUAGE_RUBY:
		return MATCHES(file, "", "<internal:*", "*/lib*/ruby/[0-9]*");
	default:
		return false;
	}
}

/* For what is linked or inlined into the program, and for folded stacks, which name no files. */
static enum frame_role role_of_name(const char *name)
{
	if (MATCHES(name, "__*", "_IO_*", "_start", "pthread_*", "futex_*", "lll_*", "sem_*wait*",
		    "start_thread", "clone", "clone3", "syscall", "nanosleep", "clock_nanosleep",
		    "usleep", "sleep"))
		return ROLE_SYSTEM;
	if (MATCHES(name, "std::*", "<std::*", "<&std::*", "core::*", "<core::*", "alloc::*",
		    "<alloc::*", "runtime.*", "runtime/*", "sync.*", "syscall.*", "internal/*",
		    "time.*", "os.*", "net.*", "io.*", "bufio.*"))
		return ROLE_RUNTIME;
	return ROLE_OWN;
}

static enum frame_role role_of_mark(const char *name)
{
	if (*name != '[')
		return ROLE_OWN;
	if (!strcmp(name, MARK_SLEEP) || !strcmp(name, MARK_IO) || !strcmp(name, MARK_RUNNABLE))
		return ROLE_STATE;
	if (!strcmp(name, MARK_TIMER) || !strcmp(name, MARK_INTERRUPT) || !strcmp(name, MARK_EXIT))
		return ROLE_OTHER_WAKER;
	if (text_starts_with(name, MARK_WOKEN))
		return ROLE_WAKER;
	return !strcmp(name, MARK_HANDED_ON) || !strcmp(name, MARK_TRUNCATED) ? ROLE_NONE
									      : ROLE_OWN;
}

enum frame_role role_of_function(const struct bd_profile *profile,
				 const struct profile_frame *frame, size_t i)
{
	struct profile_line line = profile_frame_line(profile, frame, i);
	const char *name = profile_string(profile, line.name);
	enum frame_role role = role_of_mark(name);

	if (role == ROLE_OWN)
		role = role_of_module(profile, frame);
	if (role != ROLE_OWN)
		return role;
	if (frame->kind != FRAME_JIT)
		return role_of_name(name);
	/* A runtime's stubs have no name, or one in brackets. */
	return !*name || *name == '[' ||
			       is_standard(language_of_frame(profile, frame), name,
					   profile_string(profile, line.file))
		       ? ROLE_RUNTIME
		       : ROLE_OWN;
}

static const char *name_of(const struct bd_profile *profile, const struct profile_frame *frame)
{
	return profile_string(profile, profile_frame_line(profile, frame, 0).name);
}

bool profile_has_waits(const struct bd_profile *profile)
{
	vec_for_each(frame, &profile->frames) {
		if (frame->kind == FRAME_KERNEL &&
		    role_of_mark(name_of(profile, frame)) == ROLE_STATE)
			return true;
	}
	return false;
}

bool wait_parts_of(const struct bd_profile *profile, const struct profile_stack *stack,
		   struct wait_parts *parts)
{
	*parts = (struct wait_parts){0};
	for (size_t at = 0; at < stack->depth; at++) {
		const char *name = name_of(profile, profile_stack_frame(profile, stack, at));
		enum frame_role role = role_of_mark(name);

		if (role == ROLE_STATE) {
			parts->state = at;
			parts->is_runnable = strcmp(name, MARK_RUNNABLE) == 0;
			parts->is_io = strcmp(name, MARK_IO) == 0;
			return true;
		}
		if (role >= ROLE_WAKER && !parts->has_waker) {
			parts->cause = at;
			parts->has_waker = true;
		}
	}
	return false;
}

int profile_intern_mark(struct bd_profile *profile, const char *name)
{
	/* A frame is interned by its address, so the name has to give one. */
	uint64_t address = hash_bytes(name, strlen(name)) >> 12;
	int frame = profile_intern_frame(profile, &(struct profile_frame){.address = address,
									  .function_start = address,
									  .kind = FRAME_NATIVE});

	if (frame < 0 || profile->frames.items[frame].line_count)
		return frame;
	return profile_name_frame(profile, frame, &(struct source_line){.name = name}, 1) ?: frame;
}
