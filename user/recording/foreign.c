#include "recording/foreign.h"

#include "base/text.h"
#include "profile/language.h"

enum frame_kind foreign_frame_kind(const char *path, uint64_t address)
{
	const char *file = path_base(path);

	if (strcmp(path, MODULE_JIT) == 0 || text_starts_with(file, "jitted-") ||
	    (text_starts_with(file, "perf-") && text_ends_with(file, ".map")))
		return FRAME_JIT;
	for (enum language language = 0; *path == '[' && language < LANGUAGES; language++) {
		if (strcmp(path, language_table[language].module ?: "") == 0)
			return FRAME_JIT;
	}
	/* The kernel has the top 4 PiB of addresses, but for x86-64's old page of system calls. */
	if (text_starts_with(path, "[kernel") || strcmp(path, "[waits]") == 0 ||
	    text_ends_with(file, ".ko") || strstr(file, ".ko.") ||
	    (address >> 52 == 0xfff && strcmp(path, "[vsyscall]") != 0))
		return FRAME_KERNEL;
	return FRAME_NATIVE;
}
