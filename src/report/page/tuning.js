// The page of a tuned binary.

const times = ratio => `${ratio.toFixed(3)}\u00d7`;
const seconds = value => (value < 1 ? `${(1000 * value).toPrecision(3)} ms` : `${value.toFixed(2)} s`);
const change = (before, after) => (before ? `${signed(100 * (after / before - 1), 1)}%` : '');

function speedCard({ speed }) {
  if (!speed) return ['not measured', 'Speed-up'];
  if (speed.high === null) return [times(speed.ratio), 'Speed-up in CPU time', 'one pair of runs gives no interval'];
  const tone = speed.low > 1 ? 'good' : speed.high < 1 ? 'bad' : '';
  return [times(speed.ratio), tone ? 'Speed-up in CPU time' : 'Speed-up: within the noise',
    `95% interval ${times(speed.low)} to ${times(speed.high)}`, tone];
}

// One dot for each measured run, on an axis that both rows share.
function runChart({ original, tuned }) {
  const all = [...original.runs, ...tuned.runs].sort((a, b) => a - b);
  const least = all[0], range = all.at(-1) - least || 1;
  const mark = (className, value) => {
    const made = element('i', { className, title: seconds(value) });
    made.style.left = percent((value - least) / range);
    return made;
  };
  const row = (title, { runs, median }) => element('div', { className: `runs ${title}` },
    element('span', {}, title), element('div', {}, ...runs.slice(0, 1000).map(run => mark('run', run)), mark('median', median)),
    element('span', {}, `median ${seconds(median)}`));
  return element('div', { className: 'panel' }, row('original', original), row('tuned', tuned));
}

// Code in the order of its addresses, row by row. `cells` is flat: index, instructions, function.
function codeMap(part, caption, cells, hottest, status) {
  const { columns, rows, cell_size: cellSize } = part.map;
  const canvas = element('canvas', { width: columns, height: rows, role: 'img', ariaLabel: caption });
  const pen = canvas.getContext('2d'), byIndex = new Map();
  for (let at = 0; at < cells.length; at += 3) {
    const [index, heat, row] = cells.slice(at, at + 3), level = Math.log1p(heat) / Math.log1p(hottest);
    byIndex.set(index, [heat, part.functions[row]?.[0] ?? '']);
    pen.fillStyle = `hsl(${48 - 48 * level} 92% ${58 - 12 * level}% / ${0.25 + 0.75 * level})`;
    pen.fillRect(index % columns, Math.floor(index / columns), 1, 1);
  }
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const scale = columns / canvas.clientWidth;
    const [heat, name] = byIndex.get(Math.floor(offsetY * scale) * columns + Math.floor(offsetX * scale)) ?? [];
    status.textContent = heat ? `${percent(share(heat, part.instructions))} in these ${bytes(cellSize)}, most in ${name}` : '';
  };
  return element('figure', {}, element('figcaption', {}, caption), canvas);
}

function codeMaps(part) {
  const { before, after, cell_size: cellSize } = part.map;
  const status = element('div', { className: 'status' });
  const hottest = [...before.cells, ...after.cells].reduce((most, value, i) => (i % 3 === 1 ? Math.max(most, value) : most), 1);
  const draw = (title, { cells, pages }) => codeMap(part, `${title}: spread over ${count(pages)} pages of 4 KiB`, cells, hottest, status);
  return [
    element('h2', {}, 'Where the hot code lies'),
    element('p', {}, `The functions that ran, in the order of their addresses. A square is ${bytes(cellSize)}, and the redder it is, ` +
      'the more instructions ran there. The copies follow the original code, which stays in place.'),
    element('div', { className: 'maps' }, draw('Before', before), draw('After', after)), status,
  ];
}

function statisticsTable({ before, after }) {
  const titles = { patch_jumps: 'jumps from original code to a copy', table_jumps: 'jumps through tables', plt_calls: 'calls through the PLT' };
  const statistics = Object.keys(before).map(key => ({ title: titles[key] ?? key.replaceAll('_', ' '), before: before[key], after: after[key] }));
  return sortableTable([
    { title: 'Executed', kind: 'text', value: row => row.title },
    { title: 'Before', kind: 'number', width: 200, value: row => row.before, format: count },
    { title: 'After', kind: 'number', width: 200, value: row => row.after, format: count },
    { title: 'Change', kind: 'number', value: row => share(row.after - row.before, row.before), format: (_, row) => change(row.before, row.after) },
  ], statistics.filter(row => row.before || row.after)).view;
}

