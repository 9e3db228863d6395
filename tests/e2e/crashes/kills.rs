//! Random kills of real servers under load. `BOTHY_KILLS` says how many.

use std::sync::Mutex;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::scenario::Scenario;
use crate::support::served::Served;

#[test]
fn turns_come_out_the_same_however_their_servers_are_killed() {
    let kills = std::env::var("BOTHY_KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (scenario, mut random) = (Scenario::new(None), StdRng::seed_from_u64(1));
    let nodes = Mutex::new(Vec::from([(); 2].map(|()| Served::start(&scenario.project))));
    let (plays, broken) = scenario.under_load(&nodes, || {
        for _ in 0..kills {
            let fresh = Served::start(&scenario.project);
            nodes.lock().unwrap().push(fresh);
            scenario.progress.wait_for(scenario.progress.count() + random.random_range(1..12));
            drop(nodes.lock().unwrap().remove(random.random_range(0..2)));
        }
    });
    let unknown = scenario.project.database().count("writes WHERE status = 'unknown'");
    println!("{kills} kills broke off {broken} requests of {plays} turns, and {unknown} writes");
    assert!(broken > 0, "no kill hit anything");
}
