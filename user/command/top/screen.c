#include "command/top/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <term.h>

#include "command/common/message.h"
#include "command/common/signals.h"
#include "command/common/terminal.h"

#define SET_ASIDE_MAX (64 * KIB)
#define ESCAPE_DELAY_MS 25
#define MESSAGE_PREFIX "backdraft: "

bool top_screen_is_possible(void)
{
	int found;

	if (!isatty(STDIN_FILENO) || !terminal_has_escapes(STDOUT_FILENO))
		return false;
	if (setupterm(NULL, STDOUT_FILENO, &found) == ERR) {
		print_notice("terminfo does not know TERM=%s, so the refreshes are plain",
			     getenv("TERM"));
		return false;
	}

	bool can_move = tigetstr("cup");

	del_curterm(cur_term);
	return can_move;
}

int top_screen_watch(struct top_screen *screen, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(screen->fd, EPOLL_CTL_ADD, fd, &event) ? last_errno() : 0;
}

int top_screen_init(struct top_screen *screen, int streams[3], struct bd_error *error)
{
	*screen = (struct top_screen){
		.ready = true,
		.fd = epoll_create1(EPOLL_CLOEXEC),
		.nothing = open("/dev/null", O_RDONLY | O_CLOEXEC),
		.resizes = -1,
		.saved_stderr = -1,
		.messages = {-1, -1},
		.output = {-1, -1},
	};
	/* We read our own messages, so writing one must never wait. */
	if (screen->fd < 0 || screen->nothing < 0 || pipe2(screen->output, O_CLOEXEC) ||
	    pipe2(screen->messages, O_CLOEXEC | O_NONBLOCK) ||
	    fcntl(screen->output[0], F_SETFL, O_NONBLOCK) ||
	    top_screen_watch(screen, screen->messages[0]) ||
	    top_screen_watch(screen, screen->output[0]) || top_screen_watch(screen, STDIN_FILENO))
		return fail_errno(error, "cannot set up the screen");
	streams[STDIN_FILENO] = screen->nothing;
	streams[STDOUT_FILENO] = screen->output[1];
	streams[STDERR_FILENO] = isatty(STDERR_FILENO) ? screen->output[1] : 0;
	return 0;
}

void top_screen_deinit(struct top_screen *screen)
{
	if (!screen->ready)
		return;
	top_screen_close(screen);
	for (int end = 0; end < 2; end++) {
		close_fd(&screen->messages[end]);
		close_fd(&screen->output[end]);
	}
	close_fd(&screen->fd);
	close_fd(&screen->nothing);
	close_fd(&screen->resizes);
	vec_free(&screen->set_aside);
}

/* curses takes over signals that have their default action, but the session needs these. */
static SCREEN *start_curses(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGTSTP};
	struct sigaction before[ARRAY_SIZE(numbers)];
	SCREEN *curses;

	/* Any handler will do, since they are blocked. Ignoring one would discard it. */
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &(struct sigaction){.sa_handler = _exit}, &before[i]);
	curses = newterm(NULL, stdout, stdin);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &before[i], NULL);
	return curses;
}

int top_screen_open(struct top_screen *screen, struct bd_error *error)
{
	screen->resizes = signals_open(SIGNAL_SET(SIGWINCH));
	if (screen->resizes < 0 || top_screen_watch(screen, screen->resizes))
		return fail_errno(error, "cannot set up the screen");
	screen->curses = start_curses();
	if (!screen->curses)
		return fail(error, -ENOTTY,
			    "cannot draw on this terminal: use `backdraft top | cat`");
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	top_draw_init();
	if (isatty(STDERR_FILENO))
		screen->saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (screen->saved_stderr >= 0)
		dup2(screen->messages[1], STDERR_FILENO);
	return 0;
}

/* Returns how many bytes it has added, at the end of what is set aside. */
static size_t set_aside(struct top_screen *screen, int fd)
{
	typeof(screen->set_aside) *kept = &screen->set_aside;

	if (kept->count > 2 * SET_ASIDE_MAX) {
		const char *end = kept->items + kept->count;
		const char *line = memchr(end - SET_ASIDE_MAX, '\n', SET_ASIDE_MAX);

		kept->count = line ? (size_t)(end - line - 1) : SET_ASIDE_MAX;
		memmove(kept->items, end - kept->count, kept->count);
		screen->cut_short = true;
	}

	ssize_t size = vec_reserve(kept, SET_ASIDE_MAX)
			       ? 0
			       : read(fd, kept->items + kept->count, SET_ASIDE_MAX);

	kept->count += MAX(size, 0);
	return MAX(size, 0);
}

static void read_messages(struct top_screen *screen, struct top_view *view)
{
	size_t size = set_aside(screen, screen->messages[0]), prefix = strlen(MESSAGE_PREFIX);

	if (!size)
		return;

	const char *end = screen->set_aside.items + screen->set_aside.count - 1;
	const char *before = memrchr(end - (size - 1), '\n', size - 1);
	const char *line = before ? before + 1 : end - (size - 1);

	if ((size_t)(end - line) > prefix && text_starts_with(line, MESSAGE_PREFIX))
		line += prefix;
	text_clean(view->message, sizeof(view->message), line, end - line);
}

void top_screen_suspend(struct top_screen *screen)
{
	if (screen->curses && !isendwin())
		endwin();
}

void top_screen_close(struct top_screen *screen)
{
	typeof(screen->set_aside) *kept = &screen->set_aside;

	top_screen_suspend(screen);
	if (screen->curses)
		delscreen(TAKE(screen->curses));
	if (screen->saved_stderr >= 0)
		dup2(screen->saved_stderr, STDERR_FILENO);
	close_fd(&screen->saved_stderr);
	set_aside(screen, screen->output[0]);
	set_aside(screen, screen->messages[0]);
	if (screen->cut_short)
		print_notice("only the end of the command's output was kept");
	if (kept->count) {
		fwrite(kept->items, 1, kept->count, stdout);
		fputs(kept->items[kept->count - 1] == '\n' ? "" : "\n", stdout);
		fflush(stdout);
	}
	kept->count = 0;
	screen->cut_short = false;
}

static void follow_size(struct top_screen *screen)
{
	struct signalfd_siginfo info;
	int height, width;

	while (read(screen->resizes, &info, sizeof(info)) > 0)
		clearok(curscr, TRUE);
	/* Not only after the signal, which a stopped job does not get. */
	height = (int)terminal_height(STDOUT_FILENO);
	width = (int)terminal_width(STDOUT_FILENO);
	if (height && is_term_resized(height, width))
		resize_term(height, width);
}

int top_screen_read(struct top_screen *screen, struct top_view *view)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	int kind, err = 0;
	wint_t key;

	/* After Ctrl-Z, this puts the terminal into our modes again. */
	if (isendwin())
		refresh();
	follow_size(screen);
	set_aside(screen, screen->output[0]);
	if (poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR))
		view->quitting = true;
	while (!err && !view->quitting && (kind = get_wch(&key)) != ERR)
		err = top_view_press(view, key, kind != KEY_CODE_YES);
	read_messages(screen, view);
	return err;
}
