//! The store that a host follows, and how it finds the other hosts.

use std::time::Duration;

use weir_base::keys;
use weir_base::settings::kind::{Kind, List, Optional, Path, Positive, Text, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;
use weir_guards::server;

use crate::store::Store;

keys! {
    /// Where policies are published: a folder, an object store, or an `https://` URL. A file in the
    /// policy folder still wins.
    STORE: Optional<Store> = "weir.fleet.store", restart();
    /// How often the store is asked for its manifest. Each time is one request, which a store may bill.
    CHECK_INTERVAL: Positive<Time> = "weir.fleet.check-interval", default("2s"), shared();
    /// An OpenSSH `allowed_signers` file. With it, a host takes only manifests that one of its keys
    /// has signed. The file is read again for each new manifest.
    ALLOWED_SIGNERS: Optional<Path> = "weir.policy.allowed-signers", restart();
    /// This host's name in the fleet, by which it is chosen as a canary. The default is its server
    /// id, or else the machine's name.
    NAME: Optional<Text> = "weir.fleet.name", restart();
    /// Without ZooKeeper, the `weir.listen` addresses of all hosts. A name stands for each of its
    /// addresses. The hosts need the same token.
    HOSTS: List<Address> = "weir.fleet.hosts";
}

/// A `HOST:PORT`, whose name is not looked up yet.
pub struct Address;

impl Kind for Address {
    type Value = String;

    fn describe() -> String {
        "HOST:PORT".to_owned()
    }

    fn read(text: &str) -> Result<String, String> {
        let is_name = |name: &str| !name.is_empty() && !name.contains(['/', ' ', '@']);
        match text.rsplit_once(':') {
            Some((name, port)) if is_name(name) && port.parse::<u16>().is_ok() => Ok(text.into()),
            _ => Err(format!("{} is no address: write HOST:PORT, such as ts-1:9347", quoted(text))),
        }
    }

    fn write(value: &String) -> String {
        value.clone()
    }
}

/// This host's name in the fleet.
pub fn name(settings: &Settings) -> String {
    settings.get(&NAME).or_else(|| server::id(settings)).unwrap_or_else(server::hostname)
}

/// The pause between two reads of the manifest.
pub(crate) fn check_interval(settings: &Settings) -> Duration {
    settings.get(&CHECK_INTERVAL).max(Duration::from_millis(50))
}

/// The rules between these keys.
pub fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    // A command line lists names between commas, and a share ends in `%`.
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if let Some(name) = settings.get(&NAME).filter(|it| it.len() > 128 || !it.chars().all(fits)) {
        let fix = "use up to 128 letters, digits and `-_.:`";
        let why = format!("{} is not a valid name: {fix}", quoted(&name));
        return Err(settings.error_at(NAME.name(), why));
    }
    if settings.get(&ALLOWED_SIGNERS).is_some() && settings.get(&STORE).is_none() {
        let why = format!("only what `{}` publishes is checked, and that is not set", STORE.name());
        warnings.push(settings.warning_at(ALLOWED_SIGNERS.name(), why));
    }
    Ok(())
}
