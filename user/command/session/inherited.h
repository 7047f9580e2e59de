/*
 * Closes the descriptors that we were started with, once the command has been forked and has its
 * own copies. If we kept ours, a peer would not notice when the command closes one.
 */
#pragma once

/*
 * Closes them all but standard error. Standard input and output are left open on /dev/null, unless
 * one is a terminal that the command did not get, as `streams` of launch_init() tell. An output
 * that writes to one of them has a duplicate, which stays.
 */
void inherited_release(const int streams[3]);
