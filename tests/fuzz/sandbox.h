/*
 * Some parsers read their own files, at paths that the input may choose, or look up names. While a
 * sandbox is open the linker's --wrap (see mk/fuzz.mk) keeps them from the machine: files hold
 * parts of the input, every directory is an empty one, and only numeric addresses resolve.
 */
#pragma once

#include <sys/sysmacros.h>

#include "base/cursor.h"

/* What stat() says of every path. */
#define SANDBOX_DEVICE makedev(0, 30)
/* Between the files' contents. Each file that is read takes the next, and the last is followed by
 * the first. An empty one is a file that is not there. */
#define SANDBOX_SEPARATOR "\n--\n"

/* What is left of `files` must last until the sandbox is closed. */
void sandbox_open(struct cursor files);
void sandbox_close(void);
