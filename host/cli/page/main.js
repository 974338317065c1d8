// Keeps the page in step with the host, and says so when it cannot.

/** @import { Status } from "./api.js" */
import { showAgents } from "./agents.js";
import { fetchHistory, fetchStatus, LoginError } from "./api.js";
import { element, part, quoted, show } from "./dom.js";
import { refreshFleet } from "./fleet.js";
import { showHeadroom, showSummary } from "./headroom.js";
import { History } from "./history.js";
import { showPolicies, showProxy, showRefusals } from "./tables.js";

const REFRESH_MS = 2000;

/**
 * None while the host is out of reach, so that its own record fills the gap afterwards.
 * @type {History | null}
 */
let history = null;
/** @type {Date | null} */
let lastAnswer = null;

async function refresh() {
  history ??= new History(await fetchHistory());
  const status = await fetchStatus();
  const headroom = status.headroom.sort((a, b) => a.rank - b.rank);
  history.record(headroom);

  show("identity", identity(status));
  showSummary(status, headroom[0]);
  show("alerts", ...status.alerts.map(alertItem));
  const count = status.alerts.length;
  show("alert-count", ...(count > 1 ? [element("h2", "", `${count} alerts`)] : []));
  showHeadroom(headroom, history);
  refreshFleet(status.fleet);
  showAgents(status);
  showProxy(status.proxy);
  showPolicies(status.policies);
  showRefusals(status);
  lastAnswer = new Date();
  showConnection(null);
  document.title = `${status.health} · Weir`;
}

/** @param {Status["alerts"][number]} alert */
function alertItem({ source, message }) {
  return element("li", "", element("strong", "", source), " ", ...quoted(message));
}

/** @param {Status} status */
function identity({ server_id, version }) {
  return [server_id && `server ${server_id}`, location.host, `version ${version}`].filter(Boolean).join(" · ");
}

/** @param {Error | null} problem */
function showConnection(problem) {
  const isRefused = problem instanceof LoginError;
  const state = problem === null ? "Live" : isRefused ? "Not logged in" : "Unreachable";
  document.body.classList.toggle("stale", problem !== null);
  part("connection").className = problem === null ? "ok" : "critical";
  show("connection", state);
  part("unreachable").hidden = problem === null;
  if (problem === null) return;
  const age = lastAnswer ? `What you see is from ${lastAnswer.toLocaleString()}.` : "";
  const message = isRefused
    ? `The host refuses this login (${problem.message}), so its token may have changed. ${age} Reload the page to log in again.`
    : `The host is unreachable: ${problem.message}. ${age} This page keeps trying.`;
  show("unreachable", message);
  document.title = `${state.toLowerCase()} · Weir`;
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    history = null;
    showConnection(error instanceof Error ? error : new Error(String(error)));
  }
  setTimeout(poll, REFRESH_MS);
}

poll();
