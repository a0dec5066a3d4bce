//! The ring on madsim's datagrams. Relays use its raw calls, which pass a box on and copy nothing.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use madsim::net::Endpoint;
use madsim::runtime::Runtime;
use madsim::time::sleep;
use ring::{LATENCY, NODES, TOKEN, TOKENS_PER_NODE};

const TAG: u64 = 0;

fn address(node: usize) -> SocketAddr {
    ([10, 0, 0, 1 + (node % NODES) as u8], 7000).into()
}

async fn relay(node: usize) -> io::Result<()> {
    let (endpoint, next) = (Endpoint::bind(address(node)).await?, address(node + 1));
    // A token sent before the next node has bound would be lost.
    sleep(Duration::from_millis(1)).await;
    for _ in 0..TOKENS_PER_NODE {
        endpoint.send_to_raw(next, TAG, Box::new(TOKEN)).await?;
    }
    loop {
        let (token, _) = endpoint.recv_from_raw(TAG).await?;
        ring::count_delivery();
        endpoint.send_to_raw(next, TAG, token).await?;
    }
}

fn main() {
    ring::sweep(|seed| {
        let mut config = madsim::Config::default();
        config.net.send_latency = LATENCY;
        let runtime = Runtime::with_seed_and_config(seed, config);
        for node in 0..NODES {
            let host = runtime.create_node().ip(address(node).ip()).build();
            host.spawn(async move { relay(node).await.expect("no relay fails") });
        }
        runtime.block_on(async {
            while !ring::is_done() {
                sleep(Duration::from_millis(20)).await;
            }
        });
    });
}
