const MOST_IN_MATRIX = 18, LONGEST_IN_MATRIX = 14, MOST_PAIRS = 200, MOST_WORDS = 50;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const ARROWS = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]};

const byId = id => document.getElementById(id);
// Only all is 100.00%, and only none is 0.00%.
const rounded = share => share > 0 && share < 1 ? Math.min(Math.max(share, 0.0001), 0.9999) : share;
const percent = share => share === null ? "-" : (100 * rounded(share)).toFixed(2) + "%";
const number = count => count.toLocaleString("en");
const sum = numbers => numbers.reduce((total, each) => total + each, 0);
const partsOf = tag => tag.split(/(?<=.)\|(?=.)/);

// Strings among the children become text nodes, so a word is never read as markup.
function element(name, children = [], properties = {}) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// A tag may break only between its parts. Those that the other tag lacks are marked.
function tagText(tag, other = tag) {
  const parts = partsOf(tag), others = partsOf(other);
  const marksParts = parts.length > 1 || others.length > 1;
  return element("bdi", parts.flatMap((part, place) => [
    ...place ? ["|", element("wbr")] : [],
    marksParts && !others.includes(part) ? element("mark", [part]) : part,
  ]));
}

const pairText = ({gold, predicted}, between) =>
  [tagText(gold, predicted), between, tagText(predicted, gold)];

// Most of its words decide a sentence's direction, whatever the first one is. Each word is
// isolated, or the signs of "C++" would change sides within Hebrew.
function sentenceText([, before, word, after]) {
  const words = `${before} ${word} ${after}`.split(" ").filter(each => /\p{L}/u.test(each));
  const dir = 2 * words.filter(each => RIGHT_TO_LEFT.test(each)).length > words.length ? "rtl" : "ltr";
  const isolated = each => /[\p{L}\p{N}]/u.test(each) ? element("bdi", [each]) : each;
  const spaced = text => text.split(" ").flatMap(each => [" ", isolated(each), " "]);
  return element("p", [...spaced(before), element("mark", [isolated(word)]), ...spaced(after)], {dir});
}

// A kind of mistake is a gold tag and a predicted one, for one word or for any.
function showSentences(heading, kinds) {
  const item = kind => mistake => element("li", [
    element("small", [mistake[0] ? `line ${mistake[0]} ` : "", ...kinds.length > 1 ? pairText(kind, " → ") : []]),
    sentenceText(mistake),
  ]);
  byId("chosen").replaceChildren(...heading);
  byId("sentences").replaceChildren(...kinds.flatMap(kind => kind.shown.map(item(kind))));
  byId("sentences").parentElement.scrollTop = 0;
}

function choose(button) {
  const {kinds, word} = button;
  const count = sum(kinds.map(kind => kind.count)), shown = sum(kinds.map(kind => kind.shown.length));
  const whose = word === undefined ? [] : [element("bdi", [`“${word}”`]), ", "];
  const tags = kinds.length > 1 ? ["mistagged"] : pairText(kinds[0], " tagged as ");
  const part = shown < count ? `; ${shown} shown` : "";
  showSentences([...whose, ...tags, `: ${number(count)} in all${part}.`], kinds);
  document.querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", false);
  button.setAttribute("aria-pressed", true);
}

// If showing the sentences takes the button off the screen, they get the focus. Escape goes back.
function link(label, kinds, word, title = `${kinds[0].gold} tagged as ${kinds[0].predicted}`) {
  const button = element("button", label, {title, kinds, word});
  button.onclick = () => {
    choose(button);
    byId("reading").scrollIntoView({block: "nearest"});
    const {top, bottom} = button.getBoundingClientRect(), reading = byId("sentences").parentElement;
    if (top < 0 || bottom > innerHeight) reading.focus({preventScroll: true});
    reading.onkeydown = ({key}) => { if (key === "Escape") button.focus(); };
  };
  return button;
}

