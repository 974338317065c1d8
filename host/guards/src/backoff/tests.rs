use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::task::{Context, Wake, Waker};
use std::time::Instant;

use weir_engine::decision::backoff::Cause::{self, DiskLocked, Pressure, Retry};

use super::gates::{LINGER, Moved};
use super::*;
use crate::ErrorCode;
use crate::testing::{Guest, SPIN, builtin, serving};

const TIMEOUT: Duration = Duration::from_secs(60);
const ZERO: Duration = Duration::ZERO;
const THROTTLE: &str = "client.writer.kv-backpressure.max-throttle";
const NO_RETRY_GATE: [(&str, &str); 2] =
    [("client.writer.retry-backoff", "0ms"), ("client.writer.retry-backoff-max", "0ms")];

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn bucket(index: u32) -> Bucket {
    Bucket::new(7, index)
}

fn locked() -> Failure {
    ErrorCode::DiskWriteLocked.into()
}

/// The table, on a virtual clock.
mod table {
    use super::*;

    fn table(limit: usize) -> (Gates, Instant) {
        let start = clock::now();
        (Gates::new(start, limit), start)
    }

    #[test]
    fn only_pressure_shortens_and_the_longest_gate_counts() {
        let (mut gates, start) = table(10);
        let mut close = |cause, delay_ms, at| {
            let closed = gates.close(&bucket(0), cause, delay_ms, start + ms(at));
            (closed.remaining.as_millis(), closed.moved)
        };
        assert_eq!(close(DiskLocked, 1000, 0), (1000, Moved::Later));
        assert_eq!(close(DiskLocked, 10, 100), (900, Moved::No));
        assert_eq!(close(Pressure, 3000, 100), (3000, Moved::Later));
        assert_eq!(close(Retry, 1500, 200), (2900, Moved::No));
        assert_eq!(close(Retry, 0, 200), (2900, Moved::No));
        assert_eq!(close(Pressure, 2000, 300), (2000, Moved::Earlier));
        assert_eq!(close(Pressure, 0, 400), (1300, Moved::Earlier));
        assert_eq!(close(Pressure, 0, 9000), (0, Moved::No));
    }

    #[test]
    fn a_hold_that_is_never_released_ends_as_an_opening() {
        let (mut gates, start) = table(10);
        gates.close(&bucket(0), Retry, 5, start);
        gates.hold(&bucket(0));
        let (since, end) = (start + ms(100), start + ms(5) + LINGER);
        assert_eq!(gates.next_wake_since(since, since), None);
        gates.sweep(10, end);
        assert_eq!(gates.next_wake_since(since, end), Some(ZERO));
    }

    #[test]
    fn what_remains_rounds_up_and_a_clock_that_steps_back_is_safe() {
        let (mut gates, start) = table(10);
        gates.close(&bucket(0), Retry, 5, start);
        for (nanos_left, wait_ms) in [(0, 0), (1, 1), (900_000, 1), (1_000_000, 1), (1_000_001, 2)]
        {
            let now = start + ms(5) - Duration::from_nanos(nanos_left);
            assert_eq!(gates.remaining(&bucket(0), || now), ms(wait_ms));
            assert_eq!(gates.next_wake(now), (wait_ms > 0).then_some(ms(wait_ms)));
        }
        assert_eq!(gates.remaining(&bucket(0), || start - ms(1000)), ms(5));
    }

