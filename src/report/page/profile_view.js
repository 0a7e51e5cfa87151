// The page of a profile, or of the difference between two: the controls, and the view that they choose.

/** @param {Context} context @returns {Child[]} */
function overview(context) {
  const { figures, matches, hasCallers } = context;
  const root = Frame.all(figures, isChecked('inverted'));
  return [
    ...(hasCallers && figures.isDifference ? [element('h2', {}, 'Call paths that changed most'), pathTable(context, 3),
      element('h2', {}, 'All call paths'), note('A frame is as wide as its figures in A and B together.')] : []),
    hasCallers && context.flameGraph(root.inverted ? 'inverted' : 'flame', 'Flame graph', root, matches),
    hasCallers && element('h2', {}, 'Functions'),
    hasCallers && note(`Total includes all callees.${context.hidesInternals ? ' Self includes calls into the standard library.' : ''} ` +
      'Choose a function to see its callers.'),
    functionTable(context),
  ];
}

/**
 * The chosen function, or else the first that the table would list.
 * @param {Context} context
 * @returns {Child[]}
 */
function callersView(context) {
  const { figures, matches } = context, rows = figures.functions();
  const func = figures.profile.functions[parseInt(state.get('function'), 10)] ??
    rows.filter(row => !matches || matches.ofFunction[row.func.id]).sort((a, b) => Math.abs(b.self.change) - Math.abs(a.self.change))[0]?.func;
  if (!func) return [functionTable(context)];
  const { self, total, site } = rows.find(row => row.func === func) ?? { self: new Amount(), total: new Amount(), site: null };
  const callers = Frame.of(figures, true, func), callees = Frame.of(figures, false, func);
  /** @type {(id: string, title: string, root: Frame) => Element} */
  const side = (id, title, root) => element('div', {}, element('h3', {}, title),
    sortableTable(`direct-${id}`, title, [
      ...amountColumns(figures, 'Total', (/** @type {Frame} */ frame) => frame.total),
      {
        title: 'Function', kind: 'name', value: frame => frame.name,
        cell: frame => [frame.func && functionLink(context, frame.func, true), ' ', element('small', {}, whereText(frame.func, frame.site()))],
      },
    ], root.children(), 8));
  return [
    element('h2', { id: 'chosen-function', tabindex: -1 }, element('code', {}, func.full)),
    note([`Total ${figures.describe(total)}, self ${figures.describe(self)}`,
      site && `${site.file}:${site.line}`, func.module].filter(Boolean).join(' \u00b7 ')),
    element('div', { class: figures.isDifference ? '' : 'pair' }, side('callers', 'Called by', callers), side('callees', 'Calls', callees)),
    element('h3', {}, 'Its callers, from the function outwards'), context.flameGraph('callers', 'Flame graph of callers', callers, matches),
    element('h3', {}, 'Its callees'), context.flameGraph('callees', 'Flame graph of callees', callees, matches),
    site && element('h3', {}, 'Its lines'), site && lineTable(context, func),
    element('h2', {}, 'Choose another function'), functionTable(context),
  ];
}

/**
 * What the part lacks, in words.
 * @param {ProfilePart} part
 */
function profileNotices({ warnings, merged }, prefix = '') {
  const texts = [...warnings];
  if (merged?.paths) {
    texts.push(`to keep the page small, ${counted(merged.paths, 'entry', 'entries')} with up to ${percent(merged.percent / 100)} of a figure ` +
      'are merged into \u201c[smaller entries]\u201d; the totals of their functions may be too low, and hone export has them all');
  }
  if (merged?.spans) texts.push('to keep the page small, the timeline shows its smallest call paths as \u201c[smaller entries]\u201d');
  return texts.map(text => notice(`${prefix || 'Note: '}${text.replace(/\.$/, '')}.`));
}

/**
 * Keeps the result for the last key.
 * @template T
 */
class Memo {
  constructor() {
    /** @type {{ key: string, result: T } | null} */ this.last = null;
  }

  /** @param {string} key @param {() => T} compute */
  get(key, compute) {
    if (!this.last || this.last.key !== key) this.last = { key, result: compute() };
    return this.last.result;
  }
}

