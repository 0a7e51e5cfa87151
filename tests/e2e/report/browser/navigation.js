// The page works by keyboard alone, and keeps what the reader chose.

const assert = require('assert');

/**
 * Presses Tab until the element has the focus.
 * @param {import('./driver.js').Browser} page
 * @param {string} selector
 */
async function tabTo(page, selector, key = 'Tab') {
  for (let presses = 0; !await page.run(wanted => document.activeElement?.matches(wanted), selector); presses++) {
    assert(presses < 30, `${key} does not reach ${selector}`);
    await page.press(key);
  }
}

/** @type {Checks} */
module.exports = {
  async 'the keyboard alone reaches every view'(page) {
    await page.open('heap.html#part=1');
    await page.press('/', ...'xmal ');
    assert.match(await page.text('#matches'), /^1 function: 8\.0 MiB/);

    await tabTo(page, '#flame');
    await page.press('Down', 'Down', 'Down', 'Down', 'Down');
    assert.match(await page.text('#flame-status'), /^burst\(\)64\.0 MiB/);
    await page.press('Right', 'Enter');
    const zoomed = await page.text('#flame-status code');
    assert.match(zoomed, /^(log_request|open_cache)/);
    assert.strictEqual((await page.texts('.frame.outer')).length, 5);
    await page.press('Escape');
    assert.strictEqual((await page.texts('.frame.outer')).length, 4);
    await page.press('Home', 'n');
    assert.match(await page.text('#flame-status'), /^xmalloc/);
    await page.press('c');
    assert.strictEqual(await page.text(':focus'), 'xmalloc(unsigned long)');

    await tabTo(page, '#view-2', 'Shift+Tab');
    await page.press('Enter');
    await tabTo(page, '#tree');
    await page.press('End', 'Up');
    assert.match(await page.text('#tree [aria-selected]'), /xmalloc/);
    await page.press('Left', 'Left');
    assert.strictEqual(await page.text('#tree [aria-selected][aria-expanded=false] code'), zoomed);
  },

  async 'zoom, order and tab survive a change of figure, a reload and Back'(page) {
    const chosen = async () => [await page.text('header [aria-current]'), await page.text('[aria-pressed=true] span'),
      await page.text('#flame-status code'), await page.text('#functions [aria-sort=ascending]')];
    await page.open('heap.html');
    await page.click('header button', 'B: ');
    await page.click('.frame', 'open_cache');
    await page.click('#functions th button', 'Function');
    await page.click('.card', 'Never freed');
    assert.deepStrictEqual(await chosen(), ['B: b.heap', 'Never freed', 'open_cache(int)', 'Function']);
    await page.reload();
    assert.deepStrictEqual(await chosen(), ['B: b.heap', 'Never freed', 'open_cache(int)', 'Function']);
    await page.back();
    assert.deepStrictEqual(await chosen(), ['B: b.heap', 'Allocated', 'open_cache(int)', 'Function']);
    await page.click('#flame-out');
    assert.strictEqual((await page.texts('.frame.outer')).length, 4);
  },
};
