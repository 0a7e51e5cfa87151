// Draws the parts of the page, one at a time.

function functionTable(part, metric) {
  const width = part.metrics.length, whole = part.whole[metric];
  const { title, unit } = part.metrics[metric];
  const own = row => row[2 + metric], total = row => row[2 + width + metric];
  const asShare = value => percent(share(value, whole));
  const columns = [
    { title: part.nodes ? 'Self' : 'Share', kind: 'number', value: own, format: asShare, bar: true, sorted: true },
    part.nodes && { title: 'With callees', kind: 'number', value: total, format: asShare, bar: true },
    { title, kind: 'number', value: own, format: formatter(unit) },
    { title: 'Function', kind: 'name', value: row => row[0] },
    part.functions.some(row => row[1]) && { title: 'Module', kind: 'label', value: row => row[1] },
  ];
  return sortableTable(columns.filter(Boolean), part.functions.filter(part.nodes ? total : own), part.omitted);
}

function profileView(part) {
  const area = element('div');
  let views = [], matches = null;
  function choose(metric) {
    views = [...(part.nodes ? [flameGraph(part, metric)] : []), functionTable(part, metric)];
    area.replaceChildren(...views.map(({ view }) => view));
    if (matches) search(matches);
  }
  function search(test) {
    matches = test;
    for (const { filter } of views) filter(test);
  }
  const chooser = element('select', { ariaLabel: 'Measure', onchange: () => choose(chooser.selectedIndex) },
    ...part.metrics.map(({ title }) => element('option', {}, title)));
  choose(0);
  return [
    element('p', {}, `This is ${part.kind} of ${count(part.functions.length + part.omitted)} functions.`),
    cards(part.metrics.map(({ title, unit }, i) => [formatter(unit)(part.whole[i]), title])),
    element('div', { className: 'controls' }, searchBox(search), ...(part.metrics.length > 1 ? [chooser] : [])),
    area,
  ];
}

function differenceView(part) {
  const format = formatter(part.metric.unit);
  const shareOf = side => row => share(row[1 + side], part.whole[side]);
  const table = sortableTable([
    {
      title: 'Change', kind: 'number', value: row => 100 * (shareOf(1)(row) - shareOf(0)(row)), sorted: true, bar: true,
      format: points => signed(points, 2), tone: points => (Math.abs(points) < 0.005 ? '' : points < 0 ? 'good' : 'bad'),
    },
    { title: 'Share of A', kind: 'number', value: shareOf(0), format: percent },
    { title: 'Share of B', kind: 'number', value: shareOf(1), format: percent },
    { title: 'A', kind: 'number', value: row => row[1], format },
    { title: 'B', kind: 'number', value: row => row[2], format },
    { title: 'Function', kind: 'name', value: row => row[0] },
  ], part.functions, part.omitted);
  return [
    element('p', {}, 'How each function\u2019s own share changed from A to B, in percentage points.'),
    cards([[format(part.whole[0]), `${part.metric.title} in A`, part.a], [format(part.whole[1]), `${part.metric.title} in B`, part.b]]),
    element('div', { className: 'controls' }, searchBox(table.filter)),
    table.view,
  ];
}

function start() {
  const parts = JSON.parse(document.getElementById('parts').textContent);
  const drawers = { profile: profileView, difference: differenceView, tuning: tuningView, bundle: bundleView };
  const area = element('section');
  const tabs = parts.map((part, i) => element('button', { onclick: () => show(i) }, part.title));
  function show(chosen) {
    const part = parts[chosen];
    tabs.forEach((tab, i) => { tab.ariaPressed = i === chosen; });
    part.view ??= [element('h1', {}, part.title), ...drawers[part.type](part)];
    area.replaceChildren(...part.view);
    document.title = `${part.title} \u2013 hone`;
  }
  document.querySelector('main').replaceChildren(
    element('header', {}, element('b', {}, 'hone'), ...(parts.length > 1 ? tabs : [])), area);
  show(0);
}
start();