// A table is one stop for the Tab key, and the arrow keys move among its buttons.
function fillTable(id, header, rows) {
  const table = byId(id);
  const cell = (name, content) =>
    content instanceof HTMLTableCellElement ? content : element(name, [content].flat());
  const row = (name, contents) => element("tr", contents.map(content => cell(name, content)));
  table.replaceChildren(...rows.length ? [
    element("thead", [row("th", header)]), element("tbody", rows.map(each => row("td", each))),
  ] : []);
  const buttons = [...table.querySelectorAll("button")];
  buttons.forEach((button, place) => button.tabIndex = place ? -1 : 0);
  table.onkeydown = event => {
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const next = nearest(buttons, event.target, ...ARROWS[event.key]);
    next.focus();
  };
}

// The focused button becomes its table's stop, and is brought out from under the sticky headers.
function followFocus({currentTarget: table, target}) {
  table.querySelectorAll("button").forEach(button => button.tabIndex = button === target ? 0 : -1);
  if (!target.matches(":focus-visible")) return;
  const labels = table.querySelector("tbody th")?.offsetWidth ?? 0;
  table.parentElement.style.scrollPadding = `${table.tHead.offsetHeight + 4}px 0 0 ${labels + 4}px`;
  target.scrollIntoView({block: "nearest", inline: "nearest"});
}

function nearest(buttons, from, down, across) {
  if (across) return buttons[buttons.indexOf(from) + across] ?? from;
  const rowOf = button => button.closest("tr").rowIndex, columnOf = button => button.closest("td").cellIndex;
  const rowsAway = button => down * (rowOf(button) - rowOf(from));
  const columnsAway = button => Math.abs(columnOf(button) - columnOf(from));
  const beyond = buttons.filter(button => rowsAway(button) > 0);
  return beyond.sort((a, b) => rowsAway(a) - rowsAway(b) || columnsAway(a) - columnsAway(b))[0] ?? from;
}

function showMatrix(tags, confusions) {
  const largest = confusions[0]?.count;
  const cell = (gold, predicted) => {
    const kind = confusions.find(each => each.gold === gold && each.predicted === predicted);
    if (!kind) return element("td", [], {className: gold === predicted ? "same" : ""});
    const made = element("td", [link([String(kind.count)], [kind])]);
    made.style.background = `rgba(234, 88, 12, ${0.06 + 0.74 * Math.sqrt(kind.count / largest)})`;
    return made;
  };
  const label = tag => element("th", [element("span", [tag])]);
  fillTable("matrix", ["", ...tags.map(label)],
    tags.map(gold => [label(gold), ...tags.map(predicted => cell(gold, predicted))]));
}

// A search is the parts that a tag must all have, or one whole tag in quotes. What is no part of
// any tag may be a piece of one.
function tagMatcher(typed, tags) {
  if (/^".+"$/.test(typed)) return tag => tag === typed.slice(1, -1);
  const search = typed.toLowerCase(), terms = search.split(/[\s|]+/).filter(Boolean);
  const known = new Set(tags.flatMap(tag => partsOf(tag.toLowerCase())));
  const fits = (term, part) => known.has(term) ? part === term : part.includes(term);
  if (known.has(search)) return tag => partsOf(tag.toLowerCase()).includes(search);
  return tag => terms.every(term => partsOf(tag.toLowerCase()).some(part => fits(term, part)));
}

// A word that is typed in full is found in any case, and is not also taken for a piece of a tag.
function showFound(data) {
  const typed = byId("filter").value.trim(), tags = data.tags.map(({tag}) => tag);
  const folded = word => word.toLowerCase().replaceAll("i\u0307", "i").normalize(); // İ leaves a dot
  const search = typed.toLowerCase(), sought = folded(typed), isWord = word => folded(word) === sought;
  const namesTag = tags.some(tag => partsOf(tag.toLowerCase()).includes(search));
  const namesWord = data.words.some(({word}) => isWord(word)) || data.disputes.some(each => isWord(each.mistake[2]));
  const isTag = namesWord && !namesTag ? () => false : tagMatcher(typed, tags);
  const hasTag = kind => isTag(kind.gold) || isTag(kind.predicted);

  const confusions = data.confusions.filter(hasTag);
  showConfusions(confusions, typed ? [] : tags);
  fillTable("tags", ["tag", "precision", "recall", "F1", "gold"],
    data.tags.filter(({tag}) => isTag(tag)).map(score => scoreRow(score, data)));
  showWords(data.words.map(({word, kinds}) => ({word, kinds: isWord(word) ? kinds : kinds.filter(hasTag)})), data);
  showDisputes(data.disputes, each => hasTag(each) || isWord(each.mistake[2]));
  for (const id of ["pairs", "tags"]) byId(id).closest("section").hidden = Boolean(typed) && !byId(id).rows.length;
  for (const id of ["pairs", "tags", "words", "disputes"]) byId(id).parentElement.scrollTop = 0;

  const buttons = [...document.querySelectorAll("#matrix button, #pairs button")];
  const first = buttons.find(button => button.kinds[0] === confusions[0]) ?? byId("words").querySelector("button");
  if (first) choose(first);
  else showSentences([typed ? "No mistake has such a word or tag." : "There are no mistakes."], []);
}

