/*
 * Typed first-in, first-out queues, whose items are linked through a member called `next`.
 *
 * A zeroed queue is empty, and a queue may be copied or moved as a value. Neither is true of the
 * STAILQ of <sys/queue.h>, whose head points into itself. A list from whose middle items are
 * removed is a TAILQ of <sys/queue.h>.
 */
#pragma once

#include <stddef.h>

/* As an unnamed member, it makes the struct around it a queue. `first` is NULL if it is empty. */
#define QUEUE(type)                                                                                \
	struct {                                                                                   \
		typeof(type) *first, *last;                                                        \
	}

#define queue_push(queue, item)                                                                    \
	({                                                                                         \
		typeof(queue) longer_ = (queue);                                                   \
		typeof(longer_->first) newest_ = (item);                                           \
		newest_->next = NULL;                                                              \
		*(longer_->first ? &longer_->last->next : &longer_->first) = newest_;              \
		(void)(longer_->last = newest_);                                                   \
	})

/* Removes the first item and returns it, or returns NULL. */
#define queue_pop(queue)                                                                           \
	({                                                                                         \
		typeof(queue) shorter_ = (queue);                                                  \
		typeof(shorter_->first) oldest_ = shorter_->first;                                 \
		if (oldest_)                                                                       \
			shorter_->first = oldest_->next;                                           \
		oldest_;                                                                           \
	})

/* Moves all the items of `from` to the end of `to`. */
#define queue_move(to, from)                                                                       \
	({                                                                                         \
		typeof(to) to_ = (to);                                                             \
		typeof(from) from_ = (from);                                                       \
		if (from_->first) {                                                                \
			*(to_->first ? &to_->last->next : &to_->first) = from_->first;             \
			to_->last = from_->last;                                                   \
			from_->first = from_->last = NULL;                                         \
		}                                                                                  \
	})

/* In these loops `item` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define queue_for_each(item, queue)                                                                \
	for (typeof(*(queue)->first) *item = (queue)->first; item; item = item->next)

/* Removes each item before the body sees it, so the body may free it or queue it elsewhere. */
#define queue_drain(item, queue) for (typeof(*(queue)->first) *item; (item = queue_pop(queue));)
/* NOLINTEND(bugprone-macro-parentheses) */
