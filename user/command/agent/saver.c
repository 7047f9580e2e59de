#include "command/agent/saver.h"

#include "command/agent/server.h"
#include "command/agent/snapshot_dir.h"
#include "command/common/message.h"
#include "profile/clip.h"

struct saving {
	struct snapshot_job snapshot;
	struct saver *saver;
	struct snapshot_file file;
	char cause[CAUSE_BYTES];
	uint64_t limit, held_ns;
};

static int saving_work(struct snapshot_job *snapshot)
{
	struct saving *saving = (struct saving *)snapshot;

	profile_clip_waits(snapshot->profile, snapshot->profile->info.start, 0);
	saving->held_ns = snapshot->profile->info.end - snapshot->profile->info.start;
	return snapshot_file_save(&saving->file, snapshot->profile, saving->cause, saving->limit,
				  &snapshot->error);
}

static void give_up(struct saver *saver, const char *cause, const char *why)
{
	saver->failed++;
	print_warning("gave up the snapshot for %s: %s", cause, why);
}

static void saving_finish(struct snapshot_job *snapshot)
{
	const struct saving *saving = (struct saving *)snapshot;
	struct saver *saver = saving->saver;

	saver->writing = false;
	saver->removed += saving->file.removed;
	if (snapshot->status) {
		give_up(saver, saving->cause, snapshot->error.message);
		return;
	}
	saver->saved++;
	print_notice("saved %s (%s, %s) for %s", saving->file.path,
		     show_duration(saving->held_ns).text, show_size(saving->file.size).text,
		     saving->cause);
}

static const struct snapshot_job_type saving_type = {.work = saving_work, .finish = saving_finish};

static void save(int fd __attribute__((unused)), short what __attribute__((unused)), void *argument)
{
	struct saver *saver = argument;
	const struct saving_settings *settings = saver->settings;
	uint64_t wall = clock_ns(CLOCK_REALTIME) - (now_ns() - saver->fired_at);
	AUTO_FREE struct saving *saving = calloc(1, sizeof(*saving));
	struct bd_error error = {.message = "out of memory"};

	if (!saving || snapshot_file_name(&saving->file, settings->directory, wall, saver->word,
					  settings->ending, &error)) {
		give_up(saver, saver->cause, error.message);
		return;
	}
	saving->saver = saver;
	saving->snapshot.type = &saving_type;
	saving->snapshot.from = saver->fired_at - MIN(saver->fired_at, settings->before_ns);
	saving->limit = settings->limit;
	memcpy(saving->cause, saver->cause, sizeof(saving->cause));
	saver->writing = true;
	collector_thread_submit(saver->collector_thread, &TAKE(saving)->snapshot);
}

int saver_init(struct saver *saver, struct event_base *base,
	       struct collector_thread *collector_thread, struct bd_error *error)
{
	*saver = (struct saver){.collector_thread = collector_thread};
	saver->timer = evtimer_new(base, save, saver);
	return saver->timer ? 0 : fail_no_memory(error);
}

void saver_deinit(struct saver *saver)
{
	if (saver->timer)
		event_free(saver->timer);
}

void saver_configure(struct saver *saver, const struct saving_settings *settings)
{
	saver->settings = settings;
}

static bool is_busy(const struct saver *saver)
{
	return saver->writing || evtimer_pending(saver->timer, NULL);
}

static void begin(struct saver *saver, const char *word, const char *cause, uint64_t time)
{
	uint64_t now = now_ns(), due = time + saver->settings->after_ns;

	snprintf(saver->cause, sizeof(saver->cause), "%s", cause);
	saver->word = word;
	saver->fired_at = time;
	timer_set(saver->timer, due - MIN(due, now));
}

void saver_trigger(struct saver *saver, const struct trigger_firing *firing)
{
	uint64_t time = firing->time;

	saver->triggers++;
	if (is_busy(saver) ||
	    (saver->last_triggered && time < saver->last_triggered + saver->settings->gap_ns)) {
		saver->held_back++;
		return;
	}
	saver->last_triggered = time;
	begin(saver, trigger_kind_name(firing->kind), firing->description, time);
}

void saver_ask(struct saver *saver)
{
	saver->triggers++;
	if (is_busy(saver)) {
		saver->held_back++;
		print_notice("SIGUSR2: a snapshot is under way already");
		return;
	}
	begin(saver, "signal", "SIGUSR2", now_ns());
}

void saver_flush(struct saver *saver)
{
	if (!evtimer_pending(saver->timer, NULL))
		return;
	event_del(saver->timer);
	save(-1, 0, saver);
}
