//! The simulated machine's state, and its writers. Each writer is a thread with an engine of its
//! own, as a process would have, and only one runs at a time: the one that the seed picks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex};

use camino::{Utf8Path, Utf8PathBuf};
use fastrand::Rng;
use tokio::runtime::{Builder, Runtime};

use super::disk::Disk;
use super::model::Model;
use super::themes::Theme;
use crate::engine::Engine;
use crate::os::lock::locked;
use crate::setup::config::Config;

const FIRST_MILLISECOND: u64 = 1_800_000_000_000;
pub const CONFIG: &str = "config.toml";

const VARIABLES: [(&str, &str); 5] = [
    ("ROUNDTABLE_PROVIDER", "openai"),
    ("OPENAI_API_KEY", "key"),
    ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1"),
    ("ROUNDTABLE_LLM_TIMEOUT_MS", "1000"),
    ("ROUNDTABLE_USER", "pat"),
];

/// How often each fault strikes, per thousand chances. A boot goes without some of them, since
/// one that is always there hides the others.
#[derive(Debug, Default, Clone, Copy)]
pub struct Odds {
    pub crash: u32,
    pub power_loss: u32,
    pub full_disk: u32,
    pub failed_sync: u32,
    pub git_clean: u32,
    pub bad_answer: u32,
}

pub struct World {
    pub rng: Rng,
    pub project: Utf8PathBuf,
    /// Its seats can read a file, and call another server.
    pub has_tools: bool,
    /// Its user has a folder of their own, for approvals and second locks.
    pub has_home: bool,
    pub theme: Option<Theme>,
    pub micros: u64,
    pub odds: Odds,
    pub disk: Disk,
    pub model: Model,
    pub story: Vec<String>,
    pub counts: BTreeMap<&'static str, usize>,
    is_powered: bool,
    living: Vec<usize>,
    pub running: usize,
}

/// What unwinds a writer that dies.
struct Killed;

pub fn die() -> ! {
    resume_unwind(Box::new(Killed))
}

impl World {
    pub fn new(seed: u64, project: &Utf8Path) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            has_tools: matches!(seed % 8, 0 | 1 | 3),
            has_home: seed % 8 != 7,
            theme: Theme::of(seed),
            project: project.into(),
            micros: FIRST_MILLISECOND * 1000,
            odds: Odds::default(),
            disk: Disk::default(),
            model: Model::default(),
            story: Vec::new(),
            counts: BTreeMap::new(),
            is_powered: true,
            living: Vec::new(),
            running: 0,
        }
    }

    pub fn store(&self) -> Utf8PathBuf {
        self.project.join("store")
    }

    pub fn chance(&mut self, per_thousand: u32) -> bool {
        self.rng.u32(..1000) < per_thousand
    }

    pub fn tell(&mut self, what: &'static str, detail: &str) {
        *self.counts.entry(what).or_default() += 1;
        self.story.push(format!(
            "writer {}: {what} {}",
            self.running,
            detail.replace(self.project.as_str(), "")
        ));
    }

    pub fn strikes(&mut self, fault: &'static str, per_thousand: u32) -> bool {
        let strikes = self.chance(per_thousand);
        if strikes {
            self.tell(fault, "");
        }
        strikes
    }

    pub fn boot(&mut self) {
        let mut maybe = |per_thousand| if self.rng.bool() { per_thousand } else { 0 };
        self.odds = Odds {
            crash: maybe(25),
            power_loss: maybe(6),
            full_disk: maybe(25),
            failed_sync: maybe(60),
            git_clean: maybe(10).min(maybe(10)),
            bad_answer: maybe(300),
        };
    }

    /// Ends the faults, with a last power loss if there has been none.
    pub fn shut_down(&mut self, boots_left: usize) {
        if self.is_powered && (boots_left > 0 || self.rng.bool()) {
            self.tell("power loss", "");
            self.is_powered = false;
        }
        if !self.is_powered {
            self.lose_unsynced();
        }
        (self.odds, self.is_powered, self.disk.refusals) = (Odds::default(), true, 0);
    }

    /// Whether the running writer dies here.
    pub fn is_fatal(&mut self) -> bool {
        self.is_powered = self.is_powered && !self.strikes("power loss", self.odds.power_loss);
        !self.is_powered || self.strikes("crash", self.odds.crash)
    }

    fn pick_next(&mut self) {
        self.running = self.rng.choice(&self.living).copied().unwrap_or(0);
    }
}