    #[test]
    fn it_agrees_with_three_plain_deadlines_for_each_bucket() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut gates, start) = table(100);
        let (mut model, mut now) = (HashMap::<u32, [u64; 3]>::new(), 0);
        for _ in 0..20_000 {
            now += if random.u32(..500) == 0 { 20_000 } else { random.u64(..40) };
            let (index, at) = (random.u32(..12), start + ms(now));
            let cause = random.choice([Pressure, DiskLocked, Retry]).unwrap();
            let delay_ms = if random.u8(..4) == 0 { 0 } else { random.u32(..600) };
            let deadline = &mut model.entry(index).or_default()[cause as usize];
            *deadline =
                (now + u64::from(delay_ms)).max(if cause == Pressure { 0 } else { *deadline });
            gates.close(&bucket(index), cause, delay_ms, at);
            gates.sweep(random.usize(..4), at);

            let wait =
                |deadlines: &[u64; 3]| ms(deadlines.iter().max().unwrap().saturating_sub(now));
            for (&index, deadlines) in &model {
                assert_eq!(gates.remaining(&bucket(index), || at), wait(deadlines));
                let coarse_age = (now + random.u64(..20)).saturating_sub(10) * 1_000_000;
                let is_gated = gates.is_gated(&bucket(index), coarse_age, || at);
                assert_eq!(is_gated, !wait(deadlines).is_zero());
            }
            let waits = model.values().map(wait).filter(|wait| !wait.is_zero());
            assert_eq!(gates.gated(at), waits.clone().count());
            assert_eq!(gates.longest_wait(at), waits.clone().max().unwrap_or(ZERO));
            assert_eq!(gates.next_wake(at), waits.min());
            assert_eq!(gates.allocated().1, gates.len());
        }
    }

    #[test]
    fn a_million_buckets_that_fail_once_stay_bounded_and_drain() {
        let (mut gates, start) = table(10_000);
        for index in 0..1_000_000 {
            let now = start + Duration::from_nanos(index.into());
            assert_eq!(gates.close(&bucket(index), DiskLocked, 1000, now).remaining, ms(1000));
        }
        assert_eq!((gates.len(), gates.evicted), (10_000, 990_000));
        assert!(gates.allocated().0 < 40_000, "{:?}", gates.allocated());

        while gates.sweep(256, start + ms(1001) + LINGER) {}
        assert_eq!(gates.allocated(), (0, 0));
        assert_eq!(gates.evicted, 990_000);
    }

    #[test]
    fn a_full_table_drops_open_buckets_and_then_the_shortest_wait() {
        let (mut gates, start) = table(3);
        for (index, delay_ms) in [(0, 9000), (1, 10), (2, 5000)] {
            gates.close(&bucket(index), Retry, delay_ms, start);
        }
        let now = start + ms(1000);
        gates.close(&bucket(3), Retry, 7000, now);
        gates.close(&bucket(3), Retry, 7000, now);
        gates.close(&bucket(9), Pressure, 0, now);
        assert_eq!(gates.evicted, 0);
        gates.close(&bucket(4), Retry, 1, now);
        let waits = [0, 2, 3, 4].map(|index| gates.remaining(&bucket(index), || now).as_millis());
        assert_eq!((waits, gates.evicted), ([8000, 0, 7000, 1], 1));
    }

    #[test]
    fn the_previous_delay_is_kept_after_the_wait() {
        let (mut gates, start) = table(10);
        gates.close(&bucket(0), Retry, 100, start);
        gates.sweep(10, start + ms(5000));
        let previous = |gates: &Gates, cause: Cause| gates.previous_delay_ms(&bucket(0), cause);
        assert_eq!((previous(&gates, Retry), previous(&gates, DiskLocked)), (100, 0));
        gates.sweep(10, start + ms(100) + LINGER);
        assert_eq!(previous(&gates, Retry), 0);
    }

    #[test]
    fn a_sender_that_polls_late_still_sees_an_opening() {
        let (mut gates, start) = table(10);
        gates.close(&bucket(0), Retry, 100, start);
        assert_eq!(gates.next_wake_since(start, start + ms(40)), Some(ms(60)));
        assert_eq!(gates.next_wake_since(start + ms(101), start + ms(200)), None);
        gates.sweep(10, start + 2 * LINGER);
        assert_eq!(gates.next_wake_since(start, start + 2 * LINGER), Some(ZERO));
        assert_eq!(gates.next_wake_since(start + ms(101), start + 2 * LINGER), None);
    }

    #[test]
    fn a_hold_that_is_never_released_ends() {
        let (mut gates, start) = table(10);
        gates.close(&bucket(0), Retry, 0, start);
        gates.hold(&bucket(0));
        assert!(gates.next_wake(start + ms(5000)).is_some());
        gates.sweep(10, start + LINGER);
        assert_eq!(gates.remaining(&bucket(0), || start + LINGER), ZERO);
        assert_eq!(gates.next_wake(start + LINGER), None);
    }
}

/// Real guests in the sandbox.
mod delays {
    use super::*;

    fn of_failure(delays: &Delays, failure: Failure, attempt: u32) -> u32 {
        delays.ask(&bucket(0), Feedback::failure(failure, attempt).unwrap(), 0)
    }

