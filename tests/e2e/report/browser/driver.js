// Drives a headless Chromium or Firefox over WebDriver BiDi, with real key presses and clicks.

const { spawn } = require('child_process');
const { once } = require('events');
const { mkdtempSync, writeFileSync } = require('fs');
const { resolve } = require('path');
const WebSocket = require('ws');

/** @type {Record<string, string | undefined>} */
const KEYS = {
  Backspace: '\ue003', Tab: '\ue004', Enter: '\ue006', Shift: '\ue008', Escape: '\ue00c', Space: ' ', End: '\ue010', Home: '\ue011',
  Left: '\ue012', Up: '\ue013', Right: '\ue014', Down: '\ue015',
};

/**
 * Starts a program, and waits for it to print the port that it listens on.
 * @param {string} program
 * @param {string[]} args
 * @param {RegExp} announcement
 * @returns {Promise<{ child: any, port: string }>}
 */
function startServer(program, args, announcement) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], detached: true });
  return new Promise((succeed, fail) => {
    let printed = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (/** @type {unknown} */ text) => {
        const port = announcement.exec(printed += text)?.[1];
        if (port) succeed({ child, port });
      });
    }
    child.on('error', fail);
    child.on('exit', () => fail(new Error(`${program} ended: ${printed}`)));
  });
}

/**
 * Neither browser may reach the network.
 * @type {Record<string, (profile: string) => Promise<{ child: any, port: string, capabilities: object }>>}
 */
const LAUNCHERS = {
  async chromium(profile) {
    const args = ['--headless', '--disable-gpu', '--disable-background-networking', '--disable-component-update', '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost', `--user-data-dir=${profile}`, ...(process.getuid() === 0 ? ['--no-sandbox'] : [])];
    return { ...await startServer('chromedriver', ['--port=0'], /successfully on port (\d+)\./), capabilities: { 'goog:chromeOptions': { args } } };
  },
  async firefox(profile) {
    const preferences = {
      'network.dns.disabled': true, 'network.proxy.type': 0, 'dom.ipc.processPrelaunch.enabled': false, 'browser.newtabpage.enabled': false,
      'fission.autostart': false, 'dom.ipc.processCount': 1, 'extensions.webextensions.remote': false, 'network.process.enabled': false,
      'browser.ml.enable': false, 'general.smoothScroll': false, 'ui.prefersReducedMotion': 1, 'layout.frame_rate': 10,
    };
    writeFileSync(`${profile}/user.js`, Object.entries(preferences).map(([name, value]) => `user_pref("${name}", ${value});\n`).join(''));
    const args = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port=0', 'about:blank'];
    return { ...await startServer('firefox-esr', args, /BiDi listening on ws:\/\/[^:]+:(\d+)\n/), capabilities: {} };
  },
};

class Browser {
  /** @param {any} child @param {any} socket */
  constructor(child, socket) {
    this.child = child;
    this.socket = socket;
    this.context = '';
    this.lastId = 0;
    /** @type {Map<number, (reply: any) => void>} */ this.waiting = new Map();
    /** @type {string[]} */ this.logged = [];
    socket.on('message', (/** @type {unknown} */ text) => {
      const message = JSON.parse(String(text));
      if (message.method === 'log.entryAdded') this.logged.push(message.params.text);
      this.waiting.get(message.id)?.(message);
    });
  }

  /** @param {string} name 'chromium' or 'firefox' */
  static async launch(name) {
    const { child, port, capabilities } = await LAUNCHERS[name](mkdtempSync(resolve(`${name}-`)));
    const browser = new Browser(child, new WebSocket(`ws://127.0.0.1:${port}/session`));
    process.on('exit', () => browser.kill());
    await browser.startSession(capabilities);
    return browser;
  }

  /** @param {object} capabilities */
  async startSession(capabilities) {
    await once(this.socket, 'open');
    await this.send('session.new', { capabilities: { alwaysMatch: capabilities } });
    await this.send('session.subscribe', { events: ['log.entryAdded'] });
    this.context = (await this.send('browsingContext.create', { type: 'tab' })).context;
  }

