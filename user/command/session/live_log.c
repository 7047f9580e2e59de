#include "command/session/live_log.h"

#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/thread.h"
#include "command/common/message.h"

/* On a terminal, a line that stays unfinished for this long may be a prompt, and is shown. */
#define PROMPT_MS 200
#define RELAYED_LINE_MAX MIB
#define RELAY_READ_BYTES (64 * KIB)
/* More than a pipe holds, so a process that outlives the command cannot keep us reading. */
#define LAST_RELAYED_MAX (2 * MIB)
/* A buffer that a burst has made larger is given back once it is written. */
#define KEPT_BUFFER_BYTES (64 * KIB)
#define STALL_NS NS_PER_S

int live_log_init(struct live_log *log, int fd, struct bd_error *error)
{
	struct stat status;

	*log = (struct live_log){
		.ready = true,
		.is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
		.is_terminal = isatty(fd),
		.relay = {-1, -1},
	};
	pthread_mutex_init(&log->lock, NULL);
	log->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	log->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (log->wake_fd < 0 || log->fd < 0)
		return fail_errno(error, "cannot set up the output");
	return 0;
}

static void stop_thread(struct live_log *log)
{
	if (!log->running)
		return;
	log->abandoned = log->ending = true;
	eventfd_write(log->wake_fd, 1);
	pthread_join(log->thread, NULL);
	log->running = false;
}

void live_log_deinit(struct live_log *log)
{
	if (!log->ready)
		return;
	stop_thread(log);
	close_fd(&log->fd);
	close_fd(&log->wake_fd);
	close_fd(&log->relay[0]);
	close_fd(&log->relay[1]);
	vec_free(&log->queued);
	vec_free(&log->writing);
	vec_free(&log->relayed);
	pthread_mutex_destroy(&log->lock);
}

static bool is_same_file(int first, int second)
{
	struct stat a, b;

	return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

/* A command that would have had a terminal gets one, or it would buffer what it prints. */
static bool open_relay_terminal(struct live_log *log)
{
	struct winsize size = {0};
	struct termios modes;

	if (tcgetattr(log->fd, &modes))
		return false;
	modes.c_oflag &= ~OPOST;
	ioctl(log->fd, TIOCGWINSZ, &size);
	if (openpty(&log->relay[0], &log->relay[1], NULL, &modes, &size))
		return false;
	fcntl(log->relay[0], F_SETFD, FD_CLOEXEC);
	fcntl(log->relay[1], F_SETFD, FD_CLOEXEC);
	return true;
}

int live_log_relay(struct live_log *log, int streams[3], struct bd_error *error)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!is_same_file(fd, log->fd))
			continue;
		if (log->relay[0] < 0 && !open_relay_terminal(log) && pipe2(log->relay, O_CLOEXEC))
			return fail_errno(error, "cannot make a pipe");
		/* The command may run as another user, and open /dev/stdout. */
		if (!log->is_terminal)
			fchmod(log->relay[1], 0622);
		fcntl(log->relay[0], F_SETFL, O_NONBLOCK);
		streams[fd] = log->relay[1];
	}
	return 0;
}

static bool wait_for_room(struct live_log *log)
{
	struct pollfd watched[] = {{.fd = log->fd, .events = POLLOUT},
				   {.fd = log->wake_fd, .events = POLLIN}};
	eventfd_t ignored;

	while (!log->abandoned && !watched[0].revents) {
		poll(watched, ARRAY_SIZE(watched), -1);
		if (watched[1].revents)
			eventfd_read(log->wake_fd, &ignored);
	}
	return !log->abandoned;
}

/* A pipe with any room takes PIPE_BUF bytes at once, and lets no other writer in among them. */
static size_t next_piece(const struct live_log *log, const char *bytes, size_t size)
{
	if (log->is_file || size <= PIPE_BUF)
		return size;

	const char *end = memrchr(bytes, '\n', PIPE_BUF);

	return end ? (size_t)(end + 1 - bytes) : PIPE_BUF;
}

static void write_out(struct live_log *log, const char *bytes, size_t size, bool is_ours)
{
	while (size && !log->error && wait_for_room(log)) {
		ssize_t done = write(log->fd, bytes, next_piece(log, bytes, size));

		if (done < 0 && errno != EAGAIN && errno != EINTR)
			log->error = last_errno();
		if (done <= 0)
			continue;
		log->line_is_open = bytes[done - 1] != '\n';
		log->written += done;
		log->backlog -= is_ours ? done : 0;
		bytes += done;
		size -= done;
	}
}

static void write_queued(struct live_log *log)
{
	pthread_mutex_lock(&log->lock);

	byte_list lines = log->queued;

	log->queued = log->writing;
	log->queued.count = 0;
	log->writing = lines;
	pthread_mutex_unlock(&log->lock);
	if (lines.count && log->line_is_open)
		write_out(log, "\n", 1, false);
	write_out(log, lines.items, lines.count, true);
	if (lines.count > KEPT_BUFFER_BYTES)
		vec_free(&log->writing);
}

static void pass_on(struct live_log *log, size_t size)
{
	byte_list *relayed = &log->relayed;

	if (!size)
		return;
	write_out(log, relayed->items, size, false);
	relayed->count -= size;
	memmove(relayed->items, relayed->items + size, relayed->count);
}

