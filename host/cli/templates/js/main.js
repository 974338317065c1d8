// Exports the author's class as the decision's interface.

import { connectToHost } from "./globals.js";
import { Invalid, Settings } from "./settings.js";
import Policy from "../DECISION.js";

/** @type {Policy} */
let policy;

export const DECISION = {
  /** @param {import("./types.js").Setting[]} given */
  configure(given) {
    connectToHost();
    const settings = new Settings(given);
    try {
      policy = new Policy(settings);
    } catch (error) {
      if (error instanceof Invalid) throw { key: error.key, message: error.message };
      // The host shows the last error line with a trap, and what is no refusal traps.
      console.error(error);
      throw null;
    }
    return settings.accepted();
  },

  /** @param {import("./types.js").Input} input */
  decide(input) {
    try {
      return policy.decide(input) ?? null;
    } catch (error) {
      console.error(error);
      throw error;
    }
  },
};
