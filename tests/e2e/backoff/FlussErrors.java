import org.apache.fluss.exception.InvalidMetadataException;
import org.apache.fluss.exception.RetriableException;
import org.apache.fluss.rpc.protocol.Errors;

/** Prints each error of Fluss's: code, constant, class, and how its writer treats it. */
public final class FlussErrors {
    private FlussErrors() {}

    public static void main(String[] args) {
        for (Errors error : Errors.values()) {
            Exception exception = error.exception();
            if (exception != null) {
                // The writer names this one itself, before it looks at the class.
                boolean isStale = exception instanceof InvalidMetadataException
                        || error.name().equals("INVALID_BUCKET_ROUTING");
                System.out.println(error.code() + " " + error + " " + exception.getClass().getName()
                        + " " + (exception instanceof RetriableException) + " " + isStale);
            }
        }
    }
}