/* Returns how many bytes the command had written. */
static size_t relay(struct live_log *log)
{
	byte_list *relayed = &log->relayed;

	if (log->relay[0] < 0)
		return 0;
	if (vec_reserve(relayed, RELAY_READ_BYTES)) {
		log->error = -ENOMEM;
		return 0;
	}

	ssize_t size = read(log->relay[0], relayed->items + relayed->count, RELAY_READ_BYTES);

	if (size <= 0) {
		if (!size || errno != EAGAIN)
			close_fd(&log->relay[0]);
		return 0;
	}

	const char *end = memrchr(relayed->items + relayed->count, '\n', size);

	relayed->count += size;
	if (end)
		pass_on(log, end + 1 - relayed->items);
	else if (relayed->count >= RELAYED_LINE_MAX)
		pass_on(log, relayed->count);
	return size;
}

static void wait_for_work(struct live_log *log)
{
	/* With no events asked for, a pipe still reports that its reader has gone. */
	struct pollfd watched[] = {{.fd = log->fd},
				   {.fd = log->wake_fd, .events = POLLIN},
				   {.fd = log->relay[0], .events = POLLIN}};
	bool may_be_prompt = log->is_terminal && log->relayed.count;
	eventfd_t ignored;

	if (poll(watched, ARRAY_SIZE(watched), may_be_prompt ? PROMPT_MS : -1) == 0)
		pass_on(log, log->relayed.count);
	if (watched[0].revents)
		log->error = -EPIPE;
	if (watched[1].revents)
		eventfd_read(log->wake_fd, &ignored);
}

/*
 * A process that outlives the command still writes to the relay, and would die of SIGPIPE if that
 * closed. So `cat` takes our place, and ends with the last writer.
 */
static void hand_relay_over(const struct live_log *log)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	/* The end of a pseudo-terminal is an error to `cat`, which it must not report. */
	if (!fcntl(log->relay[0], F_SETFL, 0) &&
	    !posix_spawn_file_actions_adddup2(&actions, log->relay[0], STDIN_FILENO) &&
	    !posix_spawn_file_actions_adddup2(&actions, log->fd, STDOUT_FILENO) &&
	    !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) &&
	    !posix_spawn_file_actions_addchdir_np(&actions, "/"))
		posix_spawn(NULL, "/bin/cat", &actions, &attributes, (char *[]){"cat", NULL},
			    (char *[]){NULL});
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
}

static void *run(void *argument)
{
	struct live_log *log = argument;

	thread_set_priority(PRIORITY_HIGH);
	while (!log->ending && !log->error) {
		uint64_t written = log->written;

		write_queued(log);
		/* Waiting for room may have used up a wake-up, so look again after any write. */
		if (!relay(log) && written == log->written && !log->ending && !log->error)
			wait_for_work(log);
	}
	write_queued(log);
	for (size_t left = LAST_RELAYED_MAX, size; left && !log->error && (size = relay(log));)
		left -= MIN(left, size);
	pass_on(log, log->relayed.count);
	if (log->relay[0] >= 0 && !log->error && !log->abandoned)
		hand_relay_over(log);
	/* If our reader has gone, the command meets a closed pipe, as it would have without us. */
	close_fd(&log->relay[0]);
	log->ended = true;
	return NULL;
}

int live_log_start(struct live_log *log, struct bd_error *error)
{
	close_fd(&log->relay[1]);

	int err = thread_start(&log->thread, "bd-output", run, log);

	log->running = !err;
	return err ? fail(error, err, "cannot start a thread: %s", errno_text(err)) : 0;
}

void live_log_add(struct live_log *log, const char *lines, size_t size)
{
	pthread_mutex_lock(&log->lock);

	bool was_empty = !log->queued.count;

	if (vec_append(&log->queued, lines, size))
		log->error = -ENOMEM;
	else
		log->backlog += size;
	pthread_mutex_unlock(&log->lock);
	if (was_empty)
		eventfd_write(log->wake_fd, 1);
}

static void wait_for_thread(struct live_log *log, bool signalled)
{
	const struct timespec pause = {.tv_nsec = 2 * NS_PER_MS};
	uint64_t written = log->written, progress_at = now_ns();
	const sigset_t signals = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP);

	while (!log->ended && !(signalled && now_ns() - progress_at > STALL_NS)) {
		signalled |= sigtimedwait(&signals, NULL, &pause) > 0;
		if (written != log->written)
			progress_at = now_ns();
		written = log->written;
	}
}

int live_log_finish_session(struct live_log *log, struct session *session, int status)
{
	status = session_finish(session, status);
	log->ending = true;
	eventfd_write(log->wake_fd, 1);
	wait_for_thread(log, session->end == SESSION_SIGNALLED);
	stop_thread(log);
	if (log->error == -EPIPE)
		return status == STATUS_SIGNAL_BASE + SIGPIPE ? STATUS_OK : status;
	if (log->error) {
		print_error("cannot write the output: %s", errno_text(log->error));
		return session_status(session->settings, STATUS_FAILED);
	}
	/* The warning would get stuck too, if it went the same way. */
	if (log->backlog && !is_same_file(STDERR_FILENO, log->fd))
		print_warning("the reader has stalled, so the last %s were not written",
			      show_size(log->backlog).text);
	return status;
}
