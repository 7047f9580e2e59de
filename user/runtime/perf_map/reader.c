#include "runtime/perf_map/reader.h"

#include "binary/mounts.h"
#include "runtime/perf_map/jvm_attach.h"

struct jit_reader *jit_reader_create(uint32_t pid, uint32_t tid, uint64_t time)
{
	struct jit_reader *reader = malloc(sizeof(*reader));

	if (reader)
		*reader = (struct jit_reader){.pid = pid,
					      .tid = tid,
					      .time = time,
					      .owner = JIT_OWNER_CLOSED,
					      .dump = -1};
	return reader;
}

void jit_reader_close(struct jit_reader *reader)
{
	jit_owner_close(&reader->owner);
	close_fd(&reader->dump);
}

void jit_reader_destroy(struct jit_reader *reader)
{
	if (!reader)
		return;
	jit_reader_close(reader);
	free(reader->dump_path);
	free(reader);
}

static void open_owner(struct jit_reader *reader)
{
	reader->opened = true;
	reader->gone = jit_owner_open(&reader->owner, reader->pid, reader->tid, reader->time);
	for (enum jit_format format = 0; format < JIT_FORMATS; format++)
		reader->streams[format] = (struct jit_stream){
			.format = format,
			.foreign_clock = reader->owner.foreign_clock,
			.born = reader->owner.born,
		};
}

static void ask_jvm(struct jit_reader *reader, const struct logger *log)
{
	struct bd_error error = {0};
	int status = jvm_ask_for_map(&reader->owner, &error);

	/* Each further try might print its threads on its output. */
	reader->attach_failed = status && status != -EAGAIN;
	if (reader->attach_failed && status != -ESRCH)
		log_warning(log, "cannot ask the JVM with pid %u for its names: %s", reader->pid,
			    error.message);
}

static int read_files(struct jit_reader *reader, bool attach, struct jit_batch batches[JIT_FORMATS],
		      const struct logger *log)
{
	struct jit_owner *owner = &reader->owner;

	if (reader->runtime && !reader->flags_read) {
		reader->frames_flag = jit_runtime_frames_flag(reader->runtime, owner->proc);
		reader->flags_read = true;
	}
	if (reader->code.count && !reader->gone)
		jvm_find_barriers(owner->proc, &reader->code, &reader->barriers);
	reader->code.count = 0;
	if (attach && !reader->gone && !reader->attach_failed)
		ask_jvm(reader, log);
	reader->streams[JIT_MAP].snapshots = reader->runtime == JIT_JVM;
	if (reader->dump < 0 && reader->dump_path)
		reader->dump =
			jit_owner_open_dump(owner, reader->dump_path, &reader->refusals[JIT_DUMP]);

	/* Opened each time, since another file may have taken its place. */
	AUTO_CLOSE int map = jit_owner_open_map(owner, &reader->refusals[JIT_MAP]);
	const int fds[JIT_FORMATS] = {[JIT_DUMP] = reader->dump, [JIT_MAP] = map};

	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		reader->found[format] |= fds[format] >= 0;
		reader->streams[format].behind = false;
		if (fds[format] >= 0 &&
		    jit_stream_read(&reader->streams[format], fds[format], &batches[format]))
			return -ENOMEM;
	}
	return 0;
}

int jit_reader_read(struct jit_reader *reader, bool attach, struct jit_batch batches[JIT_FORMATS],
		    const struct logger *log)
{
	struct jit_owner *owner = &reader->owner;

	if (!reader->opened)
		open_owner(reader);
	else if (!reader->gone)
		reader->gone = !jit_owner_refresh(owner);
	if (owner->proc < 0)
		return 0;
	jit_owner_resume(owner);

	int status = read_files(reader, attach, batches, log);

	jit_owner_rest(owner);
	if (reader->dump >= 0 && mounts_pinned_by(reader->dump, owner->kept_root.fd) &&
	    mounts_pinned_by(reader->dump, owner->kept_tmp.fd))
		close_fd(&reader->dump);
	return status;
}
