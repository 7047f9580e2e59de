/* Spins at the top of a stack of the shape that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "spin.h"

#define BUSY_MS 300
#define DEPTH 400
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#ifdef __aarch64__
#define TRAP_SIGNAL SIGTRAP
#define PRESERVED "x19", "x20", "x21", "x22", "x29", "x30"
#else
#define TRAP_SIGNAL SIGILL
#define PRESERVED "rbx", "r12", "r13", "r14", "r15"
#endif

/* Repeats a statement for BUSY_MS of CPU time. */
#define REPEAT(statement)                                                                          \
	for (int64_t end_ = THREAD_CPU_NS() + BUSY_MS * 1000000LL; THREAD_CPU_NS() < end_;)        \
		for (int turn_ = 0; turn_ < 20000; turn_++) {                                      \
			statement;                                                                 \
		}

/* In by_hand.S: each calls its argument from a frame that only an unusual rule describes. */
void frame_in_register(void (*function)(void));
void frame_by_expression(void (*function)(void));
void return_in_register(void (*function)(void));

static char other_stack[64 * 1024];

FRAME static void burn(void)
{
	SPIN_MS(BUSY_MS);
}

FRAME static void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		burn();
	NO_TAIL_CALL();
}

FRAME static void deep(void)
{
	recurse(DEPTH);
}

FRAME static void large(void)
{
	char bytes[128 * 1024];

	memset(bytes, 1, sizeof(bytes));
	ESCAPE(bytes);
	burn();
}

FRAME static void untouched(void)
{
	char bytes[128 * 1024];

	ESCAPE(bytes);
	burn();
}

FRAME static void handler(int number)
{
	(void)number;
	burn();
	_Exit(0);
}

/* Takes a signal without libc, so that the frame it interrupts is its own. */
FRAME static void interrupted(int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

	sigaction(TRAP_SIGNAL, &action, NULL);
	__builtin_trap();
}

FRAME static void on_signal(void)
{
	interrupted(0);
}

/* It has no frame: with a link register, its caller is known only from the signal's context. */
FRAME static void trap(void)
{
	__builtin_trap();
}

FRAME static void on_signal_in_leaf(void)
{
	sigaction(TRAP_SIGNAL, &(struct sigaction){.sa_handler = handler}, NULL);
	trap();
}

FRAME static void on_alternate_stack(void)
{
	stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof(other_stack)};

	sigaltstack(&stack, NULL);
	interrupted(SA_ONSTACK);
}

#ifdef __GLIBC__
FRAME static void coroutine_body(void)
{
	burn();
}

FRAME static void coroutine(void)
{
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
	callee.uc_link = &caller;
	makecontext(&callee, coroutine_body, 0);
	swapcontext(&caller, &callee);
}
#endif

FRAME static void *thread_body(void *argument)
{
	burn();
	return argument;
}

FRAME static void thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, thread_body, NULL);
	pthread_join(other, NULL);
}

FRAME static void vdso(void)
{
	struct timespec now;

	REPEAT(clock_gettime(CLOCK_MONOTONIC, &now))
}

FRAME static void plt(void){REPEAT(ESCAPE(labs(turn_)))}

/* Nearly all prologue and epilogue. */
FRAME static void brief(void)
{
	__asm__ volatile("" : : : PRESERVED);
}

FRAME static void prologues(void){REPEAT(brief())}

/* Both kinds of array in one frame make gcc describe it by expressions. */
FRAME static void realign(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];

	ESCAPE(aligned);
	ESCAPE(variable);
	brief();
}

FRAME static void realigned(void){REPEAT(realign(turn_ % 64 + 1))}

FRAME static void second_by_hand(void)
{
	return_in_register(burn);
}

FRAME static void first_by_hand(void)
{
	frame_by_expression(second_by_hand);
}

FRAME static void assembly(void)
{
	frame_in_register(first_by_hand);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{"deep", deep},
		{"large", large},
		{"untouched", untouched},
		{"on_signal", on_signal},
		{"on_signal_in_leaf", on_signal_in_leaf},
		{"thread", thread},
		{"vdso", vdso},
		{"plt", plt},
		{"on_alternate_stack", on_alternate_stack},
		{"prologues", prologues},
		{"realigned", realigned},
		{"assembly", assembly},
#ifdef __GLIBC__
		{"coroutine", coroutine},
#endif
	};

	for (size_t i = 0; argc == 2 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].run();
			return 0;
		}
	}
	fputs("usage: shapes SHAPE\n", stderr);
	return 2;
}
