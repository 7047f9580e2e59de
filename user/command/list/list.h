/* What `backdraft list` can list. Each subject is a command of its own, with its own options. */
#pragma once

int list_events_main(int argc, char **argv);
int list_containers_main(int argc, char **argv);
