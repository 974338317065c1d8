// What a policy can use besides its input. `wit/` documents each part.

import host from "weir:policy/facts@1.1.0";

export { Invalid } from "./settings.js";

/** Numbers by name, which the host measures or an operator feeds in. */
export const facts = {
  /** @param {string} name */
  get: (name) => host.get(name),

  /**
   * The value, or null if it is unknown or stale.
   * @param {string} name
   */
  known(name) {
    const fact = host.get(name);
    return fact.tag === "known" ? fact.val : null;
  },
};
