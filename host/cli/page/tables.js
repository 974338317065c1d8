// The serving policies, the proxy, and what they have refused.

/** @import { Policy, Status, ZooKeeperProxy } from "./api.js" */
import { element, part, quoted, show, table } from "./dom.js";

/** @param {Record<string, Policy>} policies */
export function showPolicies(policies) {
  const rows = Object.entries(policies).map(([decision, policy]) => [
    element("strong", "", decision),
    serving(policy),
    generation(policy),
    agreement(policy),
    errors(policy),
  ]);
  show("policies", table(["Decision", "Serving", "Generation", "Shadow", "Errors"], rows));
}

/**
 * Its warnings, and all that it finds while it only observes, are not among the refusals.
 * @param {ZooKeeperProxy | null} proxy
 */
export function showProxy(proxy) {
  part("proxy-section").hidden = proxy === null;
  if (proxy === null) return;
  const rows = proxy.findings
    .filter((finding) => finding.standing)
    .map(({ at, path, outcome, message }) => [
      moment(at),
      element("span", "prose", path),
      outcome.replace("_", " "),
      element("span", "prose", ...quoted(message)),
    ]);
  const findings = rows.length > 0 ? [table(["Latest", "Path", "Outcome", "Why"], rows)] : [];
  show("proxy", element("p", "", proxy.words), ...findings);
}

/** @param {Status} status */
export function showRefusals({ refusals, started }) {
  // Earlier ones are lost if the state folder was.
  const none = `Nothing has been refused since this host started, at ${moment(started)}.`;
  if (refusals.length === 0) return show("refusals", element("p", "quiet", none));
  const rows = refusals.map(({ at, decision, subject, count, message }) => [
    moment(at),
    element("span", "prose", element("span", "quiet", `${decision} `), subject),
    String(count),
    element("span", "prose", ...quoted(message)),
  ]);
  show("refusals", table(["Latest", "What", "Times", "Why"], rows));
}

/** @param {Policy} policy */
function serving({ source, sha256, published, words }) {
  const hash = element("code", "quiet", sha256.slice(0, 12));
  const cell = element("span", "", source === "builtin" ? "built-in " : published ? "published " : "file ", hash);
  if (words.override) cell.append(" ", element("span", "badge warning", words.override));
  if (words.compiling) cell.append(" ", element("span", "badge warning", words.compiling));
  return cell;
}

/** @param {Policy} policy */
function generation({ generation, history: [latest] }) {
  const since = element("span", "quiet", latest ? ` since ${moment(latest.since)}` : "");
  since.title = latest?.came_because ?? "";
  return element("span", "", String(generation), since);
}

/** @param {Policy} policy */
function agreement({ shadow, words }) {
  if (shadow === null) return element("span", "quiet", "none");
  const tone = shadow.last_error !== null ? "critical" : shadow.disagreed > 0 ? "warning" : "ok";
  return element("span", `toned ${tone}`, words.shadow ?? "");
}

/** @param {Policy} policy */
function errors({ last_error, shadow, words }) {
  const text = [last_error, words.faults, shadow?.last_error && `the shadow: ${shadow.last_error}`].filter(Boolean).join("; ");
  return text ? element("span", "prose toned critical", ...quoted(text)) : element("span", "quiet", "none");
}

/**
 * The time of day, with the date unless it is today.
 * @param {string} timestamp
 */
function moment(timestamp) {
  const at = new Date(timestamp);
  const isToday = at.toDateString() === new Date().toDateString();
  return isToday ? at.toLocaleTimeString() : at.toLocaleString();
}
