const MOST_IN_MATRIX = 18, LONGEST_IN_MATRIX = 14, MOST_PAIRS = 200;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const ARROWS = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]};

const byId = id => document.getElementById(id);
const percent = share => share === null ? "-" : (100 * share).toFixed(2) + "%";
const number = count => count.toLocaleString("en");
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

// Most of its words decide a sentence's direction, whatever the first one is.
function sentenceItem([line, before, word, after], note = []) {
  const words = `${before} ${word} ${after}`.split(" ").filter(each => /\p{L}/u.test(each));
  const dir = 2 * words.filter(each => RIGHT_TO_LEFT.test(each)).length > words.length ? "rtl" : "ltr";
  return element("li", [
    element("small", [line ? `line ${line} ` : "", ...note]),
    element("p", [before + " ", element("mark", [word]), " " + after], {dir}),
  ]);
}

function showSentences(heading, mistakes) {
  byId("chosen").replaceChildren(...heading);
  byId("sentences").replaceChildren(...mistakes.map(mistake => sentenceItem(mistake)));
  byId("sentences").parentElement.scrollTop = 0;
}

// A kind of mistake is a gold tag and a predicted one, for one word or for any.
function choose(button) {
  const {kind, word} = button, {count, shown} = kind;
  const whose = word === undefined ? [] : [element("bdi", [`“${word}”`]), ", "];
  const part = shown.length < count ? `; ${shown.length} shown` : "";
  const total = `: ${number(count)} in all${part}.`;
  showSentences([...whose, ...pairText(kind, " tagged as "), total], shown);
  document.querySelector("[aria-pressed=true]")?.setAttribute("aria-pressed", false);
  button.setAttribute("aria-pressed", true);
}

function link(label, kind, word) {
  const title = `${kind.gold} tagged as ${kind.predicted}`;
  const button = element("button", label, {title, kind, word});
  button.onclick = () => {
    choose(button);
    byId("reading").scrollIntoView({block: "nearest"});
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
  const makeStop = stop => buttons.forEach(button => button.tabIndex = button === stop ? 0 : -1);
  makeStop(buttons[0]);
  table.onkeydown = event => {
    if (!Object.hasOwn(ARROWS, event.key)) return;
    event.preventDefault();
    const next = nearest(buttons, event.target, ...ARROWS[event.key]);
    makeStop(next);
    next.focus();
  };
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
    const made = element("td", [link([String(kind.count)], kind)]);
    made.style.background = `rgba(234, 88, 12, ${0.06 + 0.74 * Math.sqrt(kind.count / largest)})`;
    return made;
  };
  const label = tag => element("th", [element("span", [tag])]);
  fillTable("matrix", ["", ...tags.map(label)],
    tags.map(gold => [label(gold), ...tags.map(predicted => cell(gold, predicted))]));
}

// A search is one tag, or else parts that a tag must all have. A part of no tag may be a beginning.
function matcher(typed, tags) {
  const search = typed.trim().toLowerCase(), lowered = tags.map(tag => tag.toLowerCase());
  if (tags.includes(typed.trim())) return tag => tag === typed.trim();
  if (lowered.includes(search)) return tag => tag.toLowerCase() === search;
  const known = new Set(lowered.flatMap(partsOf)), terms = search.split(/[\s|]+/).filter(Boolean);
  const fits = (term, part) => known.has(term) ? part === term : part.includes(term);
  return tag => terms.every(term => partsOf(tag.toLowerCase()).some(part => fits(term, part)));
}

// Few short tags make a matrix. Many or long ones, and what a search finds, make a list.
function showFound(data) {
  const typed = byId("filter").value, tags = data.tags.map(({tag}) => tag);
  const matches = matcher(typed, tags);
  const found = data.confusions.filter(each => matches(each.gold) || matches(each.predicted));
  const isMatrix = !typed.trim() && tags.length <= MOST_IN_MATRIX &&
    tags.every(tag => tag.length <= LONGEST_IN_MATRIX);
  showMatrix(isMatrix ? tags : [], found);
  fillTable("pairs", ["gold → predicted", "mistakes"], (isMatrix ? [] : found.slice(0, MOST_PAIRS))
    .map(kind => [link(pairText(kind, " → "), kind), number(kind.count)]));
  fillTable("tags", ["tag", "precision", "recall", "F1", "gold"],
    data.tags.filter(({tag}) => matches(tag)).map(score => scoreRow(score, data)));
  for (const id of ["pairs", "tags"]) byId(id).parentElement.scrollTop = 0;

  const rest = found.length > MOST_PAIRS ? `The commonest ${MOST_PAIRS} of ${number(found.length)}. ` : "";
  byId("extent").textContent = !found.length ? "" : isMatrix ?
    "Rows are gold tags and columns predicted ones. Choose a cell to see its sentences." :
    `${rest}Choose one to see its sentences.`;
  const buttons = [...document.querySelectorAll("#matrix button, #pairs button")];
  if (found.length) choose(buttons.find(button => button.kind === found[0]));
  else showSentences([typed.trim() ? "No mistake has such a tag." : "There are no mistakes."], []);
}

function scoreRow({tag, precision, recall, f1, gold}, data) {
  const onclick = () => {
    byId("filter").value = tag;
    showFound(data);
    byId("filter").focus();
  };
  const shares = [precision, recall, f1].map(percent);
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
  fillTable("words", ["word", "mistakes", "gold → predicted"], data.words.map(({word, count, kinds}) => [
    element("bdi", [word]), number(count),
    kinds.map(kind => link([...pairText(kind, " → "), ` (${kind.count})`], kind, word)),
  ]));
  byId("disputed").hidden = !data.disputes.length;
  byId("disputes").append(...data.disputes.map(each =>
    sentenceItem(each.mistake, [...pairText(each, " → "), `, ${percent(each.confidence)}`])));
  byId("filter").oninput = () => showFound(data);
  showFound(data);
}
