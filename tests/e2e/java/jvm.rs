//! A JVM that runs `weir.Driver`, and is told what to do line by line.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::support::{Dialogue, java_build};

pub(super) struct Jvm(Dialogue);

impl Jvm {
    pub(super) fn start() -> Option<Self> {
        let built = java_build()?.display();
        let class_path = format!("{built}/weir-client.jar:{built}/tests");
        let mut java = Command::new("java");
        java.args(["-Xmx128m", "-XX:+UseSerialGC", "-cp", &class_path]);
        Some(Self(Dialogue::start(java.arg("weir.Driver"))))
    }

    /// Returns the page's state.
    pub(super) fn open(
        &mut self,
        page: &Path,
        stale_after: Duration,
        allow_after: Duration,
    ) -> String {
        let [stale, allow] = [stale_after, allow_after].map(|time| time.as_millis().to_string());
        self.ask(&["open", page.to_str().unwrap(), &stale, &allow])
    }
}

impl Deref for Jvm {
    type Target = Dialogue;

    fn deref(&self) -> &Dialogue {
        &self.0
    }
}

impl DerefMut for Jvm {
    fn deref_mut(&mut self) -> &mut Dialogue {
        &mut self.0
    }
}
