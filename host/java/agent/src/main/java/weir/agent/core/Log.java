package weir.agent.core;

import java.util.concurrent.Executor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Where the agent says what has changed. */
interface Log {
    void info(String message);

    /** The cause may be null. */
    void warn(String message, Throwable cause);

    default void warn(String message) {
        warn(message, null);
    }

    /** The server's own log. No caller waits for it, since it may be on the disk that is full. */
    static Log ofServer() {
        Logger logger = LoggerFactory.getLogger("weir.agent");
        Executor writer = Threads.queue("weir-log", 1000);
        return new Log() {
            @Override
            public void info(String message) {
                writer.execute(() -> logger.info(message));
            }

            @Override
            public void warn(String message, Throwable cause) {
                writer.execute(() -> logger.warn(message, cause));
            }
        };
    }
}
