/* Reads small files that people write in an editor, with any line ending or byte order mark. */
#pragma once

#define TYPED_TEXT_REFUSAL "is not text in UTF-8: if it is UTF-16, save it as UTF-8"

/* What follows a byte order mark, if there is one. */
char *typed_text_start(char *text);

/* Cuts off the next line, which may end in LF, CRLF or CR. `*rest` is NULL after the last. */
char *typed_text_next_line(char **rest);
