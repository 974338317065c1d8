//! The keys that only the `weir` binary uses: its addresses and its log.

use weir_base::settings::kind::{Flag, Listen, Optional, Path};
use weir_base::{choice, keys};

keys! {
    /// The address of the HTTP API. Any address other than loopback needs a token.
    LISTEN: Optional<Listen> = "weir.listen", restart();
    /// A file that holds the bearer token.
    TOKEN_FILE: Optional<Path> = "weir.token-file", restart();
    /// Whether every request to `weir.listen` needs the token, also on loopback. Set it when a
    /// reverse proxy brings other machines' requests there.
    TOKEN_REQUIRED: Flag = "weir.token-required", default("false"), restart();
    /// A second address, with no token, for `/metrics`, `/healthz` and `/readyz` only.
    MONITOR_LISTEN: Optional<Listen> = "weir.monitor.listen", restart();
    /// The form of the host's log lines.
    LOG_FORMAT: LogFormat = "weir.log.format", default("text"), restart();
    /// The lowest level that is logged.
    LOG_LEVEL: LogLevel = "weir.log.level", default("info"), restart();
}

choice! {
    /// The form of the host's log lines.
    LogFormat {
        /// For people.
        #[default]
        Text = "text",
        /// One object a line.
        Json = "json",
    }
}

choice! {
    /// The lowest level that is logged.
    LogLevel {
        /// What failed.
        Error = "error",
        /// What an operator should look at.
        Warn = "warn",
        /// What changed.
        #[default]
        Info = "info",
        /// What helps to find a fault.
        Debug = "debug",
        /// Everything.
        Trace = "trace",
    }
}
