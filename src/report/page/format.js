// Numbers as people read them.

const MINUS = '\u2212';

/** @param {number} value */
const count = value => Math.round(value).toLocaleString('en-US');

/**
 * "1 page", "2 pages".
 * @param {number} value
 * @param {string} noun
 */
const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

/** @param {number} part @param {number} whole */
const share = (part, whole) => (whole ? part / whole : 0);

/** @param {number} fraction */
const percent = fraction => (fraction > 0 && fraction < 0.00005 ? '<0.01%' : `${(100 * fraction).toFixed(2)}%`);

/**
 * The unit is chosen after rounding, so that 1,048,575 bytes are not "1024 KiB".
 * @param {number} value @param {number} step @param {string[]} units
 */
function scaled(value, step, units) {
  let power = 0;
  for (; Math.round(value) >= step && power < units.length - 1; power++) value /= step;
  return `${value.toFixed(power && value < 99.95 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} value */
const bytes = value => scaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  if (nanoseconds === 0) return '0 s';
  return nanoseconds >= 0.9995e9 && nanoseconds < 9.995e9 ? `${(nanoseconds / 1e9).toFixed(2)} s`
    : scaled(nanoseconds, 1000, ['ns', '\u00b5s', 'ms', 's']);
}

/** @param {number} value */
const large = value => (value < 1e9 ? count(value) : scaled(value / 1e6, 1000, ['M', 'G', 'T', 'P', 'E']));

/** @param {string} unit @returns {Format} */
const formatter = unit => (unit === 'bytes' ? bytes : unit === 'nanoseconds' ? duration : large);

/**
 * A value that rounds to zero has no sign.
 * @param {number} value
 * @param {Format} format
 */
function signed(value, format) {
  const text = format(Math.abs(value));
  return /[1-9]/.test(text) ? (value < 0 ? MINUS : '+') + text : text;
}

/** @param {number} before @param {number} after */
function relativeChange(before, after) {
  if (before === 0) return after ? 'new' : '';
  if (after >= 10 * before) return `${count(after / before)}\u00d7`;
  return signed(100 * (after / before - 1), value => `${value.toFixed(1)}%`);
}

/** @param {string} path */
const baseName = path => path.slice(path.lastIndexOf('/') + 1);

/**
 * Round values from `low` to `high`, for an axis. There are at most `most` steps between them.
 * @param {number} low @param {number} high @param {number} most
 */
function axisTicks(low, high, most, base = 10) {
  const least = (high - low) / most;
  if (!(least > 0)) return [low];
  const power = base ** Math.floor(Math.log(least) / Math.log(base));
  const step = power * ((base === 10 ? [1, 2, 5] : [1]).find(factor => factor * power >= least) ?? base);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
