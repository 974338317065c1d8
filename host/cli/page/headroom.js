// What is nearest its limit, when it gets there, and what Weir is doing about it.

/** @import { Headroom, Status } from "./api.js" */
/** @import { History } from "./history.js" */
import { element, quoted, show, table } from "./dom.js";
import { plot } from "./plot.js";

const CARDS = 9;
const ROWS = 50;

/**
 * @param {Status} status
 * @param {Headroom | undefined} worst
 */
export function showSummary({ health, alerts }, worst) {
  const count = alerts.length === 1 ? "1 alert" : `${alerts.length || "no"} alerts`;
  const answers = [answer("Health", element("dd", "lead toned", health), element("dd", "", count))];
  if (worst) {
    const fullness = worst.words.share === null ? worst.words.usage : `${worst.words.share} of its limit`;
    const [action = "", ...details] = worst.action.split("; ");
    answers.push(
      answer("Nearest its limit", element("dd", "lead", `${worst.kind}: ${fullness}`), element("dd", "", worst.name)),
      answer("When it gets there", element("dd", "lead", worst.words.forecast), element("dd", "", worst.words.usage)),
      answer("What Weir is doing", element("dd", "lead", ...quoted(action)), element("dd", "", ...quoted(details.join("; ")))),
    );
  } else {
    answers.push(answer("Nearest its limit", element("dd", "lead", "Nothing is being watched.")));
  }
  show("summary", element("dl", `summary ${health}`, ...answers));
  show("announcement", `${health}, ${count}`);
}

/**
 * @param {string} question
 * @param {...Node} parts
 */
function answer(question, ...parts) {
  return element("div", "", element("dt", "", question), ...parts);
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
