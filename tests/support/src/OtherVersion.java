import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/**
 * Stands in for a server that the agent does not know: {@code SERVER-JAR NEW-JAR METHOD...}.
 *
 * <p>The new jar goes ahead of the server's. It has version 7.0, and each class that names one of
 * the methods has the name in upper case, so the server itself works as before.
 */
public final class OtherVersion {
    private OtherVersion() {}

    public static void main(String[] args) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.IMPLEMENTATION_VERSION, "7.0");
        try (JarFile server = new JarFile(args[0]);
                FileOutputStream file = new FileOutputStream(args[1]);
                JarOutputStream out = new JarOutputStream(file, manifest)) {
            for (JarEntry entry : Collections.list(server.entries())) {
                String name = entry.getName();
                if (!name.matches("(kafka/|org/apache/fluss/(?!shaded)).*\\.class")) {
                    continue;
                }
                byte[] bytes = server.getInputStream(entry).readAllBytes();
                String original = new String(bytes, StandardCharsets.ISO_8859_1);
                String renamed = original;
                for (int method = 2; method < args.length; method++) {
                    renamed = renamed.replace(args[method], args[method].toUpperCase());
                }
                if (!renamed.equals(original) || name.endsWith("/TabletServer.class")) {
                    out.putNextEntry(new JarEntry(name));
                    out.write(renamed.getBytes(StandardCharsets.ISO_8859_1));
                }
            }
        }
    }
}
