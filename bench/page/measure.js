// measure.js BROWSER: prints the median time from each request on paths.html to the next painted frame.

const { Browser } = require('../../tests/e2e/report/browser/driver.js');

const ROUNDS = 5;
/** @type {[string, Record<string, string>][]} */
const STEPS = [['another figure', { metric: 'inuse_space' }], ['search', { search: 'digit7' }], ['invert', { search: '', inverted: '1' }],
  ['callers', { view: 'callers' }], ['call paths', { view: 'paths' }], ['timeline', { view: 'timeline' }]];

/**
 * In the page. Without a change, the time is counted from the start of the navigation.
 * @param {Record<string, string> | null} change
 */
async function timeToPaint(change) {
  const begin = change ? performance.now() : 0;
  if (change) state.set(change);
  await new Promise(painted => requestAnimationFrame(() => setTimeout(painted)));
  return performance.now() - begin;
}

async function main() {
  const browser = await Browser.launch(process.argv[2]);
  await browser.resize(1280, 720);
  /** @type {number[][]} */ const rounds = [];
  while (rounds.length < ROUNDS) {
    await browser.open('paths.html');
    const round = [await browser.run(timeToPaint, null)];
    if (await browser.text('.notice')) throw new Error('the page does not hold every call path');
    for (const [, change] of STEPS) round.push(await browser.run(timeToPaint, change));
    rounds.push(round);
  }
  const median = (/** @type {number} */ step) => rounds.map(round => round[step]).sort((a, b) => a - b)[ROUNDS >> 1];
  const titles = ['open', ...STEPS.map(([title]) => title)];
  console.log(`${process.argv[2]}: ${titles.map((title, step) => `${title} ${(median(step) / 1000).toFixed(2)} s`).join(', ')}`);
  browser.kill();
}

main().catch(error => {
  console.error(error);
  process.exit(1);
});
