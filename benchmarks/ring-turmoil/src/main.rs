//! The ring on turmoil's UDP. The argument is the tick in milliseconds: 1 keeps the jitter, and 10
//! rounds it all away, which is turmoil's fastest setting.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use ring::{LATENCY, NODES, TOKEN, TOKENS_PER_NODE};
use turmoil::net::UdpSocket;

const PORT: u16 = 7000;
/// turmoil's latencies are exponential. This curve gives the mean of a uniform draw.
const LATENCY_CURVE: f64 = 1.39;

async fn relay(next: SocketAddr) -> turmoil::Result {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, PORT)).await?;
    let mut token = TOKEN;
    for _ in 0..TOKENS_PER_NODE {
        socket.send_to(&token, next).await?;
    }
    loop {
        socket.recv_from(&mut token).await?;
        ring::count_delivery();
        socket.send_to(&token, next).await?;
    }
}

fn main() {
    let tick_ms = std::env::args().nth(1).and_then(|tick| tick.parse().ok());
    let tick = Duration::from_millis(tick_ms.expect("usage: ring-turmoil TICK_MS"));
    ring::sweep(|seed| {
        let mut builder = turmoil::Builder::new();
        builder.rng_seed(seed).tick_duration(tick).simulation_duration(Duration::from_secs(3600));
        builder.min_message_latency(LATENCY.start).max_message_latency(LATENCY.end);
        let mut sim = builder.build();
        sim.set_message_latency_curve(LATENCY_CURVE);
        let hosts: Vec<_> = (0..NODES).map(|node| sim.lookup(format!("node-{node}"))).collect();
        for (host, next) in hosts.iter().zip(hosts.iter().cycle().skip(1)) {
            sim.client(*host, relay((*next, PORT).into()));
        }
        while !ring::is_done() {
            sim.step().expect("no relay fails");
        }
    });
}
