#include "collector/context/mailbox.h"

#include <sys/eventfd.h>

#include "base/thread.h"

#define MESSAGES_MAX 64

struct message {
	struct mail mail;
	enum bd_log_level level;
	char text[];
};

static bool mail_queue_push(struct mail_queue *queue, struct mail *mail, size_t limit)
{
	if (mail && queue->size < limit) {
		queue->size += mail->size;
		queue_push(queue, mail);
		return true;
	}
	queue->lost += !mail || !mail->is_optional;
	if (mail)
		mail->destroy(mail);
	return false;
}

static struct mail *message_create(enum bd_log_level level, const char *text)
{
	size_t size = strlen(text) + 1;
	struct message *message = malloc(sizeof(*message) + size);

	if (!message)
		return NULL;
	message->mail =
		(struct mail){.destroy = free, .size = 1, .is_optional = level == BD_LOG_DEBUG};
	message->level = level;
	memcpy(message->text, text, size);
	return &message->mail;
}

static void keep_message(void *queue, enum bd_log_level level, const char *text)
{
	mail_queue_push(queue, message_create(level, text), MESSAGES_MAX);
}

struct logger message_list_logger(struct mail_queue *messages)
{
	return (struct logger){keep_message, messages};
}

bool message_list_has_warning(const struct mail_queue *messages)
{
	queue_for_each(mail, messages) {
		if (((struct message *)mail)->level == BD_LOG_WARNING)
			return true;
	}
	return false;
}

void message_list_flush(struct mail_queue *messages, const struct logger *log)
{
	queue_drain(mail, messages) {
		AUTO_FREE struct message *message = (struct message *)mail;

		log_line(log, message->level, "%s", message->text);
	}
	if (messages->lost)
		log_warning(log, "%zu more messages were left out", messages->lost);
	*messages = (struct mail_queue){0};
}

static void post_message(void *mailbox, enum bd_log_level level, const char *text)
{
	mailbox_post(mailbox, MAIL_MESSAGES, message_create(level, text), MESSAGES_MAX);
}

int mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){
		.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.log = {post_message, mailbox},
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return mailbox->fd < 0 ? last_errno() : 0;
}

void mailbox_deinit(struct mailbox *mailbox)
{
	for (size_t kind = 0; kind < MAIL_KINDS; kind++) {
		queue_drain(mail, &mailbox->queues[kind])
			mail->destroy(mail);
	}
	close_fd(&mailbox->fd);
	pthread_mutex_destroy(&mailbox->lock);
}

bool mailbox_post(struct mailbox *mailbox, enum mail_kind kind, struct mail *mail, size_t limit)
{
	struct mail_queue *queue = &mailbox->queues[kind];

	pthread_mutex_lock(&mailbox->lock);

	bool was_empty = !queue->first, is_kept = mail_queue_push(queue, mail, limit);

	pthread_mutex_unlock(&mailbox->lock);
	if (was_empty)
		eventfd_write(mailbox->fd, 1);
	return is_kept;
}

void mailbox_fail(struct mailbox *mailbox, int code, const char *action)
{
	AUTO_LOCK(&mailbox->lock);
	if (!mailbox->failure.code)
		error_format(&mailbox->failure, code, "cannot %s: %s", action, errno_text(code));
	eventfd_write(mailbox->fd, 1);
}

struct mail_queue mailbox_take(struct mailbox *mailbox, enum mail_kind kind)
{
	AUTO_LOCK(&mailbox->lock);

	struct mail_queue taken = mailbox->queues[kind];

	mailbox->queues[kind] = (struct mail_queue){0};
	return taken;
}

int mailbox_deliver(struct mailbox *mailbox, const struct logger *log, struct bd_error *error)
{
	eventfd_t count;

	eventfd_read(mailbox->fd, &count);
	pthread_mutex_lock(&mailbox->lock);

	struct bd_error failure = mailbox->failure;

	pthread_mutex_unlock(&mailbox->lock);

	/* Taken after the failure, so that the messages that led up to it are all here. */
	struct mail_queue messages = mailbox_take(mailbox, MAIL_MESSAGES);

	message_list_flush(&messages, log);
	if (failure.code && error)
		*error = failure;
	return failure.code;
}
