// The trees that the flame graph and the call tree draw. A frame stands for all the nodes that one
// sequence of functions leads to. Its children are computed when they are first needed, so the cost
// follows what is on the screen.

class Frame {
  /** @param {Figures} figures @param {boolean} inverted Its children are its callers. @param {Frame | null} parent @param {Func | null} func */
  constructor(figures, inverted, parent, func) {
    this.figures = figures;
    this.inverted = inverted;
    this.parent = parent;
    this.func = func;
    /** @type {number} */ this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */ this.nodes = [];
    /**
     * What the paths through each of `nodes` hold.
     * @type {number[]}
     */
    this.values = [];
    this.total = new Amount();
    /** Its place among its parent's children. */
    this.rank = 0;
    /** @type {Frame[] | null} */ this.known = null;
  }

  /**
   * The root above all call paths.
   * @param {Figures} figures
   * @param {boolean} inverted
   */
  static all(figures, inverted) {
    const root = new Frame(figures, inverted, null, null);
    root.total = figures.whole;
    return root;
  }

  /**
   * The root of one function's callees or callers.
   * @param {Figures} figures
   * @param {boolean} inverted
   * @param {Func} func
   */
  static of(figures, inverted, func) {
    const root = new Frame(figures, inverted, null, func);
    figures.profile.func.forEach((id, node) => {
      if (id === func.id && figures.shape.isOutermost[node]) root.include(node, figures.total[node]);
    });
    return root;
  }

  get name() { return this.func?.name ?? 'all'; }

  /** @param {number} node @param {number} value */
  include(node, value) {
    this.nodes.push(node);
    this.values.push(value);
    this.figures.add(this.total, node, value);
  }

  /** @param {(node: number, value: number) => void} visit */
  visitNextNodes(visit) {
    const { shape, total, self } = this.figures;
    if (!this.inverted) {
      for (const above of this.func ? this.nodes : [-1])
        for (let node = shape.firstCallee[above + 1]; node >= 0; node = shape.nextSibling[node]) visit(node, total[node]);
    } else if (this.func) {
      this.nodes.forEach((node, i) => { if (shape.caller[node] >= 0) visit(shape.caller[node], this.values[i]); });
    } else {
      self.forEach((value, node) => visit(node, value));
    }
  }

  /**
   * The largest first.
   * @returns {Frame[]}
   */
  children() {
    if (this.known) return this.known;
    const { func, functions } = this.figures.profile;
    /** @type {Map<number, Frame>} */ const byFunction = new Map();
    this.visitNextNodes((node, value) => {
      if (value === 0) return;
      let child = byFunction.get(func[node]);
      if (!child) byFunction.set(func[node], child = new Frame(this.figures, this.inverted, this, functions[func[node]]));
      child.include(node, value);
    });
    this.known = [...byFunction.values()].sort((a, b) => b.total.size - a.total.size);
    this.known.forEach((child, rank) => { child.rank = rank; });
    return this.known;
  }

  /** What it holds without its callees. */
  self() {
    const amount = new Amount();
    for (const node of this.nodes) this.figures.add(amount, node, this.figures.self[node]);
    return amount;
  }

  /** The line through which most of it goes; null if none is known. */
  site() {
    const { sites, site } = this.figures.profile;
    /** @type {Map<Site, number>} */ const sums = new Map();
    this.nodes.forEach((node, i) => sums.set(sites[site[node]], (sums.get(sites[site[node]]) ?? 0) + this.values[i]));
    return [...sums].filter(([{ line }]) => line).sort((a, b) => b[1] - a[1])[0]?.[0] ?? null;
  }

  /**
   * How much of it has a match at this frame or beyond.
   * @param {Matches} matches
   */
  matched({ onPath, below }) {
    return this.nodes.reduce((sum, node, i) => sum + (this.inverted ? onPath[node] * this.values[i] : below[node]), 0);
  }

  /** The frames from the root to this one. */
  ancestry() {
    /** @type {Frame[]} */ const frames = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  /** Names it in the state. The name also holds for another metric or thread. */
  address() {
    return this.ancestry().slice(1).map(({ func }) => func?.id.toString(36)).join('.');
  }

  /**
   * Follows an address as far as it leads.
   * @param {string} address
   */
  find(address) {
    /** @type {Frame} */ let frame = this;
    for (const step of address ? address.split('.') : []) {
      const id = parseInt(step, 36), next = frame.children().find(({ func }) => func?.id === id);
      // A library's internals may have been hidden since the address was made.
      if (!next && !this.figures.profile.functions[id]?.inLibrary) break;
      frame = next ?? frame;
    }
    return frame;
  }
}

/**
 * "file.c:12".
 * @param {Site | null} site
 */
const siteText = site => (site?.line ? `${baseName(site.file)}:${site.line}` : '');

/**
 * The line and the module, as far as they are known.
 * @param {Func | null} func
 * @param {Site | null} site
 */
const whereText = (func, site) => [siteText(site), baseName(func?.module ?? '')].filter(Boolean).join(' \u00b7 ');

/** @param {Frame} frame */
function frameFigures(frame) {
  const { figures } = frame;
  return figures.describe(frame.total) + (frame.func && !frame.inverted ? `, self ${figures.describe(frame.self())}` : '');
}

/**
 * What a tooltip says of a frame.
 * @param {Frame} frame
 */
function frameDetails(frame) {
  const site = frame.site();
  return [
    element('code', {}, frame.func?.full ?? 'All call paths'),
    element('b', {}, frameFigures(frame)),
    site && element('span', {}, `${site.file}:${site.line}`),
    frame.func?.module && element('span', {}, frame.func.module),
  ];
}

/** @param {Func} func */
function showCallers(func) {
  state.set({ view: 'callers', function: func.id, 'callers.zoom': '', 'callees.zoom': '' });
  document.getElementById('chosen-function')?.focus();
}
