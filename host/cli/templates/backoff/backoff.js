// A `backoff` policy whose retries all wait the same.
// `weir_sdk/wit/backoff.wit` documents the types. Its 64-bit integers are BigInts, such as `5n`.

/** @import { Input, Ruling, Settings } from "./weir_sdk/types.js" */

export default class Policy {
  /** @param {Settings} settings */
  constructor(settings) {
    this.delayMs = settings.millis("weir.policy.backoff.delay") ?? 250n;
  }

  /**
   * Null defers to the built-in policy.
   * @param {Input} input
   * @returns {Ruling | null}
   */
  decide(input) {
    return input.cause === "retry" ? { delayMs: this.delayMs } : null;
  }
}
