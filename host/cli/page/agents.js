// The agents in servers. Their problems appear among the alerts.

/** @import { Agent, Status, Writer } from "./api.js" */
import { element, part, show, table } from "./dom.js";

/** @param {Status} status */
export function showAgents({ agents, disk, page }) {
  part("agents-section").hidden = agents.length === 0 && page.file === null;
  if (agents.length === 0) return show("agents", element("p", "quiet", "No agent has reported to this host."));
  const rows = agents.map((agent) => [
    element("span", "prose", element("strong", "", agent.name), ` ${agent.server_version}`),
    element("span", `toned ${agent.healthy ? "ok" : "critical"}`, agent.words.state),
    hooks(agent),
    writes(agent),
  ]);
  const peers = page.locked_peers.join(", ");
  const note = peers ? [element("p", "", `Locked servers: ${peers}. Writes to what they follow are paused.`)] : [];
  show("agents", ...note, table(["Server", "State", "Hooks", "Writes"], rows), ...heaviest(disk.writers));
}

/** @param {Writer[]} writers */
function heaviest(writers) {
  const rows = writers.map((writer) => [
    element("span", "prose", writer.name),
    writer.class,
    element("span", writer.verdict === "allow" ? "" : "toned warning", writer.words),
  ]);
  return rows.length > 0 ? [table(["Heaviest writers", "Class", "Rate"], rows)] : [];
}

/** @param {Agent} agent */
function hooks(agent) {
  const names = Object.entries(agent.hooks).map(([name, { bound, error }]) => {
    if (bound && error === null) return element("div", "", name);
    return element("div", "toned critical", `${name} ${bound ? "fails" : "is not bound"}`);
  });
  return element("div", "", ...names);
}

/** @param {Agent} agent */
function writes({ words }) {
  const lines = Object.entries(words.writes).map(([name, text]) => element("div", "prose", element("span", "quiet", `${name} `), text));
  return lines.length > 0 ? element("div", "", ...lines) : element("span", "quiet", "none");
}
