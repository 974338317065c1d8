package weir.agent.core;

import java.util.List;

/** Where the code that was added to a server's method goes when it throws. */
public final class HookFaults {
    private static volatile List<Hook> hooks = List.of();
    private static volatile Log log;

    private HookFaults() {}

    static void reportTo(List<Hook> all, Log agentLog) {
        log = agentLog;
        hooks = all;
    }

    /** It is called from inside the server's method, so nothing may leave it. */
    public static void onFault(Throwable fault, String hookName) {
        try {
            for (Hook hook : hooks) {
                if (hook.name.equals(hookName) && hook.recordFault(fault, System.nanoTime())) {
                    log.warn("The hook `" + hookName + "` failed. When it fails, the request "
                            + "goes ahead unchecked", fault);
                }
            }
        } catch (Throwable e) {
            // Such as a lack of memory. The request matters more than the count.
        }
    }
}
