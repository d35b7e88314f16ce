// Memory over time: in all, by process or by callsite.
'use strict';

const MOST_LANES = 5;
const MOST_SPANS = 3000;

/**
 * Several series in one colour. Each step is drawn flat, at the highest value that it had.
 * @param {Page} page
 * @param {Series[]} list
 * @param {'asked' | 'touched' | 'resident'} measure
 * @returns {Pick<Layer, 'runs' | 'valueAt'>}
 */
function stepsOf({step}, list, measure) {
  const isKnown = (/** @type {number | undefined} */ value) => measure === 'resident' ? value : value !== undefined;
  return {
    runs: list.map(series => series[measure].flatMap((value, i) => {
      const time = (series.firstStep + i) * step;
      return /** @type {[number, number][]} */ (isKnown(value) ? [[time, value], [time + step, value]] : []);
    })),
    valueAt: time => {
      const values = list.map(series => series[measure][Math.floor(time / step) - series.firstStep]).filter(isKnown);
      return values.length ? Math.max(...values) : NaN;
    },
  };
}

/**
 * The scope's processes by program, those with the largest peak first.
 * @param {Shown} shown
 */
function programsOf(shown) {
  /** @type {Map<string, Process[]>} */
  const programs = new Map();
  for (const {process} of rankedProcesses({...shown, column: columnOf(shown.page, 'touched-bytes')})) {
    const members = programs.get(process.name) || [];
    members.push(process);
    programs.set(process.name, members);
  }
  return [...programs];
}

/**
 * @param {Shown} shown
 * @returns {Lane[]}
 */
function lanesOf(shown) {
  const programs = programsOf(shown);
  if (programs.length > MOST_LANES) {
    programs.push(['others', programs.splice(MOST_LANES - 1).flatMap(([, members]) => members)]);
  }
  return programs.map(([label, members], i) => ({
    label,
    colour: colourOf(members.every(process => process.name === label) ? i : COLOUR_COUNT),
    spans: members.slice(0, MOST_SPANS).map(process => ({
      ...process,
      title: `${process.name}, ${processIdentity(process)}: ${formatTime(process.start)} to ${formatTime(process.end)}`,
    })),
  }));
}

/**
 * @param {Page} page
 * @param {Series} series
 * @param {'asked' | 'touched'} measure
 * @returns {Layer[]}
 */
function totalLayers(page, series, measure) {
  /** @type {Layer[]} */
  const layers = [
    {label: measure === 'asked' ? 'Asked for' : 'Touched', colour: colourOf(0), style: 'area',
      ...stepsOf(page, [series], measure)},
    {label: 'Resident', colour: 'var(--faint)', style: 'line', ...stepsOf(page, [series], 'resident')},
  ];
  return layers.filter(layer => layer.runs[0].length);
}

/**
 * @param {Shown} shown
 * @param {'asked' | 'touched' | 'resident'} measure
 * @returns {Layer[]}
 */
function processLayers(shown, measure) {
  return programsOf(shown).flatMap(([label, members], i) => {
    const list = shown.page.series.filter(series => members.some(process => process.index === series.process));
    const steps = stepsOf(shown.page, list, measure);
    return steps.runs.flat().length ? [{label, colour: colourOf(i), style: 'area', ...steps}] : [];
  });
}

/**
 * @param {Shown} shown
 * @returns {Layer[]}
 */
function callsiteLayers({page, details: {history}}) {
  if (!history || !history.callsites.length) return [];
  const {callsites, moments} = history;
  const nearest = (/** @type {number} */ time) =>
    moments.reduce((best, each) => Math.abs(each[0] - time) < Math.abs(best[0] - time) ? each : best);
  return [...callsites, null].map((callsite, i) => ({
    label: callsite ? callsiteLink(page, callsite) : 'others',
    colour: colourOf(callsite ? i : COLOUR_COUNT),
    style: 'band',
    runs: [moments.map(moment => [moment[0], moment.slice(1, i + 2).reduce((sum, value) => sum + value)])],
    valueAt: time => nearest(time)[i + 1],
  }));
}

/** @param {Shown} shown */
function timelinePanel(shown) {
  const {page, scope, processes} = shown;
  const isOne = processes.length === 1;
  const measure = shown.metric.name === 'touched-bytes' ? 'touched' : 'asked';
  const own = page.series.find(({process}) =>
    process === null ? scope.kind === 'all' : isOne && process === processes[0].index);
  const highest = 'The highest value of each step' + (page.hasPatterns ? ', of all stacks' : '');
  const modes = [
    {name: '', label: 'Total', note: highest, layers: own ? totalLayers(page, own, measure) : []},
    {name: 'processes', label: 'By process', note: `The largest processes only: bytes ${measure}`,
      layers: isOne ? [] : processLayers(shown, measure)},
    {name: 'resident', label: 'Resident by process', note: 'The largest processes only',
      layers: isOne ? [] : processLayers(shown, 'resident')},
    {name: 'callsites', label: 'By callsite', note: 'Bytes asked for, at a few dozen moments',
      layers: callsiteLayers(shown)},
  ].filter(each => each.layers.length);
  const mode = modes.find(each => each.name === stateOf('chart')) || modes[0];
  if (!mode) return page.step ? h('p', {class: 'scope-note'}, 'Only the largest processes have a timeline.') : null;

  const chart = new Chart(scope.kind === 'process' ? [processes[0].start, processes[0].end] : [0, page.duration],
    mode.layers, isOne ? [] : lanesOf(shown));
  const column = columnOf(page, measure === 'asked' ? 'peak-bytes' : 'touched-bytes');
  const peakTime = scope.times[column] || 0;
  chart.addMarks(page.marks);
  if (!mode.name && !page.hasPatterns) chart.addPeak(peakTime, scope.totals[column]);
  chart.read(peakTime);

  const choices = h('span', {class: 'segments'}, ...modes.map(each => h('button',
    {'id': `chart-${each.name}`, 'aria-pressed': String(each === mode), 'click': () => go({chart: each.name})},
    each.label)));
  return panel('Timeline', h('span', {class: 'toolbar'}, mode.note, modes.length > 1 && choices),
    chart.legend, chart.element);
}
