/**
 * Asks a Weir host that runs beside this JVM.
 *
 * <p>{@link weir.VerdictPage} gives the {@link weir.WriteGate} that a server checks before each
 * write, which costs a read of shared memory. {@link weir.WeirClient} asks about admission, backoff
 * and commits, over HTTP. Each refusal is a {@link weir.RefusedException} with Fluss's code and
 * message.
 */
package weir;
