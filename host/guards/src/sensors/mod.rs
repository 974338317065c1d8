//! Measures the facts that every policy can read. What cannot be measured is left out, so
//! that it is unknown, or turns stale.

mod block_device;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use tokio::sync::watch;
use weir_base::clock;
use weir_base::settings::SettingsWatch;
use weir_base::trend::Trend;
use weir_base::worker::{Woken, Worker};
use weir_engine::facts::Facts;

use self::block_device::BlockDevices;
use crate::admission::keys::PID;
use crate::admission::local_resources::LocalServer;
use crate::admission::resources::usage::{Subject, UsageFiles};
use crate::write::WriteGuard;
use crate::write::traffic::RATE_WINDOW;

const PERIOD: Duration = Duration::from_secs(1);
/// While no policy has read a fact for this long, it is the period, so that an idle host stays cheap.
const IDLE_PERIOD: Duration = Duration::from_secs(5);
/// How soon a changed limit or a move to another cgroup is noticed.
const FILES_LIFETIME: Duration = Duration::from_secs(30);

/// What the sensors look at.
pub struct Sources {
    /// The host's settings, which may name the server's process.
    pub settings: SettingsWatch,
    /// What the agents have reported, which names it otherwise.
    pub local_server: watch::Receiver<LocalServer>,
    /// Whether the server is this process.
    pub is_embedded: bool,
    /// It knows the volumes and the classes.
    pub write: WriteGuard,
}

struct Sensors {
    sources: Sources,
    usage_files: Option<(Instant, Subject, UsageFiles)>,
    devices: BlockDevices,
    /// The bytes that an embedder has counted, by class.
    counted: BTreeMap<String, Trend>,
}

/// Takes the first reading before it returns, so that the first decision can use it.
pub fn start(sources: Sources, facts: Facts) -> io::Result<Worker> {
    let mut sensors = Sensors {
        sources,
        usage_files: None,
        devices: BlockDevices::default(),
        counted: BTreeMap::new(),
    };
    let mut read_at = None;
    let mut measure = move || {
        let now = clock::now();
        facts.record(sensors.read(now), now);
        read_at = if facts.were_read() { Some(now) } else { read_at };
        if read_at.is_some_and(|at| now - at < IDLE_PERIOD) { PERIOD } else { IDLE_PERIOD }
    };
    measure();
    Worker::spawn("weir-sensors", Arc::default(), move |signal| {
        let mut period = PERIOD;
        while signal.wait(period) != Woken::Stopping {
            period = measure();
        }
    })
}

impl Sensors {
    fn read(&mut self, now: Instant) -> Vec<(String, f64)> {
        let mut facts = self.usage(now);
        facts.extend(self.devices.read(Path::new("/sys"), &self.sources.write.volumes(), now));
        facts.extend(self.class_rates(now));
        facts
            .extend(utc_offset().map(|seconds| ("time.utc-offset-seconds".into(), seconds.into())));
        facts
    }

    fn usage(&mut self, now: Instant) -> Vec<(String, f64)> {
        let subject = self.subject();
        self.usage_files.take_if(|(at, known, _)| *known != subject || now - *at >= FILES_LIFETIME);
        let find = || (now, subject, UsageFiles::find(Path::new("/"), subject));
        self.usage_files.get_or_insert_with(find).2.read()
    }

    fn subject(&self) -> Subject {
        let pid = self.sources.settings.borrow().get(&PID);
        match (pid, self.sources.local_server.borrow().clone()) {
            (Some(pid), _) => Subject::Process(Some(pid.try_into().unwrap_or(u32::MAX))),
            (None, LocalServer::Data(process)) => {
                let pid = process.visible_pid(Path::new("/"));
                if pid.is_some() { Subject::Process(pid) } else { Subject::Hidden }
            }
            (None, _) if self.sources.is_embedded => Subject::Process(None),
            (None, _) => Subject::Machine,
        }
    }

    fn class_rates(&mut self, now: Instant) -> impl Iterator<Item = (String, f64)> {
        let write = &self.sources.write;
        let mut rates = write.traffic().class_rates(now.checked_sub(3 * PERIOD).unwrap_or(now));
        // A report can name any class, and a measured fact is never forgotten.
        rates.retain(|class, _| write.has_class(class));
        for (class, bytes) in write.counted_bytes() {
            let trend =
                self.counted.entry(class.to_owned()).or_insert_with(|| Trend::new(RATE_WINDOW));
            trend.observe(now, bytes as f64);
            if let Some(rate) = trend.per_second() {
                *rates.entry(class.to_owned()).or_default() += rate;
            }
        }
        rates.into_iter().map(|(class, rate)| (format!("class.{class}.bytes-per-second"), rate))
    }
}

/// A machine that names no zone is on UTC. A `TZ` that cannot be found is unknown, since a freeze
/// in the wrong hours is worse than none.
fn utc_offset() -> Option<i32> {
    match TimeZone::try_system() {
        Ok(zone) => Some(zone.to_offset(clock::wall()).seconds()),
        Err(_) => std::env::var_os("TZ").is_none().then_some(0),
    }
}