class ProfileView {
  /** @param {Profile} profile @param {ProfilePart[]} parts One, or the two that are compared. */
  constructor(profile, parts) {
    this.profile = profile;
    this.parts = parts;
    this.hasCallers = profile.caller.some(node => node >= 0);
    this.hasLibrary = this.hasCallers && profile.functions.some(({ inLibrary }) => inLibrary);
    this.isHeap = profile.metrics[0].name === 'alloc_space';
    this.processes = threadGroups(profile, false);
    this.threads = threadGroups(profile, true);
    /** @type {Memo<Shape>} */ this.lastShape = new Memo();
    /** @type {Memo<Figures>} */ this.lastFigures = new Memo();
    /** @type {Memo<Amount[]>} */ this.lastWholes = new Memo();
    /** @type {FlameGraph[]} */ this.graphs = [];

    this.search = searchBox();
    this.head = element('div');
    this.options = element('div', { class: 'controls' });
    this.body = element('div', { class: 'view' });
    const [a, b] = parts;
    this.view = element('section', {},
      element('div', { class: 'title' }, element('h1', {}, b ? 'Difference' : a.title), note(b ? `From A, ${a.title}, to B, ${b.title}.`
        : `${a.kind[0].toUpperCase()}${a.kind.slice(1)}${this.threads.length > 1
          ? ` of ${counted(this.threads.length, 'thread')} in ${counted(this.processes.length, 'process', 'processes')}` : ''}.`)),
      ...parts.flatMap((part, i) => profileNotices(part, b && `In ${'AB'[i]}: `)),
      this.head, element('div', { class: 'toolbar' }, this.search.view, this.options), this.body);
  }

  /** @returns {[string, string, (context: Context) => Child[]][]} */
  views() {
    const { hasCallers, profile: { timeline, sites } } = this;
    /** @type {[unknown, string, string, (context: Context) => Child[]][]} */
    const all = [
      [true, 'overview', hasCallers ? 'Flame graph' : 'Functions', overview],
      [timeline, 'timeline', 'Timeline', context => (timeline ? timelineView(context, timeline) : [])],
      [hasCallers, 'tree', 'Call tree', ({ figures, matches }) => [new CallTree(Frame.all(figures, isChecked('inverted')), matches).view]],
      [hasCallers, 'callers', 'Callers', callersView],
      [hasCallers, 'paths', 'Call paths', context => [pathTable(context)]],
      [sites.some(({ line }) => line), 'lines', 'Lines', context => [lineTable(context, null)]],
      [this.threads.length > 1, 'threads', 'Threads', context => [
        note(`Choose one to see its profile alone.${this.isHeap ? ' \u201cLive at the peak\u201d is at the peak of each one\u2019s own process.' : ''}`),
        element('h2', {}, 'Processes'), threadTable(context, this.processes, false),
        element('h2', {}, 'Threads'), threadTable(context, this.threads, true)]],
    ];
    if (this.parts[0].opens_on_threads) all.unshift(...all.splice(-1));
    return all.filter(([isOffered]) => isOffered).map(([, name, title, draw]) => [name, title, draw]);
  }

  /**
   * @param {Metric | null} chosen Null in the timeline, which always shows live bytes; a card then leads out of it.
   * @param {Amount[]} wholes
   * @param {boolean} isFiltered
   */
  metricCards(chosen, wholes, isFiltered) {
    const { metrics, isDifference } = this.profile, { peak } = this.parts[0];
    /** @type {Card[]} */
    const list = metrics.map((metric, i) => {
      const { before, value, change } = wholes[i], { format } = metric;
      const choose = metrics.length > 1 ? () => state.set({ metric: i ? metric.name : '', ...(!chosen && { view: 'overview' }) }) : undefined;
      const card = { title: metric.title, chosen: metric === chosen, choose }, tone = change > 0 ? 'grew' : change < 0 ? 'shrank' : '';
      return isDifference ? { ...card, figure: signed(change, format), tone, remark: `${format(before)} \u2192 ${format(value)}` }
        : { ...card, figure: format(value) };
    });
    const atPeak = wholes[metrics.findIndex(({ name }) => name === 'peak_space')];
    if (peak && !isDifference && !isFiltered && atPeak?.value !== peak) list.push({ title: 'Peak', figure: bytes(peak) });
    return cards(list);
  }

