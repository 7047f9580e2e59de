#!/bin/bash
# formats.sh [SAMPLES [STACKS]]: the CPU time and size of each format, for a random profile.
# Run `make c-tests` first.
set -euo pipefail

tool=${BACKDRAFT_BUILD:-$(dirname "$0")/../../build}/tests/tools/write_profile
seconds=$(mktemp)
trap 'rm -f "$seconds"' EXIT

for format in folded pprof perf perf-named speedscope trace; do
	bytes=$("$tool" "$format" random 1 "${1:-1000000}" "${2:-100000}" 1 0 2>"$seconds" | wc -c)
	printf '%-11s %6s s %6s MB\n' "$format" "$(<"$seconds")" $(((bytes + 500000) / 1000000))
done
