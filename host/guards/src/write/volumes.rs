//! What is known of the data folders' disks, from samples that may fail, hang or come late.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_base::trend::Trend;
use weir_base::{clock, text};
use weir_engine::decision::write::Volume;

use super::disk::DiskSample;

/// A sample that has not returned after this long counts as hanging.
pub(crate) const HANG_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct VolumeTracker {
    folders: Vec<Folder>,
}

struct Folder {
    path: PathBuf,
    /// The latest sample that succeeded.
    known: Option<(Instant, DiskSample)>,
    failure: Option<String>,
    /// When the pending sample was requested. At most one is pending.
    asked: Option<Instant>,
    /// A fast-moving trend, for deciding when to sample.
    fill: Trend,
    /// A slow-moving trend, for forecasting when the limit will be reached.
    forecast: Trend,
    inode_forecast: Trend,
    /// Whether any sample has shown a free inode.
    had_free_inodes: bool,
    /// The folders of the volume that it was part of when it last had current figures.
    neighbours: Vec<PathBuf>,
}

/// One filesystem, with the data folders on it.
#[derive(Clone, Debug)]
pub(crate) struct VolumeView {
    pub(crate) dirs: Vec<PathBuf>,
    /// All zeros if no sample has succeeded.
    pub(crate) sample: DiskSample,
    pub(crate) sampled_at: Option<Instant>,
    /// Why the figures are not current.
    pub(crate) stale: Option<String>,
    pub(crate) fill_rate: f64,
    pub(crate) forecast: Trend,
    pub(crate) inode_forecast: Trend,
    /// None unless the policy has stated them.
    pub(crate) marks: Option<Marks>,
}

/// The usage at which client writes are refused, and that at which they are let in again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marks {
    pub(crate) limit: f64,
    pub(crate) recover: f64,
}

impl VolumeTracker {
    pub(crate) fn new(paths: &[PathBuf]) -> Self {
        Self { folders: paths.iter().map(|path| Folder::new(path.clone())).collect() }
    }

    /// Takes it as known that every folder counts its inodes, as a lock on them shows.
    pub(crate) fn trust_inodes(&mut self) {
        self.folders.iter_mut().for_each(|folder| folder.had_free_inodes = true);
    }

    /// The folders to sample now: those with no pending sample.
    pub(crate) fn begin_round(&mut self, now: Instant) -> Vec<usize> {
        let idle = self.folders.iter_mut().enumerate().filter(|(_, folder)| folder.asked.is_none());
        idle.map(|(index, folder)| {
            folder.asked = Some(now);
            index
        })
        .collect()
    }

    /// Whether a sample requested at or after `since` is still pending.
    pub(crate) fn awaits(&self, since: Instant) -> bool {
        self.folders.iter().any(|folder| folder.asked.is_some_and(|asked| asked >= since))
    }

    /// When the next pending sample will count as hanging.
    pub(crate) fn next_hang(&self, now: Instant) -> Option<Instant> {
        let calls = self.folders.iter().filter_map(|folder| folder.asked);
        calls.map(|asked| asked + HANG_TIMEOUT).filter(|&at| at > now).min()
    }

    pub(crate) fn on_sample(&mut self, index: usize, result: io::Result<DiskSample>, now: Instant) {
        let Some(folder) = self.folders.get_mut(index) else { return };
        folder.asked = None;
        folder.failure = folder.record(result, now).err();
    }

    /// Each filesystem once. Folders on one device count as one only while their figures agree,
    /// since a quota gives a folder figures of its own.
    ///
    /// A folder whose samples fail is listed separately, with its last known figures. If it was
    /// part of a volume that still answers, it gets that one's.
    pub(crate) fn volumes(&mut self, now: Instant) -> Vec<VolumeView> {
        let mut volumes: Vec<VolumeView> = Vec::new();
        let views = self.folders.iter().map(|folder| folder.view(now));
        for view in views.filter(|view| view.stale.is_none()) {
            match volumes.iter_mut().find(|volume| agree(&volume.sample, &view.sample)) {
                Some(volume) => volume.absorb(view),
                None => volumes.push(view),
            }
        }
        let mut stale = Vec::new();
        for folder in &mut self.folders {
            if let Some(own) = volumes.iter().find(|volume| volume.dirs.contains(&folder.path)) {
                folder.neighbours.clone_from(&own.dirs);
                continue;
            }
            let mut view = folder.view(now);
            let was_own = |volume: &&VolumeView| {
                volume.sample.device_number == view.sample.device_number
                    && volume.dirs.iter().any(|dir| folder.neighbours.contains(dir))
            };
            if let Some(volume) = volumes.iter().find(was_own) {
                view.sample = volume.sample.clone();
            }
            stale.push(view);
        }
        volumes.append(&mut stale);
        volumes
    }
}

impl VolumeView {
    pub(crate) fn used_bytes(&self) -> u64 {
        self.sample.total_bytes.saturating_sub(self.sample.available_bytes)
    }

    /// None for a filesystem of unknown or no size.
    pub(crate) fn usage_ratio(&self) -> Option<f64> {
        (self.sample.total_bytes > 0)
            .then(|| self.used_bytes() as f64 / self.sample.total_bytes as f64)
    }

