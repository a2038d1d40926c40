// The panels that compare all topics: the covariates' effects, and the tree.

const MOST_SMALL_CURVES = 60;
const TREE_ROW = 24;

const points = (share) => `${share > 0 ? "+" : ""}${Number((100 * share).toPrecision(2))}`.replace("-", "−");
const interval = ([estimate, low, high]) =>
  `${points(estimate)} (${low === null ? "no interval" : `${points(low)} to ${points(high)}`})`;

// Each row is [text, [estimate, low, high], its topic's number or undefined].
function forest(rows) {
  const reach = Math.max(...rows.flatMap(([, ends]) => ends.map(Math.abs)), 1e-12);
  const at = (share) => 0.5 + share / reach / 2;
  return rows.map(([text, ends, number]) => {
    const [estimate, low, high] = ends;
    const side = low > 0 ? "more" : high !== null && high < 0 ? "less" : "";
    const line = low === null ? "" :
      make("i", { class: "line", style: `left: ${percent(at(low))}; width: ${percent(at(high) - at(low))}` });
    return make("li", {}, make(
      number === undefined ? "div" : "button",
      number === undefined ? {} : { "data-topic": number, onclick: () => goTo(number) },
      make("span", { class: "clipped", dir: "auto", title: text }, text),
      make("span", { class: `range ${side}` }, line, make("i", { class: "dot", style: `left: ${percent(at(estimate))}` })),
      make("span", { class: "note" }, interval(ends)),
    ));
  });
}

// The plot stretches to its box, so its texts are placed around it and not in it.
function curve(effect, rows, isSmall) {
  const peak = Math.max(...rows.map(([estimate]) => estimate), 1e-4);
  const ceiling = Math.min(Math.max(...rows.map(([, , high]) => high), peak), 2 * peak);
  const power = 10 ** Math.floor(Math.log10(ceiling));
  const top = power * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= ceiling * 0.999);
  const trace = (end) => rows.flatMap((ends, place) =>
    ends[end] === null ? [] : [`${100 * effect.places[place]},${100 - (100 * ends[end]) / top}`]);
  const ticks = isSmall ? effect.ticks.filter((_, place) => place % 2 === 0) : effect.ticks;
  return make("span", { class: "curve" },
    make("span", { class: "note top" }, `${Number((100 * top).toPrecision(2))}%`),
    make("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `Its share by ${effect.name}` },
      make("polygon", { points: [...trace(1), ...trace(2).reverse()].join(" ") }),
      make("polyline", { points: trace(0).join(" ") })),
    make("span", { class: "ticks" }, ...ticks.map(([place, text]) =>
      make("span", { class: "note", style: `left: ${percent(place)}; translate: -${place < 0.1 ? 0 : place > 0.9 ? 100 : 50}%` }, text))));
}

function showOverview(section, place) {
  const effect = data.effects[place], list = section.querySelector("ol");
  if (effect.kind === "curve") {
    const byTopic = new Map(effect.topics);
    const centre = (rows) => rows.reduce((sum, [share], n) => sum + share * effect.places[n], 0) /
      (rows.reduce((sum, [share]) => sum + share, 0) || 1);
    const numbers = data.topics.map((topic) => topic.number).filter((number) => byTopic.has(number));
    const earliestFirst = numbers.slice(0, MOST_SMALL_CURVES).sort((a, b) => centre(byTopic.get(a)) - centre(byTopic.get(b)));
    list.replaceChildren(...earliestFirst.map((number) => make("li", {}, make(
      "button", { "data-topic": number, title: numbered(number, 10), onclick: () => goTo(number) },
      make("span", { class: "clipped", dir: "auto" }, numbered(number, 3)), curve(effect, byTopic.get(number), true)))));
    return;
  }
  const chosen = Number(section.querySelector("select")?.value ?? 0);
  const rows = effect.topics.map(([number, ends]) => [numbered(number, 4), ends[chosen], number]);
  list.replaceChildren(...forest(rows.filter(([, ends]) => ends[0] !== null).sort((a, b) => b[1][0] - a[1][0])));
}

function showOwnEffect(holder, place) {
  const effect = data.effects[place], rows = new Map(effect.topics).get(current.number);
  holder.replaceChildren(...(!rows ? [] : effect.kind === "curve" ? [curve(effect, rows, false)] :
    [make("ol", { class: "forest" }, ...forest(rows.map((ends, n) => [effect.kind === "slope" ? "One unit" : effect.values[n], ends])))]));
}

// A join is [its upper branch, its lower one, its height]. Numbers past the topics' are earlier joins.
function drawTree() {
  const { leaves, joins } = data.tree, tallest = Math.max(...joins.map(([, , height]) => height), 1e-9);
  const nodes = data.topics.map((_, place) => [100, TREE_ROW * (leaves.indexOf(place) + 0.5)]);
  const lines = joins.map(([upper, lower, height]) => {
    const [[x1, y1], [x2, y2]] = [nodes[upper], nodes[lower]], x = 99 - (98 * height) / tallest;
    nodes.push([x, (y1 + y2) / 2]);
    return make("polyline", { points: `${x1},${y1} ${x},${y1} ${x},${y2} ${x2},${y2}` });
  });
  const size = { viewBox: `0 0 100 ${TREE_ROW * leaves.length}`, height: TREE_ROW * leaves.length };
  byId("tree").replaceChildren(
    make("svg", { ...size, preserveAspectRatio: "none", "aria-hidden": true }, ...lines),
    make("ol", {}, ...leaves.map((place) => data.topics[place].number).map((number) => make("li", {}, make(
      "button", { class: "clipped", dir: "auto", tabindex: -1, "data-topic": number, onclick: () => goTo(number) },
      numbered(number, 8))))));
}

function showOverviews() {
  document.querySelectorAll(".overview section").forEach(showOverview);
  drawTree();
}
