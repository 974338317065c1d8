//! A name with several addresses, each a socket on loopback.

use std::collections::HashSet;
use std::sync::mpsc;

use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::*;
use crate::wire::testing::{connect, connected};

const GENEROUS: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Server {
    Serving,
    OutOfQuorum,
    Frozen,
}

async fn start(server: Server) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let mut kept = Vec::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let _ = client.read_exact(&mut connect(0)).await;
            match server {
                Server::Serving => drop(client.write_all(&connected()).await),
                Server::OutOfQuorum => drop(client),
                Server::Frozen => kept.push(client),
            }
        }
    });
    address
}

fn member(resolve: impl Fn() -> Result<Vec<SocketAddr>, String> + Send + Sync + 'static) -> Member {
    let route = keys::Route { listen: ([127, 0, 0, 1], 0).into(), member: "zk:2181".into() };
    Member { addresses: Loader::new(resolve), ..Member::new(route, None) }
}

async fn reached(member: &Member, time_limit: Duration) -> Result<SocketAddr, ConnectionError> {
    let Connected { stream, answer } = member.connect(&connect(0), time_limit, || false).await?;
    let Stream::Plain(stream) = stream else { panic!("no TLS was asked for") };
    assert_eq!(answer, connected());
    Ok(stream.peer_addr().unwrap())
}

#[tokio::test]
async fn every_client_reaches_an_address_that_serves_and_all_of_those_are_used() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let failing = [start(Server::OutOfQuorum).await, closed.local_addr().unwrap()];
    let serving = [start(Server::Serving).await, start(Server::Serving).await];
    let mixed = member(move || Ok([failing, serving].concat()));
    let none_serves = member(move || Ok(failing.to_vec()));
    fastrand::seed(7);
    let mut used = HashSet::new();
    for _ in 0..20 {
        used.insert(reached(&mixed, GENEROUS).await.unwrap());
        let failure = reached(&none_serves, GENEROUS).await;
        assert!(matches!(failure, Err(ConnectionError::HandshakeRefused)), "{failure:?}");
    }
    assert_eq!(used, serving.into());
}

#[tokio::test]
async fn a_frozen_address_leaves_time_for_the_next_unless_the_client_has_left() {
    let addresses = [start(Server::Frozen).await, start(Server::Serving).await];
    let member = member(move || Ok(addresses.to_vec()));
    let keeps_the_order = |&seed: &u64| {
        let mut shuffled = addresses;
        fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
        shuffled == addresses
    };
    let seed = (0..).find(keeps_the_order).unwrap();

    fastrand::seed(seed);
    assert_eq!(reached(&member, Duration::from_secs(2)).await.unwrap(), addresses[1]);
    fastrand::seed(seed);
    assert!(member.connect(&connect(0), Duration::from_millis(200), || true).await.is_err());
}

#[tokio::test]
async fn each_attempt_resolves_and_only_a_silent_resolver_is_replaced_by_its_last_answer() {
    let (answer, answers) = mpsc::channel();
    let answers = Mutex::new(answers);
    let member = member(move || answers.lock().recv().unwrap_or(Ok(Vec::new())));
    let (old, new) = (start(Server::Serving).await, start(Server::Serving).await);
    for address in [old, new] {
        answer.send(Ok(vec![address])).unwrap();
        assert_eq!(reached(&member, GENEROUS).await.unwrap(), address);
    }
    answer.send(Err("no such name".to_owned())).unwrap();
    assert_eq!(reached(&member, GENEROUS).await.unwrap_err().to_string(), "no such name");
    assert_eq!(reached(&member, GENEROUS).await.unwrap(), new);
}