    /// With no limit stated, all that is known is that writes end when the disk is full.
    pub(super) fn marks_or_full(&self) -> Marks {
        self.marks.unwrap_or(Marks { limit: 1.0, recover: 1.0 })
    }

    /// The first of its folders, with control characters escaped.
    pub(crate) fn name(&self) -> String {
        self.dirs.first().map(|dir| text::path(dir)).unwrap_or_default()
    }

    pub(crate) fn problem(&self) -> Option<String> {
        let why = self.stale.as_ref()?;
        Some(format!("the data folder `{}` is stale, because {why}", self.name()))
    }

    /// Takes in another folder of the same volume, and keeps the worse of each figure.
    fn absorb(&mut self, mut other: Self) {
        let mut dirs = std::mem::take(&mut self.dirs);
        dirs.append(&mut other.dirs);
        let available_inodes = self.sample.available_inodes.min(other.sample.available_inodes);
        let fill_rate = self.fill_rate.max(other.fill_rate);
        if other.sample.available_bytes < self.sample.available_bytes {
            *self = other;
        }
        self.dirs = dirs;
        self.sample.available_inodes = available_inodes;
        self.fill_rate = fill_rate;
    }

    pub(crate) fn dir_names(&self) -> Vec<String> {
        self.dirs.iter().map(|dir| dir.display().to_string()).collect()
    }

    pub(super) fn sample_age_ms(&self, now: Instant) -> Option<u64> {
        self.sampled_at.map(|at| clock::millis(now.saturating_duration_since(at)))
    }

    pub(super) fn for_policy(&self, now: Instant) -> Volume {
        Volume {
            device: self.sample.device.clone(),
            dirs: self.dir_names(),
            total_bytes: self.sample.total_bytes,
            available_bytes: self.sample.available_bytes,
            free_bytes: self.sample.free_bytes,
            total_inodes: self.sample.total_inodes,
            available_inodes: self.sample.available_inodes,
            read_only: self.sample.read_only,
            fill_rate: self.fill_rate,
            sample_age_ms: self.sample_age_ms(now).unwrap_or(0),
            stale: self.stale.is_some(),
        }
    }
}

/// Whether two samples can be of one filesystem. They are taken a moment apart, so a busy one's
/// differ a little.
fn agree(one: &DiskSample, other: &DiskSample) -> bool {
    let is_near = |a: u64, b: u64, total: u64| a.abs_diff(b) <= total / 1000;
    let shape = |it: &DiskSample| (it.device_number, it.total_bytes, it.read_only);
    shape(one) == shape(other)
        && is_near(one.available_bytes, other.available_bytes, one.total_bytes)
        && is_near(one.total_inodes, other.total_inodes, one.total_inodes)
        && is_near(one.available_inodes, other.available_inodes, one.total_inodes)
}

impl Folder {
    fn new(path: PathBuf) -> Self {
        let [fill, forecast, inode_forecast] =
            [1, 60, 60].map(|seconds| Trend::new(Duration::from_secs(seconds)));
        Self {
            path,
            known: None,
            failure: None,
            asked: None,
            fill,
            forecast,
            inode_forecast,
            had_free_inodes: false,
            neighbours: Vec::new(),
        }
    }

    /// Records a sample, or says why it cannot be used.
    fn record(&mut self, result: io::Result<DiskSample>, now: Instant) -> Result<(), String> {
        let mut sample = result.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                "it does not exist: create or mount it, or correct the setting".into()
            }
            _ => format!("it cannot be sampled: {error}"),
        })?;
        if let Some((_, known)) = &self.known
            && known.device_number != sample.device_number
        {
            // The folder shows the filesystem that its own was mounted on.
            if known.mount_point.ancestors().skip(1).any(|above| above == sample.mount_point) {
                let at = text::path(&known.mount_point);
                return Err(format!(
                    "its volume is no longer mounted at `{at}`: mount it, or restart Weir to guard \
                     the disk underneath"
                ));
            }
            // Another filesystem has been mounted here, so the old trends do not apply.
            *self = Self::new(std::mem::take(&mut self.path));
        }
        self.had_free_inodes |= sample.available_inodes > 0;
        if !sample.counts_inodes(self.had_free_inodes) {
            sample.total_inodes = 0;
        }
        let used = sample.total_bytes.saturating_sub(sample.available_bytes) as f64;
        self.fill.observe(now, used);
        self.forecast.observe(now, used);
        let inodes = sample.total_inodes.saturating_sub(sample.available_inodes);
        self.inode_forecast.observe(now, inodes as f64);
        self.known = Some((now, sample));
        Ok(())
    }

    fn view(&self, now: Instant) -> VolumeView {
        let hanging = self.asked.is_some_and(|asked| {
            self.known.is_none() || now.saturating_duration_since(asked) >= HANG_TIMEOUT
        });
        let hang = || "its sample hangs: check the device or its server".to_owned();
        VolumeView {
            dirs: vec![self.path.clone()],
            sample: self.known.as_ref().map(|(_, sample)| sample.clone()).unwrap_or_default(),
            sampled_at: self.known.as_ref().map(|&(at, _)| at),
            stale: self.failure.clone().or_else(|| hanging.then(hang)),
            fill_rate: self.fill.per_second().unwrap_or(0.0),
            forecast: self.forecast.clone(),
            inode_forecast: self.inode_forecast.clone(),
            marks: None,
        }
    }
}
