/* jit_rules.h - frame rules from a jitdump's unwind records, for a JIT that keeps no frame pointer.
 *
 * The file is opened for a moment when an address is new, and is never mapped: it could be cut short.
 * What it holds is not trusted. Nothing here allocates or changes errno. */
#pragma once

#include "lib/cfi.h"

/* As rule_learn(), for an address in no module. 0 if no record covers it. */
uint32_t jit_rule(struct cfi_workspace *workspace, uintptr_t ip);
