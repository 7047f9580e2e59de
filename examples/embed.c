/*
 * A small agent. Every ten seconds, and when it ends, it prints the stacks since the last time as
 * folded lines, by container. It runs in an epoll loop of its own.
 *
 *     cc embed.c $(pkg-config --cflags --libs backdraft) -o embed
 *     sudo ./embed [-d SECONDS] [-i SECONDS] [-c CGROUP | -p PID]
 */
#include <backdraft.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct agent {
	struct bd_collector *collector;
	struct bd_error error;
	uint64_t printed_until;
	bool snapshot_begun;
};

static void on_log(void *context, enum bd_log_level level, const char *message)
{
	(void)context;
	if (level != BD_LOG_DEBUG)
		fprintf(stderr, "embed: %s\n", message);
}

static int print(struct agent *agent, struct bd_profile *profile)
{
	const struct bd_write_options folded = {
		.size = sizeof(folded),
		.format = "folded",
		.group = BD_GROUP_CONTAINER | BD_GROUP_THREAD_NAME,
	};
	struct bd_profile_info info = {.size = sizeof(info)};
	int status = bd_profile_write(profile, STDOUT_FILENO, &folded, &agent->error);

	bd_profile_info(profile, &info);
	agent->printed_until = info.end;
	bd_profile_destroy(profile);
	return status;
}

/* Naming a snapshot can take a while, so the loop asks for one and goes on. */
static int begin_snapshot(struct agent *agent)
{
	if (agent->snapshot_begun)
		return 0;
	agent->snapshot_begun = true;
	return bd_collector_begin_snapshot(agent->collector, agent->printed_until + 1,
					   &agent->error);
}

static int step(struct agent *agent)
{
	struct bd_profile *profile;
	int status = bd_collector_step(agent->collector, &agent->error);

	if (status || !agent->snapshot_begun)
		return status;
	status = bd_collector_take_snapshot(agent->collector, &profile, &agent->error);
	if (status)
		return status == -EAGAIN ? 0 : status;
	agent->snapshot_begun = false;
	return print(agent, profile);
}

/* Takes what has just made a descriptor, and ends the program if that failed. */
static int watch(int epoll, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	if (fd < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event)) {
		perror("embed");
		exit(1);
	}
	return fd;
}

/* Until SIGINT, SIGTERM or SIGALRM. */
static int run(struct agent *agent, long interval)
{
	const struct itimerspec ticks = {{interval, 0}, {interval, 0}};
	int epoll = epoll_create1(EPOLL_CLOEXEC), status = 0;
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGALRM);
	sigprocmask(SIG_BLOCK, &endings, NULL);

	int signals = watch(epoll, signalfd(-1, &endings, SFD_CLOEXEC));
	int timer = watch(epoll, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));

	watch(epoll, bd_collector_fd(agent->collector));
	timerfd_settime(timer, 0, &ticks, NULL);
	fprintf(stderr, "embed: sampling\n");
	while (!status) {
		struct epoll_event event;
		uint64_t expirations;

		if (epoll_wait(epoll, &event, 1, -1) < 1)
			continue;
		if (event.data.fd == signals)
			break;
		if (event.data.fd != timer)
			status = step(agent);
		else if (read(timer, &expirations, sizeof(expirations)) > 0)
			status = begin_snapshot(agent);
	}
	return status;
}

static int finish(struct agent *agent)
{
	struct bd_stats stats = {.size = sizeof(stats)};
	struct bd_profile *rest;

	if (bd_collector_stop(agent->collector, &agent->error) ||
	    bd_collector_snapshot_from(agent->collector, agent->printed_until + 1, &rest,
				       &agent->error))
		return agent->error.code;
	bd_collector_stats(agent->collector, &stats);
	fprintf(stderr, "embed: %llu of %llu samples were delivered\n",
		(unsigned long long)stats.samples.delivered,
		(unsigned long long)stats.samples.taken);
	return print(agent, rest);
}

int main(int argc, char **argv)
{
	struct bd_target target = {.size = sizeof(target), .kind = BD_TARGET_MACHINE};
	struct bd_options options = {.size = sizeof(options), .on_log = on_log};
	struct agent agent = {0};
	long duration = 0, interval = 10;

	for (int option; (option = getopt(argc, argv, "c:d:i:p:")) != -1;) {
		long number = option == '?' ? 0 : strtol(optarg, NULL, 10);

		if (option == 'c') {
			target.kind = BD_TARGET_CGROUP;
			target.name = optarg;
		} else if (number <= 0) {
			fprintf(stderr,
				"usage: embed [-d SECONDS] [-i SECONDS] [-c CGROUP | -p PID]\n");
			return 2;
		} else if (option == 'p') {
			target.kind = BD_TARGET_PROCESS;
			target.pid = (int)number;
		} else {
			*(option == 'd' ? &duration : &interval) = number;
		}
	}
	/* What has been printed need not be kept. The rest is room for a slow snapshot. */
	options.window_ns = (interval + 30) * UINT64_C(1000000000);

	bool failed = bd_collector_create(&options, &agent.collector, &agent.error) ||
		      bd_collector_add_target(agent.collector, &target, &agent.error) ||
		      bd_collector_start(agent.collector, &agent.error);

	alarm(duration);
	failed = failed || run(&agent, interval) || finish(&agent);
	if (failed)
		fprintf(stderr, "embed: %s\n", agent.error.message);
	bd_collector_destroy(agent.collector);
	return failed;
}
