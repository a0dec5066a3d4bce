#[sim_test(seeds = 500, worlds = ["normal", "hostile", "slow", "churn"])]
fn stays_linearizable(sim: &mut Sim) {
    let mut cluster = sim.cluster_of::<Store>(2, ());
    cluster.clients(KvWorkload::default());
    cluster.run();
}
