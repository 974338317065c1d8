// What the page reads from the host. docs/openapi.json has the whole of it.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string | null} server_id
 * @property {string} started
 * @property {Headroom["health"]} health
 * @property {Headroom[]} headroom
 * @property {{ source: string, message: string }[]} alerts
 * @property {Record<string, Policy>} policies
 * @property {Refusal[]} refusals
 * @property {ZooKeeperProxy | null} proxy
 * @property {Agent[]} agents
 * @property {{ writers: Writer[] }} disk
 * @property {{ file: string | null, locked_peers: string[] }} page
 * @property {{ found_by: "none" | "zookeeper" | "list" }} fleet
 */

/** @typedef {{ error: string | null, words: string, hosts: Member[] }} Fleet */

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {string | null} missing
 * @property {string[]} differs
 * @property {string | null} weir_version
 * @property {Headroom["health"] | null} health
 * @property {boolean} locked
 * @property {string | null} nearest_limit
 * @property {string[]} agents
 * @property {Record<string, { sha256: string, builtin: boolean }>} policies
 * @property {string[]} overrides
 * @property {string[]} alerts
 * @property {{ policies: Record<string, { is_canary: boolean }> } | null} store
 */

/**
 * @typedef {object} Agent
 * @property {string} name
 * @property {string} server_version
 * @property {boolean} healthy
 * @property {boolean} quiet
 * @property {Record<string, { bound: boolean, error: string | null }>} hooks
 * @property {{ state: string, writes: Record<string, string> }} words
 */

/** @typedef {{ name: string, class: string, verdict: string, words: string }} Writer */

/**
 * @typedef {object} Headroom
 * @property {string} kind
 * @property {string} name
 * @property {"bytes" | "count"} unit
 * @property {number | null} used
 * @property {number | null} limit
 * @property {{ name: string, value: number }[]} marks
 * @property {number | null} seconds_to_limit
 * @property {"ok" | "unknown" | "warning" | "critical"} health
 * @property {string} action
 * @property {number} rank
 * @property {{ share: string | null, usage: string, forecast: string }} words
 */

/**
 * @typedef {object} Policy
 * @property {"builtin" | "file"} source
 * @property {string} sha256
 * @property {boolean} published
 * @property {number} generation
 * @property {string | null} last_error
 * @property {{ disagreed: number, last_error: string | null } | null} shadow
 * @property {{ override: string | null, compiling: string | null, faults: string | null, shadow: string | null }} words
 * @property {{ since: string, came_because: string }[]} history
 */

/**
 * @typedef {object} ZooKeeperProxy
 * @property {string} words
 * @property {{ at: string, path: string, outcome: string, message: string, standing: boolean }[]} findings
 */

/** @typedef {{ at: string, decision: string, subject: string, message: string, count: number }} Refusal */
/** @typedef {[age: number, used: number | null]} Point */
/** @typedef {{ kind: string, name: string, points: Point[] }} Series */

const TIMEOUT_MS = 5000;

/** The host answers, but does not take the browser's login. */
export class LoginError extends Error {}

/** @returns {Promise<Status>} */
export function fetchStatus() {
  return getJson("v1/status");
}

/** @returns {Promise<Fleet>} */
export function fetchFleet() {
  return getJson("v1/fleet");
}

/** @returns {Promise<Series[]>} */
export async function fetchHistory() {
  return (await getJson("v1/history")).series;
}

/** @param {string} path */
async function getJson(path) {
  // A login typed into the address bar stays in the document's URL, where `fetch` refuses it.
  const url = new URL(path, location.origin + location.pathname);
  // The header keeps a login dialog from holding the request.
  const options = { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const reply = await fetch(url, options).catch(() => null);
  if (!reply) throw new Error("it does not answer");
  if (reply.status === 401 || reply.status === 403) throw new LoginError(`it answers ${reply.status}`);
  if (!reply.ok) throw new Error(`it answers ${reply.status}`);
  return reply.json();
}
