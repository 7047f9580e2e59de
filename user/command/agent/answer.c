#include "command/agent/answer.h"

#include <ctype.h>
#include <sys/mman.h>

#include "command/common/message.h"
#include "command/common/units.h"
#include "export/export.h"

const unsigned char agent_page[] = {
#include "agent.html.bytes"
};

int file_answer_open(struct file_answer *answer, const char *kind, const struct bd_profile *first,
		     const struct bd_profile *last, struct bd_error *error)
{
	const struct profile_info *info = &last->info;

	snprintf(answer->name, sizeof(answer->name), "%s-%.64s-%s-%s", kind,
		 profile_string(last, info->host), show_stamp(first->info.wall_start).text,
		 show_stamp(info->wall_start + info->end - info->start).text);
	/* A host's name may hold anything, and this goes into a header. */
	for (char *at = answer->name; *at; at++) {
		if (!isalnum((uint8_t)*at) && *at != '-' && *at != '.')
			*at = '_';
	}
	answer->body = memfd_create("export", MFD_CLOEXEC);
	return answer->body < 0 ? fail_errno(error, "cannot hold the answer") : 0;
}

void file_answer_send(struct file_answer *answer, struct client *client, const char *format)
{
	const struct export_format *known = export_format_named(format);

	client_add_header(client, "Content-Disposition", "%s; filename=\"%s%s\"",
			  known->browser_shows_it ? "inline" : "attachment", answer->name,
			  known->endings[0]);
	client_answer_file(client, known->media_type ?: "application/octet-stream",
			   take_fd(&answer->body));
}
