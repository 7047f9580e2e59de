/* The queues to the embedder: their order, their limits, and how each reports a loss. */
#include <poll.h>
#include <stdio.h>

#include "base/util.h"
#include "collector/delivery/chunks.h"
#include "collector/delivery/occurrences.h"
#include "support/test.h"

struct seen {
	size_t count;
	char last[64];
};

static void see_message(void *context, enum bd_log_level level, const char *text)
{
	struct seen *seen = context;

	if (level != BD_LOG_WARNING)
		assert_int_equal(strtoul(text, NULL, 10), seen->count++);
	snprintf(seen->last, sizeof(seen->last), "%s", text);
}

static void see_occurrence(void *context, const struct bd_occurrence *occurrence)
{
	struct seen *seen = context;

	if (occurrence->kind == BD_OCCURRENCE_LOSS)
		snprintf(seen->last, sizeof(seen->last), "%d %s after %d",
			 (int)occurrence->fields[1].number, occurrence->fields[0].text,
			 (int)occurrence->time);
	else
		assert_int_equal(occurrence->time, seen->count++);
}

static void see_chunk(void *context, const struct bd_aux_chunk *chunk)
{
	struct seen *seen = context;

	seen->count += chunk->length;
	snprintf(seen->last, sizeof(seen->last), "%s in %s", chunk->comm, chunk->container);
}

static bool post_occurrence(struct mailbox *mailbox, uint64_t time, size_t limit)
{
	struct occurrence *occurrence = occurrence_create(NULL, 0);

	assert_non_null(occurrence);
	occurrence->shown.kind = BD_OCCURRENCE_SAMPLE;
	occurrence->shown.time = time;
	return mailbox_post(mailbox, MAIL_OCCURRENCES, &occurrence->mail, limit);
}

static bool is_readable(const struct mailbox *mailbox)
{
	return poll(&(struct pollfd){.fd = mailbox->fd, .events = POLLIN}, 1, 0) == 1;
}

TEST(a_full_channel_keeps_its_oldest_counts_the_rest_and_displaces_no_other)
{
	struct seen messages = {0}, occurrences = {0}, chunks = {0};
	struct mailbox mailbox;

	assert_int_equal(mailbox_init(&mailbox), 0);
	for (int i = 0; i < 100; i++) {
		log_line(&mailbox.log, i < 70 ? BD_LOG_NOTICE : BD_LOG_DEBUG, "%d", i);
		assert_int_equal(post_occurrence(&mailbox, i, 10), i < 10);
	}
	assert_true(chunk_post(&mailbox, &(struct bd_aux_chunk){.bytes = (const void *)"abc",
								.length = 3,
								.comm = "job",
								.container = "web"}));
	assert_int_equal(mailbox_deliver(&mailbox, &(struct logger){see_message, &messages}, NULL),
			 0);
	occurrences_deliver(&mailbox, see_occurrence, &occurrences);
	chunks_deliver(&mailbox, see_chunk, &chunks);
	assert_int_equal(messages.count, 64);
	assert_string_equal(messages.last, "6 more messages were left out");
	assert_int_equal(occurrences.count, 10);
	assert_string_equal(occurrences.last, "90 unread after 9");
	assert_int_equal(chunks.count, 3);
	assert_string_equal(chunks.last, "job in web");
	mailbox_deinit(&mailbox);
}

TEST(each_delivery_makes_room_and_the_next_mail_wakes_the_embedder)
{
	struct seen seen = {0};
	struct mailbox mailbox;

	assert_int_equal(mailbox_init(&mailbox), 0);
	for (uint64_t time = 0; time < 3; time++) {
		assert_false(is_readable(&mailbox));
		assert_true(post_occurrence(&mailbox, time, 1));
		assert_true(is_readable(&mailbox));
		assert_int_equal(mailbox_deliver(&mailbox, NULL, NULL), 0);
		occurrences_deliver(&mailbox, see_occurrence, &seen);
		assert_int_equal(seen.count, time + 1);
	}
	assert_string_equal(seen.last, "");
	/* The sanitizers check that what is never delivered is freed. */
	assert_true(post_occurrence(&mailbox, 3, 1));
	mailbox_deinit(&mailbox);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_full_channel_keeps_its_oldest_counts_the_rest_and_displaces_no_other),
		cmocka_unit_test(each_delivery_makes_room_and_the_next_mail_wakes_the_embedder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