  /** Ends the process group that `launch` started. */
  kill() {
    this.socket.terminate();
    if (this.child) process.kill(-this.child.pid, 'SIGKILL');
    this.child = null;
  }

  /** @param {string} method @param {object} params @returns {Promise<any>} */
  async send(method, params) {
    const id = ++this.lastId;
    this.socket.send(JSON.stringify({ id, method, params }));
    const reply = await new Promise(succeed => this.waiting.set(id, succeed));
    this.waiting.delete(id);
    if (reply.error) throw new Error(`${method}: ${reply.message}`);
    return reply.result;
  }

  /** @param {string} method @param {object} params */
  command(method, params = {}) {
    return this.send(method, { context: this.context, ...params });
  }

  /** @param {string} file It may end with a fragment. */
  async open(file) {
    // Without a new query, a change of the fragment alone would not load the page afresh.
    const url = `file://${resolve(file).replace(/#|$/, `?${this.lastId}$&`)}`;
    await this.command('browsingContext.navigate', { url, wait: 'complete' });
  }

  async reload() {
    await this.command('browsingContext.reload', { wait: 'complete' });
  }

  async back() {
    await this.run(() => new Promise(done => {
      addEventListener('popstate', () => done(null), { once: true });
      history.back();
    }));
  }

  /** @param {number} width @param {number} height */
  async resize(width, height) {
    await this.command('browsingContext.setViewport', { viewport: { width, height } });
  }

  /**
   * Calls a function in the page. Its arguments and its result travel as JSON.
   * @template {unknown[]} A
   * @template R
   * @param {(...args: A) => R} action
   * @param {A} args
   * @returns {Promise<Awaited<R>>}
   */
  async run(action, ...args) {
    const expression = `(async () => JSON.stringify(await (${action})(...${JSON.stringify(args)}) ?? null))()`;
    const reply = await this.send('script.evaluate', { expression, target: { context: this.context }, awaitPromise: true });
    if (reply.exceptionDetails) throw new Error(reply.exceptionDetails.text);
    return JSON.parse(reply.result.value);
  }

  /** @param {string[]} keys Characters, or names such as 'Enter' and 'Shift+Tab'. */
  async press(...keys) {
    const actions = keys.flatMap(chord => {
      const values = chord.split(/\+(?=.)/).map(key => KEYS[key] ?? key);
      return [...values.map(value => ({ type: 'keyDown', value })), ...values.reverse().map(value => ({ type: 'keyUp', value }))];
    });
    await this.command('input.performActions', { actions: [{ type: 'key', id: 'keyboard', actions }] });
  }

  /**
   * Moves the mouse to the first element that the selector matches and whose text starts with `text`.
   * @param {string} selector
   * @param {object[]} then Further actions of the mouse.
   */
  async hover(selector, text = '', then = []) {
    const place = await this.run((wanted, start) => {
      const found = [...document.querySelectorAll(wanted)].find(({ textContent }) => textContent?.startsWith(start));
      if (!found) throw new Error(`the page has no ${wanted} with '${start}'`);
      found.scrollIntoView({ block: 'nearest' });
      const { left, top, width, height } = found.getBoundingClientRect();
      return { x: Math.floor(left + width / 2), y: Math.floor(top + height / 2) };
    }, selector, text);
    await this.command('input.performActions', { actions: [{ type: 'pointer', id: 'mouse', actions: [{ type: 'pointerMove', ...place }, ...then] }] });
  }

  /** @param {string} selector */
  click(selector, text = '') {
    return this.hover(selector, text, [{ type: 'pointerDown', button: 0 }, { type: 'pointerUp', button: 0 }]);
  }

  /**
   * The text of each element that the selector matches. The cells of a row are joined with '|'.
   * @param {string} selector
   */
  texts(selector) {
    return this.run(wanted => [...document.querySelectorAll(wanted)].map(found =>
      (found instanceof HTMLTableRowElement ? [...found.cells] : [found]).map(({ textContent }) => textContent?.trim()).join('|')), selector);
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector))[0] ?? '';
  }

  /** @param {string} file */
  async screenshot(file) {
    writeFileSync(file, (await this.command('browsingContext.captureScreenshot')).data, 'base64');
  }
}

module.exports = { Browser };
