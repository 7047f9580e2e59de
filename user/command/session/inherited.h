/*
 * The descriptors that we were started with. They are the command's once it has been forked, and a
 * copy that we kept would hide from a peer that the command has closed one.
 */
#pragma once

/*
 * Closes them all but standard error. Standard input and output are left open on /dev/null, unless
 * one is a terminal that the command did not get, as `streams` of launch_init() tell. An output
 * that writes to one of them has a duplicate, which stays.
 */
void inherited_release(const int streams[3]);
