// The page of an optimized binary.

/** @type {Record<string, string | undefined>} */
const STATISTIC_TITLES = {
  patch_jumps: 'jumps from original code to a copy', table_jumps: 'jumps through tables', plt_calls: 'calls through the PLT',
};

/** @param {TuningPart} part */
function statisticsTable({ before, after }) {
  const keys = Object.keys(before).filter(key => before[key] || after[key]);
  return sortableTable('branches', 'Branches', [
    numberColumn('Before', (/** @type {string} */ key) => before[key], count),
    numberColumn('After', key => after[key], count),
    { title: 'Change', kind: 'number', value: key => share(after[key] - before[key], before[key]), cell: key => [relativeChange(before[key], after[key])] },
    { title: 'Executed', kind: 'name', value: key => STATISTIC_TITLES[key] ?? key.replace(/_/g, ' ') },
  ], keys);
}

const NOT_MEASURED = 'not measured';

/** @param {Name} name */
const nameCode = name => element('code', { title: fullName(name) }, briefName(name));

/** @param {TuningPart} part @param {TunedFunction[]} rows */
function tunedFunctionTable(part, rows) {
  const copied = (/** @type {number} */ size) => (size ? bytes(size) : '\u2013');
  return sortableTable('functions', 'Functions', [
    numberColumn('Share', (/** @type {TunedFunction} */ row) => share(row[1], part.instructions), percent,
      { bar: true, sorted: true, cell: row => [row[7] ? NOT_MEASURED : percent(share(row[1], part.instructions))] }),
    numberColumn('Calls', row => row[2], large),
    numberColumn('Size', row => row[3], bytes),
    numberColumn('Hot copy', row => row[4], copied),
    numberColumn('Cold copy', row => row[5], copied),
    {
      title: 'Function', kind: 'name', value: row => briefName(row[0]),
      cell: row => [nameCode(row[0]), ' ', element('small', {}, part.remarks[row[6]]?.text)],
    },
  ], rows);
}

/** @param {TuningPart} part @returns {Child[]} */
function leftAlone(part) {
  const reasons = part.remarks.map((remark, i) => {
    const rows = part.functions.filter(row => row[6] === i), unmeasured = rows.filter(row => row[7]).length;
    const measured = percent(share(remark.instructions, part.instructions));
    return { ...remark, hottest: rows[0]?.[0], shareText: unmeasured === 0 ? measured : remark.instructions ? `at least ${measured}` : NOT_MEASURED };
  }).filter(remark => remark.left_alone);
  if (!reasons.length) return [element('h2', {}, 'Left alone'), note('Every function in the profile was optimized.')];
  /** @param {string} reason */
  function list(reason) {
    state.set({ search: reason });
    document.getElementById('search')?.focus();
  }
  return [
    element('h2', {}, 'Left alone'),
    note('These functions run their original code. Choose a reason to list them.'),
    sortableTable('reasons', 'Reasons', [
      numberColumn('Share', (/** @type {typeof reasons[0]} */ row) => share(row.instructions, part.instructions), percent,
        { sorted: true, cell: row => [row.shareText] }),
      numberColumn('Functions', row => row.functions, count),
      {
        title: 'Why', kind: 'name', value: row => row.text,
        cell: ({ text, hottest }) => [element('button', { class: 'link', click: () => list(text) }, text), ' ',
          hottest && element('small', {}, 'hottest: ', nameCode(hottest))],
      },
    ], reasons),
  ];
}

/** @param {TuningPart} part */
function tuningCards(part) {
  const before = part.before.taken_branches, after = part.after.taken_branches;
  return cards([
    speedCard(part.speed),
    { title: 'Taken branches', figure: relativeChange(before, after) || 'none', remark: `${count(before)} \u2192 ${count(after)}` },
    {
      title: part.unmeasured_functions ? 'Of what was measured, optimized' : 'Of the profile optimized', figure: percent(part.optimized_percent / 100),
      remark: `in ${counted(part.functions_copied + part.functions_folded, 'function')}`,
    },
    { title: 'Code that hone can see', figure: percent(part.visible_percent / 100), remark: `of ${bytes(part.code_size)}` },
    { title: 'Hot code', figure: bytes(part.hot_size), remark: `file: ${bytes(part.input_size)} \u2192 ${bytes(part.output_size)}` },
  ]);
}

/**
 * What the figures leave out.
 * @param {TuningPart} part
 */
function tuningNotices({ unmeasured_functions: functions, unmeasured_calls: calls, code_size: size, visible_percent: visible }) {
  const START_UP_CODE = 1024, unseen = Math.round(size * (1 - visible / 100)); // Most programs have no unwind records for it.
  return [
    functions && notice(`${counted(functions, 'function')} ran without counters, called at least ${counted(calls, 'time')}. ` +
      'The shares on this page leave that time out. \u201cLeft alone\u201d has the reasons.'),
    unseen > Math.max(START_UP_CODE, size / 200) && notice(`${bytes(unseen)} of the code is in no function that hone could find, ` +
      'so it is not counted and not optimized.'),
  ];
}

/** @param {TuningPart} part @returns {PartView} */
function tuningView(part) {
  const search = searchBox(), tables = element('div'), functions = element('div');
  return {
    view: element('section', {},
      element('div', { class: 'title' }, element('h1', {}, part.title),
        note(`Optimized into ${part.output}. `, part.check && `The check found ${part.check}.`)),
      tuningCards(part), ...tuningNotices(part), part.speed && runChart(part.speed), codeMaps(part), tables,
      element('h2', {}, 'Functions'),
      part.omitted && notice(`To keep the page small, the ${counted(part.omitted, 'coldest function')} are not listed or searched.`),
      element('div', { class: 'toolbar' }, search.view), functions),
    update() {
      const test = searchTest();
      const rows = part.functions.filter(row => !test || [fullName(row[0]), briefName(row[0]), part.remarks[row[6]]?.text ?? ''].some(test));
      const found = rows.reduce((sum, row) => sum + row[1], 0);
      search.update(test ? `${counted(rows.length, 'function')}: ${percent(share(found, part.instructions))} of the instructions` : '');
      setChildren(tables, [element('h2', {}, 'Branches'),
        note(part.estimated_from_samples ? 'Estimated from samples, so only the ratios are meaningful.'
          : 'What the training run executed, and what it would execute in the optimized binary.'),
        statisticsTable(part), ...leftAlone(part)]);
      setChildren(functions, [tunedFunctionTable(part, rows)]);
    },
  };
}
