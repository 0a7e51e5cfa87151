// The page of a bundle: the files that were tuned for one command, and what was left out.

/** @type {Column<{ time_percent: number | null }>} */
const TIME_COLUMN = {
  title: 'CPU time', kind: 'number', bar: true, sorted: true, value: row => row.time_percent ?? 0,
  cell: row => [row.time_percent === null ? '\u2013' : percent(row.time_percent / 100)],
};

/** @param {BundlePart} part @returns {PartView} */
function bundleView({ title, command, check, speed, files, left_out: leftOut }) {
  const tables = element('div');
  const size = (/** @type {'original_size' | 'tuned_size'} */ key) => bytes(files.reduce((sum, file) => sum + file[key], 0));
  return {
    view: element('section', {},
      element('div', { class: 'title' }, element('h1', {}, title),
        note('Tuned for ', element('code', {}, command.join(' ')), '. ', check && `The check found ${check}.`)),
      cards([
        speedCard(speed && { ...speed, ratio: speed.speed_up }, speed?.measure),
        { title: 'Tuned files', figure: count(files.length), remark: `${size('original_size')} \u2192 ${size('tuned_size')}` },
      ]), tables),
    update: () => setChildren(tables, [
      element('h2', {}, 'Tuned files'),
      sortableTable('files', 'Tuned files', [
        TIME_COLUMN,
        numberColumn('Optimized', (/** @type {BundleFile} */ file) => file.optimized_percent / 100, percent),
        numberColumn('Code seen', file => file.visible_percent / 100, percent),
        numberColumn('Size before', file => file.original_size, bytes),
        numberColumn('Size after', file => file.tuned_size, bytes),
        {
          title: 'File', kind: 'name', value: (/** @type {BundleFile} */ file) => file.path,
          cell: (/** @type {BundleFile} */ file) => [element('code', {}, file.path),
            file.unmeasured_functions && element('small', {}, `${counted(file.unmeasured_functions, 'function')} not measured`)],
        },
      ], files),
      leftOut.length && element('h2', {}, 'Left out'),
      leftOut.length && sortableTable('left-out', 'Left out', [
        TIME_COLUMN,
        {
          title: 'What, and why', kind: 'name', value: (/** @type {typeof leftOut[0]} */ row) => row.name,
          cell: (/** @type {typeof leftOut[0]} */ { name, reason }) => [element('code', {}, name), ' ', element('small', {}, reason)],
        },
      ], leftOut),
    ]),
  };
}
