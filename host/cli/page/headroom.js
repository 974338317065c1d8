// What is nearest its limit, when it gets there, and what Weir is doing about it.

/** @import { Headroom } from "./api.js" */
/** @import { History } from "./history.js" */
import { element, quoted, show, table } from "./dom.js";
import { plot } from "./plot.js";

const CARDS = 9;
const ROWS = 50;

/** @param {Headroom | undefined} worst */
export function showSummary(worst) {
  if (!worst) return show("summary", element("p", "summary unknown", "Nothing is being watched."));
  const fullness = worst.words.share === null ? worst.words.usage : `${worst.words.share} of its limit`;
  /** @type {(question: string, ...answer: Node[]) => Node} */
  const answer = (question, ...parts) => element("div", "", element("dt", "", question), ...parts);
  const summary = element(
    "dl",
    `summary ${worst.health}`,
    answer("Nearest its limit", element("dd", "lead toned", `${worst.kind}: ${fullness}`), element("dd", "", worst.name)),
    answer("When it gets there", element("dd", "lead", worst.words.forecast), element("dd", "", worst.words.usage)),
    answer("What Weir is doing", element("dd", "lead", ...quoted(worst.action))),
  );
  show("summary", summary);
  show("announcement", `${worst.kind} ${worst.name}: ${worst.health}`);
}

/**
 * @param {Headroom[]} headroom The most urgent first.
 * @param {History} history
 */
export function showHeadroom(headroom, history) {
  show("headroom", ...headroom.slice(0, CARDS).map((item) => card(item, history)));
  const rows = headroom.slice(CARDS, CARDS + ROWS).map(row);
  const unlisted = headroom.length - CARDS - ROWS;
  show(
    "more-headroom",
    ...(rows.length > 0 ? [table(["What", "Health", "In use", "Limit met", "Weir"], rows)] : []),
    ...(unlisted > 0 ? [element("p", "quiet", `${unlisted} more are less urgent.`)] : []),
  );
}

/**
 * @param {Headroom} item
 * @param {History} history
 */
function card(item, history) {
  const figure = element("span", "share", item.words.share ?? "–");
  figure.title = "of its limit";
  return element(
    "article",
    `card ${item.health}`,
    element("div", "row", element("h3", "", ...title(item)), badge(item)),
    element("div", "row", figure, element("span", "quiet", item.words.usage)),
    element("p", "", element("span", "quiet", "Limit: "), item.words.forecast),
    element("p", "", element("span", "quiet", "Weir: "), ...quoted(item.action)),
    plot(item, history.points(item)),
  );
}

/** @param {Headroom} item */
function row(item) {
  const action = element("span", "prose", ...quoted(item.action));
  return [element("span", "prose", ...title(item)), badge(item), item.words.usage, item.words.forecast, action];
}

/** @param {Headroom} item */
function title({ kind, name }) {
  return [element("span", "quiet", `${kind} `), name];
}

/** @param {Headroom} item */
function badge({ health }) {
  return element("span", `badge ${health}`, health);
}
