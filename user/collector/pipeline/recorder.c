#include "collector/pipeline/recorder.h"

#include "recording/encoder.h"

/* The pipeline wakes every tenth of a second, so this gives a block at least every second. */
#define BLOCK_NS (800 * NS_PER_MS)

struct recording {
	int fd;
	struct recording_encoder *encoder;
};

static void free_recording(struct recording *recording)
{
	if (!recording)
		return;
	if (recording->encoder)
		recording_encoder_destroy(recording->encoder);
	close(recording->fd);
	free(recording);
}

int recorder_init(struct recorder *recorder, struct context *context, int fd)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	*recorder = (struct recorder){.context = context, .recording = recording};
	if (!recording) {
		close(fd);
		return -ENOMEM;
	}
	recording->fd = fd;
	recording->encoder = recording_encoder_create(fd);
	return recording->encoder ? 0 : -ENOMEM;
}

void recorder_deinit(struct recorder *recorder)
{
	free_recording(TAKE(recorder->recording));
}

struct block_job {
	struct pipeline_job base;
	struct recording *recording;
	int status;
};

static void write_block(struct job *job)
{
	struct block_job *block = (struct block_job *)job;

	block->status = block->status ?: recording_encoder_flush(block->recording->encoder);
}

static void finish_block(struct job *job, void *part)
{
	struct block_job *block = (struct block_job *)job;
	struct recorder *recorder = part;

	recorder->recording = TAKE(block->recording);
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

	free_recording(block->recording);
	pipeline_job_free(&block->base);
}

bool recorder_poll(struct recorder *recorder)
{
	static const struct job_type type = {write_block, finish_block, destroy_block};
	struct context *context = recorder->context;

	if (!recorder->recording || recorder->failure || recorder->ended ||
	    context->now - recorder->last_block < BLOCK_NS)
		return false;

	struct block_job *block = pipeline_job_create(context, sizeof(*block), &type, recorder);

	if (!block)
		return false;
	block->recording = TAKE(recorder->recording);
	block->status = recording_encoder_take(block->recording->encoder, context->profile);
	recorder->writing = true;
	recorder->last_block = context->now;
	pool_submit(context->prompt, &block->base.job);
	return true;
}

int recorder_finish(struct recorder *recorder, const struct bd_profile *named)
{
	struct bd_profile *profile = recorder->context->profile;

	if (recorder->failure || recorder->ended)
		return recorder->failure;
	recorder->ended = true;
	recorder->failure = named ? profile_adopt_names(profile, named) : 0;

	struct recording_encoder *encoder = recorder->recording->encoder;
	int status = recording_encoder_take(encoder, profile) ?: recording_encoder_finish(encoder);

	recorder->failure = status ?: recorder->failure;
	return recorder->failure;
}
