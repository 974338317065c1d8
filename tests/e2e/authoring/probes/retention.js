// Does what the input's name says, to show what a JavaScript policy meets in the sandbox.

/** @import { Input, Ruling } from "./weir_sdk/types.js" */

/** @param {number} depth @returns {number} */
const recurse = (depth) => (depth === 0 ? 0 : 1 + recurse(depth - 1));

function stumble() {
  throw new RangeError("unlucky");
}

export default class Policy {
  /** @param {import("./weir_sdk/types.js").Settings} settings */
  constructor(settings) {
    if (settings.flag("weir.policy.retention.stumble")) stumble();
  }

  /** @param {Input} input @returns {Ruling} */
  decide(input) {
    let reason = "";
    if (input.name === "throw") stumble();
    if (input.name === "print") console.log("hello from", input.source);
    if (input.name === "clock") reason = `${Date.now()}`;
    if (input.name === "random") reason = `${Math.random()} ${Math.random()}`;
    if (input.name === "recurse") reason = `${recurse(900)}`;
    if (input.name === "garbage") reason = `${"x".repeat(50_000).split("y").length}`;
    if (input.name === "outside") reason = "process" in globalThis ? "something" : "nothing";
    const drop = input.entries.flatMap((entry, position) => (entry.protected ? [] : [position]));
    return { drop, reason };
  }
}
