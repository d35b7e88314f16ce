/* What reports may assume of a profile that was read from a file. */
#include "profile/schema.h"

static const char *find_peak_fault(const struct profile *profile,
                                   const struct profile_peak peaks[MEASURE_COUNT][KIND_COUNT])
{
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		for (int kind = 0; kind < KIND_COUNT; kind++)
			for (size_t i = 0; i < peaks[measure][kind].holding_count; i++)
				if (peaks[measure][kind].holdings[i].site >= profile->site_count)
					return "a peak names a callsite that does not exist";
	return NULL;
}

static const char *find_stack_fault(const struct profile *profile)
{
	for (size_t i = 0; i < profile->location_count; i++) {
		const struct profile_location *location = &profile->locations[i];

		if ((unsigned)location->kind > LOCATION_PYTHON)
			return "a location is of an unknown kind";
		if (location->module != PROFILE_NONE && location->module >= profile->module_count)
			return "a location names a module that does not exist";
		if (location->frame_count &&
		    (uint64_t)location->first_frame + location->frame_count > profile->frame_count)
			return "a location names frames that do not exist";
	}
	for (size_t i = 1; i < profile->node_count; i++) {
		if (profile->nodes[i].parent >= i)
			return "a stack's caller does not precede it";
		if (profile->nodes[i].location >= profile->location_count)
			return "a stack names a location that does not exist";
	}
	return NULL;
}

static const char *find_site_fault(const struct profile *profile)
{
	for (size_t i = 0; i < profile->site_count; i++) {
		const struct profile_site *site = &profile->sites[i];

		if (site->process >= profile->process_count || site->node >= profile->node_count)
			return "a callsite names a process or a stack that does not exist";
		if ((unsigned)site->kind >= KIND_ALL)
			return "a callsite is of an unknown kind";
	}
	return NULL;
}

static const char *find_resident_fault(const struct profile *profile)
{
	for (size_t i = 0; i < profile->resident_count; i++) {
		const struct profile_resident *resident = &profile->residents[i];

		if ((resident->process != PROFILE_NONE && resident->process >= profile->process_count) ||
		    (unsigned)resident->moment >= RESIDENT_MOMENT_COUNT)
			return "an account of resident memory names a process or a moment that does not exist";
	}
	return NULL;
}

const char *profile_find_fault(const struct profile *profile)
{
	if ((unsigned)profile->state > PROFILE_CHECKPOINT || (unsigned)profile->command_end > END_UNKNOWN)
		return "the recording ended in an unknown way";

	const char *fault = find_stack_fault(profile);
	if (!fault)
		fault = find_site_fault(profile);
	if (!fault)
		fault = find_resident_fault(profile);
	if (!fault)
		fault = find_peak_fault(profile, profile->peaks);
	for (size_t i = 0; !fault && i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];

		if ((unsigned)process->end > END_UNKNOWN)
			return "a process ended in an unknown way";
		fault = find_peak_fault(profile, process->peaks);
	}
	return fault;
}
