// What the parts of a page share. Text only ever enters the document as text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const count = value => Math.round(value).toLocaleString('en-US');
const share = (part, whole) => (whole ? part / whole : 0);
const percent = fraction => `${(100 * fraction).toFixed(2)}%`;
const signed = (value, digits) => (value < 0 ? '\u2212' : '+') + Math.abs(value).toFixed(digits);

function scaled(value, step, units) {
  let power = 0;
  for (; value >= step && power < units.length - 1; power++) value /= step;
  return `${value.toFixed(power && value < 100 ? 1 : 0)} ${units[power]}`;
}
const bytes = value => scaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const duration = value => scaled(value, 1000, ['ns', '\u00b5s', 'ms', 's']);
const large = value => (value < 1e9 ? count(value) : scaled(value / 1e6, 1000, ['M', 'G', 'T', 'P']));
const formatter = unit => ({ bytes, nanoseconds: duration })[unit] ?? large;

// Each card is [figure, what it is, a remark, a class for the figure].
function cards(list) {
  return element('div', { className: 'cards' }, ...list.map(([figure, title, remark = '', tone = '']) =>
    element('div', { className: 'card' },
      element('span', {}, title), element('b', { className: tone }, figure), element('span', {}, remark))));
}

// `changed` gets a test for names, or null while the box is empty.
function searchBox(changed) {
  const box = element('input', { type: 'search', placeholder: 'Search functions', ariaLabel: 'Search functions' });
  box.oninput = () => {
    const wanted = box.value.toLowerCase();
    changed(wanted ? name => name.toLowerCase().includes(wanted) : null);
  };
  return box;
}

function tableCell(column, row, largest) {
  const value = column.value(row);
  const text = column.format ? column.format(value, row) : value;
  const cell = element('td', { className: column.kind }, text);
  if (column.kind !== 'number') cell.title = text;
  if (column.tone?.(value)) cell.classList.add(column.tone(value));
  if (column.bar) {
    cell.classList.add('bar');
    cell.style.setProperty('--share', percent(share(Math.abs(value), largest)));
  }
  return cell;
}

// A column has a title, a kind ('number', 'name', 'label' or 'text') and value(row). It may have
// format(value, row), tone(value), bar and width. It starts in the order of the column that has `sorted`.
// Only the first rows are in the document, so that any number of them is quick.
function sortableTable(columns, rows, omitted = 0) {
  const STEP = 50;
  const sortKey = column => (column.kind === 'number' ? row => Math.abs(column.value(row)) : column.value);
  const largest = columns.map(column => (column.bar ? rows.map(sortKey(column)).reduce((a, b) => Math.max(a, b), 0) : 0));
  const texts = columns.filter(column => column.kind !== 'number');
  const body = element('tbody');
  const note = element('span');
  const more = element('button', {}, 'Show more');
  let matching = rows, matches = null, limit = STEP;

  function draw() {
    body.replaceChildren(...matching.slice(0, limit).map(row =>
      element('tr', {}, ...columns.map((column, i) => tableCell(column, row, largest[i])))));
    more.hidden = limit >= matching.length;
    note.textContent = (more.hidden && matching.length ? '' : `${count(body.rows.length)} of ${count(matches && !matching.length ? rows.length : matching.length)} shown. `) +
      (omitted ? `${count(omitted)} colder functions are not in this page.` : '');
  }
  function filter(test) {
    matches = test;
    matching = test ? rows.filter(row => texts.some(column => test(column.value(row)))) : rows;
    limit = STEP;
    draw();
  }
  function sort(column, heading) {
    const descending = heading.ariaSort ? heading.ariaSort === 'ascending' : column.kind === 'number';
    const key = sortKey(column), sign = descending ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = descending ? 'descending' : 'ascending';
    rows = [...rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
    filter(matches);
  }
  const headings = columns.map(column => {
    const heading = element('th', { className: column.kind, scope: 'col' },
      element('button', { onclick: () => sort(column, heading) }, column.title));
    if (column.width) heading.style.width = `${column.width}px`;
    return heading;
  });
  more.onclick = () => { limit *= 4; draw(); };
  const first = columns.findIndex(column => column.sorted);
  if (first < 0) draw(); else sort(columns[first], headings[first]);

  const table = element('table', {}, element('thead', {}, element('tr', {}, ...headings)), body);
  return {
    filter,
    view: element('div', {}, element('div', { className: 'scroll' }, table), element('div', { className: 'controls' }, more, note)),
  };
}
