// run.js BROWSER [PATTERN]: runs the checks whose names match, on the pages in the current folder.

const assert = require('assert');
const { Browser } = require('./driver.js');

const CHECKS = { ...require('./figures.js'), ...require('./navigation.js'), ...require('./appearance.js') };

async function main() {
  const [name, pattern = ''] = process.argv.slice(2);
  const browser = await Browser.launch(name);
  for (const [title, check] of Object.entries(CHECKS).filter(([key]) => key.match(pattern))) {
    console.log(`${name}: ${title}`);
    await browser.resize(1280, 720);
    await check(browser);
    assert.deepStrictEqual(browser.logged, [], 'the console is not clean');
  }
  browser.kill();
}

main().catch(error => {
  console.error(error);
  process.exit(1);
});
