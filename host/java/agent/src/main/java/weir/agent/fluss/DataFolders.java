package weir.agent.fluss;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.fluss.config.ConfigBuilder;
import org.apache.fluss.config.ConfigOption;
import org.apache.fluss.config.ConfigOptions;
import org.apache.fluss.config.Configuration;
import weir.agent.core.Server;

/** The folders that a tablet server writes to, so that the host can tell if it guards others. */
public final class DataFolders {
    private DataFolders() {}

    public static void report(Configuration conf) {
        List<String> folders = List.of(conf.get(ConfigOptions.DATA_DIR));
        // Fluss 0.9 ignores this key.
        if (FlussAdapter.hasOwnGuards()) {
            ConfigOption<List<String>> several =
                    ConfigBuilder.key("data.dirs").stringType().asList().noDefaultValue();
            folders = conf.getOptional(several).orElse(folders);
        }
        FlussAdapter.agent.server.dataDirs = folders.stream()
                .map(Server::absolute)
                .collect(Collectors.toList());
    }
}
