//! Connections that share a small memory budget.

use tokio::time::sleep;

use super::*;
use crate::wire::testing::ping;

/// Room for three writes of [`large_write`], and for one large buffer.
const BUDGET: u64 = 404_000;

fn large_write() -> Vec<u8> {
    set_data("/a", 100_000).request(1)
}

fn open_in(memory: &Arc<MemoryBudget>) -> Ends {
    start(0, tokio::io::empty(), Arc::clone(memory))
}

/// Sends `bytes`, and returns once the member has them.
async fn carry(client: &mut DuplexStream, member: &mut DuplexStream, bytes: &[u8]) {
    let mut received = vec![0; bytes.len()];
    tokio::try_join!(client.write_all(bytes), member.read_exact(&mut received)).unwrap();
    assert!(received == bytes);
}

/// A connection whose client sends all but the last byte of a write, and that byte after `pause`.
/// It gives whether the member got the write.
fn pausing(memory: &Arc<MemoryBudget>, pause: Duration) -> JoinHandle<bool> {
    let (mut client, mut member, _) = open_in(memory);
    tokio::spawn(async move {
        let (write, mut received) = (large_write(), large_write());
        let (most, last) = write.split_at(write.len() - 1);
        let paused = sleep(pause);
        let send = async {
            client.write_all(most).await?;
            paused.await;
            client.write_all(last).await
        };
        tokio::try_join!(send, member.read_exact(&mut received)).is_ok() && received == write
    })
}

#[tokio::test(start_paused = true)]
async fn half_read_writes_wait_their_turn_and_delay_nothing_small() {
    let memory = Arc::new(MemoryBudget::new(BUDGET));
    let writers: Vec<_> = (0..30).map(|_| pausing(&memory, Duration::from_secs(5))).collect();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(memory.status().waiting, 27);

    let (mut client, mut member, _running) = open_in(&memory);
    let start = Instant::now();
    let small = [set_data("/a", 16_000).request(1), ping()].concat();
    carry(&mut client, &mut member, &small).await;
    carry(&mut member, &mut client, &[connected(), reply(1, 5, 0, 900_000)].concat()).await;
    assert_eq!(start.elapsed(), Duration::ZERO);

    for writer in writers {
        assert!(writer.await.unwrap());
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!(memory.status().used_bytes, 0, "an idle connection keeps nothing");
}

#[tokio::test(start_paused = true)]
async fn a_stalled_sender_is_cut_only_when_another_needs_its_memory() {
    let memory = Arc::new(MemoryBudget::new(BUDGET));
    assert!(pausing(&memory, Duration::from_secs(600)).await.unwrap());

    let stalled: Vec<_> = (0..15).map(|_| pausing(&memory, Duration::from_secs(600))).collect();
    let start = Instant::now();
    sleep(Duration::from_secs(1)).await;
    assert!(pausing(&memory, Duration::ZERO).await.unwrap());
    // Ten seconds for the first three, and one for each three that were queued.
    assert_eq!(start.elapsed().as_secs(), 14);
    assert!(stalled[..12].iter().all(JoinHandle::is_finished));
}

#[tokio::test(start_paused = true)]
async fn neither_a_trickle_nor_a_frozen_member_keeps_memory_from_others() {
    for is_trickle in [true, false] {
        let memory = Arc::new(MemoryBudget::new(140_000));
        let (mut client, _member, running) = open_in(&memory);
        let write = large_write();
        let (first, rest) = write.split_at(if is_trickle { 50_000 } else { write.len() });
        client.write_all(first).await.unwrap();
        let start = Instant::now();
        let waiting = pausing(&memory, Duration::ZERO);
        for byte in rest {
            sleep(Duration::from_millis(100)).await;
            if client.write_u8(*byte).await.is_err() {
                break;
            }
        }
        assert!(matches!(running.await.unwrap(), Err(ConnectionError::HeldMemory)));
        assert!(waiting.await.unwrap());
        assert_eq!(start.elapsed().as_secs(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn replies_that_a_client_does_not_take_are_held_within_the_budget() {
    let memory = Arc::new(MemoryBudget::new(BUDGET));
    let (_, settings) = tokio::sync::watch::channel(Arc::new(SCHEMA.defaults()));
    let policy = Policy::load(&settings.borrow(), None).unwrap();
    let guard = MetadataService::new(policy, settings.clone(), Refusals::default());
    let monitor = Monitor::new(guard, Refusals::default(), 1);
    let (version, stats) = (MemberVersion::default(), RouteStats::default());
    let replies = [connected(), reply(-1, -1, 0, 900_000)].concat();
    let stuck = async || {
        let observer = ConnectionObserver::new(&monitor, &version, ([127, 0, 0, 1], 1).into());
        let handshake = Handshake::of(&connect(0)).unwrap();
        let connection = Connection::new(handshake, observer, &memory, &stats);
        let (_client, to_client) = duplex(20_000);
        connection.carry_replies(&replies[..], to_client, LiveRules::new(settings.clone())).await
    };
    tokio::select! {
        _ = futures_util::future::join_all((0..10).map(|_| stuck())) => panic!("they ended"),
        () = sleep(Duration::from_secs(1)) => {}
    }
    // Each has read its own 16 KiB twice, but for the one that could borrow 64 KiB.
    assert_eq!(stats.reply_bytes.into_inner(), (19 * 16 + 64) << 10);
}