// Few short tags make a matrix. Many or long ones, and what a search finds, make a list.
function showConfusions(found, tags) {
  const isMatrix = tags.length && tags.length <= MOST_IN_MATRIX && tags.every(tag => tag.length <= LONGEST_IN_MATRIX);
  showMatrix(isMatrix ? tags : [], found);
  fillTable("pairs", ["gold → predicted", "mistakes"], (isMatrix ? [] : found.slice(0, MOST_PAIRS))
    .map(kind => [link(pairText(kind, " → "), [kind]), number(kind.count)]));
  const rest = found.length > MOST_PAIRS ? `The commonest ${MOST_PAIRS} of ${number(found.length)}. ` : "";
  byId("extent").textContent = !found.length ? "" : isMatrix ?
    "Rows are gold tags and columns predicted ones. Choose a cell to see its sentences." :
    `${rest}Choose one to see its sentences.`;
}

function showWords(words, data) {
  const found = words.map(each => ({...each, count: sum(each.kinds.map(kind => kind.count))}))
    .filter(({count}) => count).sort((a, b) => b.count - a.count);
  fillTable("words", ["word", "mistakes", "gold → predicted"], found.slice(0, MOST_WORDS).map(({word, count, kinds}) => [
    link([element("bdi", [word])], kinds, word, "All of this word's mistakes"), number(count),
    kinds.map(kind => link([...pairText(kind, " → "), ` (${kind.count})`], [kind], word)),
  ]));
  const kept = data.words.length;
  byId("wordsFound").textContent =
    (found.length > MOST_WORDS ? `The worst ${MOST_WORDS} of ${number(found.length)}. ` : "") +
    (kept < data.mistakenWords ? `The page holds ${number(kept)} of the ${number(data.mistakenWords)} mistagged words.` : "");
}

function showDisputes(disputes, isFound) {
  const rows = disputes.map((each, place) => isFound(each) && [
    String(place + 1), element("bdi", [each.file]), String(each.mistake[0]),
    pairText(each, " → "), percent(each.confidence), sentenceText(each.mistake),
  ]).filter(Boolean);
  fillTable("disputes", ["no.", "file", "line", "gold → predicted", "confidence", "sentence"], rows);
  byId("disputesFound").textContent = rows.length < disputes.length ? `The search finds ${rows.length} of ${disputes.length}.` : "";
}

function scoreRow({tag, precision, recall, f1, gold, predicted}, data) {
  const onclick = () => {
    byId("filter").value = `"${tag}"`;
    showFound(data);
    byId("filter").focus();
  };
  const shares = [predicted ? precision : null, gold ? recall : null, f1].map(percent);
  return [element("button", [tagText(tag)], {onclick}), ...shares, number(gold)];
}

function showReport(data) {
  const figure = (name, share, detail) =>
    element("div", [name, element("b", [percent(share)]), element("small", [detail])]);
  byId("title").textContent = data.title;
  byId("summary").append(...data.summary.map(([name, share, right, total]) => figure(
    name === "words" ? "accuracy" : `accuracy on ${name}`, share, `${number(right)} of ${number(total)}`)));
  if (data.spans) {
    const {precision, recall, f1} = data.spans;
    byId("summary").append(figure("span F1", f1, `precision ${percent(precision)}, recall ${percent(recall)}`));
  }
  byId("disputed").hidden = !data.disputes.length;
  for (const table of document.querySelectorAll("table")) table.addEventListener("focusin", followFocus);
  byId("filter").oninput = () => showFound(data);
  showFound(data);
}
