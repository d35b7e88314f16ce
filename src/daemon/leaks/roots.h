/* roots.h - the memory and registers from which a process can still get to its blocks. */
#pragma once

#include "daemon/image.h"
#include "daemon/leaks/block_graph.h"

/* Reaches every block that a root points to. False if the stopped threads' registers cannot be read. */
bool reach_from_roots(struct block_graph *graph, const struct image *image,
                      const struct leak_request *request);
