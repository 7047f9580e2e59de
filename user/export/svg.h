/* A flame graph for a document. */
#pragma once

#include "export/export.h"

export_fn export_svg;
