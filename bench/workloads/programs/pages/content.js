// Seeded content for the pages, and a checksum of where layout put things.
let state = [...document.title].reduce((sum, letter) => sum * 31 + letter.charCodeAt(0) | 0, 7);
const random = limit => ((state = Math.imul(state, 1664525) + 1013904223 | 0) >>> 8) % limit;
const pick = items => items[random(items.length)];
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const SYLLABLES = 'an ber co del en fi gra ho in ka lo mu né or pra qui ro sta tü ver'.split(' ');
const word = () => times(1 + random(3), () => pick(SYLLABLES)).join('');
const words = count => times(count, word).join(' ');
const colour = () => `hsl(${random(360)} ${40 + random(50)}% ${35 + random(50)}%)`;

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

let geometry = 0;
function measure(selector) {
  for (const found of document.querySelectorAll(selector)) {
    const box = found.getBoundingClientRect();
    geometry = Math.imul(geometry, 31) + Math.round(box.x + 3 * box.y + 5 * box.width + 7 * box.height) >>> 0;
  }
  document.body.dataset.geometry = geometry;
}
