// The tables of a profile or of a difference: functions, lines, call paths, processes and threads.

/** @param {{ format: Format, whole: Amount }} figures @param {Amount} amount @returns {Child[]} */
function amountCell({ format, whole }, { value }) {
  return value ? [element('span', {}, format(value)), ' ', element('small', {}, percent(share(value, whole.value)))] : ['\u2013'];
}

/** @param {{ format: Format }} figures @param {Amount} amount @returns {Child[]} */
function changeCell({ format }, { before, value, change }) {
  return change ? [element('span', { class: change > 0 ? 'grew' : 'shrank' }, signed(change, format)), ' ',
    element('small', {}, relativeChange(before, value))] : ['\u2013'];
}

/**
 * One column for an amount. A difference has its change and, for the main amount, A and B as well.
 * @template Row @param {Figures} figures @param {string} title @param {(row: Row) => Amount} amount
 * @returns {Column<Row>[]}
 */
function amountColumns(figures, title, amount, isMain = true) {
  const shared = { kind: /** @type {const} */ ('number'), bar: true, sorted: isMain };
  if (!figures.isDifference) return [{ ...shared, title, value: row => amount(row).value, cell: row => amountCell(figures, amount(row)) }];
  /** @type {Column<Row>} */
  const change = { ...shared, title: title ? `${title} change` : 'Change', value: row => amount(row).change, cell: row => changeCell(figures, amount(row)) };
  return isMain ? [change, numberColumn('A', row => amount(row).before, figures.format), numberColumn('B', row => amount(row).value, figures.format)]
    : [change];
}

/**
 * A function's name. It leads to the function's callers, if the profile has any.
 * @param {Context} context
 * @param {Func} func
 */
function functionLink({ hasCallers, matches }, func, isMarked = false) {
  const name = element(isMarked && matches?.ofFunction[func.id] ? 'mark' : 'code', { title: func.full }, func.name);
  return hasCallers ? element('button', { class: 'link', click: () => showCallers(func) }, name) : name;
}

/** @param {Context} context */
function functionTable(context) {
  const { figures, matches, hasCallers } = context;
  const rows = figures.functions().filter(({ func }) => !matches || matches.ofFunction[func.id]);
  return sortableTable('functions', 'Functions', [
    ...amountColumns(figures, 'Self', (/** @type {FunctionRow} */ row) => row.self),
    ...(hasCallers ? amountColumns(figures, 'Total', (/** @type {FunctionRow} */ row) => row.total, false) : []),
    {
      title: 'Function', kind: 'name', value: row => row.func.name,
      cell: ({ func, site }) => [functionLink(context, func), ' ', element('small', { title: site?.file }, whereText(func, site))],
    },
  ], rows);
}

/** @param {Context} context @param {Func | null} only */
function lineTable(context, only) {
  const { figures, matches, hasCallers } = context;
  const rows = figures.lines(only).filter(({ site }) => only || !matches || matches.ofFunction[site.func.id]);
  return sortableTable(only ? 'own-lines' : 'lines', 'Source lines', [
    ...amountColumns(figures, 'Self', (/** @type {LineRow} */ row) => row.self, !only),
    ...(hasCallers ? amountColumns(figures, 'Total', (/** @type {LineRow} */ row) => row.total, Boolean(only)) : []),
    {
      title: 'Line', kind: 'name', value: ({ site }) => `${site.file}:${String(site.line).padStart(9)}`,
      cell: ({ site }) => [element('code', {}, site.line ? `${site.file}:${site.line}` : 'no line information'), ' ',
        !only && element('small', {}, functionLink(context, site.func))],
    },
  ], rows, only ? 10 : 50);
}

/**
 * The innermost frames of a call path, with the others a click away.
 * @param {Context} context
 * @param {number} node
 */
function pathCell(context, node, shown = 4) {
  const path = context.figures.path(node);
  const list = (/** @type {Site[]} */ sites) => element('ol', { class: 'path' }, ...sites.map(site =>
    element('li', {}, functionLink(context, site.func, true), ' ', element('small', { title: site.file }, siteText(site)))));
  if (path.length <= shown + 1) return [list(path)];
  /** @type {HTMLElement} */
  const rest = element('details', { toggle: () => rest.children.length === 1 && rest.append(list(path.slice(shown))) },
    element('summary', {}, `${counted(path.length - shown, 'more caller')}`));
  return [list(path.slice(0, shown)), rest];
}

/** @param {Context} context */
function pathTable(context, firstRows = 20) {
  const { figures, matches } = context, { functions, func } = figures.profile;
  const rows = figures.paths().filter(({ node, amount }) => (!matches || matches.onPath[node]) && amount.change);
  return sortableTable('paths', 'Call paths', [
    ...amountColumns(figures, figures.isDifference ? '' : context.metric.title, (/** @type {PathRow} */ row) => row.amount),
    { title: 'Call path, innermost first', kind: 'name', value: ({ node }) => functions[func[node]].name, cell: ({ node }) => pathCell(context, node) },
  ], rows, firstRows);
}

/**
 * Each process or thread, with its amount of every metric.
 * @param {Profile} profile @param {boolean} byThread @returns {GroupRow[]}
 */
function threadGroups({ threads, shares, metrics, firstOfB }, byThread) {
  /** @type {Map<string, GroupRow>} */ const groups = new Map();
  const ofThread = threads.map(thread => {
    const key = byThread ? thread.key : thread.processKey;
    const group = groups.get(key) ?? { key, thread, amounts: metrics.map(() => new Amount()) };
    groups.set(key, group);
    return group;
  });
  metrics.forEach(({ ofShare }, metric) => ofShare.forEach((value, i) => {
    ofThread[shares.thread[i]].amounts[metric][shares.node[i] < firstOfB ? 'before' : 'value'] += value;
  }));
  return [...groups.values()].filter(({ amounts }) => amounts.some(({ size }) => size));
}

/** @param {Context} context @param {GroupRow[]} rows @param {boolean} byThread */
function threadTable({ figures, metric: chosen }, rows, byThread) {
  const title = byThread ? 'Thread' : 'Process';
  const label = (/** @type {GroupRow} */ { thread }) => (byThread ? thread.label : thread.processLabel);
  /** @param {GroupRow} row */
  function choose({ key }) {
    state.set({ only: key, view: 'overview' });
    document.getElementById('only')?.focus();
  }
  return sortableTable(title.toLowerCase(), title, [
    ...figures.profile.metrics.map((metric, i) => {
      /** @type {Partial<Column<GroupRow>>} */
      const more = { sorted: metric === chosen, bar: metric === chosen };
      const whole = new Amount();
      for (const { amounts } of rows) whole.value += amounts[i].value;
      if (figures.isDifference) more.cell = row => changeCell(metric, row.amounts[i]);
      else if (metric === chosen) more.cell = row => amountCell({ format: metric.format, whole }, row.amounts[i]);
      return numberColumn(metric.title, row => row.amounts[i].change, metric.format, more);
    }),
    {
      title, kind: 'name', value: label,
      cell: row => [element('button', { class: 'link', click: () => choose(row) }, element('code', {}, label(row))), ' ',
        byThread && element('small', {}, row.thread.processLabel)],
    },
  ], rows, 20);
}
