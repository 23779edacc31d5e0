//! Takes a step on the store until it commits or is refused.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use pawl_protocol::{
    context::Context,
    fault::{Fault, Halt},
    format::{
        Active,
        keys::{ACTIVE, GATE, TUNING},
    },
    model::{Detail, Request, Status},
    reason::Reason,
    refusal::Answer,
    step::{self, Command, Decision, Step},
};
use pawl_store::{Read, Store, View};
use tokio::sync::Notify;

use super::{
    groups::Groups,
    locks::{StreamLocks, Turn, Turns},
    memory::Memory,
    meter::Meter,
    outliving::Outliving,
    policy::Policy,
    reading::{self, Reading},
    reload::{BRIEFLY, HeldPolicy, PATIENTLY},
    rooms::Rooms,
    setup::Setup,
};
use crate::{error::Error, stored::try_commit};

/// Shared commits follow each other with no gap, so a step that goes alone could lose to them for
/// ever, on a stream such as a budget's. Once it has lost this often, they wait for it.
const PATIENCE: usize = 2;

/// Gives a refusal back as the function's answer.
macro_rules! or_refuse {
    ($answer:expr) => {
        match $answer {
            Ok(value) => value,
            Err(refusal) => return Ok(Err(refusal)),
        }
    };
}
pub(super) use or_refuse;

/// A store, and all that this process's tasks share about it. Cheap to clone.
#[derive(Clone)]
pub(super) struct Driver {
    pub(super) shared: Arc<Shared>,
    /// How much of a request its callers get.
    pub(super) detail: Detail,
}

pub(super) struct Shared {
    pub(super) store: Arc<dyn Store>,
    pub(super) setup: Setup,
    pub(super) policy: Arc<HeldPolicy>,
    pub(super) locks: StreamLocks,
    pub(super) groups: Groups,
    pub(super) rooms: Rooms,
    pub(super) meter: Arc<Meter>,
    /// Wakes a dispatcher of this process.
    pub(super) work: Notify,
    /// Why this process's dispatcher cannot work, while it cannot.
    pub(super) trouble: Mutex<Option<String>>,
}

/// What came of trying a step in a shared commit.
pub(super) enum Tried<T> {
    Applied(T),
    /// It seems to write nothing. If the store was read for it, this is what that gave.
    Unwritten(Option<Reading>),
    /// It has not been applied, and needs a commit of its own.
    Alone,
}

impl Driver {
    pub(super) fn new(store: Arc<dyn Store>, policy: Arc<HeldPolicy>, setup: Setup) -> Self {
        let meter = Arc::<Meter>::default();
        let shared = Shared {
            groups: Groups::new(store.clone(), meter.clone()),
            store,
            setup,
            policy,
            locks: StreamLocks::default(),
            rooms: Rooms::default(),
            meter,
            work: Notify::new(),
            trouble: Mutex::default(),
        };
        Self { shared: Arc::new(shared), detail: Detail::Whole }
    }

    pub(super) fn with_detail(&self, detail: Detail) -> Self {
        Self { shared: self.shared.clone(), detail }
    }

    pub(super) fn store(&self) -> &dyn Store {
        &*self.shared.store
    }

    pub(super) fn setup(&self) -> &Setup {
        &self.shared.setup
    }

    pub(super) fn policy(&self) -> Policy {
        self.shared.policy.get()
    }

    pub(super) fn lease(&self) -> Duration {
        Duration::from_millis(self.setup().process.lease_ms(&self.policy()).unsigned_abs())
    }

    pub(super) async fn read(&self, read: Read) -> Result<Reading, Error> {
        let began = Instant::now();
        let view = self.store().read(&read).await;
        self.shared.meter.time_read(began.elapsed());
        Ok(Reading { view: view?, read })
    }

    pub(super) async fn read_active(&self) -> Result<View, Error> {
        Ok(self.store().read(&Read::new().record(GATE, ACTIVE).record(GATE, TUNING)).await?)
    }

    /// Which policy is in force by `view`, and this process's, which a quick reload may have made that.
    pub(super) async fn policy_for(&self, view: &View) -> Result<(Policy, Active), Error> {
        let active = reading::active(view)?;
        self.shared.policy.follow(view, &active);
        Ok((self.shared.policy.settled(BRIEFLY).await, active))
    }

