/* Translates the capture's options into the settings of the BPF programs. */
#pragma once

#include "capture/capture.h"
#include "shared/events.h"

int choose_settings(const struct capture_options *options, struct settings *settings,
		    struct bd_error *error);
