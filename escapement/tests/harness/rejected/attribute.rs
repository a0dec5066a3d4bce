use escapement::sim_test;

#[sim_test(seed = 5)]
fn misspelt(_: &mut escapement::Sim) {}

#[sim_test(seeds = 0)]
fn no_seeds(_: &mut escapement::Sim) {}

#[sim_test(seeds = 1, seeds = 2)]
fn twice(_: &mut escapement::Sim) {}

#[sim_test(world = "normal", worlds = ["slow"])]
fn both(_: &mut escapement::Sim) {}

#[sim_test(worlds = [])]
fn no_worlds(_: &mut escapement::Sim) {}

#[sim_test(worlds = ["slow", "slow"])]
fn same_world(_: &mut escapement::Sim) {}

#[sim_test]
async fn asynchronous(_: &mut escapement::Sim) {}

#[sim_test]
fn no_argument() {}

#[sim_test]
fn returns(_: &mut escapement::Sim) -> u8 {
    0
}

#[sim_test(mutants = [])]
#[should_panic]
fn failing_matrix(_: &mut escapement::Sim) {}

fn main() {}
