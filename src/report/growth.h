/* growth.h - what each callsite held over time, and whether it keeps growing. */
#pragma once

#include "report/ranking.h"

enum {
	FEWEST_MOMENTS = 8 /* a process that is in fewer is not judged */
};

enum trend {
	TREND_GROWING,  /* through much of its process's life, and until the end */
	TREND_LATE,     /* only near the end: too soon to tell */
	TREND_LEVELLED, /* it filled, and has stayed */
	TREND_NONE,     /* it comes and goes */
	TREND_COUNT
};
extern const char *const trend_names[TREND_COUNT];

struct verdict {
	enum trend trend;
	size_t from;   /* `gain` was made from this moment on */
	size_t turn;   /* when it had half of that; if levelled, nearly all */
	size_t last;   /* the latest that counts */
	uint64_t gain; /* never given back; if levelled, all that it keeps */
	uint64_t per_second;
};

/* Judges values[first..last], which may each be too low by up to `uncertainty`. */
struct verdict judge_growth(const uint64_t *values, const struct profile_moment *moments, size_t first,
                            size_t last, uint64_t uncertainty);

/* One group of callsites, over all the processes in which it has the same trend. */
struct grower {
	enum trend trend;
	uint64_t gain, per_second;
	uint64_t turn_time;
	uint64_t bytes[PROFILE_MOST_MOMENTS]; /* at each of the profile's moments */
	uint64_t most;                        /* of those */
	VEC(struct profile_holding) blamed;   /* the sites that gained; never empty */
};

struct growth {
	VEC(struct grower) growers; /* by trend, then the largest gain first */
	size_t judged_processes;
	uint64_t uncertainty; /* a site that held less may be left out of a moment */
};

struct growth growth_of(const struct selection *selection, enum grouping grouping);
void growth_drop(struct growth *growth);

/* A ranking of its blamed sites. The first group names it, and knows its callers. */
struct ranking grower_ranking(const struct selection *selection, const struct grower *grower,
                              enum grouping grouping);
