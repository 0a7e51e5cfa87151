// Live bytes over time, stacked by call path, and what was live at a chosen moment.

const SERIES_LIMIT = 7;

/**
 * Calls `visit` for the spans of the chosen threads, with the node that shows them.
 * @param {Context} context @param {Timeline} timeline
 * @param {(node: number, size: number, first: number, last: number) => void} visit
 */
function visitSpans({ figures, threads }, { node, thread, size, first, last }, visit) {
  for (let i = 0; i < node.length; i++)
    if (!threads || threads[thread[i]]) visit(figures.shape.shownAs[node[i]], size[i], first[i], last[i]);
}

/**
 * The call paths that hold the most, on average or at the peak. The last series is all the others.
 * @param {Context} context @param {Timeline} timeline @returns {Series[]}
 */
function timelineSeries(context, timeline) {
  const points = timeline.times.length, { peakPoint } = timeline, { func } = context.figures.profile, { caller } = context.figures.shape;
  /** @type {Map<number, number>} */ const scores = new Map();
  visitSpans(context, timeline, (node, size, first, last) =>
    scores.set(node, (scores.get(node) ?? 0) + size * ((last - first + 1) / points + Number(first <= peakPoint && peakPoint <= last))));
  /** @type {number[]} */ const nodes = [];
  const isFound = (/** @type {number} */ node) => {
    while (context.matches && node >= 0 && !context.matches.ofFunction[func[node]]) node = caller[node];
    return node >= 0;
  };
  for (const [node] of [...scores].sort((a, b) => b[1] - a[1])) if (nodes.length < SERIES_LIMIT && isFound(node)) nodes.push(node);

  const series = [...nodes, -1].map((node, i) =>
    ({ node, colour: node < 0 ? 'series-rest' : `series-${i}`, sizes: new Float64Array(points + 1), paths: node < 0 ? scores.size - i : 1 }));
  visitSpans(context, timeline, (node, size, first, last) => {
    const { sizes } = series[nodes.indexOf(node)] ?? series[nodes.length];
    sizes[first] += size;
    sizes[last + 1] -= size;
  });
  for (const { sizes } of series) for (let point = 1; point <= points; point++) sizes[point] += sizes[point - 1];
  return series.filter(({ paths }) => paths);
}

/**
 * Each series is a block cut to the outline of itself and those below it.
 * @param {Series[]} series
 * @param {number[]} places
 * @param {number} top
 */
function stackedAreas(series, places, top) {
  const sums = new Float64Array(places.length);
  return series.map(({ sizes, colour }) => {
    const outline = places.map((place, point) => `${100 * place}% ${100 - 100 * share(sums[point] += sizes[point], top)}%`);
    return element('div', { class: `area ${colour}`, style: `clip-path:polygon(0 100%,${outline},100% 100%)` });
  }).reverse();
}

/** @param {Context} context @param {Timeline} timeline @param {number} point */
function liveFigures(context, timeline, point) {
  const { profile, shape } = context.figures, values = new Float64Array(profile.func.length);
  visitSpans(context, timeline, (node, size, first, last) => { if (first <= point && point <= last) values[node] += size; });
  return new Figures(profile, shape, values, bytes);
}

