#include "collector/pipeline/recorder.h"

/* The pipeline wakes every tenth of a second, so this gives a block at least every second. */
#define BLOCK_NS (800 * NS_PER_MS)

static int start(void *self)
{
	struct recorder *recorder = self;

	if (recorder->fd < 0)
		return 0;
	recorder->encoder = recording_encoder_create(recorder->fd);
	return recorder->encoder ? 0 : -ENOMEM;
}

static void deinit(void *self)
{
	struct recorder *recorder = self;

	recording_encoder_destroy(recorder->encoder);
	close_fd(&recorder->fd);
}

struct block_job {
	struct pipeline_job base;
	int fd;
	struct recording_encoder *encoder;
	int status;
};

static void write_block(struct job *job)
{
	struct block_job *block = (struct block_job *)job;

	block->status = block->status ?: recording_encoder_flush(block->encoder);
}

static void finish_block(struct job *job, void *part)
{
	struct block_job *block = (struct block_job *)job;
	struct recorder *recorder = part;

	recorder->fd = take_fd(&block->fd);
	recorder->encoder = TAKE(block->encoder);
	recorder->writing = false;
	recorder->failure = block->status;
	if (block->status)
		log_warning(recorder->context->log,
			    "the recording ends here, though sampling goes on: %s",
			    errno_text(block->status));
}

static void destroy_block(struct job *job)
{
	struct block_job *block = (struct block_job *)job;

	recording_encoder_destroy(block->encoder);
	close_fd(&block->fd);
	pipeline_job_free(&block->base);
}

/* Has a job write what the profile has gained. */
static void write_if_due(void *self)
{
	static const struct job_type type = {write_block, finish_block, destroy_block};
	struct recorder *recorder = self;
	struct context *context = recorder->context;

	if (!recorder->writing && (!recorder->encoder || recorder->failure))
		summing_take(recorder->summing);
	if (!recorder->encoder || recorder->failure || !context->sampling ||
	    !context->has_published || context->now - recorder->last_block < BLOCK_NS)
		return;

	struct block_job *block = pipeline_job_create(context, sizeof(*block), &type, recorder);

	if (!block)
		return;
	block->fd = take_fd(&recorder->fd);
	block->encoder = TAKE(recorder->encoder);
	block->status = recording_encoder_take(block->encoder, context->profile);
	if (summing_take(recorder->summing))
		recording_encoder_drop_samples(block->encoder, context->profile);
	ledgers_seal_losses(recorder->ledgers);
	recorder->writing = true;
	recorder->last_block = context->now;
	pool_submit(context->urgent_pool, &block->base.job);
}

int recorder_finish(struct recorder *recorder, const struct bd_profile *named)
{
	struct bd_profile *profile = recorder->context->profile;

	ASSERT(!recorder->writing && !recorder->context->sampling);
	if (recorder->failure || recorder->ended)
		return recorder->failure;
	recorder->ended = true;
	recorder->failure = named ? profile_copy_names(profile, named) : 0;

	struct recording_encoder *encoder = recorder->encoder;
	int status = recording_encoder_take(encoder, profile) ?: recording_encoder_finish(encoder);

	recorder->failure = status ?: recorder->failure;
	return recorder->failure;
}

/* The encoder does hold indexes, but a collector that streams a recording has no window. */
PART recorder_init(struct recorder *recorder, struct context *context, struct ledgers *ledgers,
		   struct summing *summing, int *fd)
{
	*recorder = (struct recorder){
		.context = context, .ledgers = ledgers, .summing = summing, .fd = take_fd(fd)};
	ASSERT(recorder->fd < 0 || !context->options->window_ns);
	return (struct part){recorder,
			     .start = start,
			     .begin = write_if_due,
			     .flush = write_if_due,
			     .remap = part_has_no_indexes,
			     .deinit = deinit};
}
