export * from "weir:policy/DECISION@1.1.0";
export type { Settings } from "./settings.js";

declare global {
  /** Each method writes a line to the host's log. */
  var console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;
}