    #[test]
    fn any_pressure_is_safe_and_the_rest_is_as_in_fluss() {
        let delays = Delays::new(builtin(&[]));
        let of = |pressure| delays.ask(&bucket(0), Feedback::pressure(pressure), 0);
        assert_eq!([0.1, 0.5, 0.7, 0.8, 0.9, 0.999].map(of), [30, 750, 1470, 1920, 2430, 2994]);
        assert_eq!([f32::NAN, f32::NEG_INFINITY, -0.5, -0.0, f32::MIN_POSITIVE].map(of), [0; 5]);
        assert_eq!([1.0, 1.5, f32::INFINITY].map(of), [3000; 3]);
        assert_eq!(of_failure(&delays, Failure::from_code(72).unwrap(), 9), 3000);
    }

    #[test]
    fn delays_double_and_fill_their_range_evenly_even_at_the_cap() {
        fastrand::seed(4);
        let delays = Delays::new(builtin(&[]));
        let disk = [(0, 800..1200), (1, 1600..2400), (2, 3200..4800), (3, 6400..9600)];
        let capped = [4, 30, 32, 64, u32::MAX].map(|attempt| (attempt, 8000..10_000));
        let retry = [(0, 80..120), (3, 640..960), (4, 800..1000), (u32::MAX, 800..1000)];
        let disk = disk.into_iter().chain(capped).map(|case| (locked(), case));
        for (failure, (attempt, range)) in disk.chain(retry.map(|case| (Failure::RETRIABLE, case)))
        {
            let mut quarters = [0; 4];
            for _ in 0..1000 {
                let delay = of_failure(&delays, failure, attempt);
                assert!(range.contains(&delay), "{delay} at attempt {attempt}");
                quarters[(delay - range.start) as usize * 4 / range.len()] += 1;
            }
            assert!(quarters.iter().all(|n| (190..310).contains(n)), "{attempt}: {quarters:?}");
        }
    }

    #[test]
    fn no_policy_can_pass_the_cap_and_one_that_faults_leaves_it_to_the_builtin() {
        let greedy = Guest::delaying(i64::MAX as u64).on_attempt_13(SPIN);
        let delays = Delays::new(serving(&greedy, &[]));
        assert_eq!(of_failure(&delays, locked(), 0), 10_000);
        assert_eq!(of_failure(&delays, Failure::RETRIABLE, 0), 1000);
        assert_eq!(delays.ask(&bucket(0), Feedback::pressure(0.1), 0), 3000);
        assert!((8000..10_000).contains(&of_failure(&delays, locked(), 13)));
    }
}

/// The public API. Waits are an hour or nothing, so no test depends on its speed.
mod guard {
    use super::*;

    fn guard(settings: &[(&str, &str)]) -> BackoffGuard {
        BackoffService::new(builtin(&[&[(THROTTLE, "1h")], settings].concat()))
            .guard(HostRef::default())
    }

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    /// Asserts that the future is pending until `event`, which wakes it and lets it end.
    #[track_caller]
    fn ends_on(future: impl Future<Output = ()>, event: impl FnOnce()) {
        let (mut future, wakes) = (pin!(future), Arc::new(Wakes::default()));
        let waker = Waker::from(wakes.clone());
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        event();
        let start = clock::now();
        while wakes.0.swap(0, SeqCst) == 0
            || future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
        {
            assert!(clock::now() - start < TIMEOUT, "it was never woken");
            std::thread::sleep(ms(1));
        }
    }

    fn relieve(backoff: &BackoffGuard, index: u32, pressure: f32) -> impl FnOnce() {
        move || _ = backoff.on_pressure(&bucket(index), pressure)
    }

    #[test]
    fn a_gate_that_shortens_wakes_tasks_that_have_no_runtime() {
        let backoff = guard(&[]);
        // To nothing, and to 14 and 360 ms, for which the timer is needed.
        for pressure in [0.0, 0.002, 0.01] {
            backoff.on_pressure(&bucket(0), 1.0);
            assert!(backoff.is_gated(&bucket(0)));
            ends_on(backoff.ready(&bucket(0)), relieve(&backoff, 0, pressure));
            assert!(!backoff.is_gated(&bucket(0)));
        }
    }

