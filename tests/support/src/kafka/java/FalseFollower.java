import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.message.FetchRequestData;
import org.apache.kafka.common.message.SaslAuthenticateRequestData;
import org.apache.kafka.common.message.SaslHandshakeRequestData;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.requests.SaslAuthenticateRequest;
import org.apache.kafka.common.requests.SaslHandshakeRequest;

/** A client that sends one fetch as the broker {@code as}, with that broker's lock in it. */
final class FalseFollower {
    private static final int LOCK_TAG = 19_347;

    private FalseFollower() {}

    /** Gives the errors in the broker's answer. */
    static String fetch(Properties settings, Map<String, String> options) throws IOException {
        FetchRequestData fetch = new FetchRequestData()
                .setReplicaId(Integer.parseInt(options.get("as")))
                .setTopics(List.of(new FetchRequestData.FetchTopic()
                        .setTopic(options.get("topic"))
                        .setPartitions(List.of(new FetchRequestData.FetchPartition()))));
        fetch.unknownTaggedFields().add(new RawTaggedField(LOCK_TAG, bytes("client *\n")));

        String[] address = settings.getProperty("bootstrap.servers").split(":");
        String user = options.get("user");
        try (Socket broker = new Socket(address[0], Integer.parseInt(address[1]))) {
            if (user != null) {
                call(broker, new SaslHandshakeRequest(
                        new SaslHandshakeRequestData().setMechanism("PLAIN"), (short) 1));
                call(broker, new SaslAuthenticateRequest(new SaslAuthenticateRequestData()
                        .setAuthBytes(bytes("\0" + user + "\0" + user)), (short) 1));
            }
            return call(broker, new FetchRequest(fetch, (short) 12)).errorCounts().toString();
        }
    }

    private static AbstractResponse call(Socket broker, AbstractRequest request)
            throws IOException {
        RequestHeader header = new RequestHeader(request.apiKey(), request.version(), "test", 1);
        ByteBuffer body = request.serializeWithHeader(header);
        ByteBuffer frame = ByteBuffer.allocate(Integer.BYTES + body.remaining());
        broker.getOutputStream().write(frame.putInt(body.remaining()).put(body).array());
        DataInputStream input = new DataInputStream(broker.getInputStream());
        ByteBuffer reply = ByteBuffer.wrap(input.readNBytes(input.readInt()));
        return AbstractResponse.parseResponse(reply, header);
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
