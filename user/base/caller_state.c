#include "base/caller_state.h"

#include <time.h>

static sigset_t pipe_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

struct manners manners_begin(void)
{
	struct manners manners = {.ours = newlocale(LC_ALL_MASK, "C", (locale_t)0)};
	sigset_t set = pipe_signal();

	manners.theirs = uselocale(manners.ours);
	pthread_sigmask(SIG_BLOCK, &set, &manners.mask);
	manners.pipe_was_pending = !sigpending(&set) && sigismember(&set, SIGPIPE);
	return manners;
}

void manners_end(struct manners *manners)
{
	sigset_t set = pipe_signal();

	if (!manners->pipe_was_pending)
		sigtimedwait(&set, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &manners->mask, NULL);
	uselocale(manners->theirs);
	if (manners->ours)
		freelocale(manners->ours);
}
