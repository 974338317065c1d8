package weir.internal;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpTimeoutException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BiFunction;

/** JSON over HTTP, with one time limit on all of a call. */
public final class Transport {
    private static final int OK = 200;
    private static final int MULTIPLE_CHOICES = 300;
    private static final int REQUEST_TIMEOUT = 408;
    private static final int SERVER_ERROR = 500;

    private final HttpClient http;
    private final String base;
    private final BiFunction<Integer, String, IOException> badRequest;

    /** The last argument makes the exception for a status such as 400, and its cause. */
    public Transport(URI address, BiFunction<Integer, String, IOException> badRequest) {
        if (address.getHost() == null || !String.valueOf(address.getScheme()).matches("https?")) {
            throw new IllegalArgumentException("`" + address
                    + "` is not a valid address: use a URL such as http://127.0.0.1:9347");
        }
        this.base = address.toString().replaceAll("/+$", "");
        this.badRequest = badRequest;
        this.http = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .proxy(HttpClient.Builder.NO_PROXY)
                .build();
    }

    /** The token without the space around it. */
    public static String checkToken(String token) {
        // The JDK's own error for a bad header would quote the token.
        if (!token.strip().matches("[!-~]+")) {
            throw new IllegalArgumentException("the token must be one word of printable ASCII");
        }
        return token.strip();
    }

    /** Text as one segment of a path. */
    public static String segment(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
    }

    /** The body and the token may be null. */
    public Map<?, ?> call(
            String method, String path, Map<String, ?> body, String token, Duration timeLimit)
            throws IOException {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(base + path))
                .timeout(timeLimit)
                .header("Content-Type", "application/json")
                .method(method, body == null
                        ? HttpRequest.BodyPublishers.noBody()
                        : HttpRequest.BodyPublishers.ofString(Json.write(body)));
        if (token != null) {
            request.header("Authorization", "Bearer " + token);
        }
        HttpResponse<String> reply = send(request.build(), timeLimit);
        if (reply.statusCode() == REQUEST_TIMEOUT || reply.statusCode() >= SERVER_ERROR) {
            throw new IOException("HTTP " + reply.statusCode() + ": " + causeIn(reply.body()));
        }
        if (reply.statusCode() < OK || reply.statusCode() >= MULTIPLE_CHOICES) {
            throw badRequest.apply(reply.statusCode(), causeIn(reply.body()));
        }
        return Json.parseObject(reply.body());
    }

    private HttpResponse<String> send(HttpRequest request, Duration timeLimit) throws IOException {
        // The request's own timeout ends with the reply's headers, and would miss a stalled body.
        Future<HttpResponse<String>> reply =
                http.sendAsync(request, HttpResponse.BodyHandlers.ofString());
        try {
            return reply.get(TimeUnit.NANOSECONDS.convert(timeLimit), TimeUnit.NANOSECONDS);
        } catch (TimeoutException e) {
            throw timedOut(timeLimit);
        } catch (ExecutionException e) {
            Throwable cause = e.getCause();
            if (cause instanceof HttpTimeoutException) {
                throw timedOut(timeLimit);
            }
            throw new IOException("cannot reach Weir at " + base + ": " + cause, cause);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while asking Weir");
        } finally {
            reply.cancel(true);
        }
    }

    private HttpTimeoutException timedOut(Duration timeLimit) {
        return new HttpTimeoutException(
                "Weir at " + base + " did not answer within " + timeLimit.toMillis() + " ms");
    }

    private static String causeIn(String body) {
        try {
            return Json.member(Json.parseObject(body), "message", String.class);
        } catch (IOException e) {
            return "the reply is not in Weir's format";
        }
    }
}
