/* Makes the names under which JavaScript functions are shown. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* The walk sends 512 characters of each text, which take up to three bytes each. */
#define V8_NAME_MAX (3 * 512 + 1)

struct v8_name {
	char function[V8_NAME_MAX], file[V8_NAME_MAX];
	char shown[2 * V8_NAME_MAX + 32];
};

/* Joins the pieces of text in a function's description. False if they are malformed. */
bool v8_name_read(struct v8_name *name, struct cursor pieces);
/* Either line may be 0. The result points into `name`. */
struct source_line v8_name_show(struct v8_name *name, uint32_t first_line, uint32_t line);
