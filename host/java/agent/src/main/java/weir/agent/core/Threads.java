package weir.agent.core;

import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** The agent's threads. They are daemons, and nothing ends them. */
final class Threads {
    private static final long PAUSE_AFTER_FAILURE = TimeUnit.MILLISECONDS.toNanos(100);

    private Threads() {}

    /** Repeats a step, which returns the time until the next. Unparking the thread cuts that. */
    static Thread repeat(String name, Log log, LongSupplier step) {
        Thread thread = daemon(name, () -> {
            boolean isFailing = false;
            while (true) {
                long pause = PAUSE_AFTER_FAILURE;
                try {
                    pause = step.getAsLong();
                    isFailing = false;
                } catch (Throwable e) {
                    if (!isFailing) {
                        isFailing = true;
                        warnOfFailure(log, name, e);
                    }
                }
                // An interrupt may be meant for a whole thread group, and would end every pause.
                Thread.interrupted();
                LockSupport.parkNanos(pause);
            }
        });
        thread.start();
        return thread;
    }

    /** Runs tasks in turn, and drops those that find the queue full. */
    static Executor queue(String name, int capacity) {
        ThreadPoolExecutor executor = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS,
                new LinkedBlockingQueue<>(capacity), task -> daemon(name, task),
                new ThreadPoolExecutor.DiscardPolicy());
        executor.prestartCoreThread();
        return executor;
    }

    private static void warnOfFailure(Log log, String name, Throwable cause) {
        try {
            log.warn("The thread " + name + " failed, and will try again", cause);
        } catch (OutOfMemoryError e) {
            // The heap may recover, and the thread must still be there then.
        }
    }

    private static Thread daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        return thread;
    }
}
