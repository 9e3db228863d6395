//! What a server does unasked: reload, resume, fire routines, and keep streams alive.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::seq::SliceRandom;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::SANDBOXES;
use super::app::App;
use super::follow::Follower;
use crate::domain::ThreadId;
use crate::runs::Schedule;

const WATCH_FILES: Duration = Duration::from_millis(250);
const SWEEP: Duration = Duration::from_secs(1);
/// The process that a person or a client is watching should get to continue its own turn.
const HEAD_START: Duration = Duration::from_millis(200);
/// How long a thread that could not go on is left alone.
const BACK_OFF: Duration = Duration::from_secs(30);
/// How many threads one sweep takes up, and how many may be under way from all sweeps.
const BATCH: u32 = 64;
const MAX_TAKEN: usize = SANDBOXES as usize / 4;
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Loads the Bots, and starts the loops. They end when the server drains.
pub(super) async fn start(app: &Arc<App>) {
    app.load_bots().await;
    let all = {
        let app = app.clone();
        async move {
            tokio::join!(
                watch_files(&app),
                sweep(&app),
                fire_routines(&app),
                keep_alive(&app),
                log_notices(&app)
            )
        }
    };
    tokio::spawn(app.draining.clone().run_until_cancelled_owned(all));
}

async fn watch_files(app: &Arc<App>) {
    loop {
        sleep(WATCH_FILES).await;
        app.refreshed().await;
    }
}

/// Takes up runs that were detached or answered elsewhere, whose waits timed out, or whose process died.
async fn sweep(app: &Arc<App>) {
    let (busy, mut changes) =
        (Arc::new(Mutex::new(HashSet::<ThreadId>::new())), app.store().changes());
    let mut called = app.store().listen_for_work();
    let room = Arc::new(Semaphore::new(MAX_TAKEN));
    loop {
        // Those that are busy may be among the first, and more must be found than those.
        let limit = busy.lock().len() as u32 + BATCH;
        // A store that cannot be read shows in /healthz.
        let mut threads = app.store().neglected_threads(limit).await.unwrap_or_default();
        // Or every node would reach for the same ones.
        threads.shuffle(&mut rand::rng());
        let mut taken = 0;
        for thread in threads {
            if taken < BATCH && busy.lock().insert(thread.clone()) {
                taken += 1;
                let place = room.clone().acquire_owned().await;
                let (app, busy) = (app.clone(), busy.clone());
                tokio::spawn(async move {
                    let went_well =
                        app.tasks.track_future(Follower::new(&app, &thread).unwatched(None)).await;
                    drop(place);
                    if !went_well {
                        sleep(BACK_OFF).await;
                    }
                    busy.lock().remove(&thread);
                });
            }
        }
        if taken < BATCH {
            let in_good_time = async {
                _ = timeout(SWEEP, changes.changed()).await;
                sleep(HEAD_START).await;
            };
            tokio::select! {
                () = called.rings() => {}
                () = in_good_time => {}
            }
        }
    }
}

async fn log_notices(app: &App) {
    let mut notices = app.store().notices();
    while notices.changed().await.is_ok() {
        let line = notices.borrow_and_update().clone();
        (app.log)(&line);
    }
}

async fn fire_routines(app: &Arc<App>) {
    let (mut schedule, starting) = (Schedule::default(), Arc::new(Mutex::new(HashSet::new())));
    loop {
        let host = app.hosts.host();
        let due = schedule.due(&host, app.store().now()).await;
        for (name, due) in due
            .inspect_err(|why| (app.log)(&format!("Routines cannot start: {why}")))
            .unwrap_or_default()
        {
            if !starting.lock().insert(name.clone()) {
                continue;
            }
            let (tasks, app, host, starting) =
                (&app.tasks, app.clone(), host.clone(), starting.clone());
            tasks.spawn(async move {
                let started = host.start_routine(&name, Some(due)).await;
                starting.lock().remove(&name);
                match started {
                    Ok(Some((thread, claim))) => {
                        _ = Follower::new(&app, &thread).unwatched(Some(claim)).await
                    }
                    Ok(None) => return,
                    Err(why) => (app.log)(&format!("The routine `{name}` cannot start: {why}")),
                }
                if app.store().routine(&name).await.is_ok_and(|state| !state.is_on()) {
                    (app.log)(&format!(
                        "The routine `{name}` is switched off after 10 failures in a row."
                    ));
                }
            });
        }
        drop(host);
        // By the wall clock each second, since a long sleep would not notice a suspended machine.
        sleep(Duration::from_millis(1001 - app.store().now().subsec_millisecond() as u64)).await;
    }
}

async fn keep_alive(app: &App) {
    loop {
        sleep(KEEP_ALIVE).await;
        app.hub.streams().iter().for_each(|stream| stream.keep_alive());
    }
}
