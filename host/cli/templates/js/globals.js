// QuickJS has no console, and its random numbers would not replay.

import log from "weir:policy/log@1.1.0";
import random from "weir:policy/random@1.1.0";

/** @param {unknown} value */
function show(value) {
  if (value instanceof Error) return `${value}\n${value.stack}`;
  if (typeof value !== "object") return String(value);
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? Number(part) : part));
}

/** The top level of each file runs during the build, where there is no host. */
let hasHost = false;

/** @param {import("weir:policy/log@1.1.0").Level} level */
function logAt(level) {
  return (/** @type {unknown[]} */ ...values) => {
    if (hasHost) log.log(level, values.map(show).join(" "));
  };
}

globalThis.console = {
  debug: logAt("debug"),
  log: logAt("info"),
  info: logAt("info"),
  warn: logAt("warn"),
  error: logAt("error"),
};

export function connectToHost() {
  hasHost = true;
  Math.random = () => random.next();
}
