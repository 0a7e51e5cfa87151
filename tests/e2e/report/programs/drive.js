// Appended to a page, it uses the page as a reader would and logs what it sees.
const all = selector => [...document.querySelectorAll(selector)];
const log = (label, value) => console.log(`seen ${label}: ${value}`);
const rowText = row => [...row.cells].map(cell => cell.textContent).join('|');
const lastTable = () => all('table').pop();
const firstRow = () => rowText(lastTable().tBodies[0].rows[0]);
const press = text => all('button').findLast(button => button.textContent === text).click();
const frame = name => all('.flame div').find(box => box.title === name);

function search(text) {
  const box = all('input').pop();
  box.value = text;
  box.dispatchEvent(new Event('input'));
}

function chooseMetric(title) {
  const chooser = document.querySelector('select');
  chooser.value = title;
  chooser.dispatchEvent(new Event('change'));
}
