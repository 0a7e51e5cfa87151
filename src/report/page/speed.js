// The measured speed-up, and the runs that it comes from.

/** @param {number} ratio */
const times = ratio => `${ratio.toFixed(3)}\u00d7`;

/** @param {number} value */
const seconds = value => (value < 0.9995 ? `${(1000 * value).toPrecision(3)} ms` : `${value.toFixed(2)} s`);

/** @param {{ ratio: number, low: number | null, high: number | null } | undefined} speed @returns {Card} */
function speedCard(speed, measure = 'CPU time') {
  if (!speed) return { title: 'Speed-up', figure: 'not measured' };
  const figure = times(speed.ratio), title = `Speed-up in ${measure}`;
  if (speed.low === null || speed.high === null) return { title, figure, remark: 'one pair of runs gives no interval' };
  const tone = speed.low > 1 ? 'good' : speed.high < 1 ? 'bad' : '';
  return { title: tone ? title : 'Speed-up: within the noise', figure, tone, remark: `95% interval ${times(speed.low)} to ${times(speed.high)}` };
}

/**
 * A dot for each run and a bar for the median, on one axis of CPU time.
 * @param {Speed} speed
 */
function runChart({ original, tuned, ratio }) {
  const all = [...original.runs, ...tuned.runs].sort((a, b) => a - b);
  const margin = (all[all.length - 1] - all[0] || all[0]) / 10, low = Math.max(0, all[0] - margin), high = all[all.length - 1] + margin;
  const place = (/** @type {number} */ value) => share(value - low, high - low);
  /** @type {(kind: string, value: number) => Element} */
  const mark = (kind, value) => element('i', { class: kind, title: seconds(value), style: `left:${100 * place(value)}%` });
  /** @type {(kind: string, title: string, runs: Runs) => Element} */
  const row = (kind, title, { runs, median }) => element('div', { class: `runs ${kind}` },
    element('span', {}, `${title}: median ${seconds(median)}`),
    fill(element('div', { role: 'img', 'aria-label': `${counted(runs.length, 'run')} from ${seconds(Math.min(...runs))} to ${seconds(Math.max(...runs))}` }),
      {}, [...runs.map(run => mark('run', run)), mark('median', median)]));
  const [scale, unit] = high < 1 ? [1000, 'ms'] : [1, 's'];
  const ticks = axisTicks(low, high, tickRoom()), digits = Math.max(0, -Math.floor(Math.log10(scale * (ticks[1] - ticks[0] || high)) + 1e-6));

  const pairs = original.runs.length, ofMedians = original.median / tuned.median;
  return element('div', {},
    element('div', { class: 'panel' }, row('original', 'Original', original), row('tuned', 'Tuned', tuned),
      axis('level', ticks.map(tick => [place(tick), `${(scale * tick).toFixed(digits)} ${unit}`]))),
    note(`CPU time of ${counted(pairs, 'pair')} of runs. `,
      pairs > 1 && `The speed-up, ${times(ratio)}, is the geometric mean of the pairs\u2019 ratios` +
      `${pairs >= 5 ? ', without the highest and lowest fifth' : ''}. ` +
      `Comparing neighbouring runs cancels slow changes in the machine, so it can differ from the ratio of the medians, ${times(ofMedians)}.`));
}
