/* residency.h - asks the kernel which pages of a process's large blocks and mappings were touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image;
struct recording;

struct residency {
	int statm, pagemap; /* opened when first needed */
	bool is_opened;
	bool has_new_extents;
	uint64_t resident; /* at the last measurement */
};

void residency_init(struct residency *residency);
void residency_close(struct residency *residency);

/* The touched bytes of any range. False if that cannot be told. */
bool residency_of_range(int pid, uint64_t start, uint64_t end, uint64_t *bytes);

/* Its resident bytes that no other process maps, which leaves out the kernel's page of zeros. */
bool residency_of_own_pages(int pid, uint64_t start, uint64_t end, uint64_t *bytes);

/* Unless it is the last chance, only if the process's resident size has moved or it has new extents.
 * True if anything was measured. */
bool residency_measure(struct recording *recording, struct image *image, bool is_last_chance);
