package weir.agent.core;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import weir.internal.Json;

/** Which class a write belongs to, by the host's patterns. It never changes, but is replaced. */
public final class WriteClasses {
    private final WriteClass client;
    private final Rule[] rules;
    private final boolean matchesTables;
    private final boolean matchesPrincipals;

    /** With no patterns, every write is `client`. */
    WriteClasses() {
        this(new WriteClass(Verdicts.CLIENT), List.of());
    }

    private WriteClasses(WriteClass client, List<Rule> rules) {
        this.client = client;
        this.rules = rules.toArray(new Rule[0]);
        this.matchesTables = rules.stream().anyMatch(rule -> rule.tables.length > 0);
        this.matchesPrincipals = rules.stream().anyMatch(rule -> rule.principals.length > 0);
    }

    /** Whether {@link #classify} needs the table. */
    public boolean matchesTables() {
        return matchesTables;
    }

    /** Whether {@link #classify} needs the principal. */
    public boolean matchesPrincipals() {
        return matchesPrincipals;
    }

    /** Either name may be null, and then matches nothing. It allocates nothing. */
    public WriteClass classify(String table, String principal) {
        for (Rule rule : rules) {
            if (matchesAny(rule.tables, table) || matchesAny(rule.principals, principal)) {
                return rule.writeClass;
            }
        }
        return client;
    }

    /** With the patterns of the host's reply to a report. A class that stays keeps its counts. */
    WriteClasses with(Map<?, ?> settings) throws IOException {
        Map<String, WriteClass> known = byName();
        List<Rule> next = new ArrayList<>();
        for (Map<?, ?> patterns : Json.list(settings, "classes", Map.class)) {
            String name = Json.member(patterns, "name", String.class);
            next.add(new Rule(
                    known.computeIfAbsent(name, WriteClass::new),
                    Json.list(patterns, "tables", String.class),
                    Json.list(patterns, "principals", String.class)));
        }
        return new WriteClasses(client, next);
    }

    Map<String, WriteClass> byName() {
        Map<String, WriteClass> classes = new LinkedHashMap<>();
        classes.put(client.name, client);
        for (Rule rule : rules) {
            classes.put(rule.writeClass.name, rule.writeClass);
        }
        return classes;
    }

    private static boolean matchesAny(String[] patterns, String name) {
        if (name != null) {
            for (String pattern : patterns) {
                if (matches(pattern, name)) {
                    return true;
                }
            }
        }
        return false;
    }

    /** It goes back only to the latest star, so no name makes it worse than quadratic. */
    static boolean matches(String pattern, String name) {
        int inPattern = 0;
        int inName = 0;
        int afterStar = -1;
        int starEnd = 0;
        while (inName < name.length()) {
            boolean hasMore = inPattern < pattern.length();
            if (hasMore && pattern.charAt(inPattern) == '*') {
                afterStar = ++inPattern;
                starEnd = inName;
            } else if (hasMore && pattern.charAt(inPattern) == name.charAt(inName)) {
                inPattern++;
                inName++;
            } else if (afterStar >= 0) {
                inPattern = afterStar;
                inName = ++starEnd;
            } else {
                return false;
            }
        }
        while (inPattern < pattern.length() && pattern.charAt(inPattern) == '*') {
            inPattern++;
        }
        return inPattern == pattern.length();
    }

    private static final class Rule {
        final WriteClass writeClass;
        final String[] tables;
        final String[] principals;

        Rule(WriteClass writeClass, List<String> tables, List<String> principals) {
            this.writeClass = writeClass;
            this.tables = tables.toArray(new String[0]);
            this.principals = principals.toArray(new String[0]);
        }
    }
}
