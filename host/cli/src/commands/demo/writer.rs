//! A stand-in for a data server: it asks Weir over HTTP before each write.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::json;
use weir_base::text::size;

use crate::client::Client;

#[derive(Debug, Deserialize)]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub(super) enum Verdict {
    Allow,
    Throttle { bytes_per_second: u64 },
    Reject { error: String, code: i32, message: String },
}

/// Appends segments of one size, a file each, and never more than its budget.
pub(super) struct Writer {
    client: Client,
    folder: PathBuf,
    segment: Vec<u8>,
    written: u64,
    deleted: u64,
}

impl Writer {
    /// How many segments would fill the demo's disk.
    const SEGMENTS: u64 = 256;
    const BUDGET: u64 = 250;

    pub(super) fn new(client: Client, folder: PathBuf, capacity: u64) -> Self {
        // Random, so that a filesystem that compresses fills up too.
        let mut segment = vec![0; (capacity / Self::SEGMENTS / 4096 * 4096) as usize];
        fastrand::fill(&mut segment);
        Self { client, folder, segment, written: 0, deleted: 0 }
    }

    pub(super) fn ask(&self, class: &str) -> anyhow::Result<Verdict> {
        self.client.post("/v1/write", &json!({ "class": class }))
    }

    /// Reports a refusal, and learns how long to wait.
    pub(super) fn back_off(&self, error: &str, attempt: u32) -> anyhow::Result<Duration> {
        #[derive(Deserialize)]
        struct Wait {
            delay_ms: u64,
        }
        let failure = json!({ "bucket": "7/0", "error": error, "attempt": attempt });
        let Wait { delay_ms } = self.client.post("/v1/backoff", &failure)?;
        Ok(Duration::from_millis(delay_ms))
    }

    /// Returns the bytes written.
    pub(super) fn append(&mut self) -> anyhow::Result<u64> {
        ensure!(
            self.written < Self::BUDGET,
            "it wrote its whole budget of {}, so something else is freeing space on that disk: \
             choose a less busy disk with `--dir`",
            size(self.bytes_written())
        );
        fs::write(self.file(self.written), &self.segment).context("the writer cannot write")?;
        self.written += 1;
        Ok(self.segment.len() as u64)
    }

    /// Deletes the oldest three quarters, and returns their bytes.
    pub(super) fn expire(&mut self) -> anyhow::Result<u64> {
        let expired = self.deleted..self.written * 3 / 4;
        expired.clone().try_for_each(|number| fs::remove_file(self.file(number)))?;
        self.deleted = expired.end;
        Ok((expired.end - expired.start) * self.segment.len() as u64)
    }

    pub(super) fn bytes_written(&self) -> u64 {
        self.written * self.segment.len() as u64
    }

    pub(super) fn bytes_held(&self) -> u64 {
        (self.written - self.deleted) * self.segment.len() as u64
    }

    fn file(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:04}.log"))
    }
}