    #[test]
    fn a_gate_that_shortens_wakes_threads() {
        let waiting = guard(&[]);
        let (backoff, (done, finished)) = (waiting.clone(), mpsc::channel());
        backoff.on_pressure(&bucket(0), 1.0);
        std::thread::spawn(move || {
            backoff.ready_blocking(&bucket(0));
            done.send(backoff.remaining(&bucket(0)))
        });
        assert!(finished.recv_timeout(ms(100)).is_err());
        waiting.on_pressure(&bucket(0), 0.002);
        assert_eq!(finished.recv_timeout(TIMEOUT), Ok(ZERO));
    }

    #[test]
    fn the_sender_wakes_at_the_earliest_bucket_even_one_gated_later() {
        let backoff = guard(&[]);
        ends_on(backoff.opening(), relieve(&backoff, 0, 0.002));
        backoff.on_pressure(&bucket(1), 1.0);
        ends_on(backoff.opening(), relieve(&backoff, 2, 0.002));
        assert!(backoff.next_wake().unwrap() > TIMEOUT);
        ends_on(backoff.opening(), relieve(&backoff, 1, 0.0));
        assert_eq!(backoff.next_wake(), None);
    }

    #[test]
    fn a_response_names_each_stale_table_once_and_holds_its_retries_until_then() {
        let backoff = guard(&NO_RETRY_GATE);
        let moved = Failure::from_name("NOT_LEADER_OR_FOLLOWER").unwrap();
        let rerouted = Failure::from_name("INVALID_BUCKET_ROUTING").unwrap();
        let many = (0..3000).map(|n| (Bucket::new(i64::from(n % 3), n), moved, 0));
        let others = [(Bucket::new(8, 0), Failure::RETRIABLE, 0), (Bucket::new(9, 0), rerouted, 0)];

        let stale = backoff.on_response(many.clone().chain(others.clone()));
        assert_eq!(*stale.tables(), HashSet::from([0, 1, 2, 9].map(Table::Id)));
        assert_eq!(backoff.service.status(&mut StatusBuilder::default()).delays.retry.count, 3001);
        let queued = || many.clone().chain(others.clone()).map(|(bucket, ..)| (bucket, true));
        assert_eq!(backoff.readiness(queued()).ready, [Bucket::new(8, 0), Bucket::new(9, 0)]);
        assert!(backoff.next_wake().is_some());

        ends_on(backoff.opening(), || drop(stale));
        assert_eq!(backoff.readiness(queued()).ready.len(), 3002);
        assert_eq!(backoff.next_wake(), None);
    }

    #[test]
    fn a_gated_bucket_with_no_leader_is_still_refreshed() {
        let backoff = guard(&[]);
        let [ready, gated, both, leaderless] = [1, 2, 3, 4].map(|table| Bucket::new(table, 0));
        backoff.on_pressure(&gated, 1.0);
        backoff.on_pressure(&both, 0.5);
        let queued = [(ready.clone(), true), (gated, true), (both, false), (leaderless, false)];
        let readiness = backoff.readiness(queued);
        assert_eq!(readiness.ready, [ready]);
        assert_eq!(readiness.leaderless, HashSet::from([3, 4].map(Table::Id)));
        assert!((ms(800_000)..=ms(900_000)).contains(&readiness.next_wake.unwrap()));
    }

    #[test]
    fn a_full_table_raises_an_alert() {
        let waiting = guard(&[("weir.backoff.max-buckets", "2")]);
        let alerts_after = |index| {
            let mut builder = StatusBuilder::default();
            waiting.on_pressure(&bucket(index), 1.0);
            (waiting.service.status(&mut builder).evicted_buckets, builder.alerts.len())
        };
        assert_eq!([0, 1, 2].map(alerts_after), [(0, 0), (0, 1), (1, 1)]);
    }

    #[test]
    fn a_sender_that_saw_a_bucket_gated_is_woken_by_a_signal_that_was_being_decided() {
        let guard = guard(&[]);
        for _ in 0..300 {
            guard.on_pressure(&bucket(0), 1.0);
            let last_wait = std::thread::scope(|scope| {
                scope.spawn(|| guard.on_pressure(&bucket(0), 0.0));
                let waits = std::iter::repeat_with(|| guard.opening());
                waits.take_while(|_| guard.is_gated(&bucket(0))).last()
            });
            let context = &mut Context::from_waker(Waker::noop());
            assert!(last_wait.is_none_or(|wait| pin!(wait).poll(context).is_ready()));
        }
    }
}
