/* What the walk and user/runtime/php/ tell each other about one PHP and its frames. */
#pragma once

#include "shared/interpreter.h"

/* Where one version of PHP keeps things. 0 stands for what it lacks. */
struct __attribute__((may_alias)) php_layout {
	__u16 globals_frame;
	__u16 function_count, function_oplines, function_file, function_first_line;
	__u16 generator_frame, generator_parent, generator_placeholder;
	__u16 frameless_opcode;
};

/* Native functions that matter to the order of frames. A sample has them in its stack's `own`. */
struct __attribute__((may_alias)) php_landmarks {
	/* `start` counts from the start of the interpreter's code. */
	struct php_span {
		__u32 start, size;
	} cold_loop, call_function, collect_cycles, compile_file;
};
_Static_assert(sizeof(struct php_landmarks) <= sizeof((struct interpreted_stack){0}.own), "fits");

/* It lies in an interpreter's `own`. The addresses count from the interpreter's `base`. */
struct __attribute__((may_alias)) php_interpreter {
	__u64 globals, frameless_functions;
	__u64 loop_return; /* a return address in execute_ex(), or 0 */
	struct php_span loop_callers[3];
	struct php_landmarks landmarks;
	struct php_layout layout;
};
_Static_assert(sizeof(struct php_interpreter) <= sizeof((struct interpreter){0}.own), "it fits");

#define php_of(interpreter) ((struct php_interpreter *)(interpreter)->own)

enum php_function_kind {
	PHP_KIND_FUNCTION,
	PHP_KIND_SCRIPT, /* the code of a file or of an eval() that is in no function */
};

/* PHP's frames hold no address on the native stack, so their `anchor` holds these instead. */
enum php_mark {
	PHP_ENTERS_LOOP = 1 << 0, /* a call of execute_ex() began with it */
	PHP_CALLED_BY_C = 1 << 1, /* an internal function that zend_call_function() called */
	PHP_RESUMES = 1 << 2,	 /* it resumed a fiber, so its native frames are on another stack */
	PHP_DELEGATES = 1 << 3,	 /* a generator in `yield from`; these come outermost first */
	PHP_FRAMELESS = 1 << 4,	 /* it is known only from its caller's opline */
	PHP_HAS_RESULT = 1 << 5, /* a frameless one whose result is no longer null */
	PHP_LEFT_OUT = 1 << 6,	 /* user space has found that it is not to be shown */
};

#define PHP_MAIN_THREAD INTERPRETED_OWN_FLAGS
