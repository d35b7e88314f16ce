// The data that ../html/ writes. Times are nanoseconds since the recording began. An array "by metric"
// follows Page.metrics. A frame is a number that counts from 1 in Page.frames; 0 is none.
'use strict';

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string} host
 * @property {number} startedMs
 * @property {number} duration
 * @property {string} ending
 * @property {number} processCount
 * @property {boolean} complete
 * @property {{label: string, text: string}[]} notices
 * @property {Metric[]} metrics
 * @property {string} firstMetric
 * @property {Process[]} processes
 * @property {Scope[]} scopes The whole comes first.
 * @property {{time: number, name: string}[]} marks
 * @property {string[]} texts
 * @property {number[][]} frames Name, file, line, module and role; all but the line index `texts`.
 * @property {Record<number, {first: number, lines: string[], changed: boolean} | undefined>} sources By frame.
 */

/** @typedef {{name: string, inBytes: boolean, atPeak: boolean}} Metric */

/**
 * @typedef {object} Process
 * @property {number} index In the profile.
 * @property {number} pid
 * @property {string} name
 * @property {string} host Only in merged profiles.
 * @property {string} command
 * @property {boolean} forked
 * @property {number} folded
 * @property {string} problem
 * @property {number} start
 * @property {number} end
 * @property {string} ending
 */

/**
 * @typedef {object} Scope
 * @property {'all' | 'program' | 'process'} kind
 * @property {number} process Its index; for a program, that of its first.
 * @property {number[]} totals By metric.
 * @property {(number | null)[]} times Of the peak, by metric.
 */

/**
 * A scope's own element of data, unpacked when the scope is first shown.
 * @typedef {object} Details
 * @property {number[][][]} flames By metric, then plain and inverted. Each node has four numbers: its
 *     frame, how many children follow, its own value, and that of the children left out.
 * @property {{count: number, rows: Row[]}} table The largest of `count` rows.
 */

/**
 * @typedef {object} Row
 * @property {number} frame
 * @property {number} under The nearest named caller, if the frame has no name.
 * @property {number} function The frame as flame graphs number it.
 * @property {number[][]} cells By metric: the value, that of its largest stack, and which of `stacks` that is.
 * @property {number[][]} stacks Callers, innermost first. A 0 ends one that was cut.
 */

/**
 * What a view draws.
 * @typedef {object} Shown
 * @property {Page} page
 * @property {Scope} scope
 * @property {Details} details
 * @property {Process[]} processes Those of the scope.
 * @property {number} column The metric's index.
 * @property {Metric} metric
 */