  /**
   * The menu has the largest processes and threads. The Threads view has them all.
   * @param {string} only
   */
  threadMenu(only) {
    const LISTED = 100;
    /** @type {(title: string, groups: GroupRow[], label: (thread: Thread) => string) => Child} */
    const options = (title, groups, label) => element('optgroup', { label: groups.length > LISTED ? `${title}: the ${LISTED} largest` : title },
      ...[...groups].sort((a, b) => b.amounts[0].size - a.amounts[0].size).filter(({ key }, i) => i < LISTED || key === only)
        .map(({ key, thread }) => element('option', { value: key, selected: key === only }, label(thread))));
    /** @type {HTMLSelectElement} */
    const menu = element('select', { id: 'only', 'aria-label': 'Process or thread', change: () => state.set({ only: menu.value }) },
      element('option', { value: '' }, 'All processes and threads'),
      options('Processes', this.processes, thread => thread.processLabel),
      options('Threads', this.threads, thread => `${thread.label} of ${thread.processLabel}`));
    return menu;
  }

  /** @param {Figures} figures @param {Matches | null} matches @param {boolean} hidesInternals */
  reportMatches(figures, matches, hidesInternals) {
    const found = matches ? figures.functions().filter(({ func }) => matches.ofFunction[func.id]).length : 0;
    const mayBeHidden = hidesInternals && this.profile.functions.some(({ id, inLibrary }) => inLibrary && matches?.ofFunction[id]);
    const text = matches && (found ? `${counted(found, 'function')}: ${figures.describe(matches.amount)}` : 'No function matches');
    this.search.update(text ? text + (mayBeHidden ? '; library internals are not searched' : '') : '');
  }

  /** @param {Metric} metric @param {boolean[] | null} threads @param {Amount} whole */
  values(metric, threads, whole) {
    const values = nodeValues(this.profile, metric, threads);
    const scale = isChecked('scaled') ? share(whole.value, whole.before) : 1;
    for (let node = 0; scale !== 1 && node < this.profile.firstOfB; node++) values[node] = Math.round(values[node] * scale);
    return values;
  }

  update() {
    const { profile } = this;
    const only = [...this.processes, ...this.threads].some(({ key }) => key === state.get('only')) ? state.get('only') : '';
    const threads = only ? profile.threads.map(({ key, processKey }) => only === key || only === processKey) : null;
    const metric = profile.metrics.find(({ name }) => name === state.get('metric')) ?? profile.metrics[0];
    const hidesInternals = this.hasLibrary && !isChecked('internals', !this.isHeap);
    const wholes = this.lastWholes.get(only, () => profile.metrics.map(one => wholeAmount(profile, nodeValues(profile, one, threads))));
    const shape = this.lastShape.get(String(hidesInternals), () => treeShape(profile, !hidesInternals));
    const figures = this.lastFigures.get([metric.name, only, hidesInternals, state.get('scaled')].join(), () =>
      new Figures(profile, shape, this.values(metric, threads, wholes[profile.metrics.indexOf(metric)]), metric.format));
    const test = searchTest(), matches = test && figures.search(test);
    const views = this.views(), [view, , draw] = views.find(([name]) => name === state.get('view')) ?? views[0];

    setChildren(this.head, [this.metricCards(view === 'timeline' ? null : metric, wholes, Boolean(only)),
      views.length > 1 && tabs('view', 'Views', views.map(([name, title]) => [name, title]))]);
    setChildren(this.options, [
      this.threads.length > 1 && this.threadMenu(only),
      this.hasCallers && (view === 'overview' || view === 'tree') && checkBox('inverted', 'Invert'),
      this.hasLibrary && checkBox('internals', 'Library internals', !this.isHeap),
      figures.isDifference && view !== 'threads' && checkBox('scaled', 'Scale A to B\u2019s total'),
    ]);
    this.reportMatches(figures, matches, hidesInternals);
    this.graphs = [];
    setChildren(this.body, draw({
      figures, matches, metric, threads, hidesInternals, hasCallers: this.hasCallers,
      report: shown => this.reportMatches(shown, test && shown.search(test), hidesInternals),
      flameGraph: (...details) => this.graphs[this.graphs.push(new FlameGraph(...details)) - 1].view,
    }));
    this.layOut();
  }

  layOut() {
    for (const graph of this.graphs) graph.mount();
  }
}

/** @param {Profile} profile @param {Float64Array} values */
function wholeAmount({ firstOfB }, values) {
  const whole = new Amount();
  for (let node = 0; node < firstOfB; node++) whole.before += values[node];
  for (let node = firstOfB; node < values.length; node++) whole.value += values[node];
  return whole;
}
