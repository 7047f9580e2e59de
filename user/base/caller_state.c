#include "base/caller_state.h"

#include <time.h>

static sigset_t pipe_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

struct caller_state caller_state_save(void)
{
	struct caller_state saved = {.ours = newlocale(LC_ALL_MASK, "C", (locale_t)0)};
	sigset_t set = pipe_signal();

	saved.theirs = uselocale(saved.ours);
	pthread_sigmask(SIG_BLOCK, &set, &saved.mask);
	saved.pipe_was_pending = !sigpending(&set) && sigismember(&set, SIGPIPE);
	return saved;
}

void caller_state_restore(struct caller_state *saved)
{
	sigset_t set = pipe_signal();

	if (!saved->pipe_was_pending)
		sigtimedwait(&set, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
	uselocale(saved->theirs);
	if (saved->ours)
		freelocale(saved->ours);
}
