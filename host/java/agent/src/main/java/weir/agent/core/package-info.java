/**
 * What the agent does in every server. It enforces and never decides, and knows no server's types.
 *
 * <table>
 *   <caption>Threads</caption>
 *   <tr><th>Thread<th>Does<th>Can wait for
 *   <tr><td>The server's, for a write<td>{@link weir.agent.core.WriteGuard}<td>nothing
 *   <tr><td>The server's, for what is rare<td>{@link weir.agent.core.Admission}, {@link
 *       weir.agent.core.Leaders}, {@link weir.agent.core.ZnodeGuard}, {@link
 *       weir.agent.core.CommitGuard}<td>the host, within a limit
 *   <tr><td>weir-page<td>reads the page<td>its file, and its next change
 *   <tr><td>weir-replies<td>sends the replies that were held<td>nothing
 *   <tr><td>weir-backoff<td>fetches delays<td>the host
 *   <tr><td>weir-report<td>reports, and fetches settings<td>the host
 *   <tr><td>weir-log<td>writes to the server's log<td>that log
 * </table>
 *
 * <p>Times are nanoseconds on the clock of {@link System#nanoTime}, and only differences count.
 */
package weir.agent.core;