#[derive(Clone)]
pub struct Shared(Arc<(Mutex<World>, Condvar)>);

/// One life of a writer.
pub struct Process {
    pub shared: Shared,
    pub number: usize,
    pub engine: Arc<Engine>,
    /// Its clock is paused, and moves only while the engine waits for a model.
    pub runtime: Runtime,
}

thread_local! {
    static PROCESS: RefCell<Option<Rc<Process>>> = const { RefCell::new(None) };
}

impl Process {
    /// `None` in every other test.
    pub fn current() -> Option<Rc<Self>> {
        PROCESS.with_borrow(Clone::clone)
    }

    fn start(shared: &Shared, number: usize) -> Rc<Self> {
        let runtime =
            Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let config = shared.with(|world| {
            let (file, home) = (world.project.join(CONFIG), world.project.join("own"));
            let for_tools = world.has_tools.then_some(("ROUNDTABLE_CONFIG_FILE", file.as_str()));
            let own_folder = world.has_home.then_some(("XDG_CONFIG_HOME", home.as_str()));
            Config::new(
                VARIABLES.into_iter().chain(for_tools).chain(own_folder).collect(),
                world.project.clone(),
                Some(world.store().as_str()),
            )
        });
        let engine = Engine::new(config, runtime.handle().clone());
        Rc::new(Self { shared: shared.clone(), number, engine, runtime })
    }

    /// Anything may happen between two operations: others run, `local/` goes, this writer dies.
    pub fn pass_time(&self, micros: u64) {
        self.shared.with(|world| {
            world.micros += micros;
            if world.is_powered && world.strikes("git clean", world.odds.git_clean) {
                world.model.may_have_two_drivers = !world.has_home;
                let _ = std::fs::remove_dir_all(world.store().join("local"));
            }
            if world.chance(300) {
                world.pick_next();
            }
        });
        self.shared.await_turn(self.number);
        if self.shared.with(World::is_fatal) {
            die();
        }
    }
}

impl Shared {
    pub fn new(world: World) -> Self {
        Self(Arc::new((Mutex::new(world), Condvar::new())))
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        act(&mut locked(&self.0.0))
    }

    pub fn into_world(self) -> World {
        self.with(|world| std::mem::replace(world, World::new(0, "".into())))
    }

    fn await_turn(&self, number: usize) {
        let world = locked(&self.0.0);
        if world.running != number {
            self.0.1.notify_all();
            drop(self.0.1.wait_while(world, |world| world.running != number));
        }
    }

    /// Each writer runs `command` this many times, and is started again whenever it dies.
    pub fn run_writers(&self, count: usize, commands: usize, command: fn(&Process)) {
        self.with(|world| {
            world.living = (0..count).collect();
            world.pick_next();
        });
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let writers: Vec<_> = (0..count)
                .map(|number| scope.spawn(move || self.write(number, commands, command)))
                .collect();
            writers.into_iter().map(|writer| writer.join().and_then(|outcome| outcome)).collect()
        });
        outcomes
            .into_iter()
            .for_each(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)));
    }

    fn write(
        &self,
        number: usize,
        commands: usize,
        command: fn(&Process),
    ) -> std::thread::Result<()> {
        self.await_turn(number);
        let outcome =
            (0..commands).take_while(|_| self.with(|world| world.is_powered)).try_for_each(|_| {
                let process = PROCESS.with_borrow_mut(|process| {
                    process.get_or_insert_with(|| Process::start(self, number)).clone()
                });
                catch_unwind(AssertUnwindSafe(|| command(&process))).or_else(|panic| {
                    PROCESS.set(None);
                    if panic.is::<Killed>() { Ok(()) } else { Err(panic) }
                })
            });
        PROCESS.set(None);
        self.with(|world| {
            world.is_powered &= outcome.is_ok();
            world.living.retain(|living| *living != number);
            world.pick_next();
        });
        self.0.1.notify_all();
        outcome
    }
}
