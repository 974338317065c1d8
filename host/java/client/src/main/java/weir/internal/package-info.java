/** What the client shares with the agent. The module does not export it, and it is no API. */
package weir.internal;
