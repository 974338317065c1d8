//! The waits of a connection, on a virtual clock.

mod memory;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncReadExt, DuplexStream, ReadBuf, duplex, split};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;
use weir_guards::metadata::MetadataService;

use super::*;
use crate::keys::SCHEMA;
use crate::server::member::MemberVersion;
use crate::server::monitor::Monitor;
use crate::wire::testing::{connect, connected, create, read, reply, set_data};
use crate::wire::{build, opcode};

type Ends = (DuplexStream, DuplexStream, JoinHandle<Result<(), ConnectionError>>);

/// A socket that its peer has reset.
struct Reset;

impl AsyncRead for Reset {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()))
    }
}

/// The client's end and the member's, once the member has the client's handshake.
fn open() -> Ends {
    open_with(0, tokio::io::empty())
}

/// The proxy reads `ending` once the client's end is dropped.
fn open_with(session: i64, ending: impl AsyncRead + Unpin + Send + 'static) -> Ends {
    start(session, ending, Arc::new(MemoryBudget::new(128 << 20)))
}

fn start(
    session: i64,
    ending: impl AsyncRead + Unpin + Send + 'static,
    memory: Arc<MemoryBudget>,
) -> Ends {
    let ((client, to_client), (member, to_member)) = (duplex(4096), duplex(4096));
    let (_, settings) = tokio::sync::watch::channel(Arc::new(SCHEMA.defaults()));
    let policy = Policy::load(&settings.borrow(), None).unwrap();
    let guard = MetadataService::new(policy, settings.clone(), Refusals::default());
    let running = tokio::spawn(async move {
        let monitor = Monitor::new(guard, Refusals::default(), 1);
        let (version, stats) = (MemberVersion::default(), RouteStats::default());
        let observer = ConnectionObserver::new(&monitor, &version, ([127, 0, 0, 1], 1).into());
        let handshake = Handshake::of(&connect(session)).unwrap();
        let connection = Connection::new(handshake, observer, &memory, &stats);
        let (from_client, to_client) = split(to_client);
        let client = (from_client.chain(ending), to_client);
        connection.run(Vec::new(), client, split(to_member), LiveRules::new(settings)).await
    });
    (client, member, running)
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_cut_after_twice_its_session() {
    let (_client, mut member, running) = open();
    let mut granted = connected();
    granted[8..12].copy_from_slice(&100_000_i32.to_be_bytes());
    member.write_all(&[granted, reply(-1, -1, 0, 6000)].concat()).await.unwrap();
    let start = Instant::now();
    assert!(matches!(running.await.unwrap(), Err(ConnectionError::Stalled)));
    assert_eq!(start.elapsed().as_secs(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_session_is_left_alone_and_a_frozen_member_is_not_waited_for() {
    let (client, mut member, running) = open();
    member.write_all(&connected()).await.unwrap();
    tokio::time::sleep(Duration::from_secs(86_400)).await;
    assert!(!running.is_finished());

    drop(client);
    let start = Instant::now();
    running.await.unwrap().unwrap();
    assert_eq!(start.elapsed(), LINGER);
}

#[tokio::test(start_paused = true)]
async fn what_a_member_sent_before_it_closed_reaches_the_client() {
    let (mut client, mut member, running) = open();
    member.write_all(&connected()).await.unwrap();
    drop(member);
    running.await.unwrap().unwrap();
    let mut received = Vec::new();
    client.read_to_end(&mut received).await.unwrap();
    assert_eq!(received, connected());
}

#[tokio::test(start_paused = true)]
async fn requests_wait_while_too_many_are_unanswered_and_then_go_on() {
    let (client, mut member, _running) = open();
    let request = read(opcode::GET_DATA, &"/p".repeat(2000)).request(1);
    let (mut from_proxy, mut to_proxy) = split(client);
    let flood = request.repeat(1500);
    tokio::spawn(async move { to_proxy.write_all(&flood).await });
    tokio::spawn(async move { tokio::io::copy(&mut from_proxy, &mut tokio::io::sink()).await });
    member.write_all(&connected()).await.unwrap();

    let take_all = async |member: &mut DuplexStream| {
        let (mut taken, mut frame) = (0, request.clone());
        while timeout(Duration::from_secs(1), member.read_exact(&mut frame)).await.is_ok() {
            taken += 1;
        }
        taken
    };
    let first = take_all(&mut member).await;
    assert!((1000..1100).contains(&first), "{first} requests of 4 KB are under way");
    member.write_all(&reply(1, 5, -101, 0).repeat(first)).await.unwrap();
    assert_eq!(first + take_all(&mut member).await, 1500);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_resets_frees_its_member_at_once() {
    let (mut client, mut member, running) = open_with(0, Reset);
    member.write_all(&connected()).await.unwrap();
    client.read_exact(&mut connected()).await.unwrap();
    drop(client);
    let start = Instant::now();
    assert_eq!(member.read(&mut [0]).await.unwrap(), 0);
    assert!(matches!(running.await.unwrap(), Err(ConnectionError::Reset(_))));
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_create_stops_waiting_for_its_count_when_the_client_stops_reading() {
    let (mut client, mut member, _running) = open_with(7, tokio::io::empty());
    member.write_all(&connected()).await.unwrap();
    let requests =
        [create(opcode::CREATE, "/e", 0, 1).request(1), set_data("/a", 9).request(2)].concat();
    client.write_all(&requests).await.unwrap();
    let mut sent = build::list_ephemerals(1);
    member.read_exact(&mut sent).await.unwrap();
    assert_eq!(sent, build::list_ephemerals(1));
    let mut sent = vec![0; requests.len()];
    assert!(timeout(Duration::from_secs(1), member.read(&mut sent)).await.is_err());

    // No request is unanswered: watch events alone can fill the client's socket.
    member.write_all(&reply(-1, -1, 0, 6000)).await.unwrap();
    timeout(Duration::from_secs(1), member.read_exact(&mut sent)).await.unwrap().unwrap();
    assert_eq!(sent, requests);
}
