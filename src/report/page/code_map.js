// Pictures of where the code that ran lies in a binary, before and after optimizing.

/** @param {TuningPart} part @param {string} title @param {CodePicture} picture @param {number} hottest */
function codePicture(part, title, { cells, pages }, hottest) {
  const { columns, rows, cell_size: cellSize } = part.map;
  const caption = `${title}: spread over ${counted(pages, 'page')} of 4 KiB`;
  const canvas = element('canvas', { width: columns, height: rows, role: 'img', 'aria-label': caption, mouseleave: () => tooltip.hide() });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  /** @type {Map<number, number>} */ const cellsByIndex = new Map();
  for (let at = 0; at < cells.length; at += 3) {
    const index = cells[at], level = Math.log1p(cells[at + 1]) / Math.log1p(hottest);
    cellsByIndex.set(index, at);
    pen.fillStyle = `hsl(${48 - 48 * level} 92% ${58 - 12 * level}% / ${0.25 + 0.75 * level})`;
    pen.fillRect(index % columns, Math.floor(index / columns), 1, 1);
  }
  canvas.addEventListener('mousemove', event => {
    const scale = columns / canvas.clientWidth;
    const at = cellsByIndex.get(Math.floor(event.offsetY * scale) * columns + Math.floor(event.offsetX * scale));
    if (at === undefined) {
      tooltip.hide();
      return;
    }
    const name = part.functions[cells[at + 2]]?.[0];
    tooltip.show(event, [element('b', {}, `${percent(share(cells[at + 1], part.instructions))} of the instructions ran in these ${bytes(cellSize)}`),
      name && element('span', {}, 'most of them in ', element('code', {}, briefName(name)))]);
  });
  return element('figure', {}, element('figcaption', {}, caption), canvas);
}

/** @param {TuningPart} part */
function codeMaps(part) {
  const { before, after, cell_size: cellSize } = part.map;
  const hottest = [...before.cells, ...after.cells].reduce((most, value, i) => (i % 3 === 1 ? Math.max(most, value) : most), 1);
  return element('div', {},
    element('h2', {}, 'Where the hot code lies'),
    note(`The functions that ran, in address order. A square is ${bytes(cellSize)}, and the redder it is, the more instructions ran there. ` +
      'The optimized copies come after the original code, which stays in place.'),
    element('div', { class: 'pair' }, codePicture(part, 'Before', before, hottest), codePicture(part, 'After', after, hottest)));
}
