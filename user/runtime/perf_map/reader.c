#include "runtime/perf_map/reader.h"

#include "binary/mounts.h"

struct jit_reader *jit_reader_create(void)
{
	struct jit_reader *reader = malloc(sizeof(*reader));

	if (reader)
		*reader = (struct jit_reader){.owner = JIT_OWNER_CLOSED, .dump = -1};
	return reader;
}

static void close_files(struct jit_reader *reader)
{
	jit_owner_close(&reader->owner);
	close_fd(&reader->dump);
}

void jit_reader_destroy(void *reading)
{
	struct jit_reader *reader = reading;

	if (!reader)
		return;
	close_files(reader);
	for (size_t i = 0; i < JIT_FORMATS; i++)
		jit_batch_clear(&reader->batches[i]);
	free(reader->dump_path);
	free(reader);
}

static void open_owner(struct jit_reader *reader, const struct runtime_reader *process)
{
	struct jit_owner *owner = &reader->owner;

	reader->opened = true;
	reader->gone = jit_owner_open(owner, process->pid, process->tid, process->seen_at);
	for (enum jit_format format = 0; format < JIT_FORMATS; format++)
		jit_stream_init(&reader->streams[format], format, owner->born,
				owner->foreign_clock);
}

static int read_files(struct jit_reader *reader, const struct logger *log)
{
	const struct runtime *writer = reader->writer;
	struct jit_owner *owner = &reader->owner;

	if (writer && reader->frames_flag == JIT_FLAG_UNKNOWN)
		reader->frames_flag = jit_runtime_frames_flag(writer, owner->proc);
	if (writer && reader->attach && !reader->gone && !reader->attach_failed)
		reader->attach_failed = !writer->perf_map->ask_for_map(owner, log);
	reader->streams[JIT_MAP].snapshots = writer && writer->perf_map->writes_snapshots;
	if (reader->dump < 0 && reader->dump_path)
		reader->dump =
			jit_owner_open_dump(owner, reader->dump_path, &reader->refusals[JIT_DUMP]);

	/* Opened each time, since another file may have taken its place. */
	AUTO_CLOSE int map = jit_owner_open_map(owner, &reader->refusals[JIT_MAP]);
	const int fds[JIT_FORMATS] = {[JIT_DUMP] = reader->dump, [JIT_MAP] = map};

	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		reader->found[format] |= fds[format] >= 0;
		reader->streams[format].behind = false;
		if (fds[format] >= 0 && jit_stream_read(&reader->streams[format], fds[format],
							&reader->batches[format]))
			return -ENOMEM;
	}
	return 0;
}

void jit_reader_read(void *reading, struct runtime_reader *process)
{
	struct jit_reader *reader = reading;
	struct jit_owner *owner = &reader->owner;

	if (reader->only_closes) {
		close_files(reader);
		return;
	}
	if (!reader->opened)
		open_owner(reader, process);
	else if (!reader->gone)
		reader->gone = !jit_owner_refresh(owner);
	if (owner->proc < 0)
		return;
	jit_owner_resume(owner);
	reader->status = read_files(reader, process->log);
	jit_owner_suspend(owner);
	if (reader->dump >= 0 && mounts_pinned_by(reader->dump, owner->kept_root.fd) &&
	    mounts_pinned_by(reader->dump, owner->kept_tmp.fd))
		close_fd(&reader->dump);
	/* It is done on this thread, since letting go of a container's last mount can block. */
	if (reader->is_last && !jit_reader_is_behind(reader))
		close_files(reader);
}
