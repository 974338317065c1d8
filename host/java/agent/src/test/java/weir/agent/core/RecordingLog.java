package weir.agent.core;

import java.util.ArrayList;
import java.util.List;

final class RecordingLog implements Log {
    final List<String> lines = new ArrayList<>();

    @Override
    public void info(String message) {
        lines.add(message);
    }

    @Override
    public void warn(String message, Throwable cause) {
        lines.add(message);
    }
}