// A row is the name, instructions, calls, size, hot size, cold size and the index of a remark.
function tunedFunctions(part) {
  const copied = value => (value ? bytes(value) : '');
  const table = sortableTable([
    { title: 'Share', kind: 'number', width: 90, value: row => share(row[1], part.instructions), format: percent, bar: true, sorted: true },
    { title: 'Calls', kind: 'number', value: row => row[2], format: large },
    { title: 'Size', kind: 'number', width: 100, value: row => row[3], format: bytes },
    { title: 'Hot copy', kind: 'number', width: 100, value: row => row[4], format: copied },
    { title: 'Cold copy', kind: 'number', width: 100, value: row => row[5], format: copied },
    { title: 'Function', kind: 'name', value: row => row[0] },
    { title: 'Remark', kind: 'label', width: 140, value: row => part.remarks[row[6]]?.text ?? '' },
  ], part.functions, part.omitted);
  return [element('h2', {}, 'Functions'), element('div', { className: 'controls' }, searchBox(table.filter)), table.view];
}

function leftAlone(part) {
  const reasons = part.remarks.filter(remark => remark.left_alone);
  const example = reason => part.functions.find(row => part.remarks[row[6]] === reason)?.[0] ?? '';
  if (!reasons.length) return [element('h2', {}, 'Left alone'), element('p', {}, 'Every function that ran was optimized.')];
  return [
    element('h2', {}, 'Left alone'),
    element('p', {}, 'These run their original code. Search the table of functions for a reason to list them all.'),
    sortableTable([
      { title: 'Share', kind: 'number', value: row => share(row.instructions, part.instructions), format: percent, sorted: true },
      { title: 'Functions', kind: 'number', value: row => row.functions, format: count },
      { title: 'Why', kind: 'text', value: row => row.text },
      { title: 'The hottest', kind: 'name', value: row => (row.example ??= example(row)) },
    ], reasons).view,
  ];
}

function tuningView(part) {
  const taken = { before: part.before.taken_branches, after: part.after.taken_branches };
  return [
    element('p', {}, `Optimized into ${part.output}. ${part.check ? `The check found ${part.check}.` : ''}`),
    cards([
      speedCard(part),
      [change(taken.before, taken.after) || 'none', 'Taken branches', `${large(taken.before)} to ${large(taken.after)}`],
      [percent(part.optimized_percent / 100), 'Of the profile optimized', `in ${count(part.functions_copied + part.functions_folded)} functions`],
      [bytes(part.hot_size), 'Hot code', `file: ${bytes(part.input_size)} to ${bytes(part.output_size)}`],
    ]),
    ...(part.speed ? [runChart(part.speed)] : []),
    ...codeMaps(part),
    element('h2', {}, 'Branches'),
    element('p', {}, part.estimated_from_samples ? 'Estimated from samples, so only the ratios have meaning.'
      : 'What the training run executed, and what it would execute in the tuned binary.'),
    statisticsTable(part),
    ...leftAlone(part),
    ...tunedFunctions(part),
  ];
}

function bundleView(part) {
  const time = { title: 'CPU time', kind: 'number', value: row => row.time_percent ?? 0, bar: true, sorted: true,
    format: (value, row) => (row.time_percent === null ? '' : percent(value / 100)) };
  const { speed } = part;
  const interval = speed?.high ? `95% interval ${times(speed.low)} to ${times(speed.high)}` : '';
  return [
    element('p', {}, `Tuned for ${part.command.join(' ')}. ${part.check ? `The check found ${part.check}.` : ''}`),
    cards([speed ? [times(speed.speed_up), `Speed-up in ${speed.measure}`, interval] : ['not measured', 'Speed-up'],
      [count(part.files.length), 'Tuned files']]),
    sortableTable([
      time,
      { title: 'Optimized', kind: 'number', value: row => row.optimized_percent / 100, format: percent },
      { title: 'Size before', kind: 'number', value: row => row.original_size, format: bytes },
      { title: 'Size after', kind: 'number', value: row => row.tuned_size, format: bytes },
      { title: 'File', kind: 'name', value: row => row.path },
    ], part.files).view,
    element('h2', {}, 'Left out'),
    sortableTable([time, { title: 'What', kind: 'name', value: row => row.name }, { title: 'Why', kind: 'text', value: row => row.reason }],
      part.left_out).view,
  ];
}
