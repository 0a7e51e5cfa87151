// One metric on one tree, summed by function, by line and by call path. Every view reads these sums,
// so the views agree.

/** In a difference, `before` is A's figure and `value` is B's. Otherwise `before` is 0. */
class Amount {
  constructor() {
    this.before = 0;
    this.value = 0;
  }

  get size() { return this.before + this.value; }
  get change() { return this.value - this.before; }
}

class Figures {
  /** @param {Profile} profile @param {Shape} shape @param {Float64Array} values Each node's own. @param {Format} format */
  constructor(profile, shape, values, format) {
    this.profile = profile;
    this.shape = shape;
    this.format = format;
    this.isDifference = profile.isDifference;
    /** What the call paths that end at each shown node hold. */
    this.ending = new Float64Array(values.length);
    /** The same, but a call into a hidden library counts for its caller. */
    this.self = new Float64Array(values.length);
    this.whole = new Amount();
    for (let node = 0; node < values.length; node++) {
      if (values[node] === 0) continue;
      this.ending[shape.shownAs[node]] += values[node];
      this.self[shape.owner[node]] += values[node];
      this.add(this.whole, node, values[node]);
    }
    this.total = this.sumUpwards(this.ending.slice());
    /** @type {FunctionRow[] | null} */ this.functionRows = null;
    /** @type {PathRow[] | null} */ this.pathRows = null;
  }

  /** @param {Amount} amount @param {number} node @param {number} value */
  add(amount, node, value) {
    if (node < this.profile.firstOfB) amount.before += value;
    else amount.value += value;
  }

  /**
   * Adds each node's value to its callers', in place.
   * @param {Float64Array} values
   */
  sumUpwards(values) {
    const { caller } = this.shape;
    for (let node = values.length - 1; node >= 0; node--) if (values[node] && caller[node] >= 0) values[caller[node]] += values[node];
    return values;
  }

  /** A function's `site` is its line with the largest total. */
  functions() {
    if (this.functionRows) return this.functionRows;
    const { functions, sites, func, site } = this.profile;
    /** @type {FunctionRow[]} */
    const rows = functions.map(one => ({ func: one, self: new Amount(), total: new Amount(), site: null }));
    const ofSite = new Float64Array(sites.length), largest = new Float64Array(functions.length);
    for (let node = 0; node < func.length; node++) {
      if (this.total[node] === 0) continue;
      this.add(rows[func[node]].self, node, this.self[node]);
      if (this.shape.isOutermost[node]) this.add(rows[func[node]].total, node, this.total[node]);
      ofSite[site[node]] += this.total[node];
    }
    sites.forEach((one, i) => {
      if (!one.line || ofSite[i] <= largest[one.func.id]) return;
      largest[one.func.id] = ofSite[i];
      rows[one.func.id].site = one;
    });
    this.functionRows = rows.filter(row => row.total.size).sort((a, b) => Math.abs(b.total.change) - Math.abs(a.total.change));
    return this.functionRows;
  }

  /**
   * The lines of one function, or of all. `total` leaves out what recursive calls add.
   * @param {Func | null} only
   */
  lines(only) {
    const { sites, site, func } = this.profile;
    /** @type {LineRow[]} */ const bySite = [];
    for (let node = 0; node < func.length; node++) {
      if (this.total[node] === 0 || (only && func[node] !== only.id)) continue;
      const row = bySite[site[node]] ?? (bySite[site[node]] = { site: sites[site[node]], self: new Amount(), total: new Amount() });
      this.add(row.self, node, this.self[node]);
      if (this.shape.isOutermost[node]) this.add(row.total, node, this.total[node]);
    }
    return bySite.filter(Boolean);
  }

  /** Every call path that holds something. Lines move between builds, so a difference ignores them. */
  paths() {
    if (this.pathRows) return this.pathRows;
    const { func, functions } = this.profile;
    /** @type {Map<number, number>} */ const idsByStep = new Map();
    /** @type {Map<number, PathRow>} */ const rows = new Map();
    const ids = new Int32Array(func.length);
    for (let node = 0; node < func.length; node++) {
      if (this.total[node] === 0) continue;
      ids[node] = node;
      if (this.isDifference) {
        const above = this.shape.caller[node], step = (above < 0 ? 0 : ids[above] + 1) * functions.length + func[node];
        ids[node] = idsByStep.get(step) ?? node;
        idsByStep.set(step, ids[node]);
      }
      if (this.ending[node] === 0) continue;
      const row = rows.get(ids[node]) ?? { node, amount: new Amount() };
      row.node = node;
      this.add(row.amount, node, this.ending[node]);
      rows.set(ids[node], row);
    }
    this.pathRows = [...rows.values()];
    return this.pathRows;
  }

  /**
   * The sites of the call path that ends at a node, innermost first.
   * @param {number} node
   */
  path(node) {
    const sites = [];
    for (; node >= 0; node = this.shape.caller[node]) sites.push(this.profile.sites[this.profile.site[node]]);
    return sites;
  }

  /**
   * What the call paths through a matching function hold. Each path counts once.
   * @param {(name: string) => boolean} test
   * @returns {Matches}
   */
  search(test) {
    const { functions, func } = this.profile, { caller } = this.shape;
    const ofFunction = functions.map(({ name, full }) => test(full) || (name !== full && test(name)));
    const onPath = new Uint8Array(func.length), below = new Float64Array(func.length), amount = new Amount();
    for (let node = 0; node < func.length; node++) {
      if (this.total[node] === 0) continue;
      const isInside = caller[node] >= 0 && onPath[caller[node]];
      onPath[node] = Number(isInside || ofFunction[func[node]]);
      if (ofFunction[func[node]] && !isInside) this.add(amount, node, this.total[node]);
    }
    for (let node = func.length - 1; node >= 0; node--) {
      if (ofFunction[func[node]]) below[node] = this.total[node];
      if (below[node] && caller[node] >= 0) below[caller[node]] += below[node];
    }
    return { ofFunction, onPath, below, amount };
  }

  /**
   * "12.5 MiB (3.20%)", or the change.
   * @param {Amount} amount
   */
  describe(amount) {
    const { format } = this;
    return this.isDifference ? `${signed(amount.change, format)} (${format(amount.before)} \u2192 ${format(amount.value)})`
      : `${format(amount.value)} (${percent(share(amount.value, this.whole.value))})`;
  }
}