/** @param {Context} context @param {Timeline} timeline @returns {Child[]} */
function timelineView(context, timeline) {
  const { times, peakPoint } = timeline, series = timelineSeries(context, timeline), end = times[times.length - 1];
  const places = Array.from(times, (time, i) => (end ? time / end : share(i, times.length - 1)));
  const live = places.map((_, point) => series.reduce((sum, { sizes }) => sum + sizes[point], 0));
  const top = 1.08 * live.reduce((a, b) => Math.max(a, b));
  const chosen = state.get('at') && Number(state.get('at')) in places ? Number(state.get('at')) : peakPoint;
  const time = (/** @type {number} */ point) => duration(1e6 * times[point]);
  const describe = (/** @type {number} */ point) => `${bytes(live[point])} live at ${time(point)}${point === peakPoint ? ', the peak' : ''}`;
  const choose = (/** @type {number} */ point) => state.set({ at: Math.max(0, Math.min(point, places.length - 1)) }, { replace: true });

  /**
   * Of points at one place, it takes the fullest.
   * @param {Event} event
   */
  function pointAt(event) {
    const { left, width } = plot.getBoundingClientRect(), place = (/** @type {MouseEvent} */ (event).clientX - left) / width;
    const distance = (/** @type {number} */ point) => Math.abs(places[point] - place);
    return places.reduce((best, _, point) => ((distance(point) - distance(best) || live[best] - live[point]) < 0 ? point : best), 0);
  }
  /** @type {Record<string, number | undefined>} */
  const keys = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, PageUp: chosen + 10, PageDown: chosen - 10, Home: 0, End: Infinity, p: peakPoint };
  const label = (/** @type {Series} */ { node }) =>
    context.figures.path(node).slice(0, 3).map(({ func }) => func.name).join(' \u2190 ') || 'other call paths';
  const sizeTicks = axisTicks(0, top, 7, 2);
  /** @type {HTMLElement} */
  const plot = element('div', {
    class: 'plot', id: 'moment', tabindex: 0, role: 'slider', 'aria-label': 'Moment',
    'aria-valuemin': 0, 'aria-valuemax': places.length - 1, 'aria-valuenow': chosen, 'aria-valuetext': describe(chosen),
    click: event => choose(pointAt(event)),
    keydown: event => {
      const { key, altKey, ctrlKey, metaKey } = /** @type {KeyboardEvent} */ (event), point = keys[key];
      if (point === undefined || altKey || ctrlKey || metaKey) return;
      event.preventDefault();
      choose(point);
    },
    mousemove: event => {
      const point = pointAt(event);
      tooltip.show(/** @type {MouseEvent} */ (event), [element('b', {}, describe(point)), ...series.filter(({ sizes }) => sizes[point]).map(one =>
        element('span', {}, element('i', { class: `swatch ${one.colour}` }), `${bytes(one.sizes[point])} in ${label(one)}`))]);
    },
    mouseleave: () => tooltip.hide(),
  },
  ...sizeTicks.map(size => element('div', { class: 'grid-line', style: `bottom:${100 * share(size, top)}%` })),
  ...stackedAreas(series, places, top), element('div', { class: 'moment', style: `left:${100 * places[chosen]}%` }));

  const figures = liveFigures(context, timeline, chosen), test = searchTest();
  context.report(figures);
  return [
    element('div', { class: 'graph-head' }, element('b', { id: 'moment-status' }, describe(chosen)),
      element('div', { class: 'controls' }, element('button', { id: 'to-peak', click: () => choose(peakPoint) }, 'Go to the peak'))),
    element('div', { class: 'chart' }, axis('upright', sizeTicks.map(size => [share(size, top), bytes(size)])), plot,
      axis('level', axisTicks(0, end, tickRoom()).map(tick => [share(tick, end), duration(1e6 * tick)]))),
    note('Click the chart or use the arrow keys to choose a moment. The chart adds up all chosen processes.'),
    sortableTable('series', 'The largest call paths', [
      numberColumn('Live', (/** @type {Series} */ row) => row.sizes[chosen], bytes, { bar: true }),
      numberColumn('At most', (/** @type {Series} */ row) => row.sizes.reduce((a, b) => Math.max(a, b)), bytes),
      {
        title: 'Call path, innermost first', kind: 'name', value: row => row.colour,
        cell: ({ node, colour, paths }) => [element('div', { class: 'keyed' }, element('i', { class: `swatch ${colour}` }),
          element('div', {}, ...(node < 0 ? [counted(paths, 'other call path')] : pathCell(context, node, 2))))],
      },
    ], series),
    element('h2', {}, `Live at ${time(chosen)}`),
    context.flameGraph('live', 'Flame graph of what was live', Frame.all(figures, false), test && figures.search(test)),
  ];
}
