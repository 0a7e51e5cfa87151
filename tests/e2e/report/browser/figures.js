// The page's figures are those that the programs are known to have, and those of hone's JSON.

const assert = require('assert');
const { readFileSync } = require('fs');

/** @param {string} file */
const readJson = file => JSON.parse(readFileSync(file, 'utf8'));

/**
 * Searches for one function, and returns its total once the search and the table agree on it.
 * @param {import('./driver.js').Browser} page
 * @param {string} typed
 */
async function totalOf(page, typed) {
  await page.run(text => {
    const box = /** @type {HTMLInputElement} */ (document.getElementById('search'));
    box.value = text;
    box.dispatchEvent(new Event('input'));
  }, typed);
  const rows = await page.texts('#functions tbody tr');
  assert.strictEqual(rows.length, 1, `${typed}: ${rows}`);
  const total = rows[0].split('|')[1];
  assert.strictEqual(await page.text('#matches'), `1 function: ${total.replace(/\S+%$/, '($&)')}`);
  return total;
}

/** @type {Checks} */
module.exports = {
  async 'a heap has its peak, files and lines, and no library internals'(page) {
    await page.open('heap.html#part=1');
    assert.match(await page.text('#functions tbody tr'), /^64\.0 MiB .*\|burst\(\) server\.cc:18$/);
    const names = await page.texts('#functions tbody .name');
    assert.match(names[2], /^fill_index\(.*<\.\.\.>.* server\.cc:26$/);
    assert(!names.some(name => name.includes('_M_realloc_insert')));
    await page.click('#internals');
    assert((await page.texts('#functions tbody .name')).slice(0, 4).some(name => name.includes('allocat')));

    await page.click('.card', 'Live at the peak');
    assert.strictEqual(await page.text('.card[aria-pressed=true] b'), `${(readJson('heap.json').peak_bytes / 2 ** 20).toFixed(1)} MiB`);
    await page.hover('.frame', 'burst');
    assert.match(await page.text('.tooltip'), /^burst\(\)64\.0 MiB \(88\.\d+%\).*server\.cc:18$/);

    await page.click('.link', 'xmalloc');
    assert.deepStrictEqual((await page.texts('#direct-callers tbody tr')).map(row => row.replace(/ [\d.]+%/, '')).sort(),
      ['4.0 MiB|log_request() server.cc:13', '4.0 MiB|open_cache(int) server.cc:14']);
  },

  async 'the timeline shows what was live at each moment'(page) {
    await page.open('heap.html#part=1&1.view=timeline');
    assert.match(await page.text('#moment-status'), /^72\.1 MiB live at .*, the peak$/);
    assert.match(await page.text('#series tbody tr'), /^64\.0 MiB\|64\.0 MiB\|burst/);
    await page.click('#moment');
    await page.press('End');
    assert.match(await page.text('#moment-status'), /^8\.1 MiB live/);
    assert.match(await page.text('#live-status'), /^all8\.1 MiB/);
    assert.match(await page.text('#series tbody tr'), /^0 B\|64\.0 MiB\|burst/);
  },

  async 'a leak that doubles has grown, though its share fell'(page) {
    await page.open('heap.html');
    await page.click('.card', 'Never freed');
    const paths = await page.texts('#paths tbody tr');
    assert.match(paths[0], /^\+12\.0 MiB \+300\.0%\|4\.0 MiB\|16\.0 MiB\|xmalloc.*open_cache/);
    assert.match(paths[1], /^\+4\.0 MiB \+100\.0%\|4\.0 MiB\|8\.0 MiB\|xmalloc.*log_request/);
    assert.strictEqual((await page.texts('#paths .grew')).length, 2);
    assert((await page.texts('.frame.grew-3')).includes('log_request()'));
    await page.click('#scaled');
    assert((await page.texts('.frame[class*=shrank]')).includes('log_request()'));
  },

  async 'search totals equal the table\'s, and narrow frames are counted'(page) {
    await page.open('paths.html#metric=alloc_objects');
    // 10,000 - 9^4 numbers of four digits have a 7.
    assert.strictEqual(await totalOf(page, ' Digit7  '), '3,439 34.39%');
    assert.strictEqual(await totalOf(page, '/^allocate$/'), '10,000 100.00%');
    await page.hover('.frame.narrow');
    assert.match(await page.text('.tooltip'), /^10 frames too narrow to draw100 \(1\.00%\)/);
    assert.deepStrictEqual(await page.texts('.notice'), []);
    await page.click('.tabs button', 'Call paths');
    assert.strictEqual(await page.text('.table .note'), '20 of 10,000 shown');
  },

  async 'a profile that does not fit says so, and keeps its totals'(page) {
    await page.open('crowded.html#metric=alloc_objects');
    assert.match(await page.text('.notice'), /[\d,]+ entries with up to [\d.]+% of a figure are merged/);
    assert.strictEqual(await totalOf(page, 'allocate'), '100,000 100.00%');
    await totalOf(page, 'digit7');
  },

  async 'a recording has the samples of each function and thread'(page) {
    const { functions, groups } = readJson('cpu.json');
    await page.open('cpu.html#metric=samples');
    for (const name of ['spin', 'recurse']) {
      const expected = functions.find((/** @type {{ name: string }} */ one) => one.name === name).total_samples;
      assert.strictEqual(parseInt(await totalOf(page, `/^${name}$/`), 10), expected);
    }
    for (const id of ['matches', 'flame-status'])
      assert(await page.run(wanted => Number(document.getElementById(wanted)?.getBoundingClientRect().bottom) < innerHeight / 2, id), `${id} is too low`);
    await page.click('.tabs button', 'Threads');
    await page.click('#thread .link', 'sorter');
    const { samples } = groups.find((/** @type {{ thread: string }} */ one) => one.thread === 'sorter');
    assert.match(await page.text('#flame-status'), new RegExp(`^all${samples} `));
    assert.strictEqual(await page.text('#matches'), 'No function matches');
  },

  async 'names stay text, and numbers read well'(page) {
    await page.open('cpu.html#part=1');
    assert.deepStrictEqual(await page.texts('td.name'), ['</script><b>', '<!--"&amp;', 'a::b()']);
    assert.deepStrictEqual(await page.run(() => [bytes(1048575), duration(999999), counted(1, 'page'), relativeChange(100000, 99999), percent(1e-6)]),
      ['1.0 MiB', '1.0 ms', '1 page', '0.0%', '<0.01%']);
  },

  async 'a bundle lists its files, and has a tab for each'(page) {
    await page.open('bundle.html');
    assert.deepStrictEqual((await page.texts('#files td.name code')).map(path => path.replace(/.*\//, '')).sort(), ['plain', 'twin']);
    await page.click('header button', 'twin');
    assert.match(await page.text('#functions tbody tr'), /\|step$/);
  },

  async 'a tuned binary has the figures of its result'(page) {
    const { cpu_time: time, optimization: { before, after, visible_percent: visible, left_alone: [{ reason }] } } = readJson('tuned.json');
    await page.open('tuned.html');
    assert.strictEqual(await page.text('.card b'), `${time.speed_up.toFixed(3)}\u00d7`);
    assert.match(await page.text('.notice'), /^1 function ran without counters, called at least 10,000 times/);
    assert((await page.texts('.card')).some(card => card.startsWith(`Code that hone can see${visible.toFixed(2)}%`)));
    assert.strictEqual((await page.texts('.runs .run')).length, 6);
    assert((await page.texts('.axis span')).length >= 2);
    assert.match(await page.text('.panel + .note'), /ratio of the medians, \d\.\d{3}/);
    assert.deepStrictEqual(await page.run(() => [...document.querySelectorAll('canvas')].map(map =>
      map.getContext('2d')?.getImageData(0, 0, map.width, map.height).data.some(Boolean))), [true, true]);
    const rows = (await page.texts('#branches tr')).map(row => row.replace(/,/g, ''));
    assert(rows.some(row => row.match(`^${before.taken_branches}\\|${after.taken_branches}\\|.*\\|taken branches$`)));
    assert.match(await page.text('#functions tbody tr'), /^[\d.]+%\|70,000\|.*\|<\/script><b>$/);
    await page.click('#reasons .link', reason);
    assert.match(await page.text('#functions tbody tr'), new RegExp(`^not measured\\|10,000\\|.*\\|other ${reason}$`));
  },
};
