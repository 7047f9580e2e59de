/* Includes each walk of FOR_EACH_WALK. The walk.h in a language's folder defines NAME_walk(). */
#pragma once

#include "runtimes/labels/walk.h"
#include "runtimes/php/walk.h"
#include "runtimes/python/walk.h"
#include "runtimes/ruby/walk.h"
#include "runtimes/v8/walk.h"

/* For code that holds all the walks, and so can call one directly. */
static __always_inline void run_walk(struct interpreter_walk *walk)
{
#define RUN_IF_CHOSEN(kind, name)                                                                  \
	if (walk->interpreter.runtime == (kind))                                                   \
		name##_walk(walk);
	FOR_EACH_WALK(RUN_IF_CHOSEN)
}
