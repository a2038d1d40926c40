// The list of topics, and the panels of the chosen one. Users' text enters the page as text nodes only, never as
// markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const topics = new Map(data.topics.map((topic) => [topic.number, topic]));
const foldedWords = data.words.map(fold);
const circles = new Map();
const N_SUGGESTIONS = 6;
let current = data.topics[0];

function fold(word) {
  return word.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim().replace(/\s+/g, "_");
}

function make(tag, attributes, ...children) {
  const isSvg = ["svg", "g", "circle", "text", "title", "polygon", "polyline"].includes(tag);
  const node = isSvg ? document.createElementNS(byId("map").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.addEventListener("click", value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const bar = (share, kind = "") => make("span", { class: `bar ${kind}`, style: `width: ${percent(share)}` });

const topWords = (topic, nWords) =>
  topic.rankings.at(-1).slice(0, nWords).map((place) => topic.words[place][0]).join(" ");
const label = (topic, nWords) => topic.name || topWords(topic, nWords);
const numbered = (number, nWords) => `${number} ${label(topics.get(number), nWords)}`;

function topicRow(topic, figure, barShare, onclick) {
  return make("li", {}, make(
    "button", { class: "topic", "data-topic": topic.number, title: topWords(topic, 10), onclick },
    make("b", {}, topic.number),
    make("span", { class: "clipped", dir: "auto" }, label(topic, 6)),
    make("span", { class: "note" }, figure),
    bar(barShare),
  ));
}

function listTopics(shares) {
  const largest = Math.max(...shares.map(([, share]) => share), 1e-9);
  byId("topics").replaceChildren(...shares.filter(([number]) => topics.has(number)).map(([number, share, digits]) =>
    topicRow(topics.get(number), percent(share, digits), share / largest, (event) => {
      select(number);
      if (event.detail) reveal(); // a click, which unlike an arrow key is done with the list
    })));
  markCurrent();
}

// Only one topic of the list is a stop for Tab; the arrow keys reach the others.
function markCurrent() {
  const buttons = [...byId("topics").querySelectorAll("button")];
  const own = buttons.find((button) => Number(button.dataset.topic) === current.number);
  for (const button of buttons) {
    button.setAttribute("aria-current", button === own);
    button.tabIndex = button === (own ?? buttons[0]) ? 0 : -1;
  }
}

function reveal() {
  const { top, bottom } = byId("name").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight / 2) byId("name").parentNode.scrollIntoView();
}

// For a button that the new topic replaces, which would leave the focus nowhere.
function goTo(number) {
  select(number);
  byId("name").focus({ preventScroll: true });
  reveal();
}

function select(number) {
  current = topics.get(number);
  byId("name").textContent = `Topic ${number}: ${label(current, 3)}`;
  const coherence = current.coherence === null ? "" :
    ` Its top words' coherence is ${current.coherence.toFixed(2)} by NPMI and ${current.c_v.toFixed(2)} by c_v.` +
    " Both depend on the corpus, so compare them only between these topics.";
  const parts = current.parts.length > 1 ? ` It merges the trained topics ${current.parts.join(", ")}.` : "";
  byId("facts").textContent = `${percent(current.share)} of all ${data.units}.${parts}${coherence}`;
  byId("own-name").value = current.name ?? "";
  byId("frex").textContent = current.frex.join(", ");
  document.querySelectorAll(".own-effect").forEach(showOwnEffect);
  markCurrent();
  showWords();
  showNeighbours();
  document.querySelectorAll(".panel").forEach(showPanel);
  const none = make("p", { class: "note" }, "No document has much of this topic.");
  byId("examples").replaceChildren(...(current.examples.length ? current.examples.map(example) : [none]));
}

function showWords() {
  const relevance = Number(byId("relevance").value);
  byId("relevance-value").textContent = relevance.toFixed(1);
  const ranking = current.rankings[Math.round(relevance * (current.rankings.length - 1))];
  const words = ranking.map((place) => current.words[place]);
  const largest = Math.max(...words.flatMap(([, own, overall]) => [own, overall]));
  byId("words").replaceChildren(...words.map(([word, own, overall]) => make("li", {}, make(
    "button", { title: `Find the topics of ${word}`, onclick: () => searchFor(word) },
    make("span", { class: "clipped", dir: "auto" }, word),
    make("span", {}, bar(own / largest, "own"), bar(overall / largest, "overall")),
    make("span", { class: "note" }, percent(own, own < 0.01 ? 2 : 1)),
  ))));
}

function showNeighbours() {
  const near = new Map(current.near);
  for (const [number, circle] of circles) {
    circle.classList.toggle("current", number === current.number);
    circle.classList.toggle("near", near.has(number));
  }
  byId("near").replaceChildren(...current.near.map(([number, likeness]) =>
    topicRow(topics.get(number), `${percent(likeness, 0)} alike`, likeness, () => goTo(number))));
}

function showPanel(list, place) {
  const { kind } = list.dataset, rows = current.panels[place];
  if (kind === "words") {
    list.replaceChildren(...rows.map(([name, words]) => make("li", {}, make("div", {},
      make("span", { class: "clipped", dir: "auto", title: name }, name), make("span", { dir: "auto" }, words)))));
    return;
  }
  const largest = Math.max(...rows.map(([, value]) => Math.abs(value)), 1e-300);
  list.replaceChildren(...rows.map(([name, value]) => {
    const topic = kind === "topics" && topics.get(Number(name));
    const text = kind !== "topics" ? name : `Topic ${name}${topic ? `: ${label(topic, 3)}` : ""}`;
    const size = Math.abs(value) / largest;
    const drawn = kind === "shares" ? bar(size, "own") : bar(size / 2, value < 0 ? "own below" : "own above");
    return make("li", {}, make(
      topic ? "button" : "div",
      topic ? { onclick: () => goTo(topic.number), "aria-current": topic === current } : {},
      make("span", { class: "clipped", dir: "auto", title: text }, text),
      make("span", {}, drawn),
      make("span", { class: "note" }, kind === "shares" ? percent(value) : `${value > 0 ? "+" : ""}${value}`),
    ));
  }));
}

function example({ id, shares, parts }) {
  const describe = (number) => `Topic ${number}${topics.has(number) ? `: ${label(topics.get(number), 2)}` : ""}`;
  const colour = (number) => `mark-${shares.findIndex(([other]) => other === number)}`;
  const chips = shares.map(([number, share]) => make(
    "button", { class: `chip ${colour(number)}`, onclick: () => topics.has(number) && goTo(number) },
    `${describe(number)} · ${percent(share, 0)}`));
  const text = parts.map((part) => typeof part === "string" ? part :
    make("mark", { class: colour(part[1]), title: describe(part[1]) }, part[0]));
  return make("article", {}, make("h4", { dir: "auto" }, `Document ${id}`), ...chips, make("p", { dir: "auto" }, ...text));
}

function searchFor(word) {
  byId("search").value = word;
  search();
  byId("search").focus();
}

function search() {
  const typed = byId("search").value.trim(), query = fold(typed);
  const placesWhere = (test) => foldedWords.flatMap((word, place) => (query && test(word, place) ? [place] : []));
  const [found, ...others] = new Set([
    ...placesWhere((_, place) => data.words[place] === typed),
    ...placesWhere((word) => word === query),
    ...placesWhere((word) => word.startsWith(query)),
    ...placesWhere((word) => word.includes(query)),
  ]);
  const homes = data.homes[found] ?? [];
  const shares = homes.flatMap((number, place) => (place % 2 ? [] : [[number, homes[place + 1] / 100, 0]]));
  for (const [number, circle] of circles) circle.classList.toggle("found", shares.some(([home]) => home === number));
  byId("suggestions").replaceChildren(...others.slice(0, N_SUGGESTIONS).map((place) =>
    make("button", { dir: "auto", onclick: () => searchFor(data.words[place]) }, data.words[place])));
  byId("found").textContent =
    !query ? "All topics, the largest first" :
    found === undefined ? `No topic has “${typed}”. Stop words, and rare or very common ones, are left out.` :
    `Topics with “${data.words[found]}”, by their share of it`;
  listTopics(query ? shares : data.topics.map((topic) => [topic.number, topic.share]));
}

function drawMap() {
  for (const topic of data.topics) {
    const [cx, cy, r] = topic.circle;
    circles.set(topic.number, make(
      "g", { "data-topic": topic.number, onclick: () => select(topic.number) },
      make("title", {}, `Topic ${topic.number}: ${label(topic, 5)}`),
      make("circle", { cx, cy, r }),
      // Browsers enlarge a very small font, so a large one is scaled down.
      make("text", { transform: `translate(${cx} ${cy}) scale(${Math.min(1.2 * r, 0.09) / 15})` }, topic.number),
    ));
  }
  byId("map").append(...circles.values());
}

function moveInList(event) {
  const buttons = [...byId("topics").querySelectorAll("button")];
  const place = buttons.indexOf(document.activeElement);
  const moves = place < 0 ? { ArrowDown: 0, Enter: 0 } :
    { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: buttons.length - 1 };
  if (!buttons[moves[event.key]] || event.isComposing) return;
  event.preventDefault();
  buttons[moves[event.key]].focus();
  buttons[moves[event.key]].click();
}

function rename() {
  current.name = byId("own-name").value.trim() || null;
  byId("name").textContent = `Topic ${current.number}: ${label(current, 3)}`;
  search();
  showOverviews();
}

// A name that a spreadsheet would take for a formula gets an apostrophe, which --names takes away again.
function saveNames() {
  const cell = (name) => `"${(name ?? "").replace(/(^|;)(?=[ "]*[=+\-@＝＋－＠])/g, "$1'").replaceAll('"', '""')}"`;
  const rows = [...topics.values()].sort((a, b) => a.number - b.number).map(({ number, name }) => `${number},${cell(name)}\r\n`);
  const file = new Blob(["\ufefftopic,name\r\n", ...rows], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "names.csv" }).click();
}

byId("own-name").addEventListener("input", rename);
byId("save-names").addEventListener("click", saveNames);
document.querySelectorAll(".overview select").forEach((menu) => menu.addEventListener("change", showOverviews));
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", moveInList);
byId("topics").addEventListener("keydown", moveInList);
byId("relevance").addEventListener("input", showWords);
drawMap();
showOverviews();
search();
select(current.number);
