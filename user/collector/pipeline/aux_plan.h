/* The part of a plan that concerns hardware trace. */
#pragma once

#include "capture/aux/capture.h"

struct aux_plan {
	uint64_t wanted_bytes, limit;
	bd_aux_fn *on_chunk;
	struct aux_options capture; /* once it is settled; without a `spec` if there is no trace */
};
