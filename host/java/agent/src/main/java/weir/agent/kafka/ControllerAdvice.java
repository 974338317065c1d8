package weir.agent.kafka;

import kafka.server.ControllerApis;
import net.bytebuddy.asm.Advice;

/** The code that is copied into a controller's methods. */
final class ControllerAdvice {
    private ControllerAdvice() {}

    static final class Start {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.This ControllerApis apis) {
            Roles.onController(apis);
        }
    }

    static final class Operation {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(@Advice.FieldValue("name") String name) {
            Commits.onOperation(name);
        }
    }

    /** Nothing has changed yet at this point, so a refusal leaves the controller as it was. */
    static final class Commit {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static Throwable enter(
                @Advice.Argument(1) Object result, @Advice.Argument(2) int maxRecords)
                throws ReflectiveOperationException {
            return Commits.refusal(result, maxRecords);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Enter Throwable refusal,
                @Advice.Thrown(readOnly = false) Throwable thrown) {
            if (refusal != null) {
                thrown = refusal;
            }
        }
    }
}
