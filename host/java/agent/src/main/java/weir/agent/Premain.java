package weir.agent;

import java.lang.instrument.Instrumentation;
import weir.agent.fluss.FlussAdapter;
import weir.agent.kafka.KafkaAdapter;

/** Finds out which server this JVM is about to run. In any other program it does nothing. */
public final class Premain {
    private static boolean hasRun;

    private Premain() {}

    /** Whatever it threw would stop the JVM, so it throws nothing. */
    public static void premain(String arguments, Instrumentation instrumentation) {
        // Start scripts join several lists of options, and two of them may name the agent.
        if (hasRun) {
            return;
        }
        hasRun = true;
        String mainClass = System.getProperty("sun.java.command", "").split(" ", 2)[0];
        try {
            switch (mainClass) {
                case FlussAdapter.TABLET_SERVER:
                    FlussAdapter.guardTabletServer(instrumentation);
                    break;
                case FlussAdapter.COORDINATOR:
                    FlussAdapter.guardCoordinator(instrumentation);
                    break;
                case KafkaAdapter.SERVER:
                    KafkaAdapter.guard(instrumentation);
                    break;
                default:
                    break;
            }
        } catch (Throwable e) {
            System.err.println("Weir's agent could not start, so this server is not guarded:");
            e.printStackTrace();
        }
    }
}
