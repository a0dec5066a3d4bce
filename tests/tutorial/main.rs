//! The code of `docs/tutorial.md`, before and after its fix.

mod wrong {
    include!("store.rs");
    include!("put_wrong.rs");

    #[sim_test(seeds = 500, worlds = ["normal", "hostile", "slow", "churn"])]
    #[should_panic(expected = "linearizability")]
    fn is_caught(sim: &mut Sim) {
        sim.cluster_of::<Store>(2, ()).clients(KvWorkload::default()).run();
    }
}

include!("store.rs");
include!("put_right.rs");
include!("scenario.rs");

#[test]
fn the_page_shows_this_code() {
    let page: Vec<_> = include_str!("../../docs/tutorial.md").lines().collect();
    let blocks = page.split(|line| *line == "```rust").skip(1);
    let shown: Vec<Vec<_>> = blocks
        .map(|rest| rest.iter().copied().take_while(|line| *line != "```").collect())
        .collect();
    let compiled = [
        include_str!("store.rs"),
        include_str!("put_wrong.rs"),
        include_str!("scenario.rs"),
        include_str!("put_right.rs"),
    ];
    assert_eq!(shown, compiled.map(|file| file.lines().collect::<Vec<_>>()));
}
