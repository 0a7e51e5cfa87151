// What the reader has chosen. It lives in the address's fragment, so it survives a reload, Back and
// being sent to someone else. Every part of the page has keys of its own.

const state = {
  values: new URLSearchParams(location.hash.slice(1)),
  /**
   * Draws the page again.
   * @type {() => void}
   */
  onChange: () => {},

  /** @param {string} key */
  fullKey(key) {
    const part = this.values.get('part');
    return part && key !== 'part' && key !== 'theme' ? `${part}.${key}` : key;
  },

  /**
   * '' if the key is not set.
   * @param {string} key
   */
  get(key) {
    return this.values.get(this.fullKey(key)) ?? '';
  },

  /**
   * '' removes a key. A step such as one typed letter replaces the entry in the history.
   * @param {Record<string, string | number>} changes
   */
  set(changes, { replace = false, redraw = true } = {}) {
    const before = this.values.toString();
    for (const [key, value] of Object.entries(changes)) {
      if (value === '') this.values.delete(this.fullKey(key));
      else this.values.set(this.fullKey(key), String(value));
    }
    if (this.values.toString() === before) return;
    try {
      history[replace ? 'replaceState' : 'pushState'](null, '', `#${this.values}`);
    } catch (error) {
      // A sandboxed frame has no history. The page still works, and forgets on a reload.
      if (!(error instanceof DOMException)) throw error;
    }
    if (redraw) this.onChange();
  },
};

addEventListener('popstate', () => {
  state.values = new URLSearchParams(location.hash.slice(1));
  state.onChange();
});
