package weir.agent.core;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import weir.internal.Json;

/** Which class a write belongs to, by the host's patterns. It never changes, but is replaced. */
public final class WriteClasses {
    private static final String[] NONE = {};

    private final WriteClass client;
    private final WriteClass exempt;
    private final Rule[] rules;
    private final boolean matchesTables;
    private final boolean matchesPrincipals;

    /** With no patterns, every write is `client`. */
    WriteClasses() {
        this(new WriteClass(Verdicts.CLIENT), new WriteClass(WriteClass.EXEMPT), List.of());
    }

    private WriteClasses(WriteClass client, WriteClass exempt, List<Rule> rules) {
        this.client = client;
        this.exempt = exempt;
        this.rules = rules.toArray(new Rule[0]);
        this.matchesTables = rules.stream().anyMatch(rule -> rule.tables.length > 0);
        this.matchesPrincipals = rules.stream().anyMatch(rule -> rule.principals.length > 0);
    }

    /** The class that no verdict applies to. */
    public WriteClass exempt() {
        return exempt;
    }

    /** Whether {@link #classify} needs the table. */
    public boolean matchesTables() {
        return matchesTables;
    }

    /** Whether {@link #classify} needs the principal. */
    public boolean matchesPrincipals() {
        return matchesPrincipals;
    }

    /** Any name may be null, and then matches nothing. It allocates nothing. */
    public WriteClass classify(String table, String principal, String clientId) {
        for (Rule rule : rules) {
            if (matchesAny(rule.tables, table) || matchesAny(rule.principals, principal)
                    || matchesAny(rule.clientIds, clientId)) {
                return rule.writeClass;
            }
        }
        return client;
    }

    /**
     * With the patterns of the host's reply to a report. A class that stays keeps its counts.
     *
     * @param tables the reply's name for this server's tables
     */
    WriteClasses with(Map<?, ?> settings, String tables) throws IOException {
        Map<String, WriteClass> known = byName();
        List<Rule> next = new ArrayList<>();
        next.add(new Rule(exempt, list(settings, "exempt_" + tables), NONE, NONE));
        for (Map<?, ?> patterns : Json.list(settings, "classes", Map.class)) {
            String name = Json.member(patterns, "name", String.class);
            next.add(new Rule(known.computeIfAbsent(name, WriteClass::new), list(patterns, tables),
                    list(patterns, "principals"), list(patterns, "client_ids")));
        }
        return new WriteClasses(client, exempt, next);
    }

    /** The classes that have verdicts. */
    Map<String, WriteClass> byName() {
        Map<String, WriteClass> classes = new LinkedHashMap<>();
        classes.put(client.name, client);
        for (Rule rule : rules) {
            classes.put(rule.writeClass.name, rule.writeClass);
        }
        classes.remove(exempt.name);
        return classes;
    }

    /** An older host gives fewer lists. */
    private static String[] list(Map<?, ?> settings, String name) throws IOException {
        return settings.containsKey(name)
                ? Json.list(settings, name, String.class).toArray(NONE)
                : NONE;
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
        final String[] clientIds;

        Rule(WriteClass writeClass, String[] tables, String[] principals, String[] clientIds) {
            this.writeClass = writeClass;
            this.tables = tables;
            this.principals = principals;
            this.clientIds = clientIds;
        }
    }
}