    /// The same, for a caller that can do nothing without the active one, and so waits for a slow reload.
    pub(super) async fn active_policy(
        &self,
        view: &View,
    ) -> Result<Answer<(Policy, Active)>, Error> {
        let (mut policy, active) = self.policy_for(view).await?;
        if policy.digest() != active.policy {
            policy = self.shared.policy.settled(PATIENTLY).await;
        }
        Ok(active.admits(&policy).map(|()| (policy, active)))
    }

    pub(super) fn context<'a>(
        &'a self,
        view: &'a dyn pawl_protocol::view::View,
        now_ms: i64,
        active: &'a Active,
        policy: &'a Policy,
    ) -> Context<'a> {
        let process = &self.setup().process;
        Context { view, now_ms, active, policy, process, detail: self.detail }
    }

    /// Takes a step that is the same under any policy.
    pub(super) async fn take<'a, T>(
        &self,
        plan: impl Fn() -> Step<'a, T>,
    ) -> Result<Answer<T>, Error> {
        Ok(self.take_under(|_| plan()).await?.map(|(answer, _)| answer))
    }

    /// Takes the step that `plan` gives for this process's policy, and says which policy that was.
    /// Only a step that needs the active policy waits for a reload, and it holds no stream meanwhile.
    pub(super) async fn take_under<'a, T>(
        &self,
        plan: impl Fn(&Policy) -> Step<'a, T>,
    ) -> Result<Answer<(T, Policy)>, Error> {
        loop {
            let policy = self.policy();
            match self.take_in_turn(policy.clone(), &plan).await? {
                Err(refusal) if *Reason::of(&refusal) == Reason::PolicyNotActive => {
                    if self.shared.policy.settled(PATIENTLY).await.is(&policy) {
                        return Ok(Err(refusal));
                    }
                }
                answer => return Ok(answer),
            }
        }
    }

    /// A conflict means that another process has got somewhere, so contention is never an error.
    async fn take_in_turn<'a, T>(
        &self,
        mut policy: Policy,
        plan: &impl Fn(&Policy) -> Step<'a, T>,
    ) -> Result<Answer<(T, Policy)>, Error> {
        let mut step = plan(&policy);
        let turns = Turns::new(&self.shared.locks, step.subject().to_string(), step.agent_stream());
        let mut read = reading::with(Read::new(), step.reads(self.detail));
        let (mut turn, mut fetched, mut losses) = (None, None, 0);
        if step.takes_turns() && turns.stream() == GATE {
            // No group writes this stream, and all rely on it. So a freeze overtakes those that wait.
            turn = Some(turns.take().await);
        } else if step.takes_turns() {
            match self.try_shared(&step, &policy, &mut read, &turns).await? {
                Tried::Applied(answer) => return Ok(Ok((answer, policy))),
                Tried::Unwritten(reading) => fetched = reading,
                Tried::Alone => turn = Some(self.turn_alone(&turns).await),
            }
        }
        loop {
            let _pause = match turn.is_some() && losses >= PATIENCE {
                true => Some(self.shared.groups.pause().await),
                false => None,
            };
            let reading = match fetched.take() {
                Some(reading) => reading,
                None => self.read(read).await?,
            };
            let active = reading::active(&reading.view)?;
            let current = self.shared.policy.follow(&reading.view, &active);
            if !current.is(&policy) {
                step = plan(&current);
                policy = current;
            }
            read = match step.decide(self.context(&reading, reading.view.now(), &active, &policy)) {
                Ok(Decision { answer: Some(answer), writes, .. }) if writes.streams.is_empty() => {
                    return Ok(Ok((answer, policy)));
                }
                Ok(_) if step.takes_turns() && turn.is_none() => {
                    turn = Some(self.turn_alone(&turns).await);
                    reading.read
                }
                Ok(decision) => match self.apply(decision, &reading, &active, &turns).await? {
                    Some(answer) => return Ok(Ok((answer, policy))),
                    None => {
                        losses += 1;
                        reading.read
                    }
                },
                Err(Halt::Need(records)) => reading::with(reading.read, records),
                Err(Halt::Refused(refusal)) => {
                    if step.writes() {
                        self.shared.meter.count_refusal(&refusal);
                    }
                    return Ok(Err(refusal));
                }
                Err(Halt::Failed(fault)) => return Err(failure(fault)),
            };
        }
    }

    /// A turn in which the store holds all that this process has written to the step's streams.
    async fn turn_alone<'t>(&self, turns: &'t Turns) -> Turn<'t> {
        let turn = turns.take().await;
        self.shared.groups.drain().await;
        turn
    }

    /// Stores a decision in a commit of its own. With no answer, the step is to be taken again.
    async fn apply<T>(
        &self,
        Decision { answer, writes, commands }: Decision<T>,
        reading: &Reading,
        active: &Active,
        turns: &Turns,
    ) -> Result<Option<T>, Error> {
        let memory = self.memory_for(&commands, active);
        if let Some(memory) = &memory
            && self.notice_restore(memory, Some(turns.stream())).await?
        {
            return Ok(None);
        }
        let commit = reading::fill(self.setup().commit(), writes, |it| reading.view.revision(it));
        let shared = self.shared.clone();
        let commit = async move {
            let began = Instant::now();
            let is_applied = try_commit(&*shared.store, &commit).await;
            shared.meter.time_commit(began.elapsed());
            if matches!(is_applied, Ok(true)) {
                shared.groups.note(&commit);
            }
            is_applied
        };
        let is_applied = self.see_through(commit, commands, memory, turns).await?;
        Ok(answer.filter(|_| is_applied))
    }

    /// Waits for a step's commit, and carries out its commands if that is applied. A caller who stops
    /// waiting stops neither, or a request could be stored of which nobody is told.
    pub(super) fn see_through(
        &self,
        commit: impl Future<Output = Result<bool, Error>> + Send + 'static,
        commands: Vec<Command>,
        memory: Option<Memory>,
        turns: &Turns,
    ) -> Outliving<Result<bool, Error>> {
        let (driver, turns) = (self.clone(), turns.clone());
        Outliving::new(|_| async move {
            let is_applied = commit.await?;
            if is_applied {
                driver.carry_out(commands, memory.as_ref(), &turns);
            }
            Ok(is_applied)
        })
    }

    /// This machine's memory, if it has one and one of `commands` is for it.
    pub(super) fn memory_for(&self, commands: &[Command], active: &Active) -> Option<Memory> {
        let is_memorable = commands.iter().any(|command| matches!(command, Command::Remember(_)));
        is_memorable.then(|| Memory::of(self.setup(), active)).flatten()
    }

    /// Does what follows from a step, now that it is stored.
    fn carry_out(&self, commands: Vec<Command>, memory: Option<&Memory>, turns: &Turns) {
        for command in commands {
            match command {
                Command::Announce(moved) => {
                    let reason = moved.reason.as_ref().map(|reason| reason.as_str());
                    tracing::info!(request = %moved.request, status = %moved.status, reason, "request moved");
                    self.shared.meter.count_move(moved.status);
                    turns.announce();
                }
                Command::Notify(request) => self.notify(&request),
                Command::Remember(chain) => {
                    memory.iter().for_each(|it| it.remember(turns.stream(), chain));
                }
                Command::Dispatch => self.shared.work.notify_one(),
            }
        }
    }

    /// Whether the store lacks a receipt that this machine remembers. If so, it has been declared restored.
    /// That takes a step, and a step calls this, so the future is boxed.
    pub(super) fn notice_restore<'a>(
        &'a self,
        memory: &'a Memory,
        stream: Option<&'a str>,
    ) -> Pin<Box<dyn Future<Output = Result<bool, Error>> + Send + 'a>> {
        Box::pin(async move {
            let Some(restores) = memory.miss(self.store(), stream).await? else { return Ok(false) };
            let declared = self.declare_restored(Some(restores)).await?;
            declared.map(|()| true).map_err(|refusal| Error::Loop(refusal.to_string()))
        })
    }

    pub(super) async fn declare_restored(
        &self,
        remembered: Option<u64>,
    ) -> Result<Answer<()>, Error> {
        if or_refuse!(self.take(|| step::restored(remembered)).await?) {
            tracing::error!("the store was restored from a backup, so the gate is frozen");
        }
        Ok(Ok(()))
    }

    fn notify(&self, request: &Request) {
        if request.status == Status::Unknown {
            tracing::warn!(request = %request.id, reason = request.reason, "an effect's outcome is unknown");
        }
        // The commit stands whatever the hook does.
        if let Some(hook) = &self.setup().on_attention
            && catch_unwind(AssertUnwindSafe(|| hook(request, &self.policy()))).is_err()
        {
            tracing::error!(request = %request.id, "the attention hook panicked");
        }
    }
}

pub(super) fn failure(fault: Fault) -> Error {
    match fault {
        Fault::Engine(error) => Error::Engine(error),
        Fault::Unreadable { stream, key, cause } => Error::Unreadable { stream, key, cause },
        Fault::Loop(cause) => Error::Loop(cause),
    }
}
