#include "collector/context/messages.h"

#include <sys/eventfd.h>

#define LINES_MAX 64

static void append(void *context, enum bd_log_level level, const char *text)
{
	struct message_list *list = context;
	char *copy = list->lines.count < LINES_MAX ? strdup(text) : NULL;

	if (!copy || vec_push(&list->lines, (struct message){level, copy})) {
		free(copy);
		list->left_out += level != BD_LOG_DEBUG;
	}
}

struct logger message_list_logger(struct message_list *list)
{
	return (struct logger){append, list};
}

void message_list_flush(struct message_list *list, const struct logger *log)
{
	vec_for_each(line, &list->lines) {
		log_line(log, line->level, "%s", line->text);
		free(line->text);
	}
	if (list->left_out)
		log_warning(log, "%zu more messages were left out", list->left_out);
	vec_free(&list->lines);
	list->left_out = 0;
}

static void post(void *context, enum bd_log_level level, const char *text)
{
	struct mailbox *mailbox = context;

	pthread_mutex_lock(&mailbox->lock);
	append(&mailbox->list, level, text);
	pthread_mutex_unlock(&mailbox->lock);
	eventfd_write(mailbox->fd, 1);
}

int mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){
		.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.log = {post, mailbox},
	};
	if (mailbox->fd < 0)
		return last_errno();
	pthread_mutex_init(&mailbox->lock, NULL);
	return 0;
}

void mailbox_deinit(struct mailbox *mailbox)
{
	message_list_flush(&mailbox->list, NULL);
	close_fd(&mailbox->fd);
	pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_fail(struct mailbox *mailbox, int code, const char *action)
{
	pthread_mutex_lock(&mailbox->lock);
	if (!mailbox->failure.code)
		error_format(&mailbox->failure, code, "cannot %s: %s", action, errno_text(code));
	pthread_mutex_unlock(&mailbox->lock);
	eventfd_write(mailbox->fd, 1);
}

int mailbox_deliver(struct mailbox *mailbox, const struct logger *log, struct bd_error *error)
{
	eventfd_t count;

	eventfd_read(mailbox->fd, &count);
	pthread_mutex_lock(&mailbox->lock);

	struct message_list list = mailbox->list;
	struct bd_error failure = mailbox->failure;

	mailbox->list = (struct message_list){0};
	pthread_mutex_unlock(&mailbox->lock);
	message_list_flush(&list, log);
	if (failure.code && error)
		*error = failure;
	return failure.code;
}
