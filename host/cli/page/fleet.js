// All hosts side by side. How they differ is among the alerts.

/** @import { Fleet, Member, Status } from "./api.js" */
import { fetchFleet } from "./api.js";
import { element, part, quoted, show, table } from "./dom.js";

let isFetching = false;

/**
 * The host may have to ask the others first, so the rest of the page does not wait for this.
 * @param {Status["fleet"]} fleet
 */
export async function refreshFleet({ found_by }) {
  part("fleet-section").hidden = found_by === "none";
  if (found_by === "none" || isFetching) return;
  isFetching = true;
  try {
    showFleet(await fetchFleet());
  } catch (error) {
    show("fleet", element("p", "toned critical", `The fleet cannot be shown: ${error}`));
  }
  isFetching = false;
}

/** @param {Fleet} fleet */
function showFleet({ error, words, hosts }) {
  const stale = error ? [element("p", "toned critical", "This view may be old or incomplete: ", ...quoted(error))] : [];
  const rows = hosts.map((host) => [
    element("strong", "", host.name),
    state(host),
    host.weir_version ?? (host.missing ? "" : "older"),
    host.locked ? element("span", "badge critical", "locked") : host.weir_version ? "open" : "",
    element("span", "prose", host.nearest_limit ?? ""),
    host.agents.length > 0 ? lines(host.agents) : element("span", "quiet", host.weir_version ? "none" : ""),
    policies(host),
  ]);
  const headings = ["Host", "State", "Version", "Writes", "Nearest its limit", "Agent", "Policies"];
  const all = table(headings, rows);
  all.querySelectorAll("tbody tr").forEach((row, index) => row.after(...notes(hosts[index], headings.length)));
  show("fleet", element("p", "", words), ...stale, all);
}

/** @param {Member} host */
function state({ missing, health }) {
  if (missing) return element("span", "badge critical", "missing");
  return element("span", `badge ${health ?? "unknown"}`, health ?? "unknown");
}

/**
 * A row of its own for what takes a sentence, if there is any.
 * @param {Member} host
 * @param {number} columns
 */
function notes({ missing, differs, overrides, alerts }, columns) {
  const texts = [
    ...(missing ? [missing] : []),
    ...differs.map((subject) => `differs in ${subject}`),
    ...overrides.map((override) => `override: ${override}`),
    ...alerts.map((alert) => `alert: ${alert}`),
  ];
  const cell = element("td", "", lines(texts));
  cell.setAttribute("colspan", String(columns));
  return texts.length > 0 ? [element("tr", "notes", cell)] : [];
}

/** @param {Member} host */
function policies({ policies, store }) {
  const all = Object.entries(policies);
  const modules = all
    .filter(([, { builtin }]) => !builtin)
    .map(([decision, { sha256 }]) => {
      const canary = store?.policies[decision]?.is_canary ? [" ", element("span", "badge warning", "canary")] : [];
      return element("div", "", `${decision} `, element("code", "quiet", sha256.slice(0, 12)), ...canary);
    });
  return modules.length > 0 ? element("div", "", ...modules) : element("span", "quiet", all.length > 0 ? "built-in" : "");
}

/** @param {string[]} texts */
function lines(texts) {
  return element("div", "", ...texts.map((text) => element("div", "prose", ...quoted(text))));
}
