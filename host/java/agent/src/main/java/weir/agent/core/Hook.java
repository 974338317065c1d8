package weir.agent.core;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/** One thing that the agent does in a server, with the methods that it changes for that. */
public final class Hook {
    /** How long a fault stays an alert. */
    private static final long ALERT_DURATION = TimeUnit.MINUTES.toNanos(5);

    final String name;
    final List<Site> sites = new ArrayList<>();
    final List<Callable<?>> checks = new ArrayList<>();

    private final LongAdder faults = new LongAdder();

    private volatile String unboundBecause;
    private volatile String lastFault;
    private volatile long lastFaultAt;

    public Hook(String name) {
        this.name = name;
    }

    /**
     * Adds Byte Buddy advice to the one method of this name. Each of the advice's methods must have
     * {@code suppress = Throwable.class}: what it throws is then counted, and the server goes on.
     */
    public Hook at(String className, String method, Class<?> advice) {
        sites.add(new Site(this, className, method, advice));
        return this;
    }

    /** Adds a check that fails if the server lacks something that the hook needs. */
    public Hook needs(Callable<?> check) {
        checks.add(check);
        return this;
    }

    boolean isBound() {
        return unboundBecause == null;
    }

    String unboundBecause() {
        return unboundBecause;
    }

    void markUnbound(String why) {
        unboundBecause = why;
    }

    /** Returns whether it is the first fault for a while, and so should be logged. */
    boolean recordFault(Throwable fault, long now) {
        boolean isFirst = recentFault(now) == null;
        faults.increment();
        lastFaultAt = now;
        lastFault = fault.toString();
        return isFirst;
    }

    Map<String, ?> report(long now) {
        Map<String, Object> report = new HashMap<>();
        report.put("bound", isBound());
        report.put("faults", faults.sum());
        report.put("error", isBound() ? recentFault(now) : unboundBecause);
        return report;
    }

    private String recentFault(long now) {
        String fault = lastFault;
        return fault != null && now - lastFaultAt < ALERT_DURATION ? fault : null;
    }

    /** One method of the server. A constructor is named {@code <init>}. */
    static final class Site {
        final Hook hook;
        final String className;
        final String method;
        final Class<?> advice;

        private Site(Hook hook, String className, String method, Class<?> advice) {
            this.hook = hook;
            this.className = className;
            this.method = method;
            this.advice = advice;
        }
    }
}
