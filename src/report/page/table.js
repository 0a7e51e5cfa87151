// A table that sorts by any column. Only its first rows are in the document, so it is quick with any
// number of them, and it says how many more there are.

/** @template Row @param {Column<Row>} column @param {Row} row @param {number} largest */
function tableCell(column, row, largest) {
  const value = column.value(row);
  const content = column.cell?.(row) ?? [String(value)];
  const style = column.bar && `--share:${100 * share(Math.abs(Number(value)), largest)}%`;
  return element('td', { class: `${column.kind}${column.bar ? ' bar' : ''}`, style }, ...content);
}

/**
 * Numbers sort by size, whatever their sign. A leading '-' in the state reverses the order.
 * @template Row @param {string} id @param {Column<Row>[]} columns @param {Row[]} rows
 */
function sortRows(id, columns, rows) {
  const wanted = state.get(`${id}.sort`);
  const named = columns.find(({ title }) => title === wanted.replace(/^-/, ''));
  const column = named ?? columns.find(({ sorted }) => sorted);
  if (!column) return { rows, column, reversed: false, descending: false };
  const reversed = Boolean(named) && wanted.startsWith('-'), descending = (column.kind === 'number') !== reversed;
  const keys = rows.map(column.value).map(key => (typeof key === 'number' ? Math.abs(key) : key.toLowerCase()));
  const order = Array.from(keys.keys()), sign = descending ? -1 : 1;
  order.sort((a, b) => (keys[a] === keys[b] ? 0 : keys[a] > keys[b] ? sign : -sign));
  return { rows: order.map(i => rows[i]), column, reversed, descending };
}

/**
 * @template Row
 * @param {string} id Names the table's keys in the state.
 * @param {string} caption
 * @param {(Column<Row> | false)[]} wantedColumns
 * @param {Row[]} unsorted
 */
function sortableTable(id, caption, wantedColumns, unsorted, firstRows = 50) {
  const columns = /** @type {Column<Row>[]} */ (wantedColumns.filter(Boolean));
  const { rows, column: sortedBy, reversed, descending } = sortRows(id, columns, unsorted);
  const largest = columns.map(column =>
    (column.bar ? rows.reduce((most, row) => Math.max(most, Math.abs(Number(column.value(row)))), 0) : 0));
  const limit = Math.min(Number(state.get(`${id}.rows`)) || firstRows, rows.length);

  const headings = columns.map((column, i) => element('th', {
    class: column.kind, scope: 'col', 'aria-sort': column === sortedBy && (descending ? 'descending' : 'ascending'),
  }, element('button', {
    id: `${id}-sort-${i}`,
    click: () => state.set({ [`${id}.sort`]: (column === sortedBy && !reversed ? '-' : '') + column.title }),
  }, column.title)));
  const body = element('tbody');
  for (const row of rows.slice(0, limit))
    body.append(element('tr', {}, ...columns.map((column, i) => tableCell(column, row, largest[i]))));

  const more = () => state.set({ [`${id}.rows`]: limit + Math.min(Math.max(3 * limit, 50), 1000) }, { replace: true });
  return element('div', { class: 'table' },
    element('table', { id, 'aria-label': caption, style: `--columns:${columns.length - 1}` }, element('thead', {}, element('tr', {}, ...headings)), body),
    rows.length === 0 && note(searchTest() ? 'Nothing here matches the search.' : 'There is nothing to list.'),
    limit < rows.length && element('div', { class: 'controls' },
      element('button', { id: `${id}-more`, click: more }, 'Show more'),
      element('span', { class: 'note' }, `${count(limit)} of ${count(rows.length)} shown`)));
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number} value @param {Format} format
 * @param {Partial<Column<Row>>} more
 * @returns {Column<Row>}
 */
function numberColumn(title, value, format, more = {}) {
  return { title, kind: 'number', value, cell: row => [format(value(row))], ...more };
}
