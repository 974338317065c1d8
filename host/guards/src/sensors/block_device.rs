//! The write rate and latency of the device under each volume, from the kernel's counters. They
//! count every program's writes. A volume with no block device, such as NFS or tmpfs, has none.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Instant;

use weir_base::trend::Trend;

use crate::write::VolumeView;
use crate::write::traffic::RATE_WINDOW;

/// The devices that were read last, by their major and minor number.
#[derive(Default)]
pub(super) struct BlockDevices(BTreeMap<(u32, u32), Trends>);

/// Of finished writes, their bytes and their milliseconds, in that order.
struct Trends([Trend; 3]);

impl BlockDevices {
    pub(super) fn read(
        &mut self,
        sys: &Path,
        volumes: &[VolumeView],
        now: Instant,
    ) -> Vec<(String, f64)> {
        self.0.retain(|number, _| volumes.iter().any(|it| it.sample.device_number == *number));
        let mut facts = Vec::new();
        for volume in volumes {
            let number = volume.sample.device_number;
            let Some(counters) = counters(sys, number, &volume.sample.device) else { continue };
            let trends = self.0.entry(number).or_insert_with(Trends::new);
            let Some((rate, latency)) = trends.observe(counters, now) else { continue };
            for dir in volume.dir_names() {
                facts.push((format!("volume.{dir}.write-bytes-per-second"), rate));
                facts.push((format!("volume.{dir}.write-latency-ms"), latency));
            }
        }
        facts
    }
}

impl Trends {
    fn new() -> Self {
        Self(std::array::from_fn(|_| Trend::new(RATE_WINDOW)))
    }

    /// The bytes a second, and the mean milliseconds of a write, or 0 if none has finished.
    fn observe(&mut self, counters: [f64; 3], now: Instant) -> Option<(f64, f64)> {
        self.0.iter_mut().zip(counters).for_each(|(trend, count)| trend.observe(now, count));
        // The kernel's count of milliseconds wraps at 32 bits.
        let rates = self.0.each_ref().map(|trend| trend.per_second().filter(|&rate| rate >= 0.0));
        let [Some(writes), Some(bytes), Some(millis)] = rates else { return None };
        Some((bytes, if writes > 0.0 { millis / writes } else { 0.0 }))
    }
}

/// Btrfs gives its volumes a number that no device has, so the source's name is tried too.
fn counters(sys: &Path, (major, minor): (u32, u32), source: &str) -> Option<[f64; 3]> {
    const SECTOR_BYTES: f64 = 512.0;
    let by_number = fs::read_to_string(sys.join(format!("dev/block/{major}:{minor}/stat"))).ok();
    let stat = by_number.or_else(|| {
        let name = source.strip_prefix("/dev/").filter(|name| !name.contains('/'))?;
        fs::read_to_string(sys.join(format!("class/block/{name}/stat"))).ok()
    })?;
    let numbers: Vec<f64> = stat.split_ascii_whitespace().map_while(|it| it.parse().ok()).collect();
    let [_, _, _, _, writes, _, sectors, millis, ..] = *numbers else { return None };
    Some([writes, sectors * SECTOR_BYTES, millis])
}

#[test]
fn the_rate_and_the_latency_follow_from_two_readings() {
    let (sys, start) = (tempfile::tempdir().unwrap(), weir_base::clock::now());
    fs::create_dir_all(sys.path().join("class/block/sda1")).unwrap();
    let mut trends = Trends::new();
    let mut observe = |seconds, stat| {
        fs::write(sys.path().join("class/block/sda1/stat"), stat).unwrap();
        let counters = counters(sys.path(), (0, 40), "/dev/sda1").unwrap();
        trends.observe(counters, start + std::time::Duration::from_secs(seconds))
    };
    assert_eq!(observe(0, "  9 9 9 9   100 9 1000 500 0 9 9\n"), None);
    assert_eq!(observe(2, "  9 9 9 9   140 9 1400 620 0 9 9\n"), Some((102_400.0, 3.0)));
    assert_eq!(observe(20, " 9 9 9 9   140 9 1400 620 0 9 9\n"), Some((0.0, 0.0)));
    assert_eq!(counters(sys.path(), (0, 41), "tmpfs"), None);
}
