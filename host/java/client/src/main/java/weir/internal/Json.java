package weir.internal;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/**
 * The JSON that Weir's HTTP API needs. A value is a Map, List, String, Number, Boolean or null.
 */
public final class Json {
    private static final int MAX_DEPTH = 32;

    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    public static String write(Object value) {
        if (value instanceof Map) {
            StringJoiner members = new StringJoiner(",", "{", "}");
            ((Map<?, ?>) value).forEach((k, v) -> members.add(write(k) + ":" + write(v)));
            return members.toString();
        }
        if (value instanceof List) {
            StringJoiner elements = new StringJoiner(",", "[", "]");
            ((List<?>) value).forEach(element -> elements.add(write(element)));
            return elements.toString();
        }
        if (!(value instanceof String)) {
            return String.valueOf(value);
        }
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : ((String) value).toCharArray()) {
            if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                quoted.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }

    public static Map<?, ?> parseObject(String text) throws IOException {
        Json parser = new Json(text);
        try {
            Object value = parser.value(0);
            if (value instanceof Map && text.substring(parser.at).isBlank()) {
                return (Map<?, ?>) value;
            }
        } catch (IndexOutOfBoundsException | NumberFormatException e) {
            throw parser.malformed();
        }
        throw parser.malformed();
    }

    /** The member, which must be there and of this type. */
    public static <T> T member(Map<?, ?> object, String name, Class<T> type) throws IOException {
        return as(object.get(name), name, type);
    }

    public static <T> List<T> list(Map<?, ?> object, String name, Class<T> type)
            throws IOException {
        List<T> elements = new ArrayList<>();
        for (Object element : member(object, name, List.class)) {
            elements.add(as(element, name, type));
        }
        return elements;
    }

    private static <T> T as(Object value, String name, Class<T> type) throws IOException {
        if (!type.isInstance(value)) {
            throw new IOException(
                    "the reply has no valid `" + name + "`: check that the address is Weir's");
        }
        return type.cast(value);
    }

    private Object value(int depth) throws IOException {
        if (depth > MAX_DEPTH) {
            throw malformed();
        }
        if (take("{")) {
            Map<String, Object> members = new LinkedHashMap<>();
            for (boolean more = !take("}"); more; more = isFollowed("}")) {
                expect("\"");
                String name = string();
                expect(":");
                members.put(name, value(depth + 1));
            }
            return members;
        }
        if (take("[")) {
            List<Object> elements = new ArrayList<>();
            for (boolean more = !take("]"); more; more = isFollowed("]")) {
                elements.add(value(depth + 1));
            }
            return elements;
        }
        if (take("\"")) {
            return string();
        }
        if (take("true")) {
            return Boolean.TRUE;
        }
        if (take("false")) {
            return Boolean.FALSE;
        }
        return take("null") ? null : number();
    }

    private boolean isFollowed(String end) throws IOException {
        if (take(",")) {
            return true;
        }
        expect(end);
        return false;
    }

    private String string() {
        StringBuilder plain = new StringBuilder();
        for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
            if (c != '\\') {
                plain.append(c);
            } else if (text.charAt(at) == 'u') {
                plain.append((char) Integer.parseInt(text, at + 1, at + 5, 16));
                at += 5;
            } else {
                plain.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
            }
        }
        return plain.toString();
    }

    private Number number() {
        int start = at;
        while ("+-.0123456789eE".indexOf(text.charAt(at)) >= 0) {
            at++;
        }
        // Exact up to 2^53, and `longValue` saturates where Weir's unsigned numbers would wrap.
        return Double.valueOf(text.substring(start, at));
    }

    private boolean take(String token) {
        while (Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean found = text.startsWith(token, at);
        at += found ? token.length() : 0;
        return found;
    }

    private void expect(String token) throws IOException {
        if (!take(token)) {
            throw malformed();
        }
    }

    private IOException malformed() {
        return new IOException("the reply is not a JSON object, at character " + at);
    }
}
