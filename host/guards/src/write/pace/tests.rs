use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use weir_base::clock;

use super::Paced;
use crate::Rejection;
use crate::write::cell::VerdictCell;
use crate::write::limiter::{Limiter, Progress, Turn};
use crate::write::{Verdict, WriteGate};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Writers that always want `size` bytes more, on a virtual clock.
struct Crowd<'a> {
    limiter: &'a Limiter,
    now: Instant,
    writers: Vec<(u64, Turn<'a>)>,
    /// How much too long each sleep is.
    lateness: Duration,
}

impl<'a> Crowd<'a> {
    fn new(limiter: &'a Limiter, rate: u64, sizes: &[u64]) -> Self {
        let now = clock::now();
        limiter.set_rate(Some(rate), now);
        let writers = sizes.iter().map(|&size| (size, limiter.join(size, now))).collect();
        Self { limiter, now, writers, lateness: Duration::ZERO }
    }

    /// The bytes that each writes in this time.
    fn run(&mut self, time: Duration) -> Vec<u64> {
        let (end, mut written) = (self.now + time, vec![0; self.writers.len()]);
        loop {
            let mut soonest = Duration::MAX;
            for ((size, turn), written) in self.writers.iter_mut().zip(&mut written) {
                let wait = loop {
                    match turn.poll(self.now) {
                        Progress::Granted(bytes) => *written += bytes,
                        Progress::Wait(wait) => break wait,
                    }
                    *turn = self.limiter.join(*size, self.now);
                };
                assert!(wait >= ms(1), "a writer would spin");
                soonest = soonest.min(wait);
            }
            if self.now == end {
                return written;
            }
            self.now = end.min(self.now + soonest + self.lateness);
        }
    }

    fn total(&mut self, time: Duration) -> u64 {
        self.run(time).iter().sum()
    }
}

#[test]
fn any_mix_of_writes_keeps_to_the_rate_even_when_woken_late() {
    for (rate, sizes) in [
        (1, &[1, 4096][..]),
        (1000, &[1]),
        (1 << 20, &[100, 4096, u64::MAX]),
        (1 << 40, &[u64::MAX]),
    ] {
        for lateness in [0, 3, 60] {
            let limiter = Limiter::default();
            let mut crowd = Crowd { lateness: ms(lateness), ..Crowd::new(&limiter, rate, sizes) };
            let share = crowd.total(ms(100_000)) as f64 / (rate * 100) as f64;
            assert!((0.985..=1.0).contains(&share), "{share} of {rate}, {lateness} ms late");
        }
    }
}

#[test]
fn large_writers_share_evenly_and_a_small_one_gets_through() {
    let limiter = Limiter::default();
    let written = Crowd::new(&limiter, 1_000_000, &[u64::MAX, 1 << 20, 10]).run(ms(10_000));
    assert!(written[0].abs_diff(written[1]) <= 25_000, "{written:?}");
    assert!(written[2] >= 10 * 190, "{written:?}");
}

#[test]
fn no_change_of_rate_gives_a_fresh_burst() {
    let mut random = fastrand::Rng::with_seed(4);
    let limiter = Limiter::default();
    let mut crowd = Crowd::new(&limiter, 1, &[700, u64::MAX]);
    let (mut earned, mut written) = (0.0, 0);
    for _ in 0..5000 {
        let (rate, time) = (random.u64(1..1_000_000), ms(random.u64(..30)));
        if random.u8(..10) == 0 {
            limiter.set_rate(None, crowd.now);
        }
        limiter.set_rate(Some(rate), crowd.now);
        earned += rate as f64 * time.as_secs_f64();
        written += crowd.total(time);
        assert!(written as f64 <= earned, "{written} of {earned}");
    }
    // Each pause and each steep fall forfeits what had been earned.
    assert!(written as f64 > 0.8 * earned, "{written} of {earned}");
}

#[test]
fn a_rate_that_is_set_again_and_again_loses_nothing() {
    let limiter = Limiter::default();
    let mut crowd = Crowd::new(&limiter, 1, &[u64::MAX]);
    let (mut earned, mut written) = (0, 0);
    for rate in (1000..3000).rev().map(|kilobytes| kilobytes * 1000) {
        limiter.set_rate(Some(rate), crowd.now);
        earned += rate / 100;
        written += crowd.total(ms(10));
    }
    assert!((earned - 25_001..=earned).contains(&written), "{written} of {earned}");
}

#[test]
fn idle_time_saves_a_tenth_of_a_second_at_the_present_rate() {
    for (rate, burst) in [(1_000_000, 100_000), (1000, 100), (1 << 30, 100_000)] {
        let limiter = Limiter::default();
        let mut crowd = Crowd::new(&limiter, 1_000_000, &[]);
        crowd.now += ms(3_600_000);
        limiter.set_rate(Some(rate), crowd.now);
        crowd.writers.push((10, limiter.join(10, crowd.now)));
        assert_eq!(crowd.total(Duration::ZERO), burst);
    }
}

