// Every view fits a narrow window, and its text meets WCAG AA in both themes.

const assert = require('assert');

/** In the page: the texts whose contrast is below 4.5, with any colour that may lie behind them. */
function faintTexts() {
  const coloursIn = (/** @type {string} */ css) =>
    [...css.matchAll(/rgba?\((.*?)\)/g)].map(([, list]) => list.split(',').map(Number)).filter(([, , , alpha]) => alpha !== 0);
  const luminance = (/** @type {number[]} */ colour) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) =>
    sum + weight * (colour[i] <= 10 ? colour[i] / 255 / 12.92 : ((colour[i] / 255 + 0.055) / 1.055) ** 2.4), 0.05);
  const faint = new Set();
  for (const one of document.querySelectorAll('body :not(script, noscript, option)')) {
    const isBox = one.id === 'search';
    if (!isBox && ![...one.childNodes].some(child => child instanceof Text && child.data.trim())) continue;
    const ink = luminance(coloursIn(getComputedStyle(one, isBox ? '::placeholder' : null).color)[0]);
    for (let at = /** @type {Element | null} */ (one); at; at = at.parentElement) {
      const { backgroundColor, backgroundImage, opacity } = getComputedStyle(at);
      for (const behind of coloursIn(backgroundColor + (at.closest('.axis') ? '' : backgroundImage)).map(luminance)) {
        const ratio = Math.max(ink / behind, behind / ink);
        if (ratio < 4.5 || opacity !== '1') faint.add(`${one.tagName}.${one.className} on ${at.tagName}.${at.className}: ${ratio.toFixed(2)}`);
      }
      if (coloursIn(backgroundColor).length) break;
    }
  }
  return [...faint];
}

/** In the page: what lies outside the window, is cut without an ellipsis, or is too narrow to read. */
function layoutFaults() {
  const { clientWidth, scrollWidth } = document.documentElement;
  const faults = new Set(scrollWidth > clientWidth ? ['the page scrolls sideways'] : []);
  for (const one of document.querySelectorAll('main :not(.frame, .frames, .cursor, .flame, option, optgroup, .plot, .plot *)')) {
    const { left, right, width } = one.getBoundingClientRect(), name = `${one.tagName}.${one.className} '${one.textContent?.slice(0, 30)}'`;
    if (left < 0 || right > clientWidth) faults.add(`${name} is outside the window`);
    if (one.matches('td.name') && width < 200) faults.add(`${name} is ${width} px wide`);
    if (one.scrollWidth > one.clientWidth + 1 && one.matches('td, th, .card, .status *') && getComputedStyle(one).textOverflow !== 'ellipsis')
      faults.add(`${name} is cut`);
  }
  return [...faults];
}

/** @type {Checks} */
module.exports = {
  async 'every view fits 360 and 640 px, and has enough contrast in both themes'(page) {
    for (const file of ['heap.html#search=e', 'heap.html#part=1', 'cpu.html#search=s&functions.rows=8', 'tuned.html', 'bundle.html']) {
      await page.open(file);
      const views = await page.texts('main .tabs button');
      for (const [width, theme] of /** @type {const} */ ([[640, 'light'], [360, 'dark']])) {
        await page.resize(width, 700);
        if (await page.text('#theme') === `Use the ${theme} theme`) await page.run(() => document.getElementById('theme')?.click());
        for (let i = 0; i < Math.max(1, views.length); i++) {
          await page.run(id => document.getElementById(id)?.click(), `view-${i}`);
          assert.deepStrictEqual(await page.run(layoutFaults), [], `${file}, ${views[i]}, at ${width} px`);
          assert.deepStrictEqual(await page.run(faintTexts), [], `${file}, ${views[i]}, ${theme}`);
        }
      }
    }
  },

  async 'every colour of a frame has enough contrast'(page) {
    await page.open('heap.html#part=1');
    for (let themes = 0; themes < 2; themes++) {
      await page.click('#theme');
      await page.run(() => {
        const kinds = ['jit', 'kernel', 'library', 'found', 'same', 'narrow', 'native-0',
          ...[1, 2, 3].flatMap(n => [`native-${n}`, `grew-${n}`, `shrank-${n}`])];
        document.querySelector('.frames')?.replaceChildren(...kinds.map(kind => element('div', { class: `frame ${kind}` }, kind)));
      });
      assert.deepStrictEqual(await page.run(faintTexts), []);
    }
  },
};