#[test]
fn a_turn_that_is_given_up_or_never_collected_blocks_nobody() {
    let limiter = Limiter::default();
    let mut crowd = Crowd::new(&limiter, 1000, &[]);
    let given_up: Vec<_> = (0..1000).map(|_| limiter.join(u64::MAX, crowd.now)).collect();
    let _asleep = limiter.join(u64::MAX, crowd.now);
    crowd.writers.push((5, limiter.join(5, crowd.now)));
    drop(given_up);
    assert_eq!(crowd.total(ms(1002)), 1000 - 25);
}

fn gate(verdict: Verdict) -> WriteGate {
    let gate = WriteGate { cell: Arc::new(VerdictCell::new("client")), _host: Default::default() };
    publish(&gate, verdict);
    gate
}

fn publish(gate: &WriteGate, verdict: Verdict) {
    gate.cell.publish(verdict, Some("the disk is full"), clock::now());
}

fn throttle(bytes_per_second: u64) -> Verdict {
    Verdict::Throttle { bytes_per_second }
}

fn payload() -> Vec<u8> {
    (0..20_000_u32).map(|n| (n % 251) as u8).collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: io::Result<T>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    assert_eq!(error.downcast::<Rejection>().unwrap().message(), "the disk is full");
}

/// Takes a few bytes at a time.
struct Narrow(Vec<u8>);

impl Write for Narrow {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(&buffer[..buffer.len().min(7)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_writer_is_paced_refused_and_resumed_with_no_byte_lost() {
    let (start, gate) = (clock::now(), gate(throttle(100_000)));
    let mut writer = Paced::new(Narrow(Vec::new()), gate.clone());
    writer.write_all(&payload()).unwrap();
    assert!(clock::now() - start >= ms(200));

    publish(&gate, Verdict::Reject);
    assert_refused(writer.write(b"refused"));
    writer.flush().unwrap();
    publish(&gate, Verdict::Allow);
    writer.write_all(b"resumed").unwrap();
    assert_eq!(writer.into_inner().0, [&payload()[..], b"resumed"].concat());
}

/// The runtime has no timer.
#[test]
fn an_async_writer_is_paced_refused_and_resumed_with_no_byte_lost() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (start, gate) = (clock::now(), gate(throttle(100_000)));
        let (narrow, mut far_end) = tokio::io::duplex(100);
        let mut writer = Paced::new(narrow, gate.clone());
        let writing = tokio::spawn(async move {
            writer.write_all(&payload()).await.unwrap();
            assert!(clock::now() - start >= ms(200));
            assert_eq!(writer.write(b"").await.unwrap(), 0);

            publish(&gate, Verdict::Reject);
            assert_refused(writer.write(b"refused").await);
            writer.flush().await.unwrap();
            publish(&gate, Verdict::Allow);
            writer.write_all(b"resumed").await.unwrap();
        });
        let mut received = Vec::new();
        far_end.read_to_end(&mut received).await.unwrap();
        writing.await.unwrap();
        assert_eq!(received, [&payload()[..], b"resumed"].concat());
    });
}

#[test]
fn a_waiting_writer_follows_the_verdict() {
    for (verdict, passes) in
        [(Verdict::Allow, true), (throttle(1 << 40), true), (Verdict::Reject, false)]
    {
        let (gate, (done, finished)) = (gate(throttle(1)), std::sync::mpsc::channel());
        let (for_thread, for_task, also_done) = (gate.clone(), gate.clone(), done.clone());
        std::thread::spawn(move || done.send(for_thread.pace_blocking(1 << 30)));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        std::thread::spawn(move || also_done.send(runtime.block_on(for_task.pace(1 << 30))));

        assert!(finished.recv_timeout(ms(50)).is_err());
        publish(&gate, verdict);
        for _ in 0..2 {
            assert_eq!(finished.recv_timeout(ms(60_000)).unwrap().is_ok(), passes);
        }
    }
}

#[test]
fn a_turn_from_a_faster_time_is_cut_to_the_present_rate() {
    let gate = gate(throttle(1));
    let mut writer = Paced::new(Vec::new(), gate.clone());
    let mut write = || {
        let context = &mut Context::from_waker(Waker::noop());
        tokio::io::AsyncWrite::poll_write(Pin::new(&mut writer), context, &payload())
    };
    gate.cell.limiter.set_rate(None, clock::now());
    assert!(write().is_pending());
    publish(&gate, throttle(1 << 30));
    gate.cell.publish(throttle(1000), None, clock::now() + ms(1000));
    assert!(matches!(write(), std::task::Poll::Ready(Ok(25))));
}

#[test]
fn a_refused_write_is_counted_with_its_bytes_and_a_check_is_not() {
    let gate = gate(Verdict::Reject);
    gate.check();
    gate.pace_blocking(300).unwrap_err();
    assert_refused(Paced::new(Vec::new(), gate.clone()).write(&[0; 40]));
    gate.rejection().unwrap();
    assert_eq!(gate.cell.refused(), (3, 340));
}
